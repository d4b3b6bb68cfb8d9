"""Linear discriminant analysis: the directions in which labelled classes differ."""

from collections.abc import Sequence

import numpy as np

from seqindex.base.types import Floats

_SHRINKAGE = 0.5
_UNEXPLAINED = 0.2


def discriminants(groups: Sequence[Floats], labels: Sequence[str | None]) -> Floats:
    """A square projection for rows like those of `groups`, the most telling direction first.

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
    within = deviations.T @ deviations / len(deviations)
    between = centres.T @ centres / len(centres)

    # With few examples the variance within classes is poorly known, so lean towards a sphere.
    sphere = np.eye(len(within)) * (np.trace(within) / len(within) or 1.0)
    shrinkage = max(_SHRINKAGE, len(within) / (len(within) + len(deviations)))
    whitening = np.linalg.inv(np.linalg.cholesky((1 - shrinkage) * within + shrinkage * sphere)).T
    ratios, directions = np.linalg.eigh(whitening.T @ between @ whitening)
    projection: Floats = whitening @ directions * np.sqrt(ratios / (1 + ratios) + _UNEXPLAINED)
    return projection[:, ::-1]
