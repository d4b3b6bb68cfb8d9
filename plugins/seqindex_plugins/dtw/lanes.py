"""The kernels of `dtw-whole`, which align a query with one candidate in each SIMD lane.

Candidates lie end to end as float64. They become float32 as they are read, centred on the query, so the
precision does not depend on where the data sits. A distance is the root of the summed squared cost.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from seqindex.kernels.jit import internal_kernel, kernel
from seqindex.kernels.simd import BATCH, all_above, if_less, load_batch, minimum, splat_batch, store, zeros
from seqindex.plugin import Floats, Frames, Ints

_EPSILON = float(np.finfo(np.float32).eps)
_COLUMNS_PER_TRIM = 8
_WINDOWS_PER_BLOCK = 256
_ROWS_PER_PASS = 4
_MAX_TRACKED = 1024
"""The limit follows the k-th best distance only up to this k, since the best are kept by insertion."""


class Settings(NamedTuple):
    band: int
    per_frame: bool


@kernel
def nearest(
    queries: Frames,
    query_offsets: Ints,
    frames: Frames,
    offsets: Ints,
    settings: Settings,
    k: int,
    limit: float,
) -> tuple[Floats, Ints]:
    """Return the distances of each query from the candidates, and how many of them each was aligned with.

    A distance that is over `limit`, or not among the `k` smallest of its query, may be infinite.
    """
    count, dims = len(offsets) - 1, frames.shape[1]
    distances, scored = (
        np.full((len(query_offsets) - 1, count), np.inf),
        np.zeros(len(query_offsets) - 1, np.int64),
    )
    group, starts, lengths = np.empty(BATCH, np.int64), np.empty(BATCH, np.int64), np.empty(BATCH, np.int64)
    centres, gains = np.empty((dims, BATCH)), np.empty((dims, BATCH))
    for number in range(len(distances)):
        query = queries[query_offsets[number] : query_offsets[number + 1]]
        centred, centre, scale, rounding = _centred(query)
        for dim in range(dims):
            centres[dim], gains[dim] = centre[dim], scale
        lower, upper = bounds(query, frames, offsets, settings, rounding)
        order = np.argsort(upper)
        best = np.full(k if k <= _MAX_TRACKED else 1, limit if k > count else min(limit, upper[order[k - 1]]))
        waiting = 0
        while waiting < count:
            size = 0
            while waiting < count and size < BATCH:
                group[size] = order[waiting]
                size += lower[order[waiting]] <= best[-1]
                waiting += 1
            if not size:
                break
            for lane in range(BATCH):
                candidate = group[min(lane, size - 1)]
                starts[lane], lengths[lane] = offsets[candidate], offsets[candidate + 1] - offsets[candidate]
            found = _align(centred, frames, starts, lengths, centres, gains, settings, best[-1] * scale)
            scored[number] += size
            for lane in range(size):
                distances[number, group[lane]] = found[lane] / scale
                if k <= _MAX_TRACKED:
                    _insert(best, found[lane] / scale)
    return distances, scored


@internal_kernel
def _insert(best: Floats, value: float) -> None:
    """Insert `value` into the ascending `best`, and drop the largest."""
    at = len(best) - 1
    if value < best[at]:
        while at and best[at - 1] > value:
            best[at] = best[at - 1]
            at -= 1
        best[at] = value


@kernel
def bounds(
    query: Frames, frames: Frames, offsets: Ints, settings: Settings, rounding: float
) -> tuple[Floats, Floats]:
    """Return a lower and an upper bound on the distance of each candidate, with room for float32's rounding.

    The lower is Keogh's (Yi's, without a band), with Kim's at the two ends. The upper is the cost of the
    diagonal path. `rounding` is the most that a frame of the query loses as float32.
    """
    (rows, dims), ours, theirs = query.shape, query.ravel(), frames.ravel()
    lower, upper = np.empty(len(offsets) - 1), np.empty(len(offsets) - 1)
    shortest = longest = rows
    for candidate in range(len(lower)):
        length = offsets[candidate + 1] - offsets[candidate]
        shortest, longest = min(shortest, length), max(longest, length)
    low, high = _envelope(query, longest, settings.band + max(longest - rows, rows - shortest))
    for candidate in range(len(lower)):
        length = offsets[candidate + 1] - offsets[candidate]
        # Indices that are unsigned cannot count from the end, so loops over them are vectorised.
        first, last = np.uint64(offsets[candidate] * dims), np.uint64((length - 1) * dims)
        outside = diagonal = 0.0
        for at in range(np.uint64(dims), last):
            outside += _excess(theirs[first + at], low[at], high[at]) ** 2
        for at in range(np.uint64(min(length, rows) * dims)):
            diagonal += (theirs[first + at] - ours[at]) ** 2
        for step in range(min(length, rows), max(length, rows)):
            row, frame = min(step, rows - 1), offsets[candidate] + min(step, length - 1)
            for dim in range(dims):
                diagonal += (frames[frame, dim] - query[row, dim]) ** 2
        for at in range(np.uint64(dims)):
            outside += (theirs[first + at] - ours[at]) ** 2
            outside += (theirs[first + last + at] - query[-1, at]) ** 2 if last else 0.0
        share, error = _EPSILON * (rows + length + dims + 4), rounding * np.sqrt(rows + length)
        divisor = _divisor(rows, length, settings)
        lower[candidate] = (np.sqrt(outside) * (1 - share) - error) / divisor
        upper[candidate] = (np.sqrt(diagonal) * (1 + share) + error) / divisor
    return lower, upper


@kernel
def slide(
    query: Frames,
    columns: Floats,
    means: Floats,
    gains: Floats,
    row_order: Ints,
    settings: Settings,
    limit: float,
) -> Floats:
    """Return a lower bound on the distance of every window, which with a band of 0 is the distance itself.

    The values of a window in `columns`, which is `(dims, frames)`, count as `(value - mean) * gain`. Keogh's
    bound is summed for many windows at once, over the rows in `row_order`, until all are past `limit`.
    """
    (rows, dims), windows = query.shape, means.shape[1]
    low, high = _envelope(query, rows, settings.band)
    for dim in range(dims):
        low[dim] = high[dim] = query[0, dim]
        low[(rows - 1) * dims + dim] = high[(rows - 1) * dims + dim] = query[-1, dim]
    divisor = _divisor(rows, rows, settings)
    squares, ceiling = np.zeros(windows), (limit * divisor) ** 2
    values = columns.ravel()
    for first in range(0, windows, _WINDOWS_PER_BLOCK):
        block = range(np.uint64(first), np.uint64(min(first + _WINDOWS_PER_BLOCK, windows)))
        for step in range(0, rows, _ROWS_PER_PASS):
            for dim in range(dims):
                start = dim * columns.shape[1]
                a = _row(low, high, row_order, step, dim, dims, start)
                b = _row(low, high, row_order, step + 1, dim, dims, start)
                c = _row(low, high, row_order, step + 2, dim, dims, start)
                d = _row(low, high, row_order, step + 3, dim, dims, start)
                for at in block:
                    mean, gain = means[dim, at], gains[dim, at]
                    squares[at] += (
                        _excess((values[a[0] + at] - mean) * gain, a[1], a[2]) ** 2
                        + _excess((values[b[0] + at] - mean) * gain, b[1], b[2]) ** 2
                        + _excess((values[c[0] + at] - mean) * gain, c[1], c[2]) ** 2
                        + _excess((values[d[0] + at] - mean) * gain, d[1], d[2]) ** 2
                    )
            within = 0
            for at in block:
                within += squares[at] <= ceiling
            if not within:
                break
    for at in range(windows):
        squares[at] = np.sqrt(squares[at]) / divisor if squares[at] <= ceiling else np.inf
    return squares


@internal_kernel
def _row(
    low: Floats, high: Floats, order: Ints, step: int, dim: int, dims: int, start: int
) -> tuple[Any, float, float]:
    """Return where a row's values start, and its envelope. A row past the last has no limits."""
    if step >= len(order):
        return np.uint64(start), -np.inf, np.inf
    return np.uint64(start + order[step]), low[order[step] * dims + dim], high[order[step] * dims + dim]


@kernel
def align_windows(
    query: Frames,
    frames: Frames,
    starts: Ints,
    means: Floats,
    gains: Floats,
    settings: Settings,
    limit: float,
) -> Floats:
    """Return the distances of the windows at `starts`, scaled as in `slide`. Some may be infinite."""
    distances, dims = np.empty(len(starts)), frames.shape[1]
    group, lengths = np.empty(BATCH, np.int64), np.full(BATCH, len(query))
    centres, scales = np.empty((dims, BATCH)), np.empty((dims, BATCH))
    for first in range(0, len(starts), BATCH):
        for lane in range(BATCH):
            group[lane] = start = starts[min(first + lane, len(starts) - 1)]
            for dim in range(dims):
                centres[dim, lane], scales[dim, lane] = means[dim, start], gains[dim, start]
        found = _align(query, frames, group, lengths, centres, scales, settings, limit)
        for lane in range(min(BATCH, len(starts) - first)):
            distances[first + lane] = found[lane]
    return distances


@internal_kernel
def _align(
    query: Frames,
    frames: Frames,
    starts: Ints,
    lengths: Ints,
    centres: Floats,
    gains: Floats,
    settings: Settings,
    limit: float,
) -> Floats:
    """Return the distance of the candidate in each lane. One that is over `limit` may be infinite.

    Only the rows in which some lane is still within the limit are filled, as in Herrmann and Webb's
    EAPrunedDTW (2021). The table's other rows hold totals that are over it.
    """
    (rows, dims), values = query.shape, frames.ravel()
    shortest = longest = lengths[0]
    lane_bands = zeros(2, BATCH)  # How far each lane's path may run behind the diagonal, and ahead of it.
    for lane in range(BATCH):
        shortest, longest = min(shortest, lengths[lane]), max(longest, lengths[lane])
        lane_bands[0, lane] = settings.band + max(0, rows - lengths[lane])
        lane_bands[1, lane] = settings.band + max(0, lengths[lane] - rows)
    behind, ahead = settings.band + max(0, rows - shortest), settings.band + max(0, longest - rows)
    is_ragged = shortest < longest and settings.band < max(rows, longest)
    ceiling = np.float32(min((limit * _divisor(rows, longest, settings)) ** 2 * (1 + 8 * _EPSILON), 1e38))
    frame, table, distances = zeros(dims, BATCH), zeros(rows, BATCH), np.full(BATCH, np.inf)
    never, ceilings = splat_batch(np.inf), splat_batch(ceiling)
    for row in range(rows):
        store(table, row * BATCH, never)
    top, bottom, positions = 0, 0, np.empty(BATCH, np.uint64)
    for column in range(longest):
        for lane in range(BATCH):
            positions[lane] = (starts[lane] + min(column, lengths[lane] - 1)) * dims
        for dim in range(np.uint64(dims)):
            for lane in range(BATCH):
                frame[dim, lane] = (values[positions[lane] + dim] - centres[dim, lane]) * gains[dim, lane]
        up, diagonal, leading = never, never if column else splat_batch(0), load_batch(frame, 0)
        if top < column - ahead:
            diagonal, top = load_batch(table, top * BATCH), top + 1
        row, end = top, min(rows, column + behind + 1)
        while row < end:
            difference = leading - splat_batch(query[np.uint64(row), 0])
            cost = difference * difference
            for dim in range(1, dims):
                difference = load_batch(frame, dim * BATCH) - splat_batch(
                    query[np.uint64(row), np.uint64(dim)]
                )
                cost = cost + difference * difference
            if is_ragged:
                cost = if_less(load_batch(lane_bands, 0), splat_batch(row - column), never, cost)
                cost = if_less(load_batch(lane_bands, BATCH), splat_batch(column - row), never, cost)
            left = load_batch(table, row * BATCH)
            up, diagonal = cost + minimum(up, minimum(left, diagonal)), left
            store(table, row * BATCH, up)
            row += 1
            if bottom < row < end and all_above(up, ceilings):
                break
        bottom = row
        if column >= shortest - 1:
            for lane in range(BATCH):
                if column == lengths[lane] - 1 and table[-1, lane] <= ceiling:
                    distances[lane] = np.sqrt(float(table[-1, lane])) / _divisor(
                        rows, lengths[lane], settings
                    )
        if column % _COLUMNS_PER_TRIM == _COLUMNS_PER_TRIM - 1:
            while top < bottom and all_above(load_batch(table, top * BATCH), ceilings):
                top += 1
            if top >= bottom:
                break
            while all_above(load_batch(table, (bottom - 1) * BATCH), ceilings):
                bottom -= 1
    return distances


@internal_kernel
def _centred(query: Frames) -> tuple[Frames, Floats, float, float]:
    """Return the query as float32 `(value - centre) * scale`, those two, and the most that a frame loses."""
    (rows, dims), largest = query.shape, 0.0
    centre, centred, radius = np.zeros(dims), zeros(*query.shape), 0.0
    for row in range(rows):
        for dim in range(dims):
            centre[dim] += query[row, dim] / rows
            largest = max(largest, abs(query[row, dim]))
    # A power of two rounds nothing, and keeps the squares of tiny values from underflowing.
    scale = 1.0
    while 0 < largest * scale < 2.0**-20 and scale < 1e300:
        scale *= 2.0**20
    for row in range(rows):
        for dim in range(dims):
            centred[row, dim] = (query[row, dim] - centre[dim]) * scale
            radius = max(radius, abs(query[row, dim] - centre[dim]))
    return centred, centre, scale, 2 * _EPSILON * radius * math.sqrt(dims)


@internal_kernel
def _envelope(query: Frames, length: int, radius: int) -> tuple[Floats, Floats]:
    """Return the flat minima and maxima of the query within `radius` of each of `length` frames."""
    (rows, dims), radius = query.shape, min(radius, length)
    low, high = np.empty((length + 2 * radius) * dims), np.empty((length + 2 * radius) * dims)
    for frame in range(length + 2 * radius):
        row = min(max(frame - radius, 0), rows - 1)
        for dim in range(dims):
            low[frame * dims + dim] = high[frame * dims + dim] = query[row, dim]
    covered, wider_low, wider_high = 1, np.empty(len(low)), np.empty(len(low))
    while covered <= 2 * radius:
        step = min(covered, 2 * radius + 1 - covered)
        covered += step
        shift = np.uint64(step * dims)
        for at in range(np.uint64((length + 2 * radius + 1 - covered) * dims)):
            wider_low[at] = low[at + shift] if low[at + shift] < low[at] else low[at]
            wider_high[at] = high[at + shift] if high[at + shift] > high[at] else high[at]
        low, high, wider_low, wider_high = wider_low, wider_high, low, high
    return low, high


@internal_kernel
def _excess(value: float, low: float, high: float) -> float:
    """Return how far `value` lies outside the range. LLVM vectorises these tests, but not `min` and `max`."""
    clipped = low if value < low else value
    return value - (high if clipped > high else clipped)


@internal_kernel
def _divisor(rows: int, length: int, settings: Settings) -> float:
    return math.sqrt((rows + length) / 2) if settings.per_frame else 1.0
