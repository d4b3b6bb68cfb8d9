"""What the DTW rerankers share: float32 arithmetic that does not depend on where the data sits."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from seqindex.plugin import Floats, Frames, Ints

_EPSILON = float(np.finfo(np.float32).eps)

PATH_CELLS = 1 << 27
"""A path takes a byte for each pair of frames, so a match with more pairs than this has none."""


class Centred:
    """A query as float32 `(value - centre) * scale`. Kernels treat candidates likewise as they read them."""

    def __init__(self, query: Frames) -> None:
        self.original = query.astype(np.float64)
        self.centre: Floats = self.original.mean(axis=0)
        # A power of two rounds nothing, and keeps the squares of tiny values from underflowing.
        self.scale = 2.0 ** -int(np.clip(np.frexp(np.abs(self.original).max())[1], -1000, 0))
        self.frames = self.like(self.original)
        self.rounding = float(
            2 * _EPSILON * np.linalg.norm(self.frames.astype(np.float64), axis=1).max() / self.scale
        )

    def like(self, frames: Frames) -> Frames:
        return np.ascontiguousarray((frames - self.centre) * self.scale, np.float32)

    def below_rounding(self, bounds: Floats, terms: int, cells: int) -> Floats:
        """Lower exact bounds by the most that float32 can lose.

        That is a share for each of the `terms` summed, and the rounding of the values in `cells` costs.
        """
        return np.asarray(bounds * (1 - self._share(terms)) - self.rounding * cells**0.5)

    def above_rounding(self, limit: float, terms: int, cells: int) -> float:
        """Raise a limit by as much, so that exact bounds can be compared with it."""
        return float((limit + self.rounding * cells**0.5) / (1 - self._share(terms)))

    def _share(self, terms: int) -> float:
        return _EPSILON * (terms + int(self.frames.shape[1]) + 4)


def packed(arrays: Sequence[Frames]) -> tuple[Frames, Ints]:
    """Return the arrays end to end as float64, and where each starts, followed by where the last ends."""
    offsets = np.fromiter(accumulate(map(len, arrays), initial=0), np.int64)
    return np.concatenate(arrays, out=np.empty((offsets[-1], arrays[0].shape[1]))), offsets
