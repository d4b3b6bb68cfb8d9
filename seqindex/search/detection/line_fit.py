"""Straight lines through an alignment path, and what the frames say along them."""

from typing import NamedTuple

import numpy as np

from seqindex.base.types import Floats, Frames, Ints
from seqindex.features.default.evidence import NORM_PENALTY
from seqindex.kernels.jit import internal_kernel, kernel
from seqindex.kernels.matmul import squared_length
from seqindex.kernels.simd import LANES, load, reduce_sum, splat, zeros

COLUMN, DOT, EXPECTED_DOT, EVIDENCE, QUERY_SQUARE, SOURCE_SQUARE = range(6)
"""The rows of the table. For each query frame `u`, and the source frame `v` on the line: where that is,
`u.v`, `|u|^2 |v|^2` (which is what `u.v` should be about, were they the same sound), the evidence, and
`|u|^2` and `|v|^2` where the source has a frame."""

_KINK_EVIDENCE = 3.0  # What a second line must gain.
_SHORTEST_LINE_FRAMES = 10
_ON_THE_LINE_FRAMES = 1.5
_END_FRAMES = 12  # How far the features smear a change of sound.
_END_EVIDENCE = -0.5
_FADED_SHARE = 0.45


class Lines(NamedTuple):
    """What the lines show. The sums are over the query frames from `first` to `end`, which the parts span."""

    first: int
    end: int
    matched: tuple[int, int]
    """The query frames of the match, once its ends have been moved to where it starts and stops."""
    evidence: Floats
    """The evidence of each query frame."""
    number: int
    slope: float
    """The slope of the longest of that `number` of lines."""
    dot: float
    expected_dot: float
    lengths: float
    """The sum of `|u| |v|`."""
    inside: float
    outside: float
    """The evidence where the lines go on beyond the parts."""
    path_evidence: float
    """The evidence along the path."""
    overlap_cosine: float
    """The cosine between all that the query and the source have in common along the lines, matched or not."""


@kernel
def draw_lines(
    query: Frames, frames: Frames, source: tuple[int, int], ends: Ints, path: Floats, weights: Floats
) -> Lines:
    """Lay lines over the parts of an `Alignment`, and draw its path onto them, in place.

    `source` is the range of columns that the source has, which can reach beyond `frames`.
    """
    first = end = 0
    for row in range(len(ends)):
        if ends[row]:
            first, end = first if end else row, ends[row]
    table, count, longest, slope = zeros(6, len(query)), 0, 0, 1.0
    for top in range(first, end):
        if ends[top]:
            while True:
                kink = _kink(query, frames, source, path, weights, top, ends[top], table)
                if not kink:
                    break
                ends[top], ends[kink] = kink, ends[top]
            bottom = ends[top]
            own_slope, origin = _fit(path, weights, top, bottom)
            # The outer two lines go on to the ends of the query.
            low, high = 0 if top == first else top, len(query) if bottom == end else bottom
            _walk(query, frames, source, own_slope, origin, low, high, table)
            count += 1
            if bottom - top > longest:
                longest, slope = bottom - top, own_slope
    dot = expected_dot = lengths = inside = outside = path_evidence = 0.0
    all_dots, query_squares, source_squares = 0.0, 1e-3, 1e-3
    for row in range(len(query)):
        all_dots, query_squares = all_dots + table[DOT, row], query_squares + table[QUERY_SQUARE, row]
        source_squares += table[SOURCE_SQUARE, row]
        if first <= row < end:
            dot, expected_dot = dot + table[DOT, row], expected_dot + table[EXPECTED_DOT, row]
            lengths += np.sqrt(table[EXPECTED_DOT, row])
            inside, path_evidence = inside + table[EVIDENCE, row], path_evidence + weights[row]
        else:
            outside += table[EVIDENCE, row]
    matched = _settle_path(table, source, path, first, end)
    return Lines(
        first,
        end,
        matched,
        table[EVIDENCE],
        count,
        slope,
        dot,
        expected_dot,
        lengths,
        inside,
        outside,
        path_evidence,
        all_dots / np.sqrt(query_squares * source_squares),
    )


@internal_kernel
def _kink(
    query: Frames,
    frames: Frames,
    source: tuple[int, int],
    path: Floats,
    weights: Floats,
    top: int,
    bottom: int,
    table: Floats,
) -> int:
    """Return the row at which two lines would do much better than one, or 0. This overwrites the table."""
    slope, origin = _fit(path, weights, top, bottom)
    kink, furthest, path_evidence = 0, _ON_THE_LINE_FRAMES, 0.0
    for row in range(top, bottom):
        path_evidence += weights[row]
        away = abs(path[row] - origin - slope * row)
        if away > furthest and top + _SHORTEST_LINE_FRAMES <= row < bottom - _SHORTEST_LINE_FRAMES:
            kink, furthest = row, away
    if not kink:
        return 0
    straight, halves = _walk(query, frames, source, slope, origin, top, bottom, table), 0.0
    if path_evidence <= straight + _KINK_EVIDENCE:
        return 0
    for first, end in ((top, kink), (kink, bottom)):
        slope, origin = _fit(path, weights, first, end)
        halves += _walk(query, frames, source, slope, origin, first, end, table)
    # With several kinks one split may gain nothing yet, but then the path far outdoes the line.
    return kink if halves > straight + _KINK_EVIDENCE or path_evidence > straight + 4 * _KINK_EVIDENCE else 0


@internal_kernel
def _fit(path: Floats, weights: Floats, top: int, bottom: int) -> tuple[float, float]:
    """Fit the slope and origin of a line by least squares over the frames that have evidence."""
    mass = mean_row = mean_column = 0.0
    for row in range(top, bottom):
        weight = max(weights[row], 0) + 0.01
        mass += weight
        mean_row += weight * row
        mean_column += weight * path[row]
    mean_row, mean_column = mean_row / mass, mean_column / mass
    rise = run = 5.0  # Draws the slope of a short line towards 1.
    for row in range(top, bottom):
        weight = (max(weights[row], 0) + 0.01) * (row - mean_row)
        rise += weight * (path[row] - mean_column)
        run += weight * (row - mean_row)
    return rise / run, mean_column - rise / run * mean_row


@internal_kernel
def _walk(
    query: Frames,
    frames: Frames,
    source: tuple[int, int],
    slope: float,
    origin: float,
    top: int,
    bottom: int,
    table: Floats,
) -> float:
    """Fill some rows of the table, and return their evidence. Between frames, the two are blended."""
    evidence, dims = 0.0, query.shape[1]
    for row in range(top, bottom):
        column = origin + slope * row
        left = min(max(int(column), 0), len(frames) - 1)
        share = np.float32(min(max(column - left, 0), 1))
        right, products, blends = min(left + 1, len(frames) - 1), splat(0), splat(0)
        for dim in range(0, dims, LANES):
            one, other = load(frames, left * dims + dim), load(frames, right * dims + dim)
            value = one + splat(share) * (other - one)
            products, blends = products + load(query, row * dims + dim) * value, blends + value * value
        product, blend, own = reduce_sum(products), reduce_sum(blends), squared_length(query, row)
        squares = (1 - share) * squared_length(frames, left) + share * squared_length(frames, right)
        if -0.5 <= column < len(frames) - 0.5:
            dot, expected_dot = product * np.sqrt(squares / (blend + 1e-12)), float(own * squares)
        else:  # What was not fetched must not look better than what was, and failed to match.
            dot, expected_dot = 0.0, float(own * own) if source[0] - 0.5 <= column < source[1] - 0.5 else 0.0
        table[COLUMN, row], table[DOT, row], table[EXPECTED_DOT, row] = column, dot, expected_dot
        table[EVIDENCE, row] = dot - NORM_PENALTY * expected_dot
        has_frame = source[0] - 0.5 <= column < source[1] - 0.5
        table[QUERY_SQUARE, row], table[SOURCE_SQUARE, row] = has_frame * own, has_frame * squares
        evidence += table[EVIDENCE, row]
    return evidence


@internal_kernel
def _settle_path(
    table: Floats, source: tuple[int, int], path: Floats, first: int, end: int
) -> tuple[int, int]:
    """Draw the path onto its lines and across its gaps, and return the rows where it starts and ends."""
    known, mean = first, 0.0
    for row in range(len(path)):
        if not first <= row < end or abs(path[row] - table[COLUMN, row]) <= _ON_THE_LINE_FRAMES:
            path[row] = table[COLUMN, row]
        if first <= row < end and not np.isnan(path[row]):
            for skipped in range(known + 1, row):
                path[skipped] = path[known] + (path[row] - path[known]) * (skipped - known) / (row - known)
            known, mean = row, mean + table[EVIDENCE, row] / (end - first)
    max_frames = min(_END_FRAMES, (end - first) // 4)
    return _end(table, source, first, -1, mean, max_frames), _end(
        table, source, end - 1, 1, mean, max_frames
    ) + 1


@internal_kernel
def _end(
    table: Floats, source: tuple[int, int], row: int, outwards: int, mean: float, max_frames: int
) -> int:
    """Move an end out to a near end of the query or source, or else in past where the match has faded."""
    edge, beyond = row, 0.0
    while (
        0 <= edge + outwards < table.shape[1]
        and source[0] - 0.5 < table[COLUMN, edge + outwards] < source[1] - 0.5
    ):
        edge += outwards
        beyond += table[EVIDENCE, edge]
    if abs(edge - row) <= _END_FRAMES and beyond > _END_EVIDENCE:
        return edge
    best, gain, best_gain = row, 0.0, 0.0
    for inner in range(row, row - outwards * max_frames, -outwards):
        gain += _FADED_SHARE * mean - table[EVIDENCE, inner]
        if gain > best_gain:
            best, best_gain = inner - outwards, gain
    return best
