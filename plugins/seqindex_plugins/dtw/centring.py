"""What the DTW rerankers share: float32 arithmetic that does not depend on where the data sits."""

from collections.abc import Sequence

import numpy as np

from seqindex.plugin import Candidate, Floats, Frames, Ints

_EPSILON = float(np.finfo(np.float32).eps)

PATH_CELLS = 1 << 27
"""A path takes a byte for each pair of frames. Past this many, a match has none."""


class Centred:
    """A query as float32 `(value - centre) * scale`. Kernels treat candidates likewise as they read them."""

    def __init__(self, query: Frames) -> None:
        self.original = query.astype(np.float64)
        self.centre: Floats = self.original.mean(axis=0)
        # A power of two rounds nothing, and keeps the squares of tiny values from underflowing.
        self.scale = 2.0 ** -int(np.clip(np.frexp(np.abs(self.original).max())[1], -1000, 0))
        self.frames = self.like(self.original)
        self._rounding = float(
            2 * _EPSILON * np.linalg.norm(self.frames.astype(np.float64), axis=1).max() / self.scale
        )

    def like(self, frames: Frames) -> Frames:
        return np.ascontiguousarray((frames - self.centre) * self.scale, np.float32)

    def ceiling(self, limit: float) -> float:
        """A limit on a distance in the kernels' units, with room for rounding it."""
        return min(max(limit, 0) * self.scale * (1 + 4 * _EPSILON), 1e30)

    def below_rounding(self, bounds: Floats, terms: Ints | int, cells: Ints | int) -> Floats:
        """Lower exact bounds by the most that float32 can lose.

        That is a share for each of the `terms` summed, and the rounding of the values in `cells` costs.
        """
        share = _EPSILON * (terms + self.frames.shape[1] + 4)
        return np.asarray(bounds * (1 - share) - self._rounding * np.sqrt(cells))


def packed(candidates: Sequence[Candidate]) -> tuple[Frames, Ints]:
    """The candidates end to end as float64, and where each starts, followed by where the last one ends."""
    arrays = [candidate.frames for candidate in candidates]
    borders = np.cumsum([0, *map(len, arrays)])
    return np.concatenate(arrays, out=np.empty((borders[-1], arrays[0].shape[1]))), borders
