"""Train the shipped texture embedding from a seed: `python -m training.texture`.

It joins two models of the same statistics. Linear discriminants carry over well to sounds unlike any in
training, and a small network, trained with a contrastive loss, separates what they cannot.
"""

import argparse

import numpy as np
from numpy.random import Generator

from seqindex.base.types import Floats, Model
from seqindex.descriptors.linear import principal_axes, unit, whitening
from seqindex.descriptors.texture import statistics
from seqindex.descriptors.texture_embedding import WEIGHTS, joined
from seqindex.features.default.melspectrogram import band_power
from seqindex.features.default.timbre import TIMBRE, timbre_frames
from training import takes

_TAKES = 6
_DIMS, _HIDDEN = 64, 256
_STEPS, _BATCH, _LEARNING_RATE, _WEIGHT_DECAY = 800, 192, 2e-3, 0.05
_TEMPERATURE, _INPUT_NOISE = 0.1, 0.5
_SHRINKAGE = 0.4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    random = np.random.default_rng(parser.parse_args().seed)
    spans = [
        TIMBRE.encode(timbre_frames(band_power(takes.take(kind, random))))
        for kind in list(takes.kinds(random))
        for _ in range(_TAKES)
    ]
    groups = statistics(spans, has_timbre=True)
    widths = np.array([group.values.shape[1] for group in groups])
    model = train(joined(groups).reshape(-1, _TAKES, widths.sum()), widths.repeat(widths), random)
    np.savez(WEIGHTS, allow_pickle=False, **{name: each.astype(np.float32) for name, each in model.items()})


def train(summaries: Floats, group_widths: Floats, random: Generator) -> Model:
    """Fit to `(kinds, takes, statistics)`, and fold both models into one network with a linear bypass."""
    centre = summaries.mean((0, 1))
    scale = (group_widths / 4) ** -0.25 / summaries.std((0, 1))
    inputs = ((summaries - centre) * scale).astype(np.float32)
    rows = np.concatenate(inputs)
    discriminants = _discriminants(inputs)
    first, bias, second, bypass = _network(inputs, random)
    outputs = [np.maximum(rows @ first + bias, 0) @ second + rows @ bypass, rows @ discriminants]
    lengths = [np.linalg.norm(each, axis=1).mean() for each in outputs]
    axes = principal_axes(unit(np.hstack([outputs[0] / lengths[0], outputs[1] / lengths[1]])))[:, :_DIMS]
    from_network, from_discriminants = axes[:_DIMS] / lengths[0], axes[_DIMS:] / lengths[1]
    return {
        "centre": centre,
        "first": scale[:, None] * first,
        "bias": bias,
        "second": second @ from_network,
        "bypass": scale[:, None] * (bypass @ from_network + discriminants @ from_discriminants),
    }


def _discriminants(inputs: Floats) -> Floats:
    means = inputs.mean(1)
    white = whitening(np.concatenate(inputs - means[:, None]), _SHRINKAGE)
    return np.asarray(white @ principal_axes(means @ white)[:, :_DIMS])


def _network(inputs: Floats, random: Generator) -> list[Floats]:
    """Train with Adam, so that each of two takes picks out the other among those of a batch."""
    width = inputs.shape[2]
    gains = [((width, _HIDDEN), 1), ((_HIDDEN,), 0), ((_HIDDEN, _DIMS), 0.3), ((width, _DIMS), 0.3)]
    weights = [random.normal(0, gain / shape[0] ** 0.5, shape).astype(np.float32) for shape, gain in gains]
    means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
    for step in range(1, _STEPS + 1):
        kinds, take = random.choice(len(inputs), _BATCH, replace=False), random.integers(_TAKES, size=_BATCH)
        other = (take + random.integers(1, _TAKES, _BATCH)) % _TAKES
        batch = np.concatenate([inputs[kinds, take], inputs[kinds, other]])
        batch += _INPUT_NOISE * random.standard_normal(batch.shape, np.float32)
        rate = _LEARNING_RATE * min(1, 2 * (1 - step / _STEPS))
        for weight, gradient, mean, square in zip(
            weights, _gradients(batch, *weights), means, squares, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weight -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8) + _WEIGHT_DECAY * weight)
    return weights


def _gradients(batch: Floats, first: Floats, bias: Floats, second: Floats, bypass: Floats) -> list[Floats]:
    """Differentiate the InfoNCE loss of a batch whose two halves are takes of the same kinds."""
    hidden = np.maximum(batch @ first + bias, 0)
    outputs = hidden @ second + batch @ bypass
    vectors = unit(outputs)
    odds = np.exp((vectors @ vectors.T - 1) / _TEMPERATURE)
    np.fill_diagonal(odds, 0)
    errors = odds / odds.sum(1, keepdims=True) - np.roll(np.eye(len(batch), dtype=np.float32), _BATCH, 0)
    by_vector = (errors + errors.T) @ vectors
    by_output = by_vector - vectors * np.vecdot(by_vector, vectors)[:, None]
    by_output /= np.linalg.norm(outputs, axis=1, keepdims=True)
    by_hidden = by_output @ second.T * (hidden > 0)
    return [batch.T @ by_hidden, by_hidden.sum(0), hidden.T @ by_output, batch.T @ by_output]


if __name__ == "__main__":
    main()
