"""The one shape in which `find`, `similar`, `monitor` and `repeats` hand their results to every output."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Any

from seqindex import Airing, Match, Repeat
from seqindex_tools.output.rows import short_name

if TYPE_CHECKING:
    from seqindex.base.types import Floats

MATCH_FIELDS = ("query", *Match.json_fields())
AIRING_FIELDS = ("query", *Airing.json_fields())
REPEAT_FIELDS = ("group", "count", "length", "source", "start", "end")


@dataclass(frozen=True)
class Span:
    """A part of a file, or of whatever else `name` stands for."""

    name: str
    start: float
    end: float


@dataclass(frozen=True)
class ResultRow:
    """`example` is what was looked for, and `found` is where it is."""

    label: str
    example: Span
    found: Span
    fields: Mapping[str, Any]
    """What JSON and CSV print."""
    alignment: Floats | None = None
    """Rows of (time in the example, time in what was found)."""


def match_finding(query: str, match: Match) -> ResultRow:
    fields = {"query": query} | match.to_dict()
    example = Span(query, match.query_start, match.query_end)
    found = Span(match.source, match.start, match.end)
    return ResultRow(short_name(query), example, found, fields, match.alignment)


def airing_finding(stream: str, airing: Airing) -> ResultRow:
    """The roles turn round: the indexed clip is the example, and the query is where it was found."""
    fields = {"query": stream} | airing.to_dict()
    example = Span(airing.source, airing.start, airing.end)
    found = Span(stream, airing.query_start, airing.query_end)
    alignment = None if airing.alignment is None else airing.alignment[:, ::-1]
    return ResultRow(short_name(airing.source), example, found, fields, alignment)


def repeat_findings(number: int, group: Repeat) -> list[ResultRow]:
    """The first occurrence is the example for the others, and the second is for the first."""
    spans = [Span(each.source, each.start, each.end) for each in group.occurrences]
    return [
        ResultRow(
            f"group {number}",
            spans[1] if span is spans[0] else spans[0],
            span,
            dict(zip(REPEAT_FIELDS, (number, len(spans), group.length, *astuple(span)), strict=True)),
        )
        for span in spans
    ]


def by_recording(findings: Iterable[ResultRow]) -> dict[str, list[ResultRow]]:
    """The findings in each recording, in time order."""
    recordings = defaultdict(list)
    for finding in findings:
        recordings[finding.found.name].append(finding)
    return {name: sorted(own, key=lambda each: each.found.start) for name, own in recordings.items()}
