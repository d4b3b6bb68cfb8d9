"""The pieces in which `similar` compares a recording, and how neighbouring ones join into one result."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from seqindex.archive import Archive

Piece: TypeAlias = tuple[int, int]
"""The id of a source, and the number of a piece in it."""


@dataclass(frozen=True)
class Pieces:
    """The chunks, except that a last one of under half the size stays with the one before it.

    A few frames on their own would sound like anything.
    """

    archive: Archive

    def count(self, source: int) -> int:
        size = self.archive.features.chunk_frames
        return max(1, (self.archive.length(source) + size // 2) // size)

    def at(self, source: int, frame: int) -> Piece:
        return source, min(frame // self.archive.features.chunk_frames, self.count(source) - 1)

    def span(self, piece: Piece) -> tuple[int, int, int]:
        """The source, and the half-open range of frames."""
        (source, number), size = piece, self.archive.features.chunk_frames
        end = self.archive.length(source) if number + 1 == self.count(source) else (number + 1) * size
        return source, number * size, end

    def __iter__(self) -> Iterator[Piece]:
        return ((id, number) for id in self.archive.ids.tolist() for number in range(self.count(id)))


class Run(NamedTuple):
    """Neighbouring pieces, from `first` to `last`, around the nearest of them."""

    best: Piece
    first: int
    last: int


def best_runs(
    distances: Mapping[Piece, float],
    reach: Callable[[float], float],
    *,
    k: int | None,
    per_source: int | None,
) -> list[Run]:
    """Runs that do not touch, nearest first. Each takes in neighbours within the `reach` of its best."""
    runs: list[Run] = []
    claimed: set[Piece] = set()
    counts: Counter[int] = Counter()
    for distance, piece in sorted(zip(distances.values(), distances, strict=True)):
        source, number = piece
        if piece in claimed or counts[source] == per_source:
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
        runs.append(Run(piece, *ends))
        if len(runs) == k:
            break
        claimed.update((source, number) for number in range(ends[0] - 1, ends[1] + 2))
        counts[source] += 1
    return runs


def beyond(runs: Sequence[Run], budget: int, pieces: Pieces, seen: Container[Piece]) -> list[Piece]:
    """The pieces past each end whose next piece is not yet `seen`: an equal share of `budget`, or one."""
    ends = [
        (source, side)
        for (source, _), first, last in runs
        for side in (range(first - 1, -1, -1), range(last + 1, pieces.count(source)))
        if side and (source, side[0]) not in seen
    ]
    return [(source, number) for source, side in ends for number in side[: max(budget // len(ends), 1)]]
