"""Slow, obvious twins of the kernels behind `similar`."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm


def timbre_frames(power, edges_hz, cosines):
    centres, widths = edges_hz[1:-1], (edges_hz[2:] - edges_hz[:-2]) / 2
    power = power[::2].astype(float) + power[1::2]
    total = power.sum(1, keepdims=True) + 1e-11
    density = power / widths + 1e-4 * total / widths.sum()
    broad = np.digitize(
        centres, [80, 160, 260, 380, 530, 720, 950, 1230, 1580, 2000, 2500, 3100, 3900, 4900, 6100]
    )
    shares = np.column_stack([(density * widths)[:, broad == each].sum(1) for each in range(16)]) / total
    logs, regions = np.log(density), np.digitize(centres, [350, 1000, 2400])

    def means(values, bands=slice(None)):
        return np.column_stack([values[:, bands][:, regions[bands] == each].mean(1) for each in range(4)])

    ripple = logs - sum(np.roll(logs, shift, 1) for shift in range(-2, 3)) / 5
    earlier = np.pad(ripple, [(2, 0), (0, 0)])[:-2]
    energy, energy_before = (means(each**2, slice(4, -4)) + 0.005 for each in (ripple, earlier))
    return np.hstack(
        [
            20 * np.log10(total / 1e-11) - 127,
            (10 * np.log10(shares) + 30) @ cosines,
            20 * np.log(energy) + 20,
            40 * np.log(np.log(means(density)) - means(logs) + 0.07),
            100 * means(ripple * np.roll(ripple, 2, 1), slice(4, -4)) / energy,
            100 * means(ripple * earlier, slice(4, -4)) / np.sqrt(energy * energy_before),
        ]
    )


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
    moments = [weights @ frames, weights @ frames**2, np.average(frames, 0, weights**4)]
    for lag in 1, 4:
        both = np.minimum(weights[lag:], weights[:-lag])
        moments.append(both @ (frames[lag:] - frames[:-lag]) ** 2 / (both.sum() + 1e-9))
    slopes = [(changes.clip(0) ** 2).sum(1), (changes.clip(None, 0) ** 2).sum(1)]
    return moments, motion, echoes, slopes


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
