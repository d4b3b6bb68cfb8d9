"""The fine spectrum: what is left of music when noise has filled every mel band is its narrow partials.

An index keeps the 16 most salient peaks of each frame. A query keeps its whole contrast map, in which a
stored peak can be looked up even where it is too faint to be one of the query's own peaks.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import SAMPLE_RATE, Floats, Samples
from seqindex.features.default.fourier import Plan, hann_plan, power_spectra
from seqindex.features.default.melspectrogram import HOP_SAMPLES
from seqindex.kernels.jit import internal_kernel, kernel
from seqindex.kernels.simd import (
    LANES,
    aligned,
    if_less,
    load,
    log,
    maximum,
    minimum,
    reduce_sum,
    splat,
    sqrt,
    store,
    transpose,
)

Peaks: TypeAlias = NDArray[np.uint16]
"""`(frames, peaks)`, strongest first. Each is `bin << STRENGTH_BITS | strength`, or 0 for none."""
Contrast: TypeAlias = NDArray[np.int8]
"""`(frames, BINS)`: how far each bin stands out from its neighbours and from its own mean over time."""

BINS = 1024
STRENGTH_BITS = 6
STRENGTH_MASK = (1 << STRENGTH_BITS) - 1
STRENGTH_STEPS = 12
"""A strength grows by this much when the salience doubles."""
CONTRAST_STEPS = 16
"""This much contrast is one standard deviation of its frame."""
PEAKS_PER_FRAME = 16
WEIGHTS = np.append(0, 2 ** (0.7 * np.arange(1, STRENGTH_MASK + 1) / STRENGTH_STEPS)).astype(np.float32)
"""How much a peak of each strength counts."""

_HOP_SAMPLES = 2 * HOP_SAMPLES
_PLAN = hann_plan(2 * BINS)
_MEAN_RADIUS, _SMOOTHING_RADIUS = 20, 2
MARGIN_FRAMES = _MEAN_RADIUS + _SMOOTHING_RADIUS + 2
_RING, _SMALL_RING = 64, 8  # Only these many frames are kept at a time, so that they stay in the cache.
_ROW = BINS + 2 * LANES  # Zeros on both sides spare the filters a test for the edge.
_SILENCE = 2e-6  # This is just above the noise of 16-bit samples.
_MIN_SALIENCE = 1.0
_COMBS = 16  # A comb is every 16th bin.
_CONTRAST_WEIGHT = 25 / (2 * _SMOOTHING_RADIUS + 1)

_HERTZ = np.arange(BINS) * SAMPLE_RATE / (2 * BINS)
_TILT = np.sqrt(_HERTZ.clip(100, 3000) / 1000).astype(np.float32)
"""Noise is mostly low, and small loudspeakers lose the bass, so a low peak must be louder to count."""
_IN_RANGE = ((_HERTZ > 60) & (_HERTZ < 7700)).astype(np.float32)
_BIN_CODES = (np.arange(BINS) << STRENGTH_BITS).astype(np.float32)


def stored_peaks(samples: Samples) -> Peaks:
    """Return the peaks of each started 40 ms."""
    return _analyse(samples, with_contrast=False)[0]


def query_spectrum(samples: Samples) -> tuple[Peaks, Contrast]:
    """Return the same peaks, and the contrast map."""
    return _analyse(samples, with_contrast=True)


def _analyse(samples: Samples, *, with_contrast: bool) -> tuple[Peaks, Contrast]:
    frames = -(-len(samples) // _HOP_SAMPLES)
    peaks, contrast = (
        np.zeros((frames, PEAKS_PER_FRAME), np.uint16),
        np.empty((frames * with_contrast, BINS), np.int8),
    )
    _fine_spectrum(np.require(samples, np.float32, ["C", "W"]), _PLAN, peaks, contrast)
    return peaks, contrast


@kernel
def _fine_spectrum(samples: Samples, plan: Plan, peaks: Peaks, contrast: Contrast) -> None:
    """Each stage runs as many frames behind the one before as its running mean looks ahead."""
    frames, points, power = len(peaks), aligned(2 * BINS * LANES), aligned(BINS * LANES)
    magnitudes, ratios = aligned(_RING * _ROW), aligned(_RING * _ROW)
    contrasts, loudnesses = aligned(_SMALL_RING * _ROW), aligned(_SMALL_RING * _ROW)
    magnitude_sum, ratio_sum, scratch, salience = aligned(_ROW), aligned(_ROW), aligned(_ROW), aligned(_ROW)
    for newest in range(frames + _MEAN_RADIUS + _SMOOTHING_RADIUS):
        if newest < frames:
            if newest % LANES == 0:
                power_spectra(
                    samples, (2 * newest + 1) * HOP_SAMPLES - BINS, _HOP_SAMPLES, plan, points, power
                )
                for bin in range(0, BINS, LANES):
                    transpose(power, bin * LANES, LANES, magnitudes, _row(newest, _RING) + bin, _ROW)
            _enter(magnitudes, ratios, _row(newest, _RING), magnitude_sum, ratio_sum, scratch)
        oldest = newest - 2 * _MEAN_RADIUS - 1
        if oldest >= 0:
            for bin in range(BINS // LANES):
                at, to = _row(oldest, _RING) + bin * LANES, (bin + 1) * LANES
                store(magnitude_sum, to, maximum(load(magnitude_sum, to) - load(magnitudes, at), splat(0)))
                store(ratio_sum, to, load(ratio_sum, to) - load(ratios, at))
        frame = newest - _MEAN_RADIUS
        at, to = _row(frame, _RING), _row(frame, _SMALL_RING)
        if 0 <= frame < frames:
            # A clip that is shorter than the radius is taken to have silence around it.
            share = 1 / max(min(newest + 1, frames) - max(oldest + 1, 0), _MEAN_RADIUS + 1)
            _contrast(ratios[at:], ratio_sum, share, contrasts[to:])
            _loudness(magnitudes[at:], magnitude_sum, share, scratch, loudnesses[to:])
            for bin in range(np.uint64(BINS if len(contrast) else 0)):
                steps = contrasts[np.uint64(to) + bin] * np.float32(CONTRAST_STEPS * BINS**0.5)
                contrast[np.uint64(frame), bin] = np.int32(
                    np.rint(min(max(steps, np.float32(-127)), np.float32(127)))
                )
        elif frame >= frames:
            for bin in range(0, BINS, LANES):
                store(contrasts, to + bin, splat(0))
        frame -= _SMOOTHING_RADIUS
        if frame >= 0:
            _salience(loudnesses, contrasts, frame, salience)
            _pick(salience, scratch, peaks[frame])


@internal_kernel
def _row(frame: int, ring: int) -> int:
    return (frame & ring - 1) * _ROW + LANES


@internal_kernel
def _enter(
    magnitudes: Floats, ratios: Floats, row: int, magnitude_sum: Floats, ratio_sum: Floats, scratch: Floats
) -> None:
    """Turn a row of power into magnitudes and their ratios to the envelope, and add both to their sums."""
    total = splat(0)
    for at in range(row, row + BINS, LANES):
        magnitude = sqrt(load(magnitudes, at))
        store(magnitudes, at, magnitude)
        total = total + magnitude
    floor = splat(_SILENCE + 0.002 * reduce_sum(total) / BINS)  # What lies 54 dB down is leakage.
    _sum_threes(magnitudes, row, scratch)
    for bin in range(0, BINS, LANES):
        magnitude, to = load(magnitudes, row + bin), LANES + bin
        ratio = magnitude / (_mean_of_fifteen(scratch, to) + floor)
        store(ratios, row + bin, ratio)
        store(magnitude_sum, to, load(magnitude_sum, to) + magnitude)
        store(ratio_sum, to, load(ratio_sum, to) + ratio)


@internal_kernel
def _contrast(ratios: Floats, ratio_sum: Floats, share: float, result: Floats) -> None:
    """Take away what is steady, and scale the frame to about unit length unless next to nothing is left."""
    squares = splat(0)
    for bin in range(0, BINS, LANES):
        change = load(ratios, bin) - load(ratio_sum, LANES + bin) * splat(share)
        store(result, bin, change)
        squares = squares + change * change
    scale = splat(1 / (np.sqrt(reduce_sum(squares)) + 0.5))
    for bin in range(0, BINS, LANES):
        store(result, bin, load(result, bin) * scale)


@internal_kernel
def _loudness(
    magnitudes: Floats, magnitude_sum: Floats, share: float, scratch: Floats, result: Floats
) -> None:
    """Measure each bin against the level around it and that of the whole sound: loud peaks survive noise."""
    total = splat(0)
    for bin in range(0, BINS, LANES):
        total = total + load(magnitude_sum, LANES + bin) * load(_TILT, bin)
    level = splat(reduce_sum(total) / BINS + _SILENCE / share)
    _sum_threes(magnitude_sum, LANES, scratch)
    for bin in range(0, BINS, LANES):
        risen = load(magnitudes, bin) * splat(1 / share) - load(magnitude_sum, LANES + bin) * splat(0.7)
        tilt = load(_TILT, bin)
        store(result, bin, risen * tilt / (_mean_of_fifteen(scratch, LANES + bin) * tilt + level))


@internal_kernel
def _sum_threes(values: Floats, row: int, result: Floats) -> None:
    store(result, 0, splat(0))
    for bin in range(0, BINS, LANES):
        at = row + bin
        store(result, LANES + bin, load(values, at - 1) + load(values, at) + load(values, at + 1))


@internal_kernel
def _mean_of_fifteen(threes: Floats, at: int) -> Floats:
    outer = load(threes, at - 6) + load(threes, at + 6)
    mean: Floats = (outer + load(threes, at - 3) + load(threes, at) + load(threes, at + 3)) * splat(1 / 15)
    return mean


@internal_kernel
def _salience(loudnesses: Floats, contrasts: Floats, frame: int, result: Floats) -> None:
    """Loudness picks the best peaks of a clean recording, and lasting contrast those of a noisy one."""
    for bin in range(0, BINS, LANES):
        lasting = splat(0)
        for step in range(-_SMOOTHING_RADIUS, _SMOOTHING_RADIUS + 1):
            lasting = lasting + load(contrasts, _row(frame + step, _SMALL_RING) + bin)
        salience = load(loudnesses, _row(frame, _SMALL_RING) + bin) + lasting * splat(_CONTRAST_WEIGHT)
        store(result, LANES + bin, salience * load(_IN_RANGE, bin))


@internal_kernel
def _pick(salience: Floats, scratch: Floats, peaks: Peaks) -> None:
    """Write the strongest local maxima, in order. Each comb of bins offers its best three, to be ranked."""
    offers = 3 * _COMBS
    for comb in range(0, _COMBS, LANES):
        first = second = third = splat(_MIN_SALIENCE)
        first_bin = second_bin = third_bin = splat(0)
        for at in range(LANES + comb, LANES + BINS, _COMBS):
            value, bin = load(salience, at), load(_BIN_CODES, at - LANES)
            value = if_less(value, maximum(load(salience, at - 1), load(salience, at + 1)), splat(0), value)
            first, first_bin, value, bin = _ordered(first, first_bin, value, bin)
            second, second_bin, value, bin = _ordered(second, second_bin, value, bin)
            third, third_bin, value, bin = _ordered(third, third_bin, value, bin)
        for at, (value, bin) in enumerate(((first, first_bin), (second, second_bin), (third, third_bin))):
            strength = log(value * splat(1 / _MIN_SALIENCE)) * splat(STRENGTH_STEPS / np.log(2))
            store(scratch, at * _COMBS + comb, value)
            store(scratch, 2 * offers + at * _COMBS + comb, bin + minimum(strength, splat(STRENGTH_MASK)))
    for at in range(0, offers, LANES):
        value, rank = load(scratch, at), splat(0)
        for other in range(offers):
            rank = rank + if_less(value, splat(scratch[other]), splat(1), splat(0))
        store(scratch, offers + at, rank)
    for offer in range(offers):  # Scattering them all is quicker than a branch that cannot be foreseen.
        scratch[3 * offers + offer] = 0
    for offer in range(offers):
        scratch[3 * offers + int(scratch[offers + offer])] = scratch[2 * offers + offer]
    for rank in range(len(peaks)):
        code = int(scratch[3 * offers + rank])
        peaks[rank] = code if code & STRENGTH_MASK else 0


@internal_kernel
def _ordered(
    one: Floats, one_bin: Floats, other: Floats, other_bin: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the larger value of each lane with its bin, and then the smaller with its bin."""
    larger_bin, smaller_bin = if_less(one, other, other_bin, one_bin), if_less(one, other, one_bin, other_bin)
    return maximum(one, other), larger_bin, if_less(one, other, one, other), smaller_bin
