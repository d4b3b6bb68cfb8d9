"""From the neighbours of a query's windows to the places where many of them agree."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from seqindex.archive import Neighbours
from seqindex.arrays import Floats, Ints
from seqindex.jit import kernel

_SOURCE_BITS = 36
_AHEAD = 1 << 24  # Keeps offsets positive: a query may start before its source does.
_TIE = 0.02  # What the furthest neighbour is worth, so that a list of equal ones still votes.


class Places(NamedTuple):
    """Where a query may lie, most likely first."""

    sources: Ints
    offsets: Ints
    """The source's frame on which the query's first frame falls."""

    def part(self, first: int, end: int) -> "Places":
        return Places(self.sources[first:end], self.offsets[first:end])

    def pairs(self) -> Iterator[tuple[int, int]]:
        return zip(self.sources.tolist(), self.offsets.tolist(), strict=True)


def interleaved(rankings: Sequence[Places]) -> Places:
    """The first place of each ranking, then the second of each, and so on."""
    order = np.concatenate([np.arange(len(places.sources)) for places in rankings]).argsort(kind="stable")
    return Places(*(np.concatenate(column)[order] for column in zip(*rankings, strict=True)))


def tally(neighbours: Neighbours, start_frames: Ints, radius_frames: int) -> Places:
    """Each neighbour votes for an offset, by how much nearer it is than the last of its list.

    Votes within the radius support each other, which allows for a change of tempo.
    """
    found = neighbours.sources >= 0
    distances = np.where(found, neighbours.distances, 0)
    weights = (distances.max(1, keepdims=True) + _TIE - distances)[found]
    keys = (
        (neighbours.sources << _SOURCE_BITS) + neighbours.start_frames + (_AHEAD - start_frames)[:, None]
    )[found]
    order = keys.argsort()
    keys = keys[order]
    support = _peaks(keys, weights[order].astype(np.float32), radius_frames)
    peaks = np.flatnonzero(support)
    keys = keys[peaks[(-support[peaks]).argsort(kind="stable")]]
    return Places(keys >> _SOURCE_BITS, (keys & (1 << _SOURCE_BITS) - 1) - _AHEAD)


@kernel
def _peaks(keys: Ints, weights: Floats, radius: int) -> Floats:
    """The support of each sorted key, or 0 where one within the radius has more."""
    support = weights.copy()
    for vote in range(len(keys)):
        for other in range(vote + 1, len(keys)):
            closeness = 1 - (keys[other] - keys[vote]) / radius
            if closeness <= 0:
                break
            support[vote] += closeness * weights[other]
            support[other] += closeness * weights[vote]
    peaks = support.copy()
    for vote in range(len(keys)):
        for other in range(vote + 1, len(keys)):
            if keys[other] - keys[vote] >= radius:
                break
            peaks[vote if support[other] > support[vote] else other] = 0
    return peaks
