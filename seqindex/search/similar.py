"""`similar` on audio: the spans that sound like one or more examples."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np

from seqindex.archive import Archive
from seqindex.arrays import Floats
from seqindex.errors import InputError, UsageError
from seqindex.prefilter.sound import ChunkEmbedding
from seqindex.records import Effort, Match
from seqindex.reranking.contract import Context, Reranker
from seqindex.reranking.loop import MaxDistance, distance_limit, nearest
from seqindex.results import Matches
from seqindex.search.labels import labelled_model
from seqindex.search.pieces import Piece, Pieces, Run, best_runs, beyond
from seqindex.search.query import Query
from seqindex.search.ranked import wanted
from seqindex.sound.audible import audible_span, is_silent

PREFILTERS = {
    "embeddings": ("summaries",),
    "histograms": ("histograms",),
    "both": ("summaries", "histograms"),
}

_FIRST_NEIGHBOURS = 32
_MOST_NEIGHBOURS = 128
"""Once it has k results, a search goes no wider, however the reranker disagrees with the prefilter."""
_PROBING = 4
_PIECES_A_RESULT = 8
"""How many of the prefilter's pieces one recording may put forward, for each result that it may give."""
_GROWTH = (8, 16)
"""How many pieces to score past the ends of the k best, round by round. Uniform sound would never stop."""
_BLOCK = 1024


def similar(
    archive: Archive,
    queries: Sequence[Query],
    reranker: Reranker,
    *,
    k: int | None = None,
    max_distance: MaxDistance = None,
    exact: bool = False,
    prefilter: str | None = None,
    per_source: int | None = None,
    labels: str | None = None,
) -> Matches:
    """The spans nearest to any of the examples. Unless told, one recording gives at most a third of `k`."""
    k = wanted(k, max_distance)
    _check(archive, queries, prefilter, per_source)
    if not len(archive.ids):
        return Matches()
    model = archive.corpus_model(reranker) if labels is None else labelled_model(archive, reranker, labels)
    context = Context(features=archive.features.name, model=model)
    search = _Search(
        archive, queries, reranker, context, k, max_distance, per_source or (k and max(k // 3, 1))
    )
    if exact:
        search.score(search.pieces)
    else:
        search.widen(PREFILTERS[prefilter or reranker.prefilter])
        search.grow()
    return Matches(map(search.match, search.runs), search.effort)


def _check(archive: Archive, queries: Sequence[Query], prefilter: str | None, per_source: int | None) -> None:
    if prefilter not in (None, *PREFILTERS):
        raise UsageError(f"prefilter is {prefilter!r}; expected one of {', '.join(PREFILTERS)}")
    if per_source is not None and (not isinstance(per_source, Integral) or per_source < 1):
        raise UsageError(f"per_source is {per_source!r}; expected a whole number from 1 up")
    if not queries:
        raise UsageError("there are no examples; expected at least one")
    for query in queries:
        if is_silent(query.frames("timbre"), archive.features.name):
            raise InputError(f"{query.name} is silent; expected a clip with a sound in it")


class _Search:
    """The pieces scored so far, and the results that they make."""

    def __init__(
        self,
        archive: Archive,
        queries: Sequence[Query],
        reranker: Reranker,
        context: Context,
        k: int | None,
        max_distance: MaxDistance,
        per_source: int | None,
    ) -> None:
        self._archive, self._queries, self._reranker = archive, queries, reranker
        self._k, self._per_source = k, per_source
        self._scorers = [reranker.prepare(query.frames(reranker.reads), context) for query in queries]
        self._limits = [distance_limit(scorer, max_distance) for scorer in self._scorers]
        thresholds = (
            self._limits if max_distance is not None else [each.threshold() for each in self._scorers]
        )
        self._similar = max(-math.inf if threshold is None else threshold for threshold in thresholds)
        self._query_spans = [audible_span(query.frames("timbre"), context.features) for query in queries]
        self._seen: set[Piece] = set()
        self._distances: dict[Piece, float] = {}
        self._examples: dict[Piece, int] = {}
        self.pieces, self.effort = Pieces(archive), Effort()
        self.runs: list[Run] = []

    def widen(self, embeddings: Sequence[str]) -> None:
        """Score ever more of the prefilter's neighbours, until its last ones no longer make the list."""
        chunks = int((-(-self._archive.lengths // self._archive.features.chunk_frames)).sum())
        vectors = {name: self._embed(name) for name in embeddings}
        count = max(_FIRST_NEIGHBOURS, 3 * (self._k or 0))
        while count < chunks or (self._per_source and chunks > _MOST_NEIGHBOURS + 3 * (self._k or 0)):
            ranks = self._shortlist(vectors, min(count, chunks))
            self.score(ranks)
            if count >= chunks or self._has_enough(ranks, count):
                return
            count *= 4
        self.score(self.pieces)

    def grow(self) -> None:
        """Follow each result into the pieces beside it that the prefilter did not offer."""
        for budget in _GROWTH if self._k else (2**turn for turn in itertools.count(3)):
            if not (pieces := beyond(self.runs, budget, self.pieces, self._seen)):
                return
            self.score(pieces)

    def score(self, pieces: Iterable[Piece]) -> None:
        fresh = iter([piece for piece in dict.fromkeys(pieces) if piece not in self._seen])
        while block := list(itertools.islice(fresh, _BLOCK)):
            self._seen.update(block)
            self._score_block(block)
        self.runs = best_runs(self._distances, self._reach, k=self._k, per_source=self._per_source)

    def match(self, run: Run) -> Match:
        """Both spans leave out the silence at their ends."""
        id, features = run.best[0], self._archive.features.name
        first, last = (self.pieces.span((id, number)) for number in (run.first, run.last))
        start = first[1] + audible_span(self._archive.frames("timbre", *first), features)[0]
        end = last[1] + audible_span(self._archive.frames("timbre", *last), features)[1]
        source, (query_start, query_end) = (
            self._archive.source(id),
            self._query_spans[self._examples[run.best]],
        )
        rate = source.rate or 1
        return Match(
            source.name,
            start / rate,
            min(end / rate, source.duration),
            query_start / rate,
            query_end / rate,
            self._distances[run.best],
            metadata=source.metadata,
        )

    def _embed(self, name: str) -> Floats:
        embedding = self._archive.embeddings[name]
        assert isinstance(embedding, ChunkEmbedding)
        examples = [query.frames(embedding.reads) for query in self._queries]
        return embedding.embed_spans(examples, self._archive.embedding_model(name))

    def _shortlist(self, vectors: dict[str, Floats], count: int) -> dict[Piece, int]:
        """Pieces with their best rank for any example, less the surplus of a recording that offers many."""
        found = [
            self._archive.neighbours(name, each, count, effort=_PROBING) for name, each in vectors.items()
        ]
        sources = np.concatenate([each.sources for each in found]).T
        starts = np.concatenate([each.start_frames for each in found]).T
        most = _PIECES_A_RESULT * (self._per_source or count) * sources.shape[1]
        ranks: dict[Piece, int] = {}
        offered: Counter[int] = Counter()
        for place, (source, start) in enumerate(
            zip(sources.ravel().tolist(), starts.ravel().tolist(), strict=True)
        ):
            if source >= 0 and offered[source] < most:
                offered[source] += 1
                ranks.setdefault(self.pieces.at(source, start), place // sources.shape[1])
        return ranks

    def _has_enough(self, ranks: dict[Piece, int], count: int) -> bool:
        late = {piece for piece, rank in ranks.items() if 4 * rank >= 3 * count}
        if (
            self._k
            and self._per_source
            and len(self.runs) >= min(self._k, self._per_source * len(self._archive.ids))
        ):
            return count >= _MOST_NEIGHBOURS or late.isdisjoint(run.best for run in self.runs)
        # Too few results: there may be more unless the last neighbours were all past the limit.
        return max(self._limits) < math.inf and bool(late) and late.isdisjoint(self._distances)

    def _score_block(self, block: list[Piece]) -> None:
        heard, candidates = [], []
        for piece in block:
            span = self.pieces.span(piece)
            candidate = self._archive.candidate(self._reranker, *span)
            timbre = (
                candidate.frames
                if self._reranker.reads == "timbre"
                else self._archive.frames("timbre", *span)
            )
            if not is_silent(timbre, self._archive.features.name):
                heard.append(piece)
                candidates.append(candidate)
        for example, (scorer, limit) in enumerate(zip(self._scorers, self._limits, strict=True)):
            ranking = nearest(scorer, candidates, max_distance=limit)
            self.effort += ranking.effort
            for position, distance in zip(
                ranking.positions.tolist(), ranking.distances.tolist(), strict=True
            ):
                if distance < self._distances.get(heard[position], math.inf):
                    self._distances[heard[position]], self._examples[heard[position]] = distance, example

    def _reach(self, distance: float) -> float:
        """A neighbour joins a result if it is similar, or else hardly further than the best piece."""
        return max(self._similar, distance + abs(distance) / 10)
