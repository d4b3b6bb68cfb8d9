"""Locating spans with a reranker that only scores whole candidates."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import Frames
from seqindex.reranking.contract import Candidate, Hits, Locator, Scorer
from seqindex.reranking.pruning import one_each


class SlidingWindow(Locator):
    """Scores every window of the query's length, and the whole of a candidate that is shorter.

    With `audible`, which marks frames, a window that has no marked frame is left out.
    """

    def __init__(self, scorer: Scorer, length: int, audible: Callable[[Frames], NDArray[Any]] | None) -> None:
        self._scorer, self._audible, self.reach_frames = scorer, audible, length

    def locate(self, candidates: Sequence[Candidate], limit: float) -> Hits:
        return Hits.joined([self._windows(owner, each, limit) for owner, each in enumerate(candidates)])

    def _windows(self, owner: int, candidate: Candidate, limit: float) -> Hits:
        scorer, length = self._scorer, min(self.reach_frames, len(candidate.frames))
        if length < self.reach_frames:
            distances = one_each(scorer.score([candidate], limit), 1, scorer, "score")
        else:
            count = len(candidate.frames) - length + 1
            distances = one_each(scorer.slide(candidate, length, limit), count, scorer, "slide")
        kept = (distances <= limit) & (distances < np.inf)
        if self._audible:
            heard = np.append(0, self._audible(candidate.frames).cumsum())
            kept &= heard[length:] > heard[:-length]
        starts = np.flatnonzero(kept)
        return Hits(np.full(len(starts), owner), starts, starts + length, distances[starts])
