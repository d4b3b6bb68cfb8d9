"""Statistics that sum up a span of any length, whatever its level and the silence around it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seqindex.base.types import Floats, Frames, Ints
from seqindex.descriptors.silence import RANGE_DB
from seqindex.features.default.timbre import CEPSTRA, COSINES, DIMS, LEVEL, LEVEL_STEP_DB, PERSISTENCE
from seqindex.kernels.jit import internal_kernel, kernel

_REGIONS = 4
_SCALES = 6  # Octaves of modulation, from 12 Hz down to 0.4 Hz.
_FAST_LAGS, _LAGS = 12, 60  # A period is fast under 0.5 s, and is looked for up to 2.4 s.
_FADE_FRAMES = 2
_FLUX_LAGS = (1, 4)
_FLUX_GROUPS = np.array([1, 4, 9, 16, 20, 24])  # Coarse, middle and fine cepstra, then depth and peakiness.
_LOUDNESS = 0.03 * np.log(10)  # Loudness grows as power to the 0.3: this is its logarithm for 1 dB.
_QUIETEST = np.exp(-RANGE_DB * _LOUDNESS)

# This matrix gives a frame's level, and that of each quarter of the broad bands, in dB.
_TO_LEVELS = np.zeros((1 + _REGIONS, CEPSTRA.stop), np.float32)
_TO_LEVELS[:, LEVEL] = LEVEL_STEP_DB
_TO_LEVELS[1:, CEPSTRA] = COSINES.reshape(_REGIONS, 4, -1).mean(1)


class Statistic(NamedTuple):
    """A group of columns in a summary."""

    values: Floats
    tolerance: float
    """A difference that is too small to matter. It keeps a uniform corpus from magnifying its noise."""


def statistics(spans: Sequence[Frames], has_timbre: bool) -> list[Statistic]:
    """Return a row for each span, in groups of columns that each tell one thing about the sound."""
    return _of_timbre(spans) if has_timbre else _of_any(spans)


def _of_any(spans: Sequence[Frames]) -> list[Statistic]:
    exact = [span.astype(np.float64) for span in spans]
    means = np.array([span.mean(0) for span in exact])
    spreads = np.array([span.std(0) for span in exact])
    steps = np.array([np.abs(np.diff(span, axis=0)).sum(0) / max(len(span) - 1, 1) for span in exact])
    tolerance = 0.01 * float(spreads.mean()) or 1.0
    return [Statistic(values, tolerance) for values in (means, spreads, steps)]


def _of_timbre(spans: Sequence[Frames]) -> list[Statistic]:
    frames = np.concatenate(spans, dtype=np.float32)
    offsets = np.cumsum([0, *map(len, spans)])
    moments = np.zeros((len(spans), 3 + len(_FLUX_LAGS), DIMS), np.float32)
    motion = np.zeros((len(spans), 2, _REGIONS, _SCALES + 1, 2), np.float32)
    echoes = np.zeros((len(spans), _LAGS), np.float32)
    slopes = np.zeros((len(spans), 2, _REGIONS), np.float32)
    _measure(frames, offsets, moments, motion, echoes, slopes)

    means = moments[:, 0]
    spreads = np.sqrt(np.maximum(moments[:, 1] - means**2, 0))
    magnitude, power = motion[..., 0], motion[..., 1]
    swing = np.log(np.sqrt(power[:, 0, :, 1:]) + 0.05)
    rates = np.log(np.sqrt(power[:, 1, :, 1:]) / magnitude[:, 1, :, :1] + 0.003)
    echoes /= echoes[:, :1] + 1e-6
    rebound = echoes - np.minimum.accumulate(echoes, axis=1)
    flux = np.add.reduceat(moments[:, 3:], _FLUX_GROUPS, axis=2)[..., :-1] / np.diff(_FLUX_GROUPS)
    rises, falls = slopes[:, 0], slopes[:, 1]
    return [
        Statistic(means[:, CEPSTRA], 4),
        *(Statistic(ripple, 8) for ripple in np.split(means[:, CEPSTRA.stop :], 4, axis=1)),
        Statistic(moments[:, 2, CEPSTRA.stop :], 8),
        Statistic(np.log(spreads[:, CEPSTRA][:, :8] + 1), 0.15),
        Statistic(np.log(spreads[:, CEPSTRA.stop : PERSISTENCE.start] + 2), 0.15),
        Statistic(np.log(spreads[:, PERSISTENCE] + 5), 0.15),
        *(Statistic(np.log(each + 1) / 2, 0.15) for each in flux.swapaxes(0, 1)),
        Statistic((rises - falls) / (rises + falls + 1e-3), 0.1),
        Statistic(swing.reshape(len(spans), -1), 0.4),
        Statistic((rates - rates.mean(2, keepdims=True)).reshape(len(spans), -1), 0.2),
        Statistic(np.log((power[:, 1, :, 1] + 1e-6) / (magnitude[:, 1, :, 1] ** 2 + 1e-6)), 0.15),
        Statistic(np.column_stack([rebound[:, :_FAST_LAGS].max(1), echoes[:, _FAST_LAGS:].max(1)]), 0.1),
    ]


@kernel
def _measure(
    frames: Frames, offsets: Ints, moments: Floats, motion: Floats, echoes: Floats, slopes: Floats
) -> None:
    """Fill in a row of each array for each span. Frames are weighted by their loudness.

    `moments` is described in `_moments`. `motion` has the `_modulation` of each region's level, and then
    of its loudness. `echoes` is the autocorrelation of the changes in loudness, summed over the regions.
    `slopes` has the summed squares of each region's rises in loudness, and then those of its falls.
    """
    levels, loudness = _levels(frames)
    memory = np.empty((4, len(frames) + (1 << _SCALES)), np.float32)
    for span in range(len(offsets) - 1):
        start, end = _weigh(loudness[0], offsets[span], offsets[span + 1], memory[0])
        weights, envelope, changes = memory[0][start:end], memory[1][start:end], memory[2][: end - start]
        _moments(frames[start:end], weights, moments[span])
        for region in range(_REGIONS):
            level, loud = levels[1 + region][start:end], loudness[1 + region][start:end]
            peak = _peak(level)
            for t in range(len(envelope)):
                envelope[t] = max(level[t] - level[peak], np.float32(-RANGE_DB))
            _modulation(envelope, weights, memory[3], motion[span, 0, region])
            for t in range(len(envelope)):
                envelope[t] = max(loud[t] / loud[peak], np.float32(_QUIETEST))
            _modulation(envelope, weights, memory[3], motion[span, 1, region])
            for t in range(len(envelope) - 1):
                changes[t] = envelope[t + 1] - envelope[t]
                slopes[span, int(changes[t] < 0), region] += changes[t] * changes[t]
            for lag in range(min(_LAGS, len(changes))):
                later, total = changes[lag:-1], np.float32(0)
                for t in range(len(later)):
                    total += changes[t] * later[t]
                echoes[span, lag] += total


@internal_kernel
def _moments(frames: Frames, weights: Floats, moments: Floats) -> None:
    """Fill in each dimension's mean, mean square, mean at the loudest moments, and mean squared changes."""
    top, total = weights[_peak(weights)], np.float32(0)
    for t in range(len(frames)):
        weight, emphasis = weights[t], np.float32((weights[t] / top) ** 4)
        total += emphasis
        for dim in range(frames.shape[1]):
            moments[0, dim] += weight * frames[t, dim]
            moments[1, dim] += weight * frames[t, dim] * frames[t, dim]
            moments[2, dim] += emphasis * frames[t, dim]
    for dim in range(frames.shape[1]):
        moments[2, dim] /= total
    for row, lag in enumerate(_FLUX_LAGS):
        total = np.float32(1e-9)
        for t in range(lag, len(frames)):
            weight = min(weights[t], weights[t - lag])
            total += weight
            for dim in range(frames.shape[1]):
                change = frames[t, dim] - frames[t - lag, dim]
                moments[3 + row, dim] += weight * change * change
        for dim in range(frames.shape[1]):
            moments[3 + row, dim] /= total


@internal_kernel
def _levels(frames: Frames) -> tuple[Floats, Floats]:
    """Return the level and loudness of the whole spectrum and of each region, a row for each.

    BLAS is not used, because its rounding would depend on the other spans in the batch.
    """
    shape = len(_TO_LEVELS), len(frames)
    levels, loudness = np.empty(shape, np.float32), np.empty(shape, np.float32)
    for t in range(len(frames)):
        for row in range(len(_TO_LEVELS)):
            level = np.float32(0)
            for dim in range(_TO_LEVELS.shape[1]):
                level += frames[t, dim] * _TO_LEVELS[row, dim]
            levels[row, t], loudness[row, t] = level, np.exp(level * np.float32(_LOUDNESS))
    return levels, loudness


@internal_kernel
def _peak(values: Floats) -> int:
    peak, highest = 0, values[0]
    for t in range(len(values)):
        if values[t] > highest:
            peak, highest = t, values[t]
    return peak


@internal_kernel
def _weigh(loudness: Floats, start: int, end: int, weights: Floats) -> tuple[int, int]:
    """Return the range of frames to judge the span by, and fill in weights that add up to 1 over it.

    Silence is cut from the ends, and then the fade that the analysis window makes of any cut.
    """
    # The margin keeps out a frame that is on the limit, however it rounds.
    floor = 1.001 * _QUIETEST * loudness[start + _peak(loudness[start:end])]
    while loudness[start] <= floor:
        start += 1
    while loudness[end - 1] <= floor:
        end -= 1
    for _ in range(_FADE_FRAMES):
        if end - start > 1 and loudness[start] < loudness[start + 1]:
            start += 1
        if end - start > 1 and loudness[end - 1] < loudness[end - 2]:
            end -= 1
    total = 0.0
    for t in range(start, end):
        weights[t] = max(loudness[t] - floor, 0)
        total += weights[t]
    for t in range(start, end):
        weights[t] /= total
    return start, end


@internal_kernel
def _modulation(envelope: Floats, weights: Floats, means: Floats, motion: Floats) -> None:
    """Fill in the mean of the envelope, and then the mean magnitude and mean square of each octave.

    An octave is the difference of two running means, one twice as long. The ends are held beyond the span.
    """
    reach = 1 << (_SCALES - 1)
    padded = len(envelope) + 2 * reach
    for t in range(padded):
        means[t] = envelope[min(max(t - reach, 0), len(envelope) - 1)]
    for t in range(len(envelope)):
        motion[0, 0] += weights[t] * envelope[t]
    for scale in range(_SCALES):
        width = 1 << scale  # `means[t]` is the mean of this many values from `t` on.
        middle, early, late = means[reach - width // 2 :], means[reach - width :], means[reach:]
        magnitude = power = np.float32(0)
        for t in range(len(envelope)):
            octave = middle[t] - np.float32(0.5) * (early[t] + late[t])
            magnitude += weights[t] * abs(octave)
            power += weights[t] * octave * octave
        motion[1 + scale, 0], motion[1 + scale, 1] = magnitude, power
        following = means[width:padded]
        for t in range(len(following)):
            means[t] = np.float32(0.5) * (means[t] + following[t])
