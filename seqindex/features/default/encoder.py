"""Alignment frames: a small trained network that tells one moment from another, however it was damaged.

It sees how each band rises and falls against its surroundings, so level and channel drop out. A frame's
direction is a linear projection of that, which measured as good as a deep one. Its length, from three
small layers, says how far to trust it: see `seqindex.features.default.evidence`.
"""

from typing import NamedTuple

import numpy as np

from seqindex.base.types import Floats, Frames, Model
from seqindex.features.default.melspectrogram import ALIGNMENT_BANDS
from seqindex.kernels.jit import internal_kernel, kernel
from seqindex.kernels.matmul import add_product, pad_columns, squared_length
from seqindex.kernels.simd import LANES, load, log, maximum, splat, store, zeros

BANDS = 96
DIMS = 32
SPACINGS = {"direction": 1, "second": 1, "third": 2}
"""These layers each read three frames, this far apart."""
STEADY = 5e-4
"""Frames whose mean squared change is below this fade out, so that hum and steady tones are no evidence."""

_LOWEST_BAND = ALIGNMENT_BANDS.start
_RADIUS_FRAMES = 12
MARGIN_FRAMES = 2 * _RADIUS_FRAMES + SPACINGS["second"] + SPACINGS["third"] + 1
_SILENCE = 1e-10  # Just above the noise of 16-bit samples.


def _surroundings() -> Floats:
    """A band is measured against its neighbours, and against a floor 20 dB under all bands."""
    near = np.exp(-0.5 * (np.subtract.outer(np.arange(BANDS), np.arange(BANDS)) / 6) ** 2)
    return np.asarray(0.7 * near / near.sum(0) + 0.01 / BANDS, np.float32)


_SURROUNDINGS = pad_columns(_surroundings())


class _Layer(NamedTuple):
    """A sum of products, one with each of `taps`, and the bias."""

    taps: Floats
    bias: Floats
    spacing: int


class Network:
    def __init__(self, weights: Model) -> None:
        taps = {layer: weights[f"{layer}.taps"] for layer in SPACINGS}
        taps["first"] = np.stack([weights["first.change"], weights["first.mean"]])
        self._layers = [
            _Layer(pad_columns(taps[layer]), pad_columns(weights[f"{layer}.bias"]), SPACINGS.get(layer, 0))
            for layer in ("first", "second", "third", "direction")
        ]

    def __call__(self, power: Floats) -> Frames:
        """Encode `(2 * frames, bands)` of power from `melspectrogram` as `(frames, DIMS)`."""
        return _frames(power, _SURROUNDINGS, *self._layers)


def contrast(power: Floats) -> tuple[Floats, Floats]:
    """Return each band's change about its one-second mean, and that mean, from `(frames, BANDS)` of power.

    Peaks are compressed as by a logarithm, while valleys, which noise fills first, are flattened.
    """
    return _contrast(power, _SURROUNDINGS)


@kernel
def _contrast(power: Floats, surroundings: Floats) -> tuple[Floats, Floats]:
    level = zeros(len(power), BANDS)
    add_product(_running_mean(power), surroundings, level)
    for at in range(0, level.size, LANES):
        store(level, at, log(splat(1) + load(power, at) / (load(level, at) + splat(_SILENCE))))
    mean = _running_mean(level)
    for at in range(0, level.size, LANES):
        store(level, at, load(level, at) - load(mean, at))
    return level, mean


@kernel
def _frames(
    power: Floats, surroundings: Floats, first: _Layer, second: _Layer, third: _Layer, direction: _Layer
) -> Frames:
    change, mean = _contrast(_paired(power), surroundings)
    hidden = _biased(len(change), first)
    add_product(change, first.taps[0], hidden)
    add_product(mean, first.taps[1], hidden)
    trust = _convolve(_rectified(_convolve(_rectified(hidden), second)), third)
    frames = _convolve(change, direction)
    for frame in range(len(frames)):
        energy = squared_length(change, frame) / BANDS
        length = energy / (energy + STEADY) / (1 + np.exp(-2 * trust[frame, 0]))
        scale = splat(length / np.sqrt(squared_length(frames, frame) + 1e-12))
        for at in range(frame * DIMS, (frame + 1) * DIMS, LANES):
            store(frames, at, load(frames, at) * scale)
    return frames


@internal_kernel
def _paired(power: Floats) -> Floats:
    """Return the alignment bands, with each two rows summed."""
    sums, width = zeros(len(power) // 2, BANDS), power.shape[1]
    for frame in range(len(sums)):
        for band in range(0, BANDS, LANES):
            at = 2 * frame * width + _LOWEST_BAND + band
            store(sums, frame * BANDS + band, load(power, at) + load(power, at + width))
    return sums


@internal_kernel
def _convolve(frames: Floats, layer: _Layer) -> Floats:
    result, spacing = _biased(len(frames), layer), layer.spacing
    add_product(frames[:-spacing], layer.taps[0], result[spacing:])
    add_product(frames, layer.taps[1], result)
    add_product(frames[spacing:], layer.taps[2], result[:-spacing])
    return result


@internal_kernel
def _biased(rows: int, layer: _Layer) -> Floats:
    result = zeros(rows, len(layer.bias))
    for row in range(rows):
        for column in range(0, len(layer.bias), LANES):
            store(result, row * len(layer.bias) + column, load(layer.bias, column))
    return result


@internal_kernel
def _rectified(values: Floats) -> Floats:
    for at in range(0, values.size, LANES):
        store(values, at, maximum(load(values, at), splat(0)))
    return values


@internal_kernel
def _running_mean(values: Floats) -> Floats:
    """Add five sums of five afresh, since a running total would keep the rounding errors of loud sound."""
    frames = len(values)
    fives, means = zeros(frames + 2 * _RADIUS_FRAMES, BANDS), zeros(frames, BANDS)
    for at in range(0, values.size, LANES):
        store(fives, _RADIUS_FRAMES * BANDS + at, load(values, at))
    for at in range(0, fives.size - 4 * BANDS, LANES):
        store(fives, at, _sum_of_five(fives, at, BANDS))
    for frame in range(frames):
        share = splat(1 / (min(frame, _RADIUS_FRAMES) + 1 + min(frames - 1 - frame, _RADIUS_FRAMES)))
        for at in range(frame * BANDS, (frame + 1) * BANDS, LANES):
            store(means, at, _sum_of_five(fives, at, 5 * BANDS) * share)
    return means


@internal_kernel
def _sum_of_five(values: Floats, first: int, apart: int) -> Floats:
    five: Floats = load(values, first)
    for step in range(1, 5):
        five = five + load(values, first + step * apart)
    return five
