"""The one shape in which `find`, `similar`, `monitor` and `repeats` hand their results to every output."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from seqindex.text import printable

if TYPE_CHECKING:
    from seqindex import Airing, Match, Repeat
    from seqindex.arrays import Floats

MATCH_FIELDS = (
    "query",
    "source",
    "start",
    "end",
    "query_start",
    "query_end",
    "distance",
    "confidence",
    "metadata",
)
AIRING_FIELDS = (*MATCH_FIELDS[:-1], "share", "metadata")
REPEAT_FIELDS = ("group", "count", "length", "source", "start", "end")


@dataclass(frozen=True)
class Place:
    """A span of a file, or of whatever else `name` stands for."""

    name: str
    start: float
    end: float


@dataclass(frozen=True)
class Hit:
    """Something that was found: `example` is what was looked for, and `place` is where it is."""

    label: str
    example: Place
    place: Place
    fields: Mapping[str, Any]
    """What JSON and CSV print."""
    path: Floats | None = None
    """Rows of (time in the example, time in the place)."""


def short_name(name: str) -> str:
    return printable(PurePath(name).name or name)


def match_hit(query: str, match: Match) -> Hit:
    fields = {"query": query} | {name: getattr(match, name) for name in MATCH_FIELDS[1:]}
    example = Place(query, match.query_start, match.query_end)
    return Hit(
        short_name(query), example, Place(match.source, match.start, match.end), fields, match.alignment
    )


def airing_hit(stream: str, airing: Airing) -> Hit:
    """The roles turn round: the indexed clip is the example, and the query is where it was found."""
    fields = {"query": stream} | {name: getattr(airing, name) for name in AIRING_FIELDS[1:]}
    clip, place = (
        Place(airing.source, airing.start, airing.end),
        Place(stream, airing.query_start, airing.query_end),
    )
    return Hit(
        short_name(airing.source),
        clip,
        place,
        fields,
        None if airing.alignment is None else airing.alignment[:, ::-1],
    )


def repeat_hits(number: int, group: Repeat) -> list[Hit]:
    """The first occurrence is the example for the others, and the second is for the first."""
    places = [Place(each.source, each.start, each.end) for each in group.occurrences]
    return [
        Hit(
            f"group {number}",
            places[1] if place is places[0] else places[0],
            place,
            dict(zip(REPEAT_FIELDS, (number, len(places), group.length, *astuple(place)), strict=True)),
        )
        for place in places
    ]


def by_recording(hits: Iterable[Hit]) -> dict[str, list[Hit]]:
    """The hits in each recording, in time order."""
    recordings = defaultdict(list)
    for hit in hits:
        recordings[hit.place.name].append(hit)
    return {name: sorted(found, key=lambda hit: hit.place.start) for name, found in recordings.items()}
