"""`dtw` where only a part of the query need match: the same steps, with free ends in both sequences.

A path gathers the evidence of its frames (see `seqindex.features.evidence`), and pays for each step that
leaves the diagonal. What is left of the query before and after the best path is then aligned in the same
way, so a copy with a cut or an insertion comes back as several fragments, in order.
"""

from collections.abc import Sequence

import numpy as np

from seqindex.arrays import Floats, Frames, Ints
from seqindex.features.evidence import DOUBT
from seqindex.jit import kernel
from seqindex.reranking.contract import Candidate, Fragment
from seqindex.simd import LANES, aligned, least, load, maximum, splat, store

WARP_PENALTY = 0.15
_PAD = 2  # Empty rows above the table, like the `LANES` columns left of it, so
# that steps need no test for its edge.


def fragments(query: Frames, candidates: Sequence[Candidate], least: float) -> list[Fragment]:
    """The local alignments with at least this much evidence, net of penalties."""
    if not candidates:
        return []
    frames = np.concatenate([candidate.frames for candidate in candidates], dtype=np.float32)
    borders = np.cumsum([0, *(len(candidate.frames) for candidate in candidates)])
    spans, paths, evidence = _align(np.array(query, np.float32, order="C"), frames, borders, least)
    return [
        Fragment(candidate, first, paths[candidate, first:end], evidence[candidate, first:end])
        for candidate, first, end in sorted(spans)
    ]


@kernel
def _align(
    query: Frames, frames: Frames, borders: Ints, floor: float
) -> tuple[list[tuple[int, int, int]], Ints, Floats]:
    rows, dims = query.shape
    count, widest = len(borders) - 1, 0
    for candidate in range(count):
        widest = max(widest, borders[candidate + 1] - borders[candidate])
    stride = (widest // (2 * LANES) + 2) * 2 * LANES
    # With one more dimension, the evidence is a plain dot product.
    left = np.zeros((rows + 3, dims + 1), np.float32)
    for row in range(rows):
        for dim in range(dims):
            left[row, dim] = query[row, dim]
            left[row, dims] -= DOUBT * query[row, dim] ** 2
    right = aligned((dims + 1) * stride).reshape(-1, stride)
    gains = aligned((rows + 3) * stride).reshape(-1, stride)
    totals = aligned((rows + _PAD) * (LANES + stride)).reshape(-1, LANES + stride)
    ceilings = np.zeros(rows + 4, np.float32)
    paths, evidence = np.zeros((count, rows), np.int64), np.zeros((count, rows), np.float32)
    spans = [(0, 0, 0) for _ in range(0)]
    for candidate in range(count):
        width = borders[candidate + 1] - borders[candidate]
        right[:] = 0
        for column in range(width):
            square = np.float32(0)
            for dim in range(dims):
                value = frames[borders[candidate] + column, dim]
                right[dim, column] = value
                square += value * value
            right[dims, column] = square
        _multiply(left, right, width, gains, ceilings)
        boxes = [(0, rows, 0, width)]
        while boxes:
            top, bottom, first, end = boxes.pop()
            row, column = _best_end(gains, ceilings, top, bottom, first, end, floor, totals)
            if row >= 0:
                start = _trace(gains, totals, top, first, row, column, paths[candidate], evidence[candidate])
                spans.append((candidate, start, row + 1))
                boxes.append((top, start, first, paths[candidate, start]))
                boxes.append((row + 1, bottom, column + 1, end))
    return spans, paths, evidence


@kernel
def _multiply(left: Floats, right: Floats, width: int, gains: Floats, ceilings: Floats) -> None:
    """Fill `gains`, and `ceilings` with a bound on what the rows from each one on can add: their maxima."""
    stride = right.shape[1]
    for row in range(0, len(left) - 3, 4):
        top0 = top1 = top2 = top3 = splat(0)
        for column in range(0, width, 2 * LANES):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0)
            for dim in range(len(right)):
                a, b = load(right, dim * stride + column), load(right, dim * stride + column + LANES)
                q0, q1 = splat(left[row, dim]), splat(left[row + 1, dim])
                q2, q3 = splat(left[row + 2, dim]), splat(left[row + 3, dim])
                a0, a1, a2, a3 = a0 + q0 * a, a1 + q1 * a, a2 + q2 * a, a3 + q3 * a
                b0, b1, b2, b3 = b0 + q0 * b, b1 + q1 * b, b2 + q2 * b, b3 + q3 * b
            top0 = _keep(gains, row * stride + column, a0, b0, top0)
            top1 = _keep(gains, (row + 1) * stride + column, a1, b1, top1)
            top2 = _keep(gains, (row + 2) * stride + column, a2, b2, top2)
            top3 = _keep(gains, (row + 3) * stride + column, a3, b3, top3)
        for below, top in enumerate((top0, top1, top2, top3)):
            ceilings[row + below] = -least(splat(0) - top)
    ceilings[len(left) - 3] = 0
    for row in range(len(left) - 4, -1, -1):
        ceilings[row] += ceilings[row + 1]


@kernel
def _keep(gains: Floats, at: int, first: Floats, second: Floats, top: Floats) -> Floats:
    store(gains, at, first)
    store(gains, at + LANES, second)
    kept: Floats = maximum(top, maximum(first, second))
    return kept


@kernel
def _best_end(
    gains: Floats, ceilings: Floats, top: int, bottom: int, first: int, end: int, floor: float, totals: Floats
) -> tuple[int, int]:
    """Where the best path inside a box ends, or (-1, -1) if none reaches `floor`."""
    stride, wide, penalty = gains.shape[1], totals.shape[1], splat(WARP_PENALTY)
    inside = np.zeros(stride, np.float32)
    inside[max(end - first, 0) :] = -np.inf
    best, best_row, highest, margin = np.float32(floor), -1, np.float32(0), np.float32(1e-3)
    for row in range(top, bottom):
        if max(highest, 0) + ceilings[row] - ceilings[bottom] + margin < best:
            break  # No path, begun or not, can beat the best any more.
        peak = splat(-np.inf)
        for column in range(0, end - first, LANES):
            here, gain = (row - top + _PAD) * wide + LANES + column, row * stride + first + column
            warped = load(totals, here - wide - 2)
            if row > top:
                stayed = maximum(load(totals, here - 2 * wide - 1), splat(0)) + load(gains, gain - stride)
                warped = maximum(warped, stayed)
            before = maximum(maximum(load(totals, here - wide - 1), splat(0)), warped - penalty)
            total = before + load(gains, gain) + load(inside, column)
            store(totals, here, total)
            peak = maximum(peak, total)
        highest = -least(splat(0) - peak)
        if highest > best:
            best, best_row = highest, row
    if best_row < 0:
        return -1, -1
    column = 0
    while totals[best_row - top + _PAD, LANES + column] < best:
        column += 1
    return best_row, first + column


@kernel
def _trace(
    gains: Floats, totals: Floats, top: int, first: int, row: int, column: int, path: Ints, evidence: Floats
) -> int:
    """Write the path that ends in a cell, and return its first row."""
    while True:
        path[row], evidence[row] = column, gains[row, column]
        i, j = row - top + _PAD, LANES + column - first
        straight, skipped = totals[i - 1, j - 1], totals[i - 1, j - 2] - WARP_PENALTY
        stayed = max(totals[i - 2, j - 1], 0) + gains[row - 1, column] - WARP_PENALTY if row > top else 0
        if max(straight, skipped, stayed) <= 0:
            return row
        if straight >= max(skipped, stayed):
            row, column = row - 1, column - 1
        elif skipped >= stayed:
            row, column = row - 1, column - 2
        else:
            path[row - 1], evidence[row - 1] = column, gains[row - 1, column]
            if totals[i - 2, j - 1] <= 0:
                return row - 1
            row, column = row - 2, column - 1
