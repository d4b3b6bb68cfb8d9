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
from seqindex.kernels.jit import kernel
from seqindex.kernels.simd_integers import WIDE_LANES, last_lane, load_bytes, shift_up, widen

Rows: TypeAlias = NDArray[np.uint16]
"""`(rows, 8)` bins. Bin 0 stands for no peak."""

ROW_FRAMES = 4
TABLE_FRAMES = WIDE_LANES * ROW_FRAMES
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
    """A query, cut into parts of `TABLE_FRAMES`."""

    values: NDArray[np.int8]
    """`(parts, BINS * WIDE_LANES)`: for each bin, its contrast in each row of the part."""
    deviations: Floats
    """What the standard deviation of each part's score would be if all its peaks were independent."""
    rows: int


def tables_of(contrast: Contrast) -> Tables:
    parts, size = -(-len(contrast) // TABLE_FRAMES), BINS * WIDE_LANES
    room = np.zeros(
        parts * size + WIDE_LANES, np.int8
    )  # A vector that straddles cache lines is slow to load.
    values = room[-room.ctypes.data % WIDE_LANES :][: parts * size].reshape(parts, size)
    return Tables(values, _fill_tables(contrast, values), -(-len(contrast) // ROW_FRAMES))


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
        """Find the local maxima of each part's score, and of the sum over the parts."""
        found, parts = [], len(tables.values)
        total = np.zeros(self.rows + parts * WIDE_LANES if parts > 1 else 0, np.int16)
        for part, (table, deviation) in enumerate(zip(tables.values, tables.deviations, strict=True)):
            scores, top = _correlate(self._bins, table), part * WIDE_LANES
            found.append(
                _diagonals(scores, deviation, min_score, WIDE_LANES, top, min(top + WIDE_LANES, tables.rows))
            )
            if parts > 1:
                total[(parts - 1 - part) * WIDE_LANES :][: len(scores)] += scores
        if parts == 1:
            return found[0]
        deviation = np.linalg.norm(tables.deviations)
        found.append(_diagonals(total, deviation, min_score, parts * WIDE_LANES, 0, tables.rows))
        return Diagonals(*map(np.concatenate, zip(*found, strict=True)))


def _diagonals(
    scores: Ints, deviation: Any, min_score: float, lanes: int, top: int, bottom: int
) -> Diagonals:
    """Each score is that of the `lanes` rows that end there, which are the query's from `top` on."""
    ends = _local_maxima(scores, int(min_score * deviation) + 1)
    first_rows = ends + (1 - lanes)
    return Diagonals(
        first_rows - top, first_rows, first_rows + (bottom - top), scores[ends] / (deviation + 1e-6)
    )


@kernel
def _correlate(bins: Rows, table: NDArray[np.int8]) -> NDArray[np.int16]:
    """Lane `i` holds the sum along the diagonal that has reached row `i` of the table."""
    scores, flat = np.empty(len(bins) + WIDE_LANES, np.int16), bins.reshape(-1)
    sums = widen(load_bytes(table, 0))
    for row in range(np.uint64(len(bins))):
        at = row * np.uint64(_ROW_PEAKS)
        values = load_bytes(table, np.uint16(flat[at] * WIDE_LANES))  # A table has just 2 ** 16 values.
        for peak in range(np.uint64(1), np.uint64(_ROW_PEAKS)):
            values = values + load_bytes(table, np.uint16(flat[at + peak] * WIDE_LANES))
        sums = shift_up(sums) + widen(values)
        scores[row] = last_lane(sums)
    for row in range(len(bins), len(scores)):
        sums = shift_up(sums)
        scores[row] = last_lane(sums)
    return scores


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
        squares, part, lane = np.float32(0), np.uint64(row // WIDE_LANES), np.uint64(row % WIDE_LANES)
        for bin in range(BINS):
            steps = np.rint(sums[bin] * np.float32(1 / ROW_FRAMES / _CONTRAST_PER_STEP))
            sums[bin] = min(max(steps, np.float32(_LOWEST)), np.float32(_HIGHEST))
            squares += sums[bin] * sums[bin]
        for bin in range(np.uint64(1), np.uint64(BINS)):
            tables[part, bin * np.uint64(WIDE_LANES) + lane] = np.int32(sums[bin])
        variances[part] += squares * np.float32(_ROW_PEAKS / BINS)
    for each in range(len(variances)):
        variances[each] = np.sqrt(variances[each])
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
