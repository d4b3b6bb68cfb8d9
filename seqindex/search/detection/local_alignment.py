"""Local DTW with a slope between 1/2 and 2, and free ends in both sequences.

A path gathers the evidence of its frames (see `features.default.evidence`), and pays for each step that
leaves the diagonal. What is left of the query before and after the best path is then aligned in the same
way, so a copy with a cut or an insertion comes back as several parts, in order.
"""

from typing import NamedTuple

import numpy as np

from seqindex.base.types import Floats, Frames, Ints
from seqindex.features.default.evidence import NORM_PENALTY
from seqindex.kernels.jit import internal_kernel, kernel
from seqindex.kernels.matmul import COLUMNS, add_product, squared_length
from seqindex.kernels.simd import LANES, aligned, load, maximum, reduce_min, splat, store, transpose, zeros

WARP_PENALTY = 0.15
_PAD = 2
"""Empty rows above the totals, and `LANES` columns left of them, spare the steps a test for the edge."""


class Alignment(NamedTuple):
    """The parts of a query that align with one candidate."""

    candidate: int
    ends: Ints
    """For each query frame on which a part starts, the frame after that part, and otherwise 0."""
    path: Floats
    """The candidate's frame for each query frame, and NaN outside the parts."""
    evidence: Floats
    """For each query frame, how much it speaks for the two being the same sound, and 0 outside the parts."""


def align(query: Frames, frames: Frames, bounds: Ints, min_evidence: float) -> list[Alignment]:
    """Return the local alignments with at least that much evidence, net of penalties.

    Candidate `i` is `frames[bounds[i] : bounds[i + 1]]`.
    """
    ends = np.zeros((len(bounds) - 1, len(query)), np.int64)
    paths, evidence = np.full(ends.shape, np.nan, np.float32), np.zeros(ends.shape, np.float32)
    _align(query, frames, bounds, min_evidence, ends, paths, evidence)
    return [
        Alignment(each, ends[each], paths[each], evidence[each])
        for each in np.flatnonzero(ends.any(1)).tolist()
    ]


@kernel
def _align(
    query: Frames, frames: Frames, bounds: Ints, floor: float, ends: Ints, paths: Floats, evidence: Floats
) -> None:
    rows, count, widest = len(query), len(bounds) - 1, 0
    for candidate in range(count):
        widest = max(widest, bounds[candidate + 1] - bounds[candidate])
    stride = widest + -widest % COLUMNS
    doubts, ceilings = aligned(rows), aligned(rows + 1)
    for row in range(rows):
        doubts[row] = -NORM_PENALTY * squared_length(query, row)
    gains, totals = zeros(rows + 1, stride), zeros(rows + _PAD, LANES + stride)
    for candidate in range(count):
        found, path, top = frames[bounds[candidate] : bounds[candidate + 1]], paths[candidate], 0
        _fill_gains(query, doubts, found, gains[:rows], ceilings)
        while top < rows:  # Each box between parts is searched until it gives no more.
            bottom = top
            while bottom < rows and not ends[candidate, bottom]:
                bottom += 1
            first = int(path[top - 1]) + 1 if top else 0
            end = int(path[bottom]) if bottom < rows else len(found)
            row, column = _best_end(gains, ceilings, top, bottom, first, end, floor, totals)
            if row >= 0:
                ends[candidate, _trace(gains, totals, top, first, row, column, path, evidence[candidate])] = (
                    row + 1
                )
            else:
                top = ends[candidate, bottom] if bottom < rows else rows


@internal_kernel
def _fill_gains(query: Frames, doubts: Floats, frames: Frames, gains: Floats, ceilings: Floats) -> None:
    """Write the evidence of each pair of frames, and a bound on what the rows from each one on can add."""
    stride, dims = gains.shape[1], query.shape[1]
    columns, squares, group = zeros(dims, stride), aligned(stride), zeros(LANES, dims)
    for first in range(0, len(frames), LANES):
        for at in range(0, group.size, LANES):
            inside = first * dims + at < frames.size
            store(group, at, load(frames, first * dims + at) if inside else splat(0))
        for dim in range(0, dims, LANES):
            transpose(group, dim, dims, columns, dim * stride + first, stride)
        square = splat(0)
        for at in range(first, columns.size, stride):
            square = square + load(columns, at) * load(columns, at)
        store(squares, first, square)
    for top in range(0, len(query), 4):  # These rows stay in the first cache from start to end.
        rows = range(top, min(top + 4, len(query)))
        for row in rows:
            for column in range(0, stride, LANES):
                store(gains, row * stride + column, splat(doubts[row]) * load(squares, column))
        add_product(query[top : top + 4], columns, gains[top : top + 4])
        for row in rows:
            largest = splat(0)
            for column in range(0, stride, LANES):
                largest = maximum(largest, load(gains, row * stride + column))
            ceilings[row] = -reduce_min(splat(0) - largest)
    for row in range(len(query) - 1, -1, -1):
        ceilings[row] += ceilings[row + 1]


@internal_kernel
def _best_end(
    gains: Floats, ceilings: Floats, top: int, bottom: int, first: int, end: int, floor: float, totals: Floats
) -> tuple[int, int]:
    """Return where the best path inside a box ends, or (-1, -1) if none reaches `floor`."""
    stride, wide, penalty = gains.shape[1], totals.shape[1], splat(WARP_PENALTY)
    inside = aligned(stride)
    for column in range(max(end - first, 0), stride):
        inside[column] = -np.inf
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
        highest = -reduce_min(splat(0) - peak)
        if highest > best:
            best, best_row = highest, row
    if best_row < 0:
        return -1, -1
    column = 0
    while totals[best_row - top + _PAD, LANES + column] < best:
        column += 1
    return best_row, first + column


@internal_kernel
def _trace(
    gains: Floats, totals: Floats, top: int, first: int, row: int, column: int, path: Floats, evidence: Floats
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
