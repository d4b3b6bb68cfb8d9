"""Linear discriminant analysis: the directions in which labelled classes differ."""

from collections.abc import Sequence

import numpy as np

from seqindex.base.types import Floats
from seqindex.descriptors.linear import principal_axes, whitening

_SHRINKAGE = 0.5
_UNEXPLAINED = 0.2


def discriminants(groups: Sequence[Floats], labels: Sequence[str | None]) -> Floats:
    """Return a square projection for rows like those of `groups`, with the most telling direction first.

    All rows of a group have its label, or none. Each direction is scaled by the share of its variance
    that lies between the classes. Those that tell nothing are turned down but kept, because sounds of
    classes that were never labelled may differ in no other way.
    """
    members: dict[str, list[Floats]] = {}
    for rows, label in zip(groups, labels, strict=True):
        if label is not None:
            members.setdefault(label, []).append(rows)
    classes = [np.concatenate(rows, dtype=np.float64) for rows in members.values()]
    deviations = np.concatenate([rows - rows.mean(0) for rows in classes])
    centres = np.array([rows.mean(0) for rows in classes])
    centres -= centres.mean(0)

    # With few examples the variance within classes is poorly known, so it leans further towards a sphere.
    count, dims = deviations.shape
    white = whitening(deviations, max(_SHRINKAGE, dims / (dims + count)))
    directions = white @ principal_axes(centres @ white)
    ratios = (centres @ directions).var(0)
    projection: Floats = directions * np.sqrt(ratios / (1 + ratios) + _UNEXPLAINED)
    return projection
