"""`similar` on audio: the spans that sound like one or more examples."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np

from seqindex.base.types import Floats
from seqindex.base.validation import check_prefilter
from seqindex.descriptors.silence import audible_span, is_silent
from seqindex.errors import InputError, UsageError
from seqindex.prefilter.chunk_embeddings import ChunkEmbedding
from seqindex.reader import IndexReader
from seqindex.reranking.contract import Context, Reranker
from seqindex.reranking.pruning import MaxDistance
from seqindex.results import Match, Matches
from seqindex.search.nearest.matches import wanted
from seqindex.search.query import Query
from seqindex.search.similarity.labels import labelled_model
from seqindex.search.similarity.passages import Passage, PassageRange, unscored_neighbours
from seqindex.search.similarity.top_k import TopK

_EMBEDDINGS = {"embeddings": ["summaries"], "histograms": ["histograms"], "both": ["summaries", "histograms"]}

_FIRST_NEIGHBOURS = 32
_MAX_NEIGHBOURS = 128
"""Once it has k results, a search goes no wider, however the reranker disagrees with the prefilter."""
_PROBING = 4
_PASSAGES_PER_RESULT = 8
"""How many of the prefilter's passages one recording may put forward, for each result that it may give."""
_GROWTH = (8, 16)
"""How many passages to score past the ends of the k best, round by round. Uniform sound would never stop."""


def similar(
    reader: IndexReader,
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
    exact = exact or not (prefilter or reranker.prefilter)
    k, prefilter = wanted(k, max_distance), check_prefilter(prefilter or reranker.prefilter)
    _check(reader, queries, per_source)
    if not len(reader.ids):
        return Matches()
    model = reader.corpus_model(reranker) if labels is None else labelled_model(reader, reranker, labels)
    context = Context(features=reader.features.name, model=model)
    scorers = [reranker.prepare(query.frames(reranker.reads), context) for query in queries]
    if k and not per_source:
        per_source = max(k // 3, 1)
    board = TopK(reader, reranker, scorers, k=k, max_distance=max_distance, per_source=per_source)

    count = max(_FIRST_NEIGHBOURS, 3 * (k or 0))
    if exact or _chunks(reader) <= count:
        board.score(board.passages)
    else:
        _widen(reader, board, {name: _embed(reader, name, queries) for name in _EMBEDDINGS[prefilter]}, count)
        _grow(board)
    spans = [audible_span(query.frames("timbre"), context.features) for query in queries]
    return Matches((_match(reader, board, streak, spans) for streak in board.streaks), board.effort)


def _check(reader: IndexReader, queries: Sequence[Query], per_source: int | None) -> None:
    if per_source is not None and (not isinstance(per_source, Integral) or per_source < 1):
        raise UsageError(f"per_source is {per_source!r}; expected a whole number from 1 up")
    if not queries:
        raise UsageError("there are no examples; expected at least one")
    for query in queries:
        if not query.samples.any() or is_silent(query.frames("timbre"), reader.features.name):
            raise InputError(f"{query.name} is silent; expected a clip with a sound in it")


def _chunks(reader: IndexReader) -> int:
    return int((-(-reader.lengths // reader.features.chunk_frames)).sum())


def _embed(reader: IndexReader, name: str, queries: Sequence[Query]) -> Floats:
    embedding = reader.embeddings[name]
    assert isinstance(embedding, ChunkEmbedding)
    examples = [query.prefilter_frames(embedding.reads) for query in queries]
    return embedding.embed_spans(examples, reader.embedding_model(name))


def _widen(reader: IndexReader, board: TopK, vectors: Mapping[str, Floats], count: int) -> None:
    """Score ever more of the prefilter's neighbours, until the last quarter of them add nothing."""
    chunks = _chunks(reader)
    while True:
        ranks = _shortlist(reader, board, vectors, min(count, chunks))
        board.score(ranks)
        late = {passage for passage, rank in ranks.items() if 4 * rank >= 3 * count}
        if board.is_full:
            is_done = count >= _MAX_NEIGHBOURS or late.isdisjoint(streak.best for streak in board.streaks)
        else:
            is_done = board.has_limit and bool(late) and late.isdisjoint(board.distances)
        if is_done or count >= chunks:
            return
        count *= 4


def _shortlist(
    reader: IndexReader, board: TopK, vectors: Mapping[str, Floats], count: int
) -> dict[Passage, int]:
    """Passages with their best rank for any vector, less the surplus of a recording that offers many."""
    found = [reader.neighbours(name, each, count, nprobe_scale=_PROBING) for name, each in vectors.items()]
    sources = np.concatenate([each.sources for each in found]).T.tolist()
    starts = np.concatenate([each.start_frames for each in found]).T.tolist()
    most = _PASSAGES_PER_RESULT * (board.per_source or count) * len(sources[0])
    ranks: dict[Passage, int] = {}
    offered: Counter[int] = Counter()
    for rank in range(count):
        for source, start in zip(sources[rank], starts[rank], strict=True):
            if source >= 0 and offered[source] < most:
                offered[source] += 1
                ranks.setdefault(board.passages.at(source, start), rank)
    return ranks


def _grow(board: TopK) -> None:
    """Follow each result into the passages beside it that the prefilter did not offer."""
    for budget in _GROWTH if board.k else (2**turn for turn in itertools.count(3)):
        if not (passages := unscored_neighbours(board.streaks, budget, board.passages, board.seen)):
            return
        board.score(passages)


def _match(
    reader: IndexReader, board: TopK, streak: PassageRange, query_spans: Sequence[tuple[int, int]]
) -> Match:
    """Both spans leave out the silence at their ends."""
    source = reader.source(streak.best[0])
    start, end = _heard(reader, board.passages.span((source.id, streak.first)))
    if streak.last != streak.first:
        _, end = _heard(reader, board.passages.span((source.id, streak.last)))
    query_start, query_end = query_spans[board.examples[streak.best]]
    rate = source.rate or 1
    return Match(
        source.name,
        start / rate,
        min(end / rate, source.duration),
        query_start / rate,
        query_end / rate,
        board.distances[streak.best],
        metadata=source.metadata,
    )


def _heard(reader: IndexReader, span: tuple[int, int, int]) -> tuple[int, int]:
    """The frames of the source that are left of a span once silence is cut from its ends."""
    start, end = audible_span(reader.frames("timbre", *span), reader.features.name)
    return span[1] + start, span[1] + end
