"""Slow, obvious twins of the kernels behind `similar`."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm


def running_mean(values, width):
    held = np.pad(values, 32, "edge")
    return np.array([held[32 + t - width // 2 :][:width].mean() for t in range(len(values))])


def modulation(envelope, weights):
    means = [running_mean(envelope, 2**scale) for scale in range(7)]
    octaves = -np.diff(means, axis=0)
    return np.array(
        [[weights @ envelope, 0], *([weights @ abs(each), weights @ each**2] for each in octaves)]
    )


def measure(frames, to_levels):
    levels = frames[:, : to_levels.shape[1]].astype(float) @ to_levels.T
    weights = np.maximum(10 ** (0.03 * (levels[:, 0] - levels[:, 0].max())) - 1.001 * 10**-1.5, 0)
    heard = list(range(np.flatnonzero(weights)[0], np.flatnonzero(weights)[-1] + 1))
    for outer, inner in [(0, 1), (-1, -2)] * 2:
        if len(heard) > 1 and weights[heard[outer]] < weights[heard[inner]]:
            del heard[outer]
    frames, levels, weights = frames[heard], levels[heard, 1:], weights[heard] / weights[heard].sum()
    decibels = np.maximum(levels - levels.max(0), -50).T
    loudness = 10 ** (0.03 * decibels)
    motion = [[modulation(envelope, weights) for envelope in kind] for kind in (decibels, loudness)]
    changes = np.diff(loudness)
    echoes = [(changes[:, lag:] * changes[:, : max(changes.shape[1] - lag, 0)]).sum() for lag in range(60)]
    return [weights @ frames, weights @ frames**2], motion, echoes


def component_logs(frames, weights, means, variances):
    return norm.logpdf(frames[:, None], means, np.sqrt(variances)).sum(2) + np.log(weights)


def fit_mixture(frames, components, floor, rounds):
    def maximise(shares):
        counts = shares.sum(0) + 1e-9
        means = shares.T @ frames / counts[:, None]
        squares = np.einsum("tc,tcd->cd", shares, (frames[:, None] - means) ** 2)
        return counts / len(frames), means, squares / counts[:, None] + floor

    shares = np.ones((len(frames), 1))
    weights, means, variances = maximise(shares)
    while len(weights) < components:
        widest = np.argmax(weights * variances.sum(1))
        dim = variances[widest].argmax()
        moved = shares[:, widest] * (frames[:, dim] > means[widest, dim])
        shares = np.column_stack([shares, moved])
        shares[:, widest] -= moved
        for _ in range(rounds):
            weights, means, variances = maximise(shares)
            logs = component_logs(frames, weights, means, variances)
            shares = np.exp(logs - logsumexp(logs, axis=1, keepdims=True))
    return weights, means, variances
