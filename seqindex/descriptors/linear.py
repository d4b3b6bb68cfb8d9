"""The linear algebra that fitted models share: standardising, principal axes and whitening."""

import numpy as np

from seqindex.base.types import Floats


def mean_and_deviation(rows: Floats, floor: Floats | float = 0) -> Floats:
    """Return a row of means and a row of standard deviations, in float64.

    Deviations level off at `floor`. Without one, a column that is constant but for rounding gets 1.
    """
    deviations = np.hypot(rows.std(0, dtype=np.float64), floor)
    deviations[deviations <= 8 * np.finfo(rows.dtype).eps * np.abs(rows).max(0)] = 1
    return np.array([rows.mean(0, dtype=np.float64), deviations])


def principal_axes(centred: Floats) -> Floats:
    """Return the axes as columns, starting with the one along which the rows vary most."""
    axes: Floats = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    return axes


def whitening(deviations: Floats, shrinkage: float) -> Floats:
    """Return a matrix that whitens the rows, once their covariance is moved this share towards a sphere."""
    covariance = deviations.T @ deviations / len(deviations)
    sphere = np.eye(len(covariance)) * (np.trace(covariance) / len(covariance) or 1.0)
    return np.linalg.inv(np.linalg.cholesky((1 - shrinkage) * covariance + shrinkage * sphere)).T


def unit(vectors: Floats) -> Floats:
    """Scale each row to a length of 1."""
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return scaled
