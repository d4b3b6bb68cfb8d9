"""`similar` on audio: the spans that sound like one or more examples."""

import math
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

_EMBEDDINGS = {"embeddings": ["textures"], "histograms": ["histograms"], "both": ["textures", "histograms"]}

_FIRST_NEIGHBOURS = 32
_MAX_NEIGHBOURS = 128
"""Once it has k results, a search goes no wider, however the reranker disagrees with the prefilter."""
_NPROBE_SCALE = 4
_PASSAGES_PER_RESULT = 8
"""How many of the prefilter's passages one recording may put forward, for each result that it may give."""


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
    """Return the spans nearest to any example.

    By default one recording gives at most a third of `k`, or its equal share where that is more.
    """
    exact = exact or not (prefilter or reranker.prefilter)
    k, prefilter = wanted(k, max_distance), check_prefilter(prefilter or reranker.prefilter)
    _check(reader, queries, per_source)
    if not len(reader.ids):
        return Matches()
    labelled = None if labels is None else labelled_model(reader, reranker, labels)
    model = reader.corpus_model(reranker) if labelled is None else labelled
    context = Context.of(reader.features, model=model)
    scorers = [reranker.prepare(query.frames(reranker.reads), context) for query in queries]
    if k and not per_source:
        per_source = max(k // 3, math.ceil(k / len(reader.ids)))
    top = TopK(
        reader, reranker, scorers, k=k, max_distance=max_distance, per_source=per_source, model=labelled
    )

    count = max(_FIRST_NEIGHBOURS, 3 * (k or 0))
    if exact or _chunks(reader) <= count:
        top.score(top.passages)
    else:
        _widen(reader, top, {name: _embed(reader, name, queries) for name in _EMBEDDINGS[prefilter]}, count)
    spans = [audible_span(query.frames("timbre"), context.has_timbre) for query in queries]
    return Matches((_match(reader, top, result, spans) for result in top.ranges), top.effort)


def _check(reader: IndexReader, queries: Sequence[Query], per_source: int | None) -> None:
    if per_source is not None and (not isinstance(per_source, Integral) or per_source < 1):
        raise UsageError(f"per_source is {per_source!r}; expected a whole number from 1 up")
    if not queries:
        raise UsageError("there are no examples; expected at least one")
    for query in queries:
        if not query.samples.any() or is_silent(query.frames("timbre"), reader.features.has_timbre):
            raise InputError(f"{query.name} is silent; expected a clip with a sound in it")


def _chunks(reader: IndexReader) -> int:
    return int((-(-reader.lengths // reader.features.chunk_frames)).sum())


def _embed(reader: IndexReader, name: str, queries: Sequence[Query]) -> Floats:
    embedding = reader.embeddings[name]
    assert isinstance(embedding, ChunkEmbedding)
    examples = [query.prefilter_frames(embedding.reads) for query in queries]
    return embedding.embed_spans(examples, reader.embedding_model(name))


def _widen(reader: IndexReader, top: TopK, vectors: Mapping[str, Floats], count: int) -> None:
    """Score ever more of the prefilter's neighbours, until the last quarter of them add nothing."""
    chunks = _chunks(reader)
    while True:
        ranks = _shortlist(reader, top, vectors, min(count, chunks))
        top.score(ranks)
        late = {passage for passage, rank in ranks.items() if 4 * rank >= 3 * count}
        if count >= chunks or _is_wide_enough(top, late, count):
            _grow(top)  # This may join two results into one, and so leave room for another.
            if count >= chunks or top.is_full or _is_wide_enough(top, late, count):
                return
        count *= 4


def _is_wide_enough(top: TopK, late: set[Passage], count: int) -> bool:
    if top.is_full:
        return count >= _MAX_NEIGHBOURS or late.isdisjoint(result.best for result in top.ranges)
    return top.has_limit and bool(late) and late.isdisjoint(top.distances)


def _shortlist(
    reader: IndexReader, top: TopK, vectors: Mapping[str, Floats], count: int
) -> dict[Passage, int]:
    """Return passages with their best rank for any vector, leaving out the surplus of any one recording."""
    found = [
        reader.neighbours(name, each, count, nprobe_scale=_NPROBE_SCALE) for name, each in vectors.items()
    ]
    sources = np.concatenate([each.sources for each in found]).T.tolist()
    starts = np.concatenate([each.start_frames for each in found]).T.tolist()
    max_offered = _PASSAGES_PER_RESULT * (top.per_source or count) * len(sources[0])
    ranks: dict[Passage, int] = {}
    offered: Counter[int] = Counter()
    for rank in range(count):
        for source, start in zip(sources[rank], starts[rank], strict=True):
            if source >= 0 and offered[source] < max_offered:
                offered[source] += 1
                ranks.setdefault(top.passages.at(source, start), rank)
    return ranks


def _grow(top: TopK) -> None:
    """Follow each result to its ends, through passages that the prefilter did not offer."""
    while passages := unscored_neighbours(top.ranges, top.passages, top.seen):
        top.score(passages)


def _match(
    reader: IndexReader, top: TopK, result: PassageRange, query_spans: Sequence[tuple[int, int]]
) -> Match:
    """Build a match. Both of its spans leave out the silence at their ends."""
    source = reader.source(result.best[0])
    start, end = _heard(reader, top.passages.span((source.id, result.first)))
    if result.last != result.first:
        _, end = _heard(reader, top.passages.span((source.id, result.last)))
    query_start, query_end = query_spans[top.examples[result.best]]
    rate = source.rate or 1
    return Match(
        source.name,
        start / rate,
        min(end / rate, source.duration),
        query_start / rate,
        query_end / rate,
        top.distances[result.best],
        metadata=source.metadata,
    )


def _heard(reader: IndexReader, span: tuple[int, int, int]) -> tuple[int, int]:
    """Return the range of frames that is left of a span once silence is cut from its ends."""
    start, end = audible_span(reader.frames("timbre", *span), reader.features.has_timbre)
    return span[1] + start, span[1] + end
