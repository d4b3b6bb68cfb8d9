"""The one shape in which `find`, `similar`, `monitor` and `repeats` hand their results to every output."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from seqindex import Airing, Failure, Match, Repeat
from seqindex_tools.output.rows import short_name

if TYPE_CHECKING:
    from datetime import datetime

    from seqindex.base.types import Floats

MATCH_FIELDS = ("query", *Match.json_fields())
AIRING_FIELDS = ("query", *Airing.json_fields())
REPEAT_FIELDS = ("group", "count", "length", "source", "start", "end", "nested")


@dataclass(frozen=True, order=True)
class Span:
    """A part of an indexed source, or of a clip or stream that was searched with."""

    name: str
    start: float
    end: float
    is_indexed: bool = True
    continuation: tuple[Span, ...] = ()
    """Its parts in the following files, if `end` is past the end of this one."""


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


@dataclass
class Search:
    """What a command was asked, and how it went."""

    command: Literal["find", "similar", "monitor", "repeats"]
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The keyword arguments that the library was given."""
    inputs: list[str] = field(default_factory=list)
    """The clips or streams, as they were typed."""
    finished: set[str] = field(default_factory=set)
    """The inputs that were searched to their end."""
    durations: dict[str, float] = field(default_factory=dict)
    """The seconds of each input that was searched, in whole or in part, or 0 where they were not measured."""
    start_times: dict[str, datetime] = field(default_factory=dict)
    """When each stream began, where that is known."""
    failures: list[Failure] = field(default_factory=list)
    rows: list[ResultRow] = field(default_factory=list)

    @property
    def track(self) -> int | None:
        """The sound track that was chosen in the inputs."""
        return self.settings.get("track")


def match_row(query: str, match: Match) -> ResultRow:
    fields = {"query": query} | match.to_dict()
    example = Span(query, match.query_start, match.query_end, is_indexed=False)
    found = _found(match, match.source, match.start, match.end, is_indexed=True)
    return ResultRow(short_name(query), example, found, fields, match.alignment)


def airing_row(stream: str, airing: Airing) -> ResultRow:
    """The roles turn round: the indexed clip is the example, and the query is where it was found."""
    fields = {"query": stream} | airing.to_dict()
    example = Span(airing.source, airing.start, airing.end)
    found = _found(airing, stream, airing.query_start, airing.query_end, is_indexed=False)
    alignment = None if airing.alignment is None else airing.alignment[:, ::-1]
    return ResultRow(short_name(airing.source), example, found, fields, alignment)


def _found(match: Match, name: str, start: float, end: float, *, is_indexed: bool) -> Span:
    parts = tuple(Span(part.source, part.start, part.end, is_indexed) for part in match.continuation)
    return Span(name, start, end, is_indexed, parts)


def repeat_rows(number: int, group: Repeat) -> list[ResultRow]:
    """The example of every row is the group's typical occurrence, which is the one of median length."""
    spans = [Span(each.source, each.start, each.end) for each in group.occurrences]
    typical = sorted(spans, key=lambda span: span.end - span.start)[(len(spans) - 1) // 2]
    shared = {"group": number, "count": len(spans), "length": group.length, "nested": group.nested}
    return [
        ResultRow(
            f"group {number}",
            typical,
            span,
            shared | {"source": span.name, "start": span.start, "end": span.end},
        )
        for span in spans
    ]
