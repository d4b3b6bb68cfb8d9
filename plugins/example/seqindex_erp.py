"""ERP (Chen and Ng, 2004): like DTW, but a frame with no partner is compared with a constant gap frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import seqindex
from seqindex.plugin import Candidate, Context, Floats, Frames, Reranker, Scorer


@dataclass(frozen=True, kw_only=True)
class Erp(Reranker):
    """Edit distance with real penalty: an elastic distance that is a metric."""

    gap: float = 0.0

    @property
    def proxy(self) -> Reranker:
        return seqindex.reranker("dtw")  # What ERP finds near, DTW does too, so it may pick the candidates.

    def prepare(self, query: Frames, context: Context) -> Scorer:
        return ErpScorer(query.astype(np.float64), self.gap)


class ErpScorer(Scorer):
    def __init__(self, query: Frames, gap: float) -> None:
        self.query, self.gap = query, gap

    def bound(self, candidates: Sequence[Candidate]) -> Floats:
        """Use the triangle inequality through the empty sequence, less a margin for rounding."""
        theirs = np.array([self._gap_costs(candidate.frames).sum() for candidate in candidates])
        ours = self._gap_costs(self.query).sum()
        return np.asarray(np.abs(theirs - ours) - 1e-9 * (theirs + ours))

    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        return np.array([self._distance(candidate.frames, limit) for candidate in candidates])

    def _distance(self, frames: Frames, limit: float) -> float:
        row = skipped = np.append(0, self._gap_costs(frames).cumsum())
        for frame, gap_cost in zip(self.query, self._gap_costs(self.query), strict=True):
            matched = np.append(np.inf, row[:-1] + np.linalg.norm(frames - frame, axis=1))
            row = skipped + np.minimum.accumulate(np.minimum(row + gap_cost, matched) - skipped)
            if row.min() > limit + 1e-9 * skipped[-1]:
                return np.inf
        return float(row[-1])

    def _gap_costs(self, frames: Frames) -> Floats:
        return np.asarray(np.linalg.norm(frames.astype(np.float64) - self.gap, axis=1))
