"""The passages in which `similar` compares a recording, and how neighbouring ones join into one result."""

from collections import Counter, deque
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from seqindex.reader import IndexReader

Passage: TypeAlias = tuple[int, int]
"""The id of a source, and the number of a passage in it."""

_MIN_GROWTH = 4


@dataclass(frozen=True)
class Passages:
    """Passages are chunks, except that a last chunk of under half the size joins the one before it.

    A few frames on their own would sound like anything.
    """

    reader: IndexReader

    def count(self, source: int) -> int:
        size = self.reader.features.chunk_frames
        return max(1, (self.reader.length(source) + size // 2) // size)

    def at(self, source: int, frame: int) -> Passage:
        return source, min(frame // self.reader.features.chunk_frames, self.count(source) - 1)

    def span(self, passage: Passage) -> tuple[int, int, int]:
        """Return the source, and the half-open range of frames."""
        (source, number), size = passage, self.reader.features.chunk_frames
        end = self.reader.length(source) if number + 1 == self.count(source) else (number + 1) * size
        return source, number * size, end

    def __iter__(self) -> Iterator[Passage]:
        return ((id, number) for id in self.reader.ids.tolist() for number in range(self.count(id)))


class PassageRange(NamedTuple):
    """Neighbouring passages, from `first` to `last`, around the nearest of them."""

    best: Passage
    first: int
    last: int


def best_ranges(
    distances: Mapping[Passage, float],
    reach: Callable[[float], float],
    *,
    k: int | None,
    per_source: int | None,
) -> list[PassageRange]:
    """Return the ranges around the passages that are the best in their own range, nearest first.

    A range holds all the neighbours whose distance is within the `reach` of its best. That grows with the
    distance, so a range that touched a better one would hold its best too, and no two overlap.
    """
    ranges: list[PassageRange] = []
    counts: Counter[int] = Counter()
    for distance, passage in sorted(zip(distances.values(), distances, strict=True)):
        if counts[passage[0]] != per_source and (found := _range(passage, distances, reach(distance))):
            ranges.append(found)
            counts[passage[0]] += 1
            if len(ranges) == k:
                break
    return ranges


def _range(passage: Passage, distances: Mapping[Passage, float], limit: float) -> PassageRange | None:
    """Walk outwards in both directions by turns, and give up at a passage that is better."""
    (source, number), best = passage, (distances[passage], passage)
    ends, steps = {-1: number, 1: number}, deque([-1, 1])
    while steps:
        step = steps.popleft()
        if (neighbour := (source, ends[step] + step)) in distances and distances[neighbour] <= limit:
            if (distances[neighbour], neighbour) < best:
                return None
            ends[step] += step
            steps.append(step)
    return PassageRange(passage, ends[-1], ends[1])


def unscored_neighbours(
    ranges: Sequence[PassageRange], passages: Passages, seen: Container[Passage]
) -> list[Passage]:
    """Return the unscored passages next to each range. Each side gets a few more than the range has."""
    return [
        (source, number)
        for (source, _), first, last in ranges
        for side in (range(first - 1, -1, -1), range(last + 1, passages.count(source)))
        if side and (source, side[0]) not in seen
        for number in side[: last - first + _MIN_GROWTH]
    ]
