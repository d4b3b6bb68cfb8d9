"""`dtw`: subsequence DTW with a slope between 1/2 and 2.

Each query frame is matched with one candidate frame. From one query frame to the next the candidate advances
by one frame, by two, or by none, but never by none twice running. The distance is the mean Euclidean cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqindex.base.types import Floats, Frames, Ints
from seqindex.kernels.jit import kernel
from seqindex.kernels.simd import LANES, aligned, if_less, load, minimum, reduce_min, splat, sqrt, store
from seqindex.reranking.contract import Candidate, Context, Hits, Locator, Reranker, Scorer
from seqindex_plugins.dtw.centring import PATH_CELLS, Centred, packed

_STRIP = 32 * LANES  # Columns aligned at once: few enough to stay in the first cache.
_GROUP = 4 * LANES  # Columns whose costs share each read of the query.


@dataclass(frozen=True, kw_only=True)
class Dtw(Reranker):
    """Subsequence DTW from half to double speed: the mean Euclidean cost of a query frame."""

    def prepare(self, query: Frames, context: Context) -> Scorer:
        return _Scorer(query)


class _Scorer(Locator):
    def __init__(self, query: Frames) -> None:
        self.query = Centred(query)
        self.reach_frames = 2 * len(query) - 1

    def bound(self, candidates: Sequence[Candidate]) -> Floats:
        """The mean distance from a query frame to the box around the candidate."""
        columns = np.ascontiguousarray(self.query.original.T)
        bounds = np.array(
            [_box_distance(columns, np.array(c.frames, np.float64, order="C")) for c in candidates]
        )
        return self.query.below_rounding(bounds, len(self.query.frames), 1)

    def locate(self, candidates: Sequence[Candidate], limit: float) -> Hits:
        query, (frames, borders) = self.query, packed(candidates)
        ceiling = np.float32(query.ceiling(limit) * len(query.frames))
        totals, lengths = _align(query.frames, frames, borders, query.centre, query.scale, ceiling)
        distances = np.divide(totals, query.scale * len(query.frames), dtype=np.float64)
        last = np.flatnonzero((distances <= limit) & (distances < np.inf))
        owners = np.searchsorted(borders, last, "right") - 1
        ends = last + 1 - borders[owners]
        return Hits(owners, ends - lengths[last].astype(np.int64), ends, distances[last])

    def path(self, frames: Frames) -> Ints | None:
        if len(frames) * len(self.query.frames) > PATH_CELLS:
            return None
        return _path(self.query.frames, self.query.like(frames))


@kernel
def _box_distance(query_columns: Floats, frames: Frames) -> float:
    squares = np.zeros(query_columns.shape[1])
    low, high = frames[0].copy(), frames[0].copy()
    for frame in range(len(frames)):
        for dim in range(len(low)):
            low[dim], high[dim] = min(low[dim], frames[frame, dim]), max(high[dim], frames[frame, dim])
    for dim in range(len(low)):
        for row in range(len(squares)):
            value = query_columns[dim, row]
            squares[row] += max(value - high[dim], low[dim] - value, 0.0) ** 2
    total = 0.0
    for square in squares:
        total += np.sqrt(square)
    return total / len(squares)


@kernel
def _align(
    query: Frames, frames: Frames, borders: Ints, centre: Floats, scale: float, ceiling: np.float32
) -> tuple[Floats, Floats]:
    """The last row of the table and its span lengths. Totals over `ceiling` may be infinite."""
    rows, dims = query.shape
    totals, lengths = np.empty(len(frames), np.float32), np.empty(len(frames), np.float32)
    strip = aligned(_STRIP * dims).reshape(-1, dims, _GROUP)
    costs = aligned(_STRIP)
    # Totals and lengths of the best paths, by the row's parity, after two columns of the strip to the left.
    best = aligned(4 * (LANES + _STRIP)).reshape(2, 2, -1)
    moved = aligned(2 * _STRIP)  # Likewise of the paths that may stay in their column next.
    edge = np.zeros((rows, 2, 2), np.float32)  # The last two columns of the strip to the left.
    for candidate in range(len(borders) - 1):
        edge_rows = 0
        for first in range(borders[candidate], borders[candidate + 1], _STRIP):
            width = min(_STRIP, borders[candidate + 1] - first)
            for column in range(width):
                for dim in range(dims):
                    value = (frames[first + column, dim] - centre[dim]) * scale
                    strip[column // _GROUP, dim, column % _GROUP] = value
            live_rows = 0
            for row in range(rows):
                above, here = best[(row + 1) % 2], best[row % 2]
                _costs(query[row], strip, width, costs)
                lowest = _advance(costs, above, here, moved, width, row == 0)
                for kind in range(2):
                    for side in range(2):
                        here[kind, LANES - 2 + side] = edge[row, kind, side] if row < edge_rows else np.inf
                        edge[row, kind, side] = here[kind, LANES + width - 2 + side]
                if min(edge[row, 0, 0], edge[row, 0, 1]) <= ceiling:
                    live_rows = row + 1
                if lowest > ceiling and row >= edge_rows:
                    break
            edge_rows = live_rows
            for column in range(width):
                totals[first + column] = here[0, LANES + column] if row == rows - 1 else np.inf
                lengths[first + column] = here[1, LANES + column]
    return totals, lengths


@kernel
def _costs(frame: Floats, strip: Floats, width: int, costs: Floats) -> None:
    for first in range(0, width, _GROUP):
        a = b = c = d = splat(0)
        for dim in range(len(frame)):
            value, at = splat(frame[dim]), first * len(frame) + dim * _GROUP
            w, x = load(strip, at) - value, load(strip, at + LANES) - value
            y, z = load(strip, at + 2 * LANES) - value, load(strip, at + 3 * LANES) - value
            a, b, c, d = a + w * w, b + x * x, c + y * y, d + z * z
        store(costs, first, sqrt(a))
        store(costs, first + LANES, sqrt(b))
        store(costs, first + 2 * LANES, sqrt(c))
        store(costs, first + 3 * LANES, sqrt(d))


@kernel
def _advance(
    costs: Floats, above: Floats, here: Floats, moved: Floats, width: int, starts: bool
) -> np.float32:
    """Fill a row from the one above, and return its lowest total. Ties go to a step of 1, then 2, then 0."""
    one, lowest, lengths = splat(1), splat(np.inf), LANES + _STRIP
    for column in range(0, width, LANES):
        cost, at = load(costs, column), LANES + column
        if starts:
            total, length, stayed, stayed_length = cost, one, cost, one
        else:
            step, skip = load(above, at - 1), load(above, at - 2)
            total = cost + minimum(skip, step)
            length = one + if_less(
                skip, step, load(above, lengths + at - 2) + one, load(above, lengths + at - 1)
            )
            stayed, stayed_length = cost + load(moved, column), load(moved, _STRIP + column)
        store(moved, column, total)
        store(moved, _STRIP + column, length)
        store(here, at, minimum(stayed, total))
        store(here, lengths + at, if_less(stayed, total, stayed_length, length))
        lowest = minimum(lowest, minimum(stayed, total))
    result: np.float32 = reduce_min(lowest)
    return result


@kernel
def _path(query: Frames, frames: Frames) -> Ints:
    rows, columns = len(query), len(frames)
    skipped, stayed = 1, 2
    choices = np.zeros((rows, columns), np.uint8)
    best, moved = np.zeros(columns + 2), np.full(columns, np.inf)
    for row in range(rows):
        for column in range(columns - 1, -1, -1):
            square = np.float32(0)
            for dim in range(query.shape[1]):
                square += (query[row, dim] - frames[column, dim]) ** 2
            step, skip, stay = best[column + 1], best[column], moved[column]
            choices[row, column] = skipped * (skip < step) + stayed * (stay < min(step, skip))
            moved[column] = np.sqrt(square) + min(step, skip)
            best[column + 2] = np.sqrt(square) + min(step, skip, stay)
        best[0] = best[1] = np.inf
    path = np.empty((rows, 2), np.int64)
    column, may_stay = int(best[2:].argmin()), True
    for row in range(rows - 1, -1, -1):
        path[row, 0], path[row, 1] = row, column
        if may_stay and choices[row, column] & stayed:
            may_stay = False
        else:
            column, may_stay = column - 1 - (choices[row, column] & skipped), True
    return path
