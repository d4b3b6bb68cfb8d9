"""Frames for the methods that model them one by one: audible, standardised, and perhaps projected."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from seqindex.base.types import Frames, Ints, Model
from seqindex.descriptors.codebook import subsample
from seqindex.descriptors.lda import discriminants
from seqindex.descriptors.silence import drop_silence, informative

_MIN_DISCRIMINANTS = 8


def fit_scaling(
    sample: Sequence[Frames], features: str, labels: Sequence[str | None] = (), *, dims: int | None = None
) -> Model:
    """Mean 0 and, on average, variance 1 over the sample.

    With `labels`, keep the directions that tell the classes apart; else with `dims`, the principal ones.
    """
    sample, labels = informative(sample, features, labels)
    frames, borders = drop_silence(sample, features)
    frames = frames.astype(np.float64)
    centre, spread = frames.mean(0), frames.std(0)
    projection = np.diag(1 / np.where(spread > 1e-6 * abs(centre), spread, 1))
    if labels:
        dims = max(len(set(labels) - {None}) - 1, _MIN_DISCRIMINANTS)
        projection = projection @ discriminants(_split(frames @ projection, borders), labels)[:, :dims]
    elif dims:
        standard = (frames - centre) @ projection
        projection = projection @ np.linalg.eigh(standard.T @ standard)[1][:, -dims:]
    projection /= ((subsample(frames, 4096) - centre) @ projection).std() or 1
    return {"centre": centre.astype(np.float32), "projection": projection.astype(np.float32)}


def scaled(spans: Sequence[Frames], features: str, model: Model) -> list[Frames]:
    """Float32, with at least one frame left of each span."""
    frames, borders = drop_silence(spans, features)
    return _split(np.asarray(frames - model["centre"], np.float32) @ model["projection"], borders)


def _split(frames: Frames, borders: Ints) -> list[Frames]:
    return [frames[start:end] for start, end in pairwise(borders.tolist())]
