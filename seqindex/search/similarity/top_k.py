"""The passages that `similar` has scored so far, and the results that they make."""

import math
from collections.abc import Iterable, Sequence

from seqindex.base.types import Model
from seqindex.descriptors.silence import is_silent
from seqindex.reader import IndexReader
from seqindex.reranking.contract import Candidate, Reranker, Scorer
from seqindex.reranking.pruning import MaxDistance, distance_limit, nearest
from seqindex.results import Effort
from seqindex.search.similarity.passages import Passage, PassageRange, Passages, best_ranges

_BLOCK = 1024


class TopK:
    """There is a scorer for each example. A passage's distance is that from the nearest of them."""

    def __init__(
        self,
        reader: IndexReader,
        reranker: Reranker,
        scorers: Sequence[Scorer],
        *,
        k: int | None,
        max_distance: MaxDistance,
        per_source: int | None,
        model: Model | None = None,
    ) -> None:
        """`model` is the one that the scorers were prepared with, unless that is the corpus model."""
        self._model = model
        self._reader, self._reranker, self._scorers = reader, reranker, scorers
        self._limits = [distance_limit(scorer, max_distance) for scorer in scorers]
        thresholds = [scorer.threshold() for scorer in scorers] if max_distance is None else self._limits
        self._similar = max(-math.inf if threshold is None else threshold for threshold in thresholds)
        self.k, self.per_source, self.has_limit = k, per_source, max(self._limits) < math.inf
        self.passages, self.effort = Passages(reader), Effort()
        self.seen: set[Passage] = set()
        self.distances: dict[Passage, float] = {}
        """This holds the passages that were seen, if they are audible and within the limit."""
        self.examples: dict[Passage, int] = {}
        """This gives the nearest example for each passage in `distances`."""
        self.ranges: list[PassageRange] = []

    @property
    def is_full(self) -> bool:
        """Whether there are as many results as may be given."""
        if self.k is None or self.per_source is None:
            return False
        return len(self.ranges) >= min(self.k, self.per_source * len(self._reader.ids))

    def score(self, passages: Iterable[Passage]) -> None:
        fresh = [passage for passage in dict.fromkeys(passages) if passage not in self.seen]
        self.seen.update(fresh)
        for first in range(0, len(fresh), _BLOCK):
            self._score_block(self._audible(fresh[first : first + _BLOCK]))
        self.ranges = best_ranges(self.distances, self._reach, k=self.k, per_source=self.per_source)

    def _audible(self, passages: Iterable[Passage]) -> dict[Passage, Candidate]:
        reader, candidates = self._reader, {}
        for passage in passages:
            span = self.passages.span(passage)
            candidate = reader.candidate(self._reranker, *span, model=self._model)
            timbre = candidate.frames if self._reranker.reads == "timbre" else reader.frames("timbre", *span)
            if not is_silent(timbre, reader.features.has_timbre):
                candidates[passage] = candidate
        return candidates

    def _score_block(self, candidates: dict[Passage, Candidate]) -> None:
        passages = list(candidates)
        for example, scorer in enumerate(self._scorers):
            ranking = nearest(scorer, list(candidates.values()), max_distance=self._limits[example])
            self.effort += ranking.effort
            for position, distance in zip(
                ranking.positions.tolist(), ranking.distances.tolist(), strict=True
            ):
                if distance < self.distances.get(passages[position], math.inf):
                    self.distances[passages[position]], self.examples[passages[position]] = distance, example

    def _reach(self, distance: float) -> float:
        """A neighbour joins a result if it is similar, or else hardly further than the best passage."""
        return max(self._similar, distance + abs(distance) / 10)
