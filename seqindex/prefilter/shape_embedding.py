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
        spread = np.concatenate(
            [self._coefficients(chunk, self._starts(chunk)[::4], model) for chunk in sample]
        )
        return {**model, "kept": np.argsort(-np.mean(spread**2, axis=0), kind="stable")[:_DIMS]}

    def embed(self, sequences: Sequence[Frames], model: Model) -> Floats:
        return np.concatenate([self.embed_at(frames, self._starts(frames), model) for frames in sequences])

    def embed_at(self, frames: Frames, starts: Ints, model: Model) -> Floats:
        """Return the vectors of the windows that start at these frames."""
        kept = self._coefficients(frames, starts, model)[:, model["kept"]]
        return np.ascontiguousarray(kept, np.float32)

    def _starts(self, frames: Frames) -> Ints:
        return np.arange(0, len(frames), self.hop_frames or len(frames))

    def _coefficients(self, frames: Frames, starts: Ints, model: Model) -> Floats:
        values = principal(frames, model)
        before = np.cumsum(values, axis=0) - values
        span = self.span_frames or len(frames)
        edges = starts[:, None] + np.linspace(0, span, _SEGMENTS + 1)
        within = np.minimum(edges.astype(np.int64), len(frames) - 1)  # The last frame pads the end.
        areas = before[within] + (edges - within)[..., None] * values[within]
        coefficients: Floats = _COSINES @ np.diff(areas, axis=1) * (_SEGMENTS / span)
        return coefficients.reshape(len(starts), -1)


def principal(frames: Frames, model: Model) -> Frames:
    """Return frames on the principal axes of the corpus, in units that suit float32."""
    values: Frames = ((frames - model["mean"]) @ model["axes"]).clip(-_FURTHEST, _FURTHEST)
    return values


SEQUENCE_SHAPE = Shapes(name="whole")
WINDOWS = tuple(
    Shapes(name=f"shapes-{span}", span_frames=span, hop_frames=hop)
    for span, hop in [(16, 4), (64, 8), (256, 32)]
)
