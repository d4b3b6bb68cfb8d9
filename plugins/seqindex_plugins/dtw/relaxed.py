"""`dtw-relaxed`: section 2.3 of Tavenard, Amsaleg and Gravier, one candidate to a SIMD lane.

One sequence is aligned whole with any stretch of the other. As in the paper, each cell keeps the path with
the least summed cost (equations 4 and 7), and only the last cells are divided by their paths' lengths
(equation 8). That is greedy: the result need not be the least mean cost of any path.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from seqindex.kernels.jit import kernel
from seqindex.kernels.simd import BATCH, if_less, load_batch, minimum, splat_batch, sqrt, store
from seqindex.plugin import Candidate, Context, Floats, Frames, Ints, Reranker, Scorer
from seqindex_plugins.dtw.centring import Centred, packed
from seqindex_plugins.dtw.subsequence import Dtw


@dataclass(frozen=True, kw_only=True)
class DtwRelaxed(Reranker):
    """DTW with free ends, divided by the length of the path (Tavenard et al.)."""

    prefilter: ClassVar[str] = "both"

    direction: Literal["min", "mean", "candidate-in-query", "query-in-candidate"] = "query-in-candidate"
    """In order, these are the paper's Smin, Savg, S1 and S2."""

    @property
    def proxy(self) -> Reranker:
        return Dtw()

    def prepare(self, query: Frames, context: Context) -> Scorer:
        return _Scorer(Centred(query), self.direction)


@dataclass
class _Scorer(Scorer):
    query: Centred
    direction: str

    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        query, (frames, offsets) = self.query, packed([candidate.frames for candidate in candidates])
        order = np.argsort(np.diff(offsets))  # Lanes wait for the longest of their group.
        both = np.empty((2, len(candidates)))
        for first in range(0, len(order), BATCH):
            group = order[first : first + BATCH]
            starts, lengths = offsets[group], offsets[group + 1] - offsets[group]
            both[:, group] = _align(query.frames, frames, starts, lengths, query.centre, query.scale)
        both /= query.scale
        measures: dict[str, Floats] = {
            "candidate-in-query": both[0],
            "query-in-candidate": both[1],
            "mean": both.mean(axis=0),
            "min": both.min(axis=0),
        }
        return measures[self.direction]


@kernel
def _align(
    query: Frames, frames: Frames, starts: Ints, lengths: Ints, centre: Floats, scale: float
) -> Floats:
    """Return S1 and S2 for up to `BATCH` candidates, which come shortest first."""
    rows, dims = query.shape
    frame = np.zeros((dims, BATCH), np.float32)
    costs = np.empty((rows, BATCH), np.float32)
    tables = np.zeros((2, rows, 2, BATCH), np.float32)  # By direction: a column of totals and path lengths.
    tables[1, :, 0] = np.inf
    means = np.full((2, len(starts)), np.inf)
    for column in range(lengths[-1]):
        for lane in range(len(starts)):
            at = starts[lane] + min(column, lengths[lane] - 1)
            for dim in range(dims):
                frame[dim, lane] = (frames[at, dim] - centre[dim]) * scale
        for row in range(rows):
            square = splat_batch(0)
            for dim in range(dims):
                difference = load_batch(frame, dim * BATCH) - splat_batch(query[row, dim])
                square = square + difference * difference
            store(costs, row * BATCH, sqrt(square))
        _advance(tables[0], costs, splat_batch(np.inf))
        _advance(tables[1], costs, splat_batch(0))
        for lane in range(len(starts)):
            if column < lengths[lane]:
                means[1, lane] = min(means[1, lane], tables[1, -1, 0, lane] / tables[1, -1, 1, lane])
            if column == lengths[lane] - 1:
                for row in range(rows):
                    means[0, lane] = min(means[0, lane], tables[0, row, 0, lane] / tables[0, row, 1, lane])
    return means


@kernel
def _advance(table: Floats, costs: Floats, boundary: Any) -> None:
    """Turn a column into the next. `boundary` is the total above its first row. Ties go to the diagonal."""
    up = diagonal = boundary
    up_length = diagonal_length = splat_batch(0)
    for row in range(len(costs)):
        at = 2 * row * BATCH
        left, left_length = load_batch(table, at), load_batch(table, at + BATCH)
        best, length = minimum(left, diagonal), if_less(left, diagonal, left_length, diagonal_length)
        up_length = if_less(up, best, up_length, length) + splat_batch(1)
        up = minimum(up, best) + load_batch(costs, row * BATCH)
        store(table, at, up)
        store(table, at + BATCH, up_length)
        diagonal, diagonal_length = left, left_length
