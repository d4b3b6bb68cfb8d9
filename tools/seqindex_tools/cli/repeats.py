"""`seqindex repeats`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from seqindex.base.text import clock
from seqindex_tools.cli import options
from seqindex_tools.cli.outputs import Outputs
from seqindex_tools.cli.terminal import explain_compiling, say
from seqindex_tools.output.results import REPEAT_FIELDS, Search, repeat_rows
from seqindex_tools.output.rows import counted, table_lines
from seqindex_tools.settings import given, read_where

if TYPE_CHECKING:
    from seqindex import Repeat


def repeats(
    path: options.IndexPath,
    min_seconds: Annotated[
        float | None,
        Option(min=0, metavar="NUMBER", help="The shortest repeat: 3 by default, and never under 0.8."),
    ] = None,
    whole: Annotated[
        bool, Option("--whole", help="Only whole files that are duplicates of each other.")
    ] = False,
    nested: Annotated[bool, Option("--nested", help="Also the loops inside what repeats.")] = False,
    where: options.Where = None,
    also: options.Also = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
    csv: options.Csv = False,
    report: options.Report = None,
    audacity: options.Audacity = None,
    extract: options.Extract = None,
) -> None:
    """Group what occurs more than once, the most aired first."""
    settings = given(min_seconds=min_seconds, whole=whole, nested=nested, where=read_where(where))
    search = Search("repeats", settings)
    outputs = Outputs(search, json=json, csv=csv, report=report, audacity=audacity, extract=extract)
    with options.open_index(path, also, cluster) as index, explain_compiling():
        outputs.start(index, REPEAT_FIELDS)
        groups = index.repeats(**settings)
        for number, group in enumerate(groups, 1):
            outputs.send(repeat_rows(number, group), partial(_group_table, number, group))
        if not groups:
            say("No duplicates." if whole else "No repeats.")
        outputs.finish(index)


def _group_table(number: int, group: Repeat) -> list[str]:
    lines = table_lines(
        ("start", "end", "source"), [(clock(o.start), clock(o.end), o.source) for o in group.occurrences]
    )
    heading = f"group {number}: {group.length:.1f} s, {counted(len(group.occurrences), 'time')}"
    return [heading + ", nested" * group.nested, *(f"  {line}" for line in lines)]
