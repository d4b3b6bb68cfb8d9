"""One sequence's support vector regressions: fitted by scikit-learn, applied by a kernel of our own.

Support vectors are windows of the sequence itself, so a model holds only which they are and their weights.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seqindex.kernels.jit import kernel
from seqindex.kernels.simd import LANES, aligned, exp2, load, maximum, minimum, splat, store
from seqindex.plugin import Floats, Frames, Ints, Model

_KERNELS = ("rbf", "linear", "poly", "sigmoid")
_RBF, _LINEAR, _POLY, _SIGMOID = range(4)
_GROUP = 4 * LANES  # Frames predicted together, which share each read of a support vector.
_FURTHEST = 1000  # Values are clipped at this many deviations, so that no kernel overflows.


class Settings(NamedTuple):
    kernel: str
    neighbours: int
    gamma: float
    degree: int
    offset: float
    c: float
    epsilon: float
    tolerance: float


def series(frames: Frames, scaling: Model, settings: Settings) -> Floats:
    """Return each dimension as a standardised row, with zeros for the neighbours beyond either end."""
    half = settings.neighbours // 2
    rows = np.zeros((frames.shape[1], len(frames) + 2 * half), np.float32)
    rows[:, half:-half] = ((frames - scaling["mean"]) / scaling["deviation"]).clip(-_FURTHEST, _FURTHEST).T
    return rows


def examples(row: Floats, neighbours: int) -> tuple[Floats, Floats]:
    """Return the neighbours of each frame of one series, and the values to predict from them."""
    windows = sliding_window_view(row.astype(np.float64), neighbours + 1)
    return np.delete(windows, neighbours // 2, axis=1), windows[:, neighbours // 2].copy()


def regressions(rows: Floats, settings: Settings) -> list[Any]:
    """Fit a scikit-learn SVR to each series."""
    from sklearn import config_context  # It is slow to import, and stored models do without it.
    from sklearn.svm import SVR

    options = {"kernel": settings.kernel, "gamma": settings.gamma, "degree": settings.degree}
    options |= {
        "coef0": settings.offset,
        "C": settings.c,
        "epsilon": settings.epsilon,
        "tol": settings.tolerance,
    }
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return [SVR(**options).fit(*examples(row, settings.neighbours)) for row in rows]


def fit(rows: Floats, settings: Settings) -> Model:
    """`support` has a bit for each dimension and frame, and `weights` a number for each bit that is set."""
    fitted = regressions(rows, settings)
    weights = np.zeros((len(rows), rows.shape[1] - settings.neighbours), np.float32)
    for row, regression in zip(weights, fitted, strict=True):
        row[regression.support_] = regression.dual_coef_[0]
    return {
        "support": np.packbits(weights != 0, axis=1),
        "weights": weights[weights != 0],
        "intercepts": np.array([regression.intercept_[0] for regression in fitted], np.float32),
    }


def predict(model: Model, rows: Floats, target: Floats, settings: Settings) -> Floats:
    """Return what the model of the series `rows` predicts for each frame of the series `target`."""
    return _apply(model, rows, target, settings, np.inf)[0]


def squared_error(model: Model, rows: Floats, target: Floats, settings: Settings, ceiling: float) -> float:
    """Return the summed squared error of `predict`, abandoning as soon as it passes `ceiling`."""
    return _apply(model, rows, target, settings, ceiling)[1]


def _apply(
    model: Model, rows: Floats, target: Floats, settings: Settings, ceiling: float
) -> tuple[Floats, float]:
    frames = target.shape[1] - settings.neighbours
    padded = np.zeros((len(target), target.shape[1] + _GROUP), np.float32)
    padded[:, : target.shape[1]] = target
    predictions = np.empty((len(target), frames + _GROUP), np.float32)
    support = np.unpackbits(model["support"], axis=1, count=rows.shape[1] - settings.neighbours)
    shape = (_KERNELS.index(settings.kernel), float(settings.gamma), settings.degree, float(settings.offset))
    weights, intercepts = model["weights"].copy(), model["intercepts"].copy()  # Stored arrays are read-only.
    error = _predict(rows, support, weights, intercepts, padded, shape, ceiling, predictions)
    return predictions[:, :frames], error


@kernel
def _predict(
    rows: Floats,
    support: Ints,
    weights: Floats,
    intercepts: Floats,
    target: Floats,
    shape: tuple[int, float, int, float],
    ceiling: float,
    predictions: Floats,
) -> float:
    frames, neighbours = predictions.shape[1] - _GROUP, rows.shape[1] - support.shape[1]
    half, error, used = neighbours // 2, 0.0, 0
    windows = aligned(neighbours * _GROUP)  # For each neighbour, its value at each frame of a group.
    for dim in range(len(rows)):
        row, values, out = rows[dim], target[dim], predictions[dim]
        vectors = np.flatnonzero(support[dim])
        for first in range(0, frames, _GROUP):
            for neighbour in range(neighbours):
                lag = neighbour + (neighbour >= half)
                for part in range(0, _GROUP, LANES):
                    store(windows, neighbour * _GROUP + part, load(values, first + lag + part))
            a = b = c = d = splat(intercepts[dim])
            for number, vector in enumerate(vectors):
                w, x, y, z = _compare(windows, row, int(vector), half, shape[0] == _RBF)
                weight = splat(weights[used + number])
                a, b = a + weight * _finish(w, shape), b + weight * _finish(x, shape)
                c, d = c + weight * _finish(y, shape), d + weight * _finish(z, shape)
            for part, total in enumerate((a, b, c, d)):
                store(out, first + part * LANES, total)
        used += len(vectors)
        for frame in range(frames):
            error += np.float64(out[frame] - values[half + frame]) ** 2
        if error > ceiling:
            break
    return error


@kernel
def _compare(
    windows: Floats, row: Floats, vector: int, half: int, by_distance: bool
) -> tuple[Any, Any, Any, Any]:
    """Return the squared distance or the dot product of a support vector and each window of a group."""
    a = b = c = d = splat(0)
    for neighbour in range(2 * half):
        value, at = splat(row[np.uint64(vector + neighbour + (neighbour >= half))]), neighbour * _GROUP
        w, x = load(windows, at), load(windows, at + LANES)
        y, z = load(windows, at + 2 * LANES), load(windows, at + 3 * LANES)
        if by_distance:
            w, x, y, z = w - value, x - value, y - value, z - value
            a, b, c, d = a + w * w, b + x * x, c + y * y, d + z * z
        else:
            a, b, c, d = a + w * value, b + x * value, c + y * value, d + z * value
    return a, b, c, d


@kernel
def _finish(total: Any, shape: tuple[int, float, int, float]) -> Any:
    """Return the kernel's value, from a squared distance (RBF) or a dot product (the others)."""
    kind, gamma, degree, offset = shape
    if kind == _RBF:  # The floor keeps products with the weights from being denormal, which is slow.
        return exp2(maximum(total * splat(-gamma / np.log(2)), splat(-60)))
    if kind == _LINEAR:
        return total
    inner, result = total * splat(gamma) + splat(offset), splat(1)
    if kind == _POLY:
        for _ in range(degree):
            result = minimum(maximum(result * inner, splat(-1e25)), splat(1e25))
        return result
    grown = exp2(minimum(maximum(inner * splat(2 / np.log(2)), splat(-60)), splat(60)))
    return (grown - result) / (grown + result)
