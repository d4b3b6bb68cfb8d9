"""From the neighbours of a query's windows to the offsets on which many of them agree."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from seqindex.base.types import Floats, Ints
from seqindex.kernels.jit import kernel
from seqindex.reader import Neighbours

_SOURCE_BITS = 36
_AHEAD = 1 << 24  # Keeps offsets positive: a query may start before its source does.
_NEAR = 0.9  # Unrelated windows are seldom closer, so a list that ends before this is crowded with matches.
_TIE = 0.02  # What the furthest neighbour is worth, so that a list of equal ones still votes.


class Offsets(NamedTuple):
    """The offsets at which a query may lie, most likely first."""

    sources: Ints
    offsets: Ints
    """The source's frame on which the query's first frame falls."""
    support: Floats
    """The weight of the votes for each, where there were any."""

    def part(self, first: int, end: int) -> "Offsets":
        return Offsets(self.sources[first:end], self.offsets[first:end], self.support[first:end])

    def pairs(self) -> Iterator[tuple[int, int]]:
        return zip(map(int, self.sources), map(int, self.offsets), strict=True)  # Few of them are read.


def interleaved(rankings: Sequence[Offsets]) -> Offsets:
    """Take the first offset of each ranking, then the second of each, and so on."""
    order = np.concatenate([np.arange(len(each.sources)) for each in rankings]).argsort(kind="stable")
    return Offsets(*(np.concatenate(column)[order] for column in zip(*rankings, strict=True)))


def vote(neighbours: Neighbours, start_frames: Ints, radius_frames: int) -> Offsets:
    """Let each neighbour vote for an offset, by how much nearer it is than the last of its list, or `_NEAR`.

    Votes within the radius support each other, which allows for a change of tempo.
    """
    keys = (neighbours.sources << _SOURCE_BITS) + neighbours.start_frames + (_AHEAD - start_frames)[:, None]
    sources, offsets, support = _peaks(keys.ravel(), keys.argsort(None), neighbours.distances, radius_frames)
    order = (-support).argsort()
    return Offsets(sources[order], offsets[order], support[order])


@kernel
def _peaks(keys: Ints, order: Ints, distances: Floats, radius: int) -> tuple[Ints, Ints, Floats]:
    """Return the source, offset and support of each key that has the most support within the radius."""
    windows, k = distances.shape
    weights, support = np.zeros(len(keys)), np.zeros(len(keys))
    for window in range(windows):
        furthest = -np.inf
        for rank in range(k - 1, -1, -1):
            if keys[window * k + rank] >= 0:
                furthest = max(furthest, distances[window, rank], _NEAR)
                weights[window * k + rank] = furthest + _TIE - distances[window, rank]
    for position, vote in enumerate(order):
        support[vote] += weights[vote]
        for other in order[position + 1 :]:
            if keys[vote] < 0 or keys[other] - keys[vote] >= radius:
                break
            closeness = 1 - (keys[other] - keys[vote]) / radius
            support[vote] += closeness * weights[other]
            support[other] += closeness * weights[vote]
    sources, offsets, peaks, count = np.empty_like(keys), np.empty_like(keys), np.empty_like(support), 0
    for position, vote in enumerate(order):
        for other in order[position + 1 :]:
            if keys[vote] < 0 or keys[other] - keys[vote] >= radius:
                break
            weights[vote if support[other] > support[vote] else other] = 0
        if weights[vote]:
            sources[count], offsets[count] = (
                keys[vote] >> _SOURCE_BITS,
                keys[vote] % (1 << _SOURCE_BITS) - _AHEAD,
            )
            peaks[count], count = support[vote], count + 1
    return sources[:count], offsets[:count], peaks[:count]
