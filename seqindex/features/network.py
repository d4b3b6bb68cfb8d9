"""Alignment frames: a small trained network that tells one moment from another, however it was damaged.

It sees how each band rises and falls against its surroundings, so level and channel drop out. A frame's
direction is a linear projection of that, which measured as good as a deep one. Its length, from three
small layers, says how far to trust it: see `seqindex.features.evidence`.
"""

import numpy as np

from seqindex.arrays import Floats, Frames, Model
from seqindex.jit import kernel
from seqindex.simd import LANES, load, splat, store

BANDS = 96
DIMS = 32
SPACINGS = {"direction": 1, "second": 1, "third": 2}
"""These layers each read three frames, this far apart."""
STEADY = 5e-4
"""Frames whose mean squared change is below this fade out, so that hum and steady tones are no evidence."""

_RADIUS_FRAMES = 12
MARGIN_FRAMES = 2 * _RADIUS_FRAMES + SPACINGS["second"] + SPACINGS["third"] + 1
_SILENCE = 1e-10  # Just above the noise of 16-bit samples.


def _surroundings() -> Floats:
    """A band is measured against its neighbours, and against a floor 20 dB under all bands."""
    near = np.exp(-0.5 * (np.subtract.outer(np.arange(BANDS), np.arange(BANDS)) / 6) ** 2)
    return np.asarray(0.7 * near / near.sum(0) + 0.01 / BANDS, np.float32)


_SURROUNDINGS = _surroundings()


def contrast(power: Floats) -> tuple[Floats, Floats]:
    """From `(clips, frames, BANDS)` of power, each band's change about its one-second mean, and that mean.

    Peaks are compressed as by a logarithm, while valleys, which noise fills first, are flattened.
    """
    level = _running_mean(power) @ _SURROUNDINGS
    level += _SILENCE
    np.divide(power, level, out=level)
    level += 1
    np.log(level, out=level)
    mean = _running_mean(level)
    level -= mean
    return level, mean


class Network:
    def __init__(self, weights: Model) -> None:
        self._weights = {name: np.asarray(values, np.float32) for name, values in weights.items()}

    def __call__(self, power: Floats) -> Frames:
        """`(clips, frames, BANDS)` of power as `(clips, frames, DIMS)`."""
        change, mean = contrast(power)
        hidden: Floats = change @ self._weights["first.change"]
        hidden += mean @ self._weights["first.mean"]
        hidden += self._weights["first.bias"]
        hidden = self._convolve("second", np.maximum(hidden, 0, out=hidden))
        trust = self._convolve("third", np.maximum(hidden, 0, out=hidden))[..., 0]
        direction = self._convolve("direction", change)
        energy = np.vecdot(change, change) / BANDS
        length = (0.5 + 0.5 * np.tanh(trust)) * energy / (energy + STEADY)
        direction *= (length / np.sqrt(np.vecdot(direction, direction) + 1e-12))[..., None]
        return direction

    def _convolve(self, layer: str, frames: Floats) -> Floats:
        (before, now, after), spacing = self._weights[f"{layer}.taps"], SPACINGS[layer]
        result: Floats = frames @ now
        result += self._weights[f"{layer}.bias"]
        result[:, spacing:] += frames[:, :-spacing] @ before
        result[:, :-spacing] += frames[:, spacing:] @ after
        return result


@kernel
def _running_mean(values: Floats) -> Floats:
    """Summed afresh for each frame: a running total would keep the rounding errors of loud sound."""
    clips, frames, _ = values.shape
    means = np.empty(values.shape, np.float32)
    for clip in range(clips):
        for frame in range(frames):
            first, end = max(frame - _RADIUS_FRAMES, 0), min(frame + _RADIUS_FRAMES + 1, frames)
            for band in range(0, BANDS, LANES):
                total = splat(0)
                for near in range(clip * frames + first, clip * frames + end):
                    total = total + load(values, near * BANDS + band)
                store(means, (clip * frames + frame) * BANDS + band, total * splat(1 / (end - first)))
    return means
