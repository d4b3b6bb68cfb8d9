"""`dtw-whole`: classic DTW with both ends pinned (Sakoe and Chiba, 1978)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seqindex import UsageError
from seqindex.kernels.jit import kernel
from seqindex.plugin import Candidate, CandidateSet, Context, Floats, Frames, Ints, Reranker, Scorer
from seqindex_plugins.dtw import lanes, mass
from seqindex_plugins.dtw.centring import PATH_CELLS, Centred, packed
from seqindex_plugins.dtw.normalization import unit_frames, window_statistics, z_scores
from seqindex_plugins.dtw.subsequence import Dtw, FrameOptions

_CACHED_VALUES = 1 << 15
_NO_BAND = 1 << 40


@dataclass(frozen=True, kw_only=True)
class DtwWhole(FrameOptions):
    """Classic DTW of whole sequences: the root of the summed squared Euclidean cost."""

    band: int | None = None
    """How many frames the path may stray from the diagonal, beyond the difference in length."""
    per_frame: bool = False
    """Whether the summed cost is divided by the mean of the two lengths."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.band is not None and self.band < 0:
            raise UsageError(f"dtw-whole's band is {self.band}; expected a radius of 0 frames or more")

    @property
    def proxy(self) -> Reranker | None:
        """Without warping, a scan of everything is quicker than a prefilter."""
        return None if self.band == 0 else Dtw(cost=self.cost, normalize=self.normalize)

    def prepare(self, query: Frames, context: Context) -> Scorer:
        return _Scorer(_Measure(self), query)

    def prepare_candidates(self, candidates: Sequence[Frames]) -> CandidateSet:
        return _CandidateSet(_Measure(self), candidates)


class _Measure:
    """Translates between a reranker's options and the one Euclidean distance that the kernels compute."""

    def __init__(self, options: DtwWhole) -> None:
        self.normalize, self.is_cosine = options.normalize, options.cost == "cosine"
        band = _NO_BAND if options.band is None else min(int(options.band), _NO_BAND)
        self.settings = lanes.Settings(band, bool(options.per_frame))

    def packed(self, arrays: Sequence[Frames]) -> tuple[Frames, Ints]:
        frames, offsets = packed(arrays)
        if self.normalize:
            return z_scores(frames, offsets), offsets
        return (unit_frames(frames) if self.is_cosine else frames), offsets

    def kernel_limit(self, limit: float) -> float:
        limit = max(float(limit), 0.0)
        return (2 * limit) ** 0.5 * (1 + 1e-12) if self.is_cosine else limit

    def distances(self, euclidean: Floats) -> Floats:
        return np.maximum(euclidean, 0) ** 2 / 2 if self.is_cosine else euclidean


class _CandidateSet(CandidateSet):
    def __init__(self, measure: _Measure, candidates: Sequence[Frames]) -> None:
        self.measure, self.candidates = measure, measure.packed(candidates)

    def score(self, queries: Sequence[Frames], k: int, limit: float) -> tuple[Floats, Ints]:
        measure = self.measure
        distances, scored = lanes.nearest(
            *measure.packed(queries), *self.candidates, measure.settings, k, measure.kernel_limit(limit)
        )
        return measure.distances(distances), scored


class _Scorer(Scorer):
    def __init__(self, measure: _Measure, query: Frames) -> None:
        self.measure, self.original, self.query = measure, query, measure.packed([query])[0]

    def bound(self, candidates: Sequence[Candidate]) -> Floats:
        arrays, step = [each.frames for each in candidates], max(16, _CACHED_VALUES // self.query.size)
        groups = (self.measure.packed(arrays[first : first + step]) for first in range(0, len(arrays), step))
        settings, rounding = self.measure.settings, self._centred.rounding
        lower = [
            lanes.bounds(self.query, frames, offsets, settings, rounding)[0] for frames, offsets in groups
        ]
        return self.measure.distances(np.concatenate(lower))

    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        prepared = _CandidateSet(self.measure, [each.frames for each in candidates])
        distances: Floats = prepared.score([self.original], len(candidates), limit)[0][0]
        return distances

    def slide(self, candidate: Candidate, length: int, limit: float) -> Floats:
        """Bound every window and align those that are left, as the UCR suite does (Rakthanmanon et al.)."""
        measure, query = self.measure, self._centred
        frames = unit_frames(candidate.frames) if measure.is_cosine else candidate.frames
        frames, columns = (np.require(each, np.float64, ["C", "W"]) for each in (frames, frames.T))
        if measure.normalize:
            scaled, scale, (means, gains) = self.query, 1.0, window_statistics(columns, length)
            if not measure.settings.band and length >= mass.MIN_FRAMES:
                return self._mass.distances(columns, means, gains) / (
                    length**0.5 if measure.settings.per_frame else 1
                )
        else:
            scaled, scale = (self.query - query.centre) * query.scale, query.scale
            means = query.centre[:, None].repeat(len(frames) - length + 1, axis=1)
            gains = np.full(means.shape, scale)
        limit = measure.kernel_limit(limit)
        reach = query.above_rounding(limit, 2 * length, 2 * length) * scale
        distances = lanes.slide(scaled, columns, means, gains, self._row_order, measure.settings, reach)
        if measure.settings.band:
            starts = np.flatnonzero(distances <= reach)
            distances[:] = np.inf
            distances[starts] = lanes.align_windows(
                scaled.astype(np.float32), frames, starts, means, gains, measure.settings, limit * scale
            )
        return measure.distances(distances / scale)

    def path(self, frames: Frames) -> Ints | None:
        if not self.measure.settings.band and len(frames) == len(self.query):
            return np.arange(len(frames)).repeat(2).reshape(-1, 2)
        if len(frames) * len(self.query) > PATH_CELLS:
            return None
        return _path(self.query, self.measure.packed([frames])[0], self.measure.settings.band)

    @cached_property
    def _centred(self) -> Centred:
        return Centred(self.query)

    @cached_property
    def _mass(self) -> mass.Mass:
        return mass.Mass(self.query)

    @cached_property
    def _row_order(self) -> Ints:
        """The rows that are furthest from the query's mean come first, as they tend to cost the most."""
        return np.argsort(-np.abs(self._centred.frames).sum(axis=1), kind="stable")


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
            cost = 0.0
            for dim in range(query.shape[1]):
                cost += (query[row, dim] - frames[column, dim]) ** 2
            up = table[column + 1]
            moves[row, column] = 3 if diagonal <= min(up, left) else 1 if up <= left else 2
            left = table[column + 1] = cost + min(diagonal, up, left)
            diagonal = up
    path = np.empty((rows + columns, 2), np.int64)
    row, column, step = rows - 1, columns - 1, len(path)
    while row >= 0 and column >= 0:
        step -= 1
        path[step, 0], path[step, 1] = row, column
        row, column = row - (moves[row, column] & 1), column - (moves[row, column] >> 1)
    return path[step:]
