"""The second prefilter of `find`: the eight main peaks of every 160 ms, scanned against a query's contrast.

Hashing pairs of peaks needs the query to show the same peaks as the recording, which it does not under loud
noise. This only looks the stored peaks up in the query, and adds up what is there at every offset. That is
a full cross-correlation, but it costs only a few instructions a row.
"""

from collections.abc import Iterable, Iterator, Sequence
from mmap import mmap
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import Floats, Ints, Model
from seqindex.features.base import Role
from seqindex.features.default.peaks import BINS, STRENGTH_BITS, STRENGTH_MASK, WEIGHTS, Contrast, Peaks
from seqindex.kernels.jit import internal_kernel, kernel
from seqindex.kernels.simd_integers import WIDE_LANES, first_lane, load_bytes, shift_down, widen

Rows: TypeAlias = NDArray[np.uint16]
"""`(rows, 8)` bins. Bin 0 stands for no peak."""

ROW_FRAMES = 4
_PART_TABLES = 2
TABLE_FRAMES = _PART_TABLES * WIDE_LANES * ROW_FRAMES
_ROW_PEAKS = 8
_LOWEST, _HIGHEST = -11, 15  # Eight values of a table must add up within a byte.
_CONTRAST_PER_STEP = 2.7


class PeakRows:
    """The embedding whose vectors are the rows of a `PeakGrid`."""

    name = "peaks"
    reads: Role = "peaks"
    hop_frames = span_frames = ROW_FRAMES
    fitted = coarse = False

    def fit(self, sample: Sequence[Any]) -> Model:
        return {}

    def embed(self, sequences: Sequence[Any], model: Model) -> NDArray[Any]:
        return np.concatenate([_main_bins(peaks) for peaks in sequences])


class Tables(NamedTuple):
    """A query, with a table for every `WIDE_LANES` rows. One table fits in the processor's first cache."""

    values: NDArray[np.int8]
    """`(tables, BINS * WIDE_LANES)`: for each bin, its contrast in each row, from the last to the first."""
    variances: Floats
    """What the variance of each table's score would be if all its peaks were independent."""
    rows: int


def tables_of(contrast: Contrast) -> Tables:
    rows, size = -(-len(contrast) // ROW_FRAMES), BINS * WIDE_LANES
    count = -(-rows // WIDE_LANES)
    # The room behind keeps any 16-bit position inside, and lets no vector straddle two cache lines.
    room = np.zeros((count + 1) * size + 2 * WIDE_LANES, np.int8)
    values = room[-room.ctypes.data % WIDE_LANES :][: count * size].reshape(count, size)
    return Tables(values, _fill_tables(contrast, values), rows)


class Diagonals(NamedTuple):
    """Spans of the grid that resemble a query, or one part of it."""

    query_rows: Ints
    """The row on which the query's first row falls."""
    first_rows: Ints
    end_rows: Ints
    scores: Floats
    """In standard deviations."""


class PeakGrid:
    """The rows of some sources, end to end. Its file holds nothing else."""

    def __init__(self, bins: Rows) -> None:
        self._bins, self.rows = bins, len(bins)
        bins.flags.writeable = False  # A mapped file is read-only, and numba compiles for each kind.

    @classmethod
    def build(cls, blocks: Iterable[NDArray[Any]]) -> "PeakGrid":
        return cls(np.concatenate(list(blocks), dtype="<u2"))

    @classmethod
    def load(cls, data: mmap) -> "PeakGrid":
        return cls(np.frombuffer(data, "<u2").reshape(-1, _ROW_PEAKS))

    def save(self, file: BinaryIO) -> None:
        file.write(self._bins.data)

    def vectors(self, keep: NDArray[np.bool_]) -> Iterator[NDArray[Any]]:
        yield self._bins[keep]

    def scan(self, tables: Tables, min_score: float) -> Diagonals:
        """Find the local maxima of the score of each `TABLE_FRAMES` of the query, and of their sum."""
        found, count = [], len(tables.values)
        total = np.zeros(self.rows + count * WIDE_LANES if count > _PART_TABLES else 0, np.int16)
        for first in range(0, count, _PART_TABLES):
            end = min(first + _PART_TABLES, count)
            scores = np.zeros(self.rows + (end - first) * WIDE_LANES, np.int16)
            for number in range(first, end):
                behind = (end - 1 - number) * WIDE_LANES
                _correlate(self._bins.view("<u4"), tables.values[number], scores[behind:])
            found.append(_diagonals(scores, tables, first, end, min_score))
            if not len(total):
                return found[0]
            total[(count - end) * WIDE_LANES :][: len(scores)] += scores
        found.append(_diagonals(total, tables, 0, count, min_score))
        return Diagonals(*map(np.concatenate, zip(*found, strict=True)))


def _diagonals(scores: Ints, tables: Tables, first: int, end: int, min_score: float) -> Diagonals:
    """Each score is that of the tables from `first` to `end`, with their last row on that row of the grid."""
    deviation = sum(tables.variances[first:end].tolist()) ** 0.5
    top, bottom = first * WIDE_LANES, end * WIDE_LANES
    ends = _local_maxima(scores, int(min_score * deviation) + 1)
    first_rows = ends + (1 + top - bottom)
    end_rows = first_rows + (min(bottom, tables.rows) - top)
    return Diagonals(first_rows - top, first_rows, end_rows, scores[ends] / (deviation + 1e-6))


@kernel
def _correlate(pairs: NDArray[np.uint32], table: NDArray[np.int8], scores: NDArray[np.int16]) -> None:
    """Add the score of the diagonal that ends on each row. Each lane sums one, and moves down as it grows.

    A shift is slow to give its result, so two rows are taken at a time, and the sums wait for only one.
    """
    sums, flat, one = widen(load_bytes(table, 0)), pairs.reshape(-1), np.uint64(1)
    for half in range(np.uint64(len(pairs) // 2)):
        upper, lower = _row_sums(flat, half + half, table), _row_sums(flat, half + half + one, table)
        scores[half + half] += first_lane(shift_down(sums) + upper)
        sums = shift_down(shift_down(sums)) + (shift_down(upper) + lower)
        scores[half + half + one] += first_lane(sums)
    for row in range(len(pairs) // 2 * 2, len(pairs) + WIDE_LANES):
        sums = shift_down(sums)
        if row < len(pairs):
            sums = sums + _row_sums(flat, np.uint64(row), table)
        scores[row] += first_lane(sums)


@internal_kernel
def _row_sums(pairs: NDArray[np.uint32], row: Any, table: NDArray[np.int8]) -> Any:
    """Add up what a table has for the bins of a row. They are read two at a time, which spares loads."""
    values = load_bytes(table, 0)
    for pair in range(np.uint64(_ROW_PEAKS // 2)):
        both = np.uint32(pairs[row * np.uint64(_ROW_PEAKS // 2) + pair] * np.uint32(WIDE_LANES))
        values = values + load_bytes(table, np.uint16(both)) + load_bytes(table, both >> np.uint32(16))
    return widen(values)


@kernel
def _local_maxima(scores: Ints, floor: int) -> Ints:
    found, count, last = np.empty(len(scores) // 2 + 1, np.int64), 0, len(scores) - 1
    for start in range(0, len(scores), 32):  # Most groups have nothing, which one vector operation shows.
        highest = np.int16(0)
        for at in range(np.uint64(start), np.uint64(min(start + 32, len(scores)))):
            highest = max(highest, scores[at])
        for at in range(start, min(start + 32, len(scores)) if highest >= floor else 0):
            if (
                scores[at] >= floor
                and (not at or scores[at] > scores[at - 1])
                and scores[at] >= scores[min(at + 1, last)]
            ):
                found[count], count = at, count + 1
    return found[:count]


@kernel
def _fill_tables(contrast: Contrast, tables: NDArray[np.int8]) -> Floats:
    variances, sums = np.zeros(len(tables), np.float32), np.empty(BINS, np.float32)
    for row in range(-(-len(contrast) // ROW_FRAMES)):
        for bin in range(BINS):
            sums[bin] = 0
        for frame in range(row * ROW_FRAMES, min((row + 1) * ROW_FRAMES, len(contrast))):
            for bin in range(BINS):
                sums[bin] += np.float32(contrast[np.uint64(frame), bin])
        squares, table, lane = np.float32(0), np.uint64(row // WIDE_LANES), np.uint64(~row % WIDE_LANES)
        for bin in range(BINS):
            steps = np.rint(sums[bin] * np.float32(1 / ROW_FRAMES / _CONTRAST_PER_STEP))
            sums[bin] = min(max(steps, np.float32(_LOWEST)), np.float32(_HIGHEST))
            squares += sums[bin] * sums[bin]
        for bin in range(np.uint64(1), np.uint64(BINS)):
            tables[table, bin * np.uint64(WIDE_LANES) + lane] = np.int32(sums[bin])
        variances[table] += squares * np.float32(_ROW_PEAKS / BINS)
    return variances


@kernel
def _main_bins(peaks: Peaks) -> Rows:
    """Choose the bins with the most weight in each row, counting half of their neighbours' too."""
    size, flat = ROW_FRAMES * peaks.shape[1], peaks.reshape(-1)
    rows = np.zeros((-(-len(peaks) // ROW_FRAMES), _ROW_PEAKS), np.uint16)
    weights, keys = np.zeros(BINS + 1, np.float32), np.empty(size, np.int32)
    for row in range(len(rows)):
        codes = flat[row * size : (row + 1) * size]
        for code in codes:
            weights[np.uint64(code >> STRENGTH_BITS)] += WEIGHTS[np.uint64(code & STRENGTH_MASK)]
        for each in range(len(codes)):
            bin = int(codes[each] >> STRENGTH_BITS)
            weight = (
                2 * weights[np.uint64(bin)]
                + weights[np.uint64(max(bin - 1, 0))]
                + weights[np.uint64(bin + 1)]
            )
            keys[each] = int(weight * 256) * BINS + bin
        best = np.int32(0)
        for rank in range(_ROW_PEAKS):
            taken, best = np.int32(best & BINS - 1), np.int32(0)
            for each in range(len(codes)):
                keys[each] = keys[each] if np.uint32((keys[each] & BINS - 1) - taken + 1) > 2 else 0
                best = max(best, keys[each])
            rows[row, rank] = best & BINS - 1
        for code in codes:
            weights[np.uint64(code >> STRENGTH_BITS)] = 0
    return rows
