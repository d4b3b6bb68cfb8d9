"""Texture summaries as points that lie near each other when they sound alike, in the eyes of one corpus."""

from collections.abc import Sequence

import numpy as np

from seqindex.base.types import Floats, Frames, Model
from seqindex.descriptors.lda import discriminants
from seqindex.descriptors.silence import informative
from seqindex.descriptors.texture import Statistic, statistics

_DIMS = 48
_LANDMARKS = 1024
_NEIGHBOURS = 6
_LANDMARKS_PER_NEIGHBOUR = 24  # A small corpus has few sounds of a kind, and so gets fewer neighbours.
_OWN_SHARE = 1 / 3
_CENTRE_RADIUS = 2.0


def fit_embedding(sample: Sequence[Frames], features: str, labels: Sequence[str | None] = ()) -> Model:
    """Learn the scale of each statistic and the main directions, and keep some chunks as landmarks."""
    sample, labels = informative(sample, features, labels)
    groups = statistics(sample, features)
    summaries = _joined(groups)
    centre = summaries.mean(0)
    scale = np.concatenate([_scale(group) for group in groups])
    scaled = (summaries - centre) * scale
    if labels:
        directions = discriminants(list(scaled[:, None]), labels)
    else:
        directions = np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1]
    model = {"centre": centre, "projection": scale[:, None] * directions[:, : _DIMS - 1]}
    landmarks = _project(summaries[np.random.default_rng(0).permutation(len(summaries))[:_LANDMARKS]], model)
    landmarks = landmarks[np.unique(landmarks.round(4), axis=0, return_index=True)[1]]
    return {**model, "landmarks": landmarks, "surroundings": _neighbour_mean(landmarks, landmarks, landmarks)}


def embed(spans: Sequence[Frames], features: str, model: Model) -> Floats:
    """A unit vector for each span: its own summary, and that of the landmarks around it.

    Two takes of one kind of sound may differ, yet lie in one cluster of the corpus. The second part
    brings them together, and the first keeps the order within the cluster.
    """
    points = _project(_joined(statistics(spans, features)), model)
    around = _neighbour_mean(points, model["landmarks"], model["surroundings"])
    return np.hstack([points * _OWN_SHARE**0.5, around * (1 - _OWN_SHARE) ** 0.5])


def _joined(groups: Sequence[Statistic]) -> Floats:
    return np.hstack([group.values for group in groups], dtype=np.float64)


def _scale(group: Statistic) -> Floats:
    """A group of many columns counts for more than one of few, though far less than in proportion."""
    scale: Floats = group.values.shape[1] ** -0.35 / np.hypot(group.values.std(0), group.slight)
    return scale


def _project(summaries: Floats, model: Model) -> Floats:
    """Near the centre a direction is mere noise, so a last column makes up the length, and those agree."""
    projected = (summaries - model["centre"]) @ model["projection"]
    shortfall = np.sqrt(np.maximum(_CENTRE_RADIUS**2 - (projected**2).sum(1), 0))
    return _unit(np.column_stack([projected, shortfall]))


def _neighbour_mean(points: Floats, landmarks: Floats, values: Floats) -> Floats:
    """The mean of `values` at each point's nearest landmarks, with weights that fade to 0 at the last."""
    neighbours = min(_NEIGHBOURS, len(landmarks) // _LANDMARKS_PER_NEIGHBOUR)
    if not neighbours:
        return points
    likeness = points @ landmarks.T
    rank = len(landmarks) - neighbours - 2
    weights = np.sqrt(np.maximum(likeness - np.partition(likeness, rank, axis=1)[:, rank, None], 0))
    return _unit(weights @ values + 0.01 * points)


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit
