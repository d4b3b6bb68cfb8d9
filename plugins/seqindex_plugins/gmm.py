"""Gaussian mixtures with diagonal covariances, on standardised frames.

`lrt` fits one for every candidate, so they are compiled: a library call costs more than such a fit.
"""

from typing import NamedTuple

import numpy as np

from seqindex.kernels.jit import kernel
from seqindex.plugin import Floats, Frames

DIMS = 12
"""How many principal components to model. A diagonal covariance counts correlated dimensions many times."""

VARIANCE_FLOOR = 0.5
"""This is added to every variance. One clip cannot show how much its kind of sound varies, and a constant
dimension would be infinitely likely."""

_ROUNDS = 5


class Mixture(NamedTuple):
    weights: Floats
    means: Floats
    variances: Floats

    def log_likelihood(self, frames: Frames) -> float:
        """Return the log-likelihood of all the frames together."""
        return _expect(_columns(frames), np.empty((len(self.weights), len(frames))), *self)


def fit_mixture(frames: Frames, components: int) -> Mixture:
    """Fit by expectation-maximisation, from one component, splitting the widest until there are enough."""
    weights = np.ones(components)
    means, variances = np.zeros((components, frames.shape[1])), np.ones((components, frames.shape[1]))
    _fit(_columns(frames), weights, means, variances)
    return Mixture(weights, means, variances)


def _columns(frames: Frames) -> Floats:
    return np.array(frames.T, np.float64, order="C")


@kernel
def _fit(columns: Floats, weights: Floats, means: Floats, variances: Floats) -> None:
    shares = np.ones((len(weights), columns.shape[1]))
    _maximise(columns, shares[:1], weights, means, variances)
    for count in range(1, len(weights)):
        widest, max_width = 0, 0.0
        for component in range(count):
            width = weights[component] * variances[component].sum()
            if width > max_width:
                widest, max_width = component, width
        dim = variances[widest].argmax()
        for t in range(columns.shape[1]):
            shares[count, t] = shares[widest, t] * (columns[dim, t] > means[widest, dim])
            shares[widest, t] -= shares[count, t]
        for _ in range(_ROUNDS):
            _maximise(columns, shares[: count + 1], weights, means, variances)
            _expect(columns, shares[: count + 1], weights, means, variances)


@kernel
def _maximise(columns: Floats, shares: Floats, weights: Floats, means: Floats, variances: Floats) -> None:
    for component in range(len(shares)):
        share = shares[component]
        count = share.sum() + 1e-9
        weights[component] = count / len(share)
        for dim in range(len(columns)):
            first = second = 0.0
            for t in range(len(share)):
                first += share[t] * columns[dim, t]
                second += share[t] * columns[dim, t] ** 2
            means[component, dim] = first / count
            variances[component, dim] = max(second / count - (first / count) ** 2, 0) + VARIANCE_FLOOR


@kernel
def _expect(columns: Floats, shares: Floats, weights: Floats, means: Floats, variances: Floats) -> float:
    """Fill in each component's share of each frame, and return the log-likelihood."""
    for component in range(len(shares)):
        logs, constant = shares[component], np.log(weights[component])
        for dim in range(len(columns)):
            constant -= np.log(2 * np.pi * variances[component, dim]) / 2
        logs[:] = constant
        for dim in range(len(columns)):
            mean, sharpness = means[component, dim], 0.5 / variances[component, dim]
            for t in range(len(logs)):
                logs[t] -= sharpness * (columns[dim, t] - mean) ** 2
    log_likelihood = 0.0
    for t in range(columns.shape[1]):
        peak, total = -np.inf, 0.0
        for component in range(len(shares)):
            peak = max(peak, shares[component, t])
        for component in range(len(shares)):
            shares[component, t] = np.exp(max(shares[component, t] - peak, -50))
            total += shares[component, t]
        for component in range(len(shares)):
            shares[component, t] /= total
        log_likelihood += peak + np.log(total)
    return log_likelihood
