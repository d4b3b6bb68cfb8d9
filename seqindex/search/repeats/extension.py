"""Kernels that follow a diagonal for as long as the sound on both sides is the same.

This is the X-drop extension of sequence alignment, in a narrow band that moves with the best path.
"""

import numpy as np

from seqindex.features.default.encoder import DIMS
from seqindex.features.default.evidence import NORM_PENALTY
from seqindex.features.default.peaks import PEAKS_PER_FRAME
from seqindex.kernels.jit import internal_kernel, kernel
from seqindex.kernels.simd import LANES, load, reduce_sum, splat
from seqindex.search.repeats.tracks import Excerpt

DROP = 3.0
"""An extension ends once it is this far under its best score, which takes a second of different sound."""

_RADIUS = 1
_SHIFT_PENALTY = 0.7
_PEAK_EVIDENCE = 0.04
_CHANCE_PEAKS, _MAX_PEAKS = 0.8, 6
_CLEAR_PRODUCT = 0.04  # Two frames whose squared lengths have this product count in full.
_DEAD_AIR_PENALTY = 0.15
_SILENCE_PENALTY = 0.002


@internal_kernel
def _evidence(one: Excerpt, row: int, other: Excerpt, column: int, bias: float) -> float:
    """Weigh a pair of frames. Unrelated ones get about -0.13, and the same sound about 0.5.

    Talk over one side spoils its alignment frames, but leaves many of its peaks where they were.
    """
    products = own = others = splat(0)
    for dim in range(0, DIMS, LANES):
        u, v = load(one.frames, row * DIMS + dim), load(other.frames, column * DIMS + dim)
        products, own, others = products + u * v, own + u * u, others + v * v
    squares = reduce_sum(own), reduce_sum(others)
    if one.bins[row, 0] and other.bins[column, 0]:
        common = 0
        for first in range(PEAKS_PER_FRAME):
            bin, found = one.bins[np.uint64(row), first], False
            for second in range(PEAKS_PER_FRAME):
                found |= bin == other.bins[np.uint64(column), second]
            common += found & (bin > 0)
        bias += _PEAK_EVIDENCE * (min(common, _MAX_PEAKS) - _CHANCE_PEAKS)
    product, dead_air = squares[0] * squares[1], max(max(squares) - 4 * min(squares), 0)
    penalty = NORM_PENALTY * product + _DEAD_AIR_PENALTY * dead_air + _SILENCE_PENALTY
    # Hum has the same peaks everywhere, so they only count where the alignment frames are clear.
    return float(reduce_sum(products) + bias * min(product / _CLEAR_PRODUCT, 1) - penalty)


@kernel
def anchor(one: Excerpt, other: Excerpt, offset: int, radius: int) -> tuple[float, int, int]:
    """Find the best straight diagonal within `radius` of `offset`. Return its score and its best pair."""
    best = -np.inf, 0, 0
    for shift in range(offset - radius, offset + radius + 1):
        total, top, top_row = 0.0, -np.inf, 0
        for row in range(max(-shift, 0), min(len(one.frames), len(other.frames) - shift)):
            evidence = _evidence(one, row, other, row + shift, 0.0)
            total += evidence
            if evidence > top:
                top, top_row = evidence, row
        if total > best[0]:
            best = total, top_row, top_row + shift
    return best


@kernel
def extend(one: Excerpt, other: Excerpt, step: int, bias: float) -> tuple[float, int, int, bool]:
    """Extend from the first pair of frames if `step` is 1, or from the last if it is -1.

    Return the best score, the frames that it advances on each side, and whether the excerpts ran out first.
    """
    rows, columns = len(one.frames), len(other.frames)
    first_row, first_column = (0, 0) if step > 0 else (rows - 1, columns - 1)
    scores, previous = np.full(2 * _RADIUS + 5, -np.inf), np.full(2 * _RADIUS + 5, -np.inf)
    middle, shift, moved = _RADIUS + 2, 0, 0
    previous[middle] = 0
    best, best_row, best_column = 0.0, 0, 0
    for row in range(1, rows):
        top = middle
        for cell in range(2, len(scores) - 2):
            column, was = row + shift + cell - middle, cell + moved
            scores[cell] = max(previous[was], max(previous[was - 1], previous[was + 1]) - _SHIFT_PENALTY)
            if 0 <= column < columns:
                scores[cell] += _evidence(
                    one, first_row + step * row, other, first_column + step * column, bias
                )
            else:
                scores[cell] = -np.inf
        for cell in range(2, len(scores) - 2):
            if scores[cell] > scores[top]:
                top = cell
        if scores[top] > best:
            best, best_row, best_column = scores[top], row, row + shift + top - middle
        if row + shift + top - middle >= columns - 1:
            break
        if scores[top] < best - DROP:
            return best, best_row, best_column, False
        moved = min(max(top - middle, -1), 1)
        shift += moved
        scores, previous = previous, scores
    return best, best_row, best_column, True
