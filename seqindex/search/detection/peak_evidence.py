"""What a source's stored peaks find when they are looked up in a query's contrast map.

In each kernel, `path` gives the row of `peaks` for each frame of `contrast`. Other rows are skipped.
"""

from typing import NamedTuple

import numpy as np

from seqindex.base.types import Floats, Ints
from seqindex.features.default.peaks import (
    BINS,
    CONTRAST_STEPS,
    STRENGTH_BITS,
    STRENGTH_MASK,
    WEIGHTS,
    Contrast,
    Peaks,
)
from seqindex.kernels.jit import internal_kernel, kernel

LINE_SLACK_FRAMES = 3
"""The prefilter gives an offset to within this many frames."""

CONTRAST_VALUES = (np.arange(256).astype(np.int8) / CONTRAST_STEPS).clip(-1.8, 2.5).astype(np.float32)
"""By the byte of a contrast, in standard deviations. Clipping keeps a few loud peaks from deciding."""
_MAIN_PEAKS = 6
_BLOCK_FRAMES = 8
_GROUP_BITS = 2  # Bins this close belong to one partial.
_HIGH_BIN = BINS // 8
_PITCH_STEP, _PITCH_STEPS = 0.002, 24
_PITCH_COST = 1.5  # Another pitch must gain this many standard deviations.
_CUT_COST = 0.6  # So must an end of a line that is not an end of the query or the source.


class PeakStatistics(NamedTuple):
    """A score is a sum of weighted contrasts, over its standard deviation if they were independent."""

    score: float
    agreement: float
    """The weighted mean of the contrasts."""
    by_partial: float
    by_time: float
    by_note: float
    """These three are the sum over the root of the squares of its groups, so few groups give little."""
    high_score: float
    """Of the peaks above 1 kHz."""
    weak_score: float
    """Of the weaker half of each frame's peaks, which other music with the same notes does not share."""
    near_score: float
    far_score: float
    """These two are the score a little and a little more out of step, where only held notes still match."""
    outside_score: float
    outside_share: float
    """These two describe the frames beyond the match, where the query and the source both go on."""
    explained: float
    """The share of the query's own main peaks that the source has too."""
    strongly_explained: float
    """The same share, with most of the weight on the strongest peaks."""
    kept: float
    lost: float
    """The shares of the source's notes that are plainly there, and not at all. A shared layer has both."""
    source_weight: float
    query_weight: float
    """These two are the mean weight of a peak, which is high in clear sound."""


@internal_kernel
def _look_up(contrast: Contrast, frame: int, code: int, pitch: float) -> tuple[int, float, float]:
    """Return a peak's bin in the query, its weight, and the contrast there."""
    bin = int(np.float32(code >> STRENGTH_BITS) * np.float32(pitch) + np.float32(0.5))
    weight = WEIGHTS[np.uint64(code & STRENGTH_MASK)] * np.float32(bin < BINS)
    bin &= BINS - 1
    return bin, weight, CONTRAST_VALUES[np.uint8(contrast[np.uint64(frame), np.uint64(bin)])]


@internal_kernel
def _frame_sums(
    contrast: Contrast, frame: int, peaks: Peaks, row: int, count: int, pitch: float
) -> tuple[float, float]:
    """Return the weighted sum of the contrasts at the first `count` peaks of a row, and its variance."""
    total = variance = np.float32(0)
    for rank in range(count if 0 <= row < len(peaks) else 0):
        _, weight, value = _look_up(contrast, frame, peaks[np.uint64(row), rank], pitch)
        total, variance = total + weight * value, variance + weight * weight
    return float(total), float(variance)


@internal_kernel
def _score(
    contrast: Contrast, peaks: Peaks, path: Ints, first: int, end: int, step: int, lag: int, pitch: float
) -> float:
    total, variance = 0.0, 1e-6
    for frame in range(first, end, step):
        more, spread = _frame_sums(contrast, frame, peaks, path[frame] + lag, _MAIN_PEAKS, pitch)
        total, variance = total + more, variance + spread
    return float(total / np.sqrt(variance))


@kernel
def best_pitch(contrast: Contrast, peaks: Peaks, path: Ints, first: int, end: int, nominal: float) -> float:
    """Return the pitch, within 5% of `nominal`, at which the peaks of those frames fit best."""
    step = 1 + (end - first) // 50
    pitch, best = nominal, _score(contrast, peaks, path, first, end, step, 0, nominal)
    if best > 1.6 * np.sqrt(_MAIN_PEAKS * (end - first) / step) and nominal == 1:
        return nominal  # No other pitch could do much better.
    best += _PITCH_COST if nominal == 1 else 0
    for steps in range(-_PITCH_STEPS, _PITCH_STEPS + 1):
        score = _score(contrast, peaks, path, first, end, step, 0, nominal * (1 + _PITCH_STEP * steps))
        if score > best:
            pitch, best = nominal * (1 + _PITCH_STEP * steps), score
    return pitch


@kernel
def peak_statistics(
    contrast: Contrast,
    own: Peaks,
    peaks: Peaks,
    path: Ints,
    first: int,
    end: int,
    pitch: float,
    evidence: Floats,
) -> PeakStatistics:
    """Measure the match in frames `first` to `end`, and write the score of every frame in `evidence`."""
    groups, width = BINS >> _GROUP_BITS, peaks.shape[1]
    partials, notes, seen = (
        np.zeros(groups, np.float32),
        np.zeros(groups, np.float32),
        np.zeros(BINS + 2, np.int32),
    )
    masses = np.zeros(groups, np.float32)
    kept = lost = strongly_explained = 0.0
    total = weights = high = weak = outside = block = by_time = by_note = explained = 0.0
    variance = high_variance = weak_variance = outside_variance = own_weights = own_cubes = squared_masses = (
        1e-6
    )
    frames = outside_frames = 0
    for frame in range(len(path)):
        row, inside = path[frame], first <= frame < end
        more, spread = _frame_sums(contrast, frame, peaks, row, width, pitch)
        evidence[frame] = more / np.sqrt(spread + 1)
        if not inside:
            outside, outside_variance = outside + more, outside_variance + spread
            outside_frames += 0 <= row < len(peaks)
            continue
        total, variance, block, frames = total + more, variance + spread, block + more, frames + 1
        for rank in range(width if 0 <= row < len(peaks) else 0):
            bin, weight, value = _look_up(contrast, frame, peaks[np.uint64(row), rank], pitch)
            notes[np.uint64(bin >> _GROUP_BITS)] += weight * value
            masses[np.uint64(bin >> _GROUP_BITS)] += weight
            seen[np.uint64(bin + 1)], weights = frames + 2, weights + weight
            is_high, is_weak = bin >= _HIGH_BIN, 2 * rank >= width
            high, high_variance = high + is_high * weight * value, high_variance + is_high * weight * weight
            weak, weak_variance = weak + is_weak * weight * value, weak_variance + is_weak * weight * weight
        for rank in range(_MAIN_PEAKS):
            at, weight = (
                np.uint64(own[frame, rank] >> STRENGTH_BITS),
                WEIGHTS[own[frame, rank] & STRENGTH_MASK],
            )
            latest = max(seen[at], seen[at + np.uint64(1)], seen[at + np.uint64(2)])
            explained, own_weights = explained + weight * (latest > frames), own_weights + weight
            strongly_explained += weight * weight * weight * (latest > frames)
            own_cubes += weight * weight * weight
        if frames % _BLOCK_FRAMES == 0 or frame == end - 1:
            squares, all_notes, kept_notes, lost_notes = _end_block(notes, masses, partials)
            by_time, by_note, block = by_time + block * block, by_note + squares, 0.0
            squared_masses, kept, lost = squared_masses + all_notes, kept + kept_notes, lost + lost_notes
    by_partial = 1e-6
    for partial in partials:
        by_partial += float(partial * partial)
    step = 1 + frames // 100
    near = _score(contrast, peaks, path, first, end, step, -4, pitch) + _score(
        contrast, peaks, path, first, end, step, 4, pitch
    )
    far = _score(contrast, peaks, path, first, end, step, -11, pitch) + _score(
        contrast, peaks, path, first, end, step, 11, pitch
    )
    return PeakStatistics(
        total / np.sqrt(variance),
        total / (weights + 1),
        total / np.sqrt(by_partial),
        total / np.sqrt(by_time + 1e-6),
        total / np.sqrt(by_note + 1e-6),
        high / np.sqrt(high_variance),
        weak / np.sqrt(weak_variance),
        near / 2 * np.sqrt(step),
        far / 2 * np.sqrt(step),
        outside / np.sqrt(outside_variance),
        outside_frames / (outside_frames + frames),
        explained / own_weights,
        strongly_explained / own_cubes,
        kept / squared_masses,
        lost / squared_masses,
        weights / frames / width,
        own_weights / frames / _MAIN_PEAKS,
    )


@internal_kernel
def _end_block(notes: Floats, masses: Floats, partials: Floats) -> tuple[float, float, float, float]:
    """Add a block's notes to their partials, and clear them.

    Return the sum of their squares, and that of their squared weights: of all, of the kept, and of the lost.
    """
    squares = all_notes = kept = lost = np.float32(0)
    for group in range(len(notes)):
        note, mass = notes[group], masses[group]
        squares, all_notes = squares + note * note, all_notes + mass * mass
        kept += mass * mass * np.float32(note > np.float32(1.6) * mass)
        lost += mass * mass * np.float32(note < np.float32(0.2) * mass)
        partials[group], notes[group], masses[group] = partials[group] + note, 0, 0
    return float(squares), float(all_notes), float(kept), float(lost)


@kernel
def best_lines(
    contrast: Contrast, peaks: Peaks, bounds: Ints, offsets: Ints, spans: Ints, scores: Floats
) -> None:
    """For each candidate, find the best straight line near its offset, and the frames that match along it.

    Candidate `i` is `peaks[bounds[i] : bounds[i + 1]]`, and the query starts near its row `offsets[i]`.
    That offset is corrected in place, and the matching frames and their score go in `spans` and `scores`.
    """
    sums, variances = np.zeros(len(contrast) + 1), np.zeros(len(contrast) + 1)
    for candidate in range(len(offsets)):
        rows, best, offset = peaks[bounds[candidate] : bounds[candidate + 1]], -np.inf, offsets[candidate]
        for shifted in range(offset - LINE_SLACK_FRAMES, offset + LINE_SLACK_FRAMES + 1):
            merit = recent = 0.0
            for frame in range(0, len(contrast), 1 + len(contrast) // 100):
                more, spread = _frame_sums(contrast, frame, rows, frame + shifted, _MAIN_PEAKS, 1.0)
                recent = 0.9 * recent + more / np.sqrt(spread + 1)
                merit += recent * abs(recent)  # This favours the part that matches, wherever it is.
            if merit > best:
                best, offsets[candidate] = merit, shifted
        low, high = max(-offsets[candidate], 0), min(len(rows) - offsets[candidate], len(contrast))
        for frame in range(low, high):
            more, spread = _frame_sums(contrast, frame, rows, frame + offsets[candidate], rows.shape[1], 1.0)
            sums[frame + 1], variances[frame + 1] = sums[frame] + more, variances[frame] + spread
        spans[candidate, 0], spans[candidate, 1], scores[candidate] = _best_span(sums, variances, low, high)


@internal_kernel
def _best_span(sums: Floats, variances: Floats, low: int, high: int) -> tuple[int, int, float]:
    """Find the span with the best score, then grow or trim it to where the evidence stops."""
    best, first, end, step = 0.0, low, low, 4 + (high - low) // 40
    for start in range(low, high, step):
        for stop in range(high, start, -step):
            score = (sums[stop] - sums[start]) / np.sqrt(variances[stop] - variances[start] + 4)
            score -= _CUT_COST * ((start > low) + (stop < high))
            if score > best:
                best, first, end = score, start, stop
    if first == end:
        return low, low, 0.0
    deviation = np.sqrt((variances[end] - variances[first]) / (end - first))
    drift = min(0.4 * (sums[end] - sums[first]) / (end - first), 1.5 * deviation)
    middle, bonus = (first + end) // 2, 6 * deviation
    best_gain = -np.inf
    for start in range(low, middle + 1):
        gain = sums[middle] - sums[start] - drift * (middle - start) + bonus * (start == low)
        if gain > best_gain:
            best_gain, first = gain, start
    best_gain = -np.inf
    for stop in range(middle + 1, high + 1):
        gain = sums[stop] - sums[middle] - drift * (stop - middle) + bonus * (stop == high)
        if gain > best_gain:
            best_gain, end = gain, stop
    return first, end, best
