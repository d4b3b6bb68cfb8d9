"""The vectors by which `find` picks candidates: a trained projection of a second of alignment frames."""

from collections.abc import Sequence

import numpy as np

from seqindex.base.types import Floats, Frames, Ints, Model
from seqindex.features.base import Role
from seqindex.kernels.jit import kernel
from seqindex.kernels.matmul import add_product, pad_columns, squared_length
from seqindex.kernels.simd import LANES, load, splat, store, zeros

SPAN_FRAMES = 24
HOP_FRAMES = 6
_GROUP = 16  # Windows that are pooled at once: few enough to stay in the first cache.


class Windows:
    name = "windows"
    reads: Role = "alignment"
    hop_frames = HOP_FRAMES
    span_frames = SPAN_FRAMES
    fitted = False
    coarse = True

    def __init__(self, weights: Model) -> None:
        self._projection = pad_columns(weights["windows"])

    def fit(self, sample: Sequence[Frames]) -> Model:
        return {}

    def embed(self, sequences: Sequence[Frames], model: Model) -> Floats:
        return np.concatenate([self.at(each, np.arange(0, len(each), HOP_FRAMES)) for each in sequences])

    def at(self, frames: Frames, start_frames: Ints) -> Floats:
        """Return unit vectors for the windows at `start_frames`. Beyond the ends there is silence."""
        return _embed(frames, start_frames, self._projection)


@kernel
def _embed(frames: Frames, start_frames: Ints, projection: Floats) -> Floats:
    dims, width = frames.shape[1], projection.shape[1]
    vectors, pooled = zeros(len(start_frames), width), zeros(_GROUP, len(projection))
    for first in range(0, len(vectors), _GROUP):
        for window, start in enumerate(start_frames[first : first + _GROUP]):
            for pair in range(SPAN_FRAMES // 2):
                for dim in range(0, dims, LANES):
                    total = splat(0)
                    for frame in range(start + 2 * pair, start + 2 * pair + 2):
                        if 0 <= frame < len(frames):
                            total = total + load(frames, frame * dims + dim)
                    store(pooled, window * len(projection) + pair * dims + dim, total)
        add_product(pooled, projection, vectors[first : first + _GROUP])
    for window in range(len(vectors)):
        vectors[window, 0] += 1e-4  # Silence gets a direction too.
        scale = splat(1 / np.sqrt(squared_length(vectors, window)))
        for at in range(window * width, (window + 1) * width, LANES):
            store(vectors, at, load(vectors, at) * scale)
    return vectors
