"""Frames for the methods that model them one by one: audible, standardised, and perhaps projected."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from seqindex.base.types import Frames, Ints, Model
from seqindex.descriptors.codebook import subsample
from seqindex.descriptors.lda import discriminants
from seqindex.descriptors.linear import mean_and_deviation, principal_axes
from seqindex.descriptors.silence import drop_silence, informative

_MIN_DISCRIMINANTS = 8


def fit_scaling(
    sample: Sequence[Frames], has_timbre: bool, labels: Sequence[str | None] = (), *, dims: int | None = None
) -> Model:
    """Fit a projection that gives the sample a mean of 0 and, on average, a variance of 1.

    With `labels` it keeps the directions that tell the classes apart, or else `dims` principal ones.
    """
    sample, labels = informative(sample, has_timbre, labels)
    frames, offsets = drop_silence(sample, has_timbre)
    centre, deviation = mean_and_deviation(frames)
    projection = np.diag(1 / deviation)
    if labels:
        dims = max(len(set(labels) - {None}) - 1, _MIN_DISCRIMINANTS)
        projection = projection @ discriminants(_split(frames @ projection, offsets), labels)[:, :dims]
    elif dims:
        projection = projection @ principal_axes((frames - centre) @ projection)[:, :dims]
    projection /= ((subsample(frames, 4096) - centre) @ projection).std() or 1
    return {"centre": centre.astype(np.float32), "projection": projection.astype(np.float32)}


def scaled(spans: Sequence[Frames], has_timbre: bool, model: Model) -> list[Frames]:
    """Return the projected float32 frames of each span. At least one frame of each is left."""
    frames, offsets = drop_silence(spans, has_timbre)
    return _split(np.asarray(frames - model["centre"], np.float32) @ model["projection"], offsets)


def _split(frames: Frames, offsets: Ints) -> list[Frames]:
    return [frames[start:end] for start, end in pairwise(offsets.tolist())]
