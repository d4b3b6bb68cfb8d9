"""Texture statistics as unit vectors that lie near each other when the spans sound alike.

Timbre frames go through a small shipped network, so their vectors depend on nothing else in the index.
Other frames, and a search that learns from labels, get a linear projection that is fitted to the corpus.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from seqindex.base.models import shipped_model
from seqindex.base.types import Floats, Frames, Model
from seqindex.descriptors.lda import discriminants
from seqindex.descriptors.linear import mean_and_deviation, principal_axes, unit
from seqindex.descriptors.silence import informative
from seqindex.descriptors.texture import Statistic, statistics

WEIGHTS = Path(__file__).with_name("texture.npz")
"""Indexes and other databases hold vectors made with these, so new weights need a new embedding name."""

_PROJECTED_DIMS = 48
_CENTRE_RADIUS = 2.0


def fit_embedding(sample: Sequence[Frames], has_timbre: bool, labels: Sequence[str | None] = ()) -> Model:
    """Learn the scale of each statistic and the main directions, unless the shipped network will do."""
    if has_timbre and not labels:
        return {}
    sample, labels = informative(sample, has_timbre, labels)
    groups = statistics(sample, has_timbre)
    summaries, widths = joined(groups), np.array([group.values.shape[1] for group in groups])
    centre, deviation = mean_and_deviation(summaries, np.repeat([each.tolerance for each in groups], widths))
    # A group of many columns counts for more than one of few, though far less than in proportion.
    scale = widths.repeat(widths) ** -0.35 / deviation
    scaled = (summaries - centre) * scale
    directions = discriminants(list(scaled[:, None]), labels) if labels else principal_axes(scaled)
    return {"centre": centre, "projection": scale[:, None] * directions[:, : _PROJECTED_DIMS - 1]}


def embed(spans: Sequence[Frames], has_timbre: bool, model: Model) -> Floats:
    """Return a unit vector for each span."""
    summaries = joined(statistics(spans, has_timbre))
    return unit(_project(summaries, model) if "projection" in model else _network(summaries))


def joined(groups: Sequence[Statistic]) -> Floats:
    return np.hstack([group.values for group in groups], dtype=np.float64)


def _network(summaries: Floats) -> Floats:
    weights = shipped_model(__package__, WEIGHTS.name, np.float64)
    centred = summaries - weights["centre"]
    hidden = np.maximum(centred @ weights["first"] + weights["bias"], 0)
    return np.asarray(hidden @ weights["second"] + centred @ weights["bypass"])


def _project(summaries: Floats, model: Model) -> Floats:
    """Near the centre a direction is only noise, so a last column makes up the length and they all agree."""
    projected = (summaries - model["centre"]) @ model["projection"]
    shortfall = np.sqrt(np.maximum(_CENTRE_RADIUS**2 - (projected**2).sum(1), 0))
    return np.column_stack([projected, shortfall])
