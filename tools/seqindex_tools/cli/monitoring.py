"""`seqindex monitor` and `seqindex repeats`."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import seqindex
from seqindex import InputError, UsageError
from seqindex.base.text import printable
from seqindex_tools.cli import options
from seqindex_tools.cli.outputs import Outputs
from seqindex_tools.cli.terminal import explain_compiling, say
from seqindex_tools.output.findings import (
    AIRING_FIELDS,
    REPEAT_FIELDS,
    Search,
    airing_finding,
    repeat_findings,
)
from seqindex_tools.output.rows import clock, counted, table_line, table_lines

if TYPE_CHECKING:
    from seqindex import Airing, Repeat, Searchable

STANDARD_INPUT = "-"

_AIRING_HEADER = ("start", "end", "played", "confidence", "clip")
_AIRING_WIDTHS = (11, 11, 6, 10, 0)


def monitor(
    path: options.IndexPath,
    streams: Annotated[
        list[str], Argument(metavar="STREAM", help="Files, folders, or - for standard input.")
    ],
    where: options.Where = None,
    min_confidence: options.MinConfidence = None,
    also: options.Also = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
    csv: options.Csv = False,
    report: options.Report = None,
    audacity: options.Audacity = None,
    extract: options.Extract = None,
) -> None:
    """Report each airing of the indexed clips in a stream."""
    if extract and STANDARD_INPUT in streams:
        raise UsageError("--extract reads the stream again, so it needs a file rather than standard input")
    settings = options.given(where=options.read_where(where), min_confidence=min_confidence)
    search = Search("monitor", settings)
    outputs = Outputs(search, json=json, csv=csv, report=report, audacity=audacity, extract=extract)
    with options.open_index(path, also, cluster) as index, explain_compiling():
        streams = outputs.expand(index, streams)
        outputs.start(index, AIRING_FIELDS)
        try:
            for stream in streams:
                _follow(index, stream, settings, outputs)
        except KeyboardInterrupt:  # This is how a live feed ends.
            outputs.write_files(index)
            raise
        outputs.finish(index)


def repeats(
    path: options.IndexPath,
    min_seconds: Annotated[
        float | None,
        Option(min=0, metavar="NUMBER", help="The shortest repeat: 3 by default, and never under 0.8."),
    ] = None,
    whole: Annotated[
        bool, Option("--whole", help="Only whole files that are duplicates of each other.")
    ] = False,
    where: options.Where = None,
    also: options.Also = None,
    json: options.Json = False,
    csv: options.Csv = False,
    report: options.Report = None,
    audacity: options.Audacity = None,
    extract: options.Extract = None,
) -> None:
    """Group what occurs more than once, the most aired first."""
    settings = options.given(min_seconds=min_seconds, whole=whole, where=options.read_where(where))
    search = Search("repeats", settings)
    outputs = Outputs(search, json=json, csv=csv, report=report, audacity=audacity, extract=extract)
    opened = seqindex.open([path, *also]) if also else seqindex.open(path)
    with opened as index, explain_compiling():
        outputs.start(index, REPEAT_FIELDS)
        groups = index.repeats(**settings)
        for number, group in enumerate(groups, 1):
            outputs.send(repeat_findings(number, group), partial(_group_table, number, group))
        if not groups:
            say("No duplicates." if whole else "No repeats.")
        outputs.finish(index)


def _follow(index: Searchable, stream: str, settings: Mapping[str, Any], outputs: Outputs) -> None:
    heading = [f"{printable(stream)}:", f"  {table_line(_AIRING_HEADER, _AIRING_WIDTHS)}"]
    try:
        for airing in index.monitor(sys.stdin.buffer if stream == STANDARD_INPUT else stream, **settings):
            outputs.send([airing_finding(stream, airing)], partial(_airing_table, heading, airing))
            heading = []
    except InputError as error:
        outputs.fail(stream, error)
    else:
        outputs.searched(stream)
        if heading:
            outputs.send([], lambda: [f"{printable(stream)}: no airing"])


def _airing_table(heading: list[str], airing: Airing) -> list[str]:
    times = clock(airing.query_start), clock(airing.query_end)
    cells = (*times, f"{airing.share:.0%}", f"{airing.confidence:.3f}", printable(airing.source))
    return [*heading, f"  {table_line(cells, _AIRING_WIDTHS)}"]


def _group_table(number: int, group: Repeat) -> list[str]:
    lines = table_lines(
        ("start", "end", "source"), [(clock(o.start), clock(o.end), o.source) for o in group.occurrences]
    )
    heading = f"group {number}: {group.length:.1f} s, {counted(len(group.occurrences), 'time')}"
    return [heading, *(f"  {line}" for line in lines)]
