"""The vectors by which `find` picks candidates: a trained projection of a second of alignment frames."""

from collections.abc import Sequence

import numpy as np

from seqindex.arrays import Floats, Frames, Ints, Model
from seqindex.features.base import Role

SPAN_FRAMES = 24
HOP_FRAMES = 6


class Windows:
    name = "windows"
    reads: Role = "alignment"
    hop_frames = HOP_FRAMES
    span_frames = SPAN_FRAMES
    fitted = False

    def __init__(self, weights: Model) -> None:
        self._projection = np.asarray(weights["windows"], np.float32)

    def fit(self, sample: Sequence[Frames]) -> Model:
        return {}

    def embed(self, frames: Frames, model: Model) -> Floats:
        return self.at(frames, np.arange(0, len(frames), HOP_FRAMES))

    def at(self, frames: Frames, start_frames: Ints) -> Floats:
        """Unit vectors of the windows that start there, which may hang over either end by a span."""
        padded = np.zeros((len(frames) + 2 * SPAN_FRAMES, frames.shape[1]), np.float32)
        padded[SPAN_FRAMES:-SPAN_FRAMES] = frames
        pairs = padded[:-1] + padded[1:]
        windows = pairs.take(start_frames[:, None] + np.arange(SPAN_FRAMES, 2 * SPAN_FRAMES, 2), axis=0)
        vectors: Floats = windows.reshape(-1, len(self._projection)) @ self._projection
        vectors[:, 0] += 1e-4  # Silence gets a direction too: at the origin it would be near to everything.
        vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None]
        return vectors
