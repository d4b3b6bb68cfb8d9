"""Vectors that keep the rough shape of a sequence in time, for features that have no shipped embedding.

A span of frames is averaged into a few segments. Its coordinates are products of a principal axis of the
frames with a cosine over the segments: those products that vary most in the corpus.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqindex.base.types import Floats, Frames, Ints, Model
from seqindex.descriptors.linear import principal_axes
from seqindex.features.base import Role
from seqindex.kernels.jit import kernel

_SEGMENTS = 16
_DIMS = 32
_FURTHEST = 1e15  # Keeps squares finite, for frames unlike any that the model was fitted to.
_COSINES = np.cos(np.pi * np.outer(np.arange(_SEGMENTS), np.arange(_SEGMENTS) + 0.5) / _SEGMENTS)
_COSINES /= np.linalg.norm(_COSINES, axis=1, keepdims=True) * np.sqrt(_SEGMENTS)


@dataclass(frozen=True, kw_only=True)
class Shapes:
    """The shape of each window of `span_frames`, or without a span that of a whole source."""

    name: str
    span_frames: int | None = None
    hop_frames: int | None = None
    reads: Role = "alignment"
    fitted: bool = True
    coarse: bool = False

    def fit(self, sample: Sequence[Frames]) -> Model:
        frames = np.concatenate(sample, dtype=np.float64)
        mean = frames.mean(axis=0)
        frames -= mean
        axes = principal_axes(frames)[:, :_DIMS]
        model = {"mean": mean, "axes": axes / (np.abs(frames).max() or 1)}
        every = np.arange(_SEGMENTS * model["axes"].shape[1])
        spread = self._coefficients(sample, [self._starts(chunk)[::4] for chunk in sample], model, every)
        return {
            **model,
            "kept": np.argsort(-np.mean(np.square(spread, dtype=np.float64), axis=0), kind="stable")[:_DIMS],
        }

    def embed(self, sequences: Sequence[Frames], model: Model) -> Floats:
        return self._coefficients(sequences, list(map(self._starts, sequences)), model, model["kept"])

    def embed_at(self, frames: Frames, starts: Ints, model: Model) -> Floats:
        """Return the vectors of the windows that start at these frames."""
        return self._coefficients([frames], [starts], model, model["kept"])

    def _starts(self, frames: Frames) -> Ints:
        return np.arange(0, len(frames), self.hop_frames or len(frames))

    def _coefficients(
        self, sequences: Sequence[Frames], starts: Sequence[Ints], model: Model, kept: Ints
    ) -> Floats:
        values = np.ascontiguousarray(principal(np.concatenate(sequences), model), np.float64)
        offsets, first_windows = (np.cumsum([0, *map(len, each)]) for each in (sequences, starts))
        vectors = np.empty((first_windows[-1], len(kept)), np.float32)
        cosines, dims = np.divmod(kept, values.shape[1])
        _project(
            values,
            offsets,
            np.concatenate(starts),
            first_windows,
            self.span_frames or 0,
            _COSINES[cosines],
            dims,
            vectors,
        )
        return vectors


@kernel
def _project(
    values: Frames,
    offsets: Ints,
    starts: Ints,
    first_windows: Ints,
    span_frames: int,
    cosines: Floats,
    dims: Ints,
    vectors: Floats,
) -> None:
    """Multiply each window's segment means by each row of `cosines`, on that row's axis in `dims`."""
    width = values.shape[1]
    before, areas = np.empty(values.shape), np.empty((width, _SEGMENTS + 1))
    for sequence in range(len(offsets) - 1):
        first, length = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        for frame in range(first, first + length):
            for dim in range(width):
                before[frame, dim] = before[frame - 1, dim] + values[frame - 1, dim] if frame > first else 0.0
        step = (span_frames or length) / _SEGMENTS
        for window in range(first_windows[sequence], first_windows[sequence + 1]):
            for segment in range(_SEGMENTS + 1):
                edge = starts[window] + segment * step
                within = min(int(edge), length - 1)  # The last frame pads the end.
                for dim in range(width):
                    areas[dim, segment] = (
                        before[first + within, dim] + (edge - within) * values[first + within, dim]
                    )
            for column, dim in enumerate(dims):
                total = 0.0
                for segment in range(_SEGMENTS):
                    total += cosines[column, segment] * (areas[dim, segment + 1] - areas[dim, segment])
                vectors[window, column] = total / step


def principal(frames: Frames, model: Model) -> Frames:
    """Return frames on the principal axes of the corpus, in units that suit float32."""
    values: Frames = ((frames - model["mean"]) @ model["axes"]).clip(-_FURTHEST, _FURTHEST)
    return values


SEQUENCE_SHAPE = Shapes(name="whole")
WINDOWS = tuple(
    Shapes(name=f"shapes-{span}", span_frames=span, hop_frames=hop)
    for span, hop in [(16, 4), (64, 8), (256, 32)]
)
