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
        """What ERP finds near, DTW does too, so DTW may choose the candidates."""
        return seqindex.reranker("dtw")

    def prepare(self, query: Frames, context: Context) -> Scorer:
        return ErpScorer(query.astype(np.float64), self.gap)


@dataclass
class ErpScorer(Scorer):
    query: Frames
    gap: float

    def bound(self, candidates: Sequence[Candidate]) -> Floats:
        """By the triangle inequality, through the empty sequence, less a margin for rounding."""
        ours = self._gap_costs(self.query).sum()
        theirs = np.array([self._gap_costs(candidate.frames).sum() for candidate in candidates])
        return np.asarray(np.abs(theirs - ours) - 1e-9 * (theirs + ours))

    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        return np.array([self._distance(candidate.frames, limit) for candidate in candidates])

    def _distance(self, frames: Frames, limit: float) -> float:
        skipped = np.append(0, self._gap_costs(frames).cumsum())
        row = skipped
        for frame, gap_cost in zip(self.query, self._gap_costs(self.query), strict=True):
            matched = row[:-1] + np.linalg.norm(frames - frame, axis=1)
            row = np.minimum(row + gap_cost, np.append(np.inf, matched))
            row = skipped + np.minimum.accumulate(row - skipped)  # Skip any run of candidate frames.
            if row.min() > limit + 1e-9 * skipped[-1]:
                return np.inf
        return float(row[-1])

    def _gap_costs(self, frames: Frames) -> Floats:
        return np.asarray(np.linalg.norm(frames.astype(np.float64) - self.gap, axis=1))
