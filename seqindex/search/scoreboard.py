"""The pieces that `similar` has scored so far, and the results that they make."""

import math
from collections.abc import Iterable, Sequence

from seqindex.archive import Archive
from seqindex.records import Effort
from seqindex.reranking.contract import Candidate, Reranker, Scorer
from seqindex.reranking.loop import MaxDistance, distance_limit, nearest
from seqindex.search.pieces import Piece, Pieces, Run, best_runs
from seqindex.sound.audible import is_silent

_BLOCK = 1024


class Scoreboard:
    """There is a scorer for each example. A piece's distance is that from the nearest of them."""

    def __init__(
        self,
        archive: Archive,
        reranker: Reranker,
        scorers: Sequence[Scorer],
        *,
        k: int | None,
        max_distance: MaxDistance,
        per_source: int | None,
    ) -> None:
        self._archive, self._reranker, self._scorers = archive, reranker, scorers
        self._limits = [distance_limit(scorer, max_distance) for scorer in scorers]
        thresholds = [scorer.threshold() for scorer in scorers] if max_distance is None else self._limits
        self._similar = max(-math.inf if threshold is None else threshold for threshold in thresholds)
        self.k, self.per_source, self.has_limit = k, per_source, max(self._limits) < math.inf
        self.pieces, self.effort = Pieces(archive), Effort()
        self.seen: set[Piece] = set()
        self.distances: dict[Piece, float] = {}
        """Of the pieces that were seen, those that are audible and within the limit."""
        self.examples: dict[Piece, int] = {}
        """Which example each of those is nearest to."""
        self.runs: list[Run] = []

    @property
    def is_full(self) -> bool:
        """Whether there are as many results as may be given."""
        if self.k is None or self.per_source is None:
            return False
        return len(self.runs) >= min(self.k, self.per_source * len(self._archive.ids))

    def score(self, pieces: Iterable[Piece]) -> None:
        fresh = [piece for piece in dict.fromkeys(pieces) if piece not in self.seen]
        self.seen.update(fresh)
        for first in range(0, len(fresh), _BLOCK):
            self._score_block(self._audible(fresh[first : first + _BLOCK]))
        self.runs = best_runs(self.distances, self._reach, k=self.k, per_source=self.per_source)

    def _audible(self, pieces: Iterable[Piece]) -> dict[Piece, Candidate]:
        archive, candidates = self._archive, {}
        for piece in pieces:
            span = self.pieces.span(piece)
            candidate = archive.candidate(self._reranker, *span)
            timbre = candidate.frames if self._reranker.reads == "timbre" else archive.frames("timbre", *span)
            if not is_silent(timbre, archive.features.name):
                candidates[piece] = candidate
        return candidates

    def _score_block(self, candidates: dict[Piece, Candidate]) -> None:
        pieces = list(candidates)
        for example, scorer in enumerate(self._scorers):
            ranking = nearest(scorer, list(candidates.values()), max_distance=self._limits[example])
            self.effort += ranking.effort
            for place, distance in zip(ranking.positions.tolist(), ranking.distances.tolist(), strict=True):
                if distance < self.distances.get(pieces[place], math.inf):
                    self.distances[pieces[place]], self.examples[pieces[place]] = distance, example

    def _reach(self, distance: float) -> float:
        """A neighbour joins a result if it is similar, or else hardly further than the best piece."""
        return max(self._similar, distance + abs(distance) / 10)
