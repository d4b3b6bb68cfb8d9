"""The passages in which `similar` compares a recording, and how neighbouring ones join into one result."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from seqindex.reader import IndexReader

Passage: TypeAlias = tuple[int, int]
"""The id of a source, and the number of a passage in it."""


@dataclass(frozen=True)
class Passages:
    """The chunks, except that a last one of under half the size stays with the one before it.

    A few frames on their own would sound like anything.
    """

    reader: IndexReader

    def count(self, source: int) -> int:
        size = self.reader.features.chunk_frames
        return max(1, (self.reader.length(source) + size // 2) // size)

    def at(self, source: int, frame: int) -> Passage:
        return source, min(frame // self.reader.features.chunk_frames, self.count(source) - 1)

    def span(self, passage: Passage) -> tuple[int, int, int]:
        """The source, and the half-open range of frames."""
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
    """Streaks that do not touch, nearest first. Each takes in neighbours within the `reach` of its best."""
    streaks: list[PassageRange] = []
    claimed: set[Passage] = set()
    counts: Counter[int] = Counter()
    for distance, passage in sorted(zip(distances.values(), distances, strict=True)):
        source, number = passage
        if passage in claimed or counts[source] == per_source:
            continue
        ends, limit = [], reach(distance)
        for step in -1, 1:
            end = number
            while (
                (near := (source, end + step)) in distances
                and near not in claimed
                and distances[near] <= limit
            ):
                end += step
            ends.append(end)
        streaks.append(PassageRange(passage, *ends))
        if len(streaks) == k:
            break
        claimed.update((source, number) for number in range(ends[0] - 1, ends[1] + 2))
        counts[source] += 1
    return streaks


def unscored_neighbours(
    streaks: Sequence[PassageRange], budget: int, passages: Passages, seen: Container[Passage]
) -> list[Passage]:
    """The passages past each end whose next passage is not yet `seen`: an equal share of `budget`, or one."""
    ends = [
        (source, side)
        for (source, _), first, last in streaks
        for side in (range(first - 1, -1, -1), range(last + 1, passages.count(source)))
        if side and (source, side[0]) not in seen
    ]
    return [(source, number) for source, side in ends for number in side[: max(budget // len(ends), 1)]]
