"""Spans of sources, and a table that finds what lies at a frame."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

EDGE_FRAMES = 15
"""Edges that are no further apart than this count as the same edge."""

_CELL_FRAMES = 256

Item = TypeVar("Item")


class Span(NamedTuple):
    """A half-open range of the frames of a source."""

    source: int
    start: int
    end: int

    @property
    def frames(self) -> int:
        return self.end - self.start

    def holds(self, other: "Span") -> bool:
        return (
            self.source == other.source and max(self.start - other.start, other.end - self.end) <= EDGE_FRAMES
        )

    def matches(self, other: "Span") -> bool:
        return self.holds(other) and other.holds(self)

    def shared(self, other: "Span") -> "Span":
        """Return the intersection, which has no positive length if there is none."""
        start = max(self.start, other.start)
        return Span(self.source, start, min(self.end, other.end) if self.source == other.source else start)


class SpanTable(Generic[Item]):
    def __init__(self) -> None:
        self._cells: dict[tuple[int, int], list[tuple[Span, Item]]] = defaultdict(list)

    def add(self, span: Span, item: Item) -> None:
        for cell in _cells(span):
            self._cells[cell].append((span, item))

    def at(self, source: int, frame: int) -> list[Item]:
        near = self._cells.get((source, frame // _CELL_FRAMES), ())
        return [item for span, item in near if span.start <= frame < span.end]

    def overlapping(self, span: Span) -> list[tuple[Span, Item]]:
        near = dict.fromkeys(entry for cell in _cells(span) for entry in self._cells.get(cell, ()))
        return [entry for entry in near if span.shared(entry[0]).frames > 0]


def _cells(span: Span) -> Iterator[tuple[int, int]]:
    return ((span.source, cell) for cell in range(span.start // _CELL_FRAMES, span.end // _CELL_FRAMES + 1))
