"""`dtw`: subsequence DTW with a slope between 1/2 and 2.

Each query frame is matched with one candidate frame. From one query frame to the next the candidate advances
by one frame, by two, or by none, but never by none twice running. The distance is the mean cost.

With `normalize`, a pair of frames is compared as it would be in the z-normalised window of the query's length
that puts them side by side. The costs then depend on no path, so the best path is found exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from seqindex import UsageError
from seqindex.kernels.jit import kernel
from seqindex.kernels.simd import LANES, aligned, if_less, load, minimum, reduce_min, splat, sqrt, store
from seqindex.plugin import Candidate, Context, Floats, Frames, Hits, Ints, Locator, Reranker, Scorer
from seqindex_plugins.dtw.centring import PATH_CELLS, Centred, packed
from seqindex_plugins.dtw.normalization import unit_frames, window_statistics, z_scores

_STRIP = 32 * LANES  # Columns aligned at once: few enough to stay in the first cache.
_GROUP = 4 * LANES  # Columns whose costs share each read of the query.


@dataclass(frozen=True, kw_only=True)
class FrameOptions(Reranker):
    """The options that say how `dtw` and `dtw-whole` compare two frames."""

    cost: Literal["euclidean", "cosine"] = "euclidean"
    normalize: bool = False
    """Whether each dimension is z-normalised, so that its gain and its offset do not count."""

    def __post_init__(self) -> None:
        if self.cost == "cosine" and self.normalize:
            raise UsageError("cost is 'cosine' and normalize is true; expected one or the other")

    @property
    def prefilter(self) -> str | None:
        return "both" if self.cost == "euclidean" and not self.normalize else None


@dataclass(frozen=True, kw_only=True)
class Dtw(FrameOptions):
    """Subsequence DTW from half to double speed: the mean cost of a query frame."""

    @property
    def proxy(self) -> Reranker:
        return self

    def prepare(self, query: Frames, context: Context) -> Scorer:
        return _Scorer(self, query)


class _Scorer(Locator):
    def __init__(self, options: Dtw, query: Frames) -> None:
        self.normalize, self.is_cosine = options.normalize, options.cost == "cosine"
        self.query = Centred(self._comparable(query))
        self.reach_frames = 2 * len(query) - 1
        self.margin_frames = len(query) if self.normalize else 0

    def bound(self, candidates: Sequence[Candidate]) -> Floats:
        """Return the mean distance from a query frame to the box around each candidate."""
        if self.normalize or self.is_cosine:
            return np.zeros(len(candidates))
        columns = np.ascontiguousarray(self.query.original.T)
        bounds = np.array(
            [_box_distance(columns, np.array(c.frames, np.float64, order="C")) for c in candidates]
        )
        return self.query.below_rounding(bounds, len(self.query.frames), 1)

    def locate(self, candidates: Sequence[Candidate], limit: float) -> Hits:
        query, arrays = self.query, [candidate.frames for candidate in candidates]
        frames, offsets = packed(arrays)
        windows = np.concatenate(list(map(self._windows, arrays)), axis=2) if self.normalize else None
        frames = unit_frames(frames) if self.is_cosine else frames
        unit = len(query.frames) * (2 * query.scale**2 if self.is_cosine else query.scale)
        ceiling = np.float32(min(max(limit, 0) * unit * (1 + 1e-6), 1e38))
        totals, lengths = _align(
            query.frames, frames, offsets, query.centre, query.scale, windows, self.is_cosine, ceiling
        )
        distances = np.divide(totals, unit, dtype=np.float64)
        last = np.flatnonzero((distances <= limit) & (distances < np.inf))
        owners = np.searchsorted(offsets, last, "right") - 1
        ends = last + 1 - offsets[owners]
        return Hits(owners, ends - lengths[last].astype(np.int64), ends, distances[last])

    def path(self, frames: Frames) -> Ints | None:
        if len(frames) * len(self.query.frames) > PATH_CELLS:
            return None
        return _path(self.query.frames, self.query.like(self._comparable(frames)), self.is_cosine)

    def _comparable(self, frames: Frames) -> Frames:
        return z_scores(frames) if self.normalize else unit_frames(frames) if self.is_cosine else frames

    def _windows(self, frames: Frames) -> Floats:
        """Return `(3, dims, positions)`: each frame, and the mean and the gain of the window that ends there.

        The positions run on until a window would start at the last frame. A window is kept inside the frames.
        """
        rows, columns = len(self.query.frames), np.array(frames.T, np.float64, order="C")
        length = min(rows, len(frames))
        means, gains = window_statistics(columns, length)
        windows = np.empty((3, len(columns), len(frames) + rows - 1))
        for padded, values, first in zip(
            windows, (columns, means, gains * self.query.scale), (0, rows - 1, rows - 1), strict=True
        ):
            end = first + values.shape[1]
            padded[:, :first], padded[:, first:end], padded[:, end:] = values[:, :1], values, values[:, -1:]
        return windows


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
    query: Frames,
    frames: Frames,
    offsets: Ints,
    centre: Floats,
    scale: float,
    windows: Floats | None,
    is_squared: bool,
    ceiling: np.float32,
) -> tuple[Floats, Floats]:
    """Return the last row of the table and its span lengths. Totals over `ceiling` may be infinite."""
    rows, dims = query.shape
    totals, lengths = np.empty(len(frames), np.float32), np.empty(len(frames), np.float32)
    strip = aligned(_STRIP * dims).reshape(-1, dims, _GROUP)
    costs = aligned(_STRIP)
    # Totals and lengths of the best paths, by the row's parity, after two columns of the strip to the left.
    best = aligned(4 * (LANES + _STRIP)).reshape(2, 2, -1)
    moved = aligned(2 * _STRIP)  # Likewise of the paths that may stay in their column next.
    edge = np.zeros((rows, 2, 2), np.float32)  # The last two columns of the strip to the left.
    for candidate in range(len(offsets) - 1):
        edge_rows = 0
        for first in range(offsets[candidate], offsets[candidate + 1], _STRIP):
            width = min(_STRIP, offsets[candidate + 1] - first)
            for column in range(width if windows is None else 0):
                for dim in range(dims):
                    value = (frames[first + column, dim] - centre[dim]) * scale
                    strip[column // _GROUP, dim, column % _GROUP] = value
            live_rows = 0
            for row in range(rows):
                above, here = best[(row + 1) % 2], best[row % 2]
                if windows is None:
                    _costs(query[row], strip, width, is_squared, costs)
                else:
                    _normalized_costs(query, row, windows, first + candidate * (rows - 1), width, costs)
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
def _costs(frame: Floats, strip: Floats, width: int, is_squared: bool, costs: Floats) -> None:
    for first in range(0, width, _GROUP):
        a = b = c = d = splat(0)
        for dim in range(len(frame)):
            value, at = splat(frame[dim]), first * len(frame) + dim * _GROUP
            w, x = load(strip, at) - value, load(strip, at + LANES) - value
            y, z = load(strip, at + 2 * LANES) - value, load(strip, at + 3 * LANES) - value
            a, b, c, d = a + w * w, b + x * x, c + y * y, d + z * z
        if not is_squared:
            a, b, c, d = sqrt(a), sqrt(b), sqrt(c), sqrt(d)
        store(costs, first, a)
        store(costs, first + LANES, b)
        store(costs, first + 2 * LANES, c)
        store(costs, first + 3 * LANES, d)


@kernel
def _normalized_costs(
    query: Frames, row: int, windows: Floats, first: int, width: int, costs: Floats
) -> None:
    last = first + len(query) - 1 - row
    for column in range(width):
        costs[column] = 0
    for dim in range(query.shape[1]):
        values, means, gains = windows[0, dim, first:], windows[1, dim, last:], windows[2, dim, last:]
        ours = query[row, dim]
        for column in range(width):
            costs[column] += (np.float32((values[column] - means[column]) * gains[column]) - ours) ** 2
    for column in range(0, width, LANES):
        store(costs, column, sqrt(load(costs, column)))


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
def _path(query: Frames, frames: Frames, is_squared: bool) -> Ints:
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
            cost = square if is_squared else np.sqrt(square)
            moved[column] = cost + min(step, skip)
            best[column + 2] = cost + min(step, skip, stay)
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
