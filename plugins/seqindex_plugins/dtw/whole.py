"""`dtw-whole`: classic DTW with both ends pinned (Sakoe and Chiba, 1978), one candidate to a SIMD lane."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqindex import UsageError
from seqindex.kernels.jit import kernel
from seqindex.kernels.simd import LANES, load, minimum, reduce_min, splat, store, zeros
from seqindex.plugin import Candidate, Context, Floats, Frames, Ints, Reranker, Scorer
from seqindex_plugins.dtw.centring import PATH_CELLS, Centred, packed

_CACHED_VALUES = 1 << 15
_NO_BAND = 1 << 40


@dataclass(frozen=True, kw_only=True)
class DtwWhole(Reranker):
    """Classic DTW of whole sequences: the root of the summed squared Euclidean cost."""

    band: int | None = None
    """How many frames the path may stray from the diagonal, beyond the difference in length."""

    def __post_init__(self) -> None:
        if self.band is not None and self.band < 0:
            raise UsageError(f"dtw-whole's band is {self.band}; expected a radius of 0 frames or more")

    def prepare(self, query: Frames, context: Context) -> Scorer:
        return _Scorer(Centred(query), _NO_BAND if self.band is None else min(self.band, _NO_BAND))


class _Scorer(Scorer):
    def __init__(self, query: Centred, band: int) -> None:
        self.query, self.band = query, band
        self._table: Floats = np.hstack([query.original, -query.original])[None]

    def bound(self, candidates: Sequence[Candidate]) -> Floats:
        """Keogh's bound (Yi's, without a band) with Kim's at the two ends, in one pass."""
        arrays = [candidate.frames for candidate in candidates]
        lengths, squares = np.array(list(map(len, arrays))), np.empty(len(arrays))
        for length in np.unique(lengths).tolist():
            low, high = self._envelope(length)
            positions, step = np.flatnonzero(lengths == length), max(1, _CACHED_VALUES // low.size)
            for first in range(0, len(positions), step):
                group = positions[first : first + step]
                frames = np.concatenate([arrays[position] for position in group.tolist()], dtype=np.float64)
                squares[group] = _outside(frames.ravel(), low.ravel(), high.ravel())
        cells = lengths + len(self.query.frames)
        return self.query.below_rounding(np.sqrt(squares), cells, cells)

    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        query, (frames, borders) = self.query, packed(candidates)
        ceiling = np.float32(min(query.ceiling(limit) ** 2, 1e38))
        order = np.argsort(np.diff(borders))  # Lanes wait for the longest of their group.
        totals = np.empty(len(candidates))
        for first in range(0, len(order), LANES):
            group = order[first : first + LANES]
            starts, lengths = borders[group], borders[group + 1] - borders[group]
            totals[group] = _align(
                query.frames, frames, starts, lengths, query.centre, query.scale, self.band, ceiling
            )
        return np.sqrt(totals) / query.scale

    def path(self, frames: Frames) -> Ints | None:
        if len(frames) * len(self.query.frames) > PATH_CELLS:
            return None
        return _path(self.query.frames, self.query.like(frames), self.band)

    def _extremes(self, level: int) -> Floats:
        """`[n, i]`, to this level: the highest and the negated lowest values of `2**n` frames from `i`."""
        while len(self._table) <= level:
            last, width = self._table[-1], 2 ** (len(self._table) - 1)
            doubled = np.maximum(last, np.roll(last, -width, axis=0))
            self._table = np.concatenate([self._table, doubled[None]])
        return self._table

    def _envelope(self, length: int) -> tuple[Floats, Floats]:
        """The box around the query frames that each frame of a candidate this long can be matched with."""
        rows, dims = self.query.frames.shape
        columns = np.arange(length)
        starts = np.maximum(columns - self.band - max(0, length - rows), 0)
        ends = np.minimum(columns + self.band + max(0, rows - length) + 1, rows)
        starts[-1] = rows - 1
        starts[0], ends[0] = 0, 1
        levels = np.frexp(ends - starts)[1] - 1
        table = self._extremes(levels.max())
        both = np.maximum(table[levels, starts], table[levels, ends - (1 << levels)])
        return -both[:, dims:], both[:, :dims].copy()


@kernel
def _outside(candidates: Floats, low: Floats, high: Floats) -> Floats:
    """For each of the candidates, laid end to end, the summed squares by which it leaves the envelope."""
    squares = np.empty(len(candidates) // len(low))
    for candidate in range(len(squares)):
        values, total = candidates[candidate * len(low) :], 0.0
        for at in range(len(low)):
            above, below = values[at] - high[at], low[at] - values[at]
            excess = above if above > below else below
            total += excess * excess if excess > 0 else 0.0
        squares[candidate] = total
    return squares


@kernel
def _align(
    query: Frames,
    frames: Frames,
    starts: Ints,
    lengths: Ints,
    centre: Floats,
    scale: float,
    band: int,
    ceiling: np.float32,
) -> Floats:
    """The summed cost for up to `LANES` candidates, shortest first. One over `ceiling` may be infinite."""
    rows, dims = query.shape
    band = min(band, rows + lengths[-1])
    # Paths stay within `behind` and `ahead` of the diagonal. The fence closes cells to the narrower lanes.
    behind, ahead = min(band + max(0, rows - lengths[0]), rows), band + max(0, lengths[-1] - rows)
    fence = zeros(rows, LANES)
    frame = zeros(dims, LANES)
    table = zeros(rows, LANES)
    frame[:] = table[:] = np.inf
    totals = np.full(len(starts), np.inf)
    for column in range(lengths[-1]):
        top, bottom = max(0, column - ahead), min(rows, column + behind + 1)
        for lane in range(len(starts)):
            length = lengths[lane]
            if column < length:
                for dim in range(dims):
                    frame[dim, lane] = (frames[starts[lane] + column, dim] - centre[dim]) * scale
            else:
                frame[0, lane] = np.inf
            opened = min(rows, column + band + max(0, rows - length) + 1)
            closed = column - band - max(0, length - rows) - 1
            for row in range(opened if column == 0 else rows, rows):
                fence[row, lane] = np.inf
            fence[opened - 1, lane] = 0
            if 0 <= closed < rows:
                fence[closed, lane] = np.inf
        up = lowest = splat(np.inf)
        diagonal = load(table, (top - 1) * LANES) if top else splat(np.inf if column else 0)
        for row in range(top, bottom):
            cost = load(fence, row * LANES)
            for dim in range(dims):
                difference = load(frame, dim * LANES) - splat(query[row, dim])
                cost = cost + difference * difference
            left = load(table, row * LANES)
            up = cost + minimum(up, minimum(left, diagonal))
            store(table, row * LANES, up)
            diagonal, lowest = left, minimum(lowest, up)
        if reduce_min(lowest) > ceiling:
            break
        for lane in range(len(starts)):
            if column == lengths[lane] - 1:
                totals[lane] = table[rows - 1, lane]
    return totals


@kernel
def _path(query: Frames, frames: Frames, band: int) -> Ints:
    rows, columns = len(query), len(frames)
    moves = np.zeros((rows, columns), np.uint8)  # Bit 0: from the row above. Bit 1: from the column before.
    table = np.full(columns + 1, np.inf)
    for row in range(rows):
        first = max(0, row - band - max(0, rows - columns))
        diagonal, left = table[first] if row else 0.0, np.inf
        table[first] = np.inf
        for column in range(first, min(columns, row + band + max(0, columns - rows) + 1)):
            cost = np.float32(0)
            for dim in range(query.shape[1]):
                cost += (query[row, dim] - frames[column, dim]) ** 2
            up = table[column + 1]
            moves[row, column] = 3 if diagonal <= min(up, left) else 1 if up <= left else 2
            left = table[column + 1] = float(cost) + min(diagonal, up, left)
            diagonal = up
    path = np.empty((rows + columns, 2), np.int64)
    row, column, step = rows - 1, columns - 1, len(path)
    while row >= 0 and column >= 0:
        step -= 1
        path[step, 0], path[step, 1] = row, column
        row, column = row - (moves[row, column] & 1), column - (moves[row, column] >> 1)
    return path[step:]
