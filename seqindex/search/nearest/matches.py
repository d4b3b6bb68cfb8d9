"""What the searches that rank by distance share: preparing the reranker, and reporting its hits."""

from collections.abc import Iterator

import numpy as np

from seqindex.base.validation import check_k
from seqindex.reader import IndexReader
from seqindex.reranking.contract import Context, Hits, Reranker, Scorer
from seqindex.reranking.pruning import MaxDistance
from seqindex.results import Match
from seqindex.search.query import Query

_DEFAULT_K = 10
_PATH_CELLS = 1 << 28
"""Matches have their alignment until they total this many pairs of frames, which take about a second."""


def wanted(k: int | None, max_distance: MaxDistance) -> int | None:
    """How many matches to give at most. With a distance and no `k` there is no cap."""
    check_k(k)
    return _DEFAULT_K if k is None and max_distance is None else k


def prepared(reader: IndexReader, query: Query, reranker: Reranker) -> Scorer:
    context = Context(features=reader.features.name, model=reader.corpus_model(reranker))
    return reranker.prepare(query.frames(reranker.reads), context)


def matches_of(
    reader: IndexReader, query: Query, reranker: Reranker, scorer: Scorer, hits: Hits
) -> Iterator[Match]:
    """A match for each hit, whose `candidates` are the ids of sources."""
    query_frames, cells = len(query.frames(reranker.reads)), 0
    for id, start, end, distance in zip(*(column.tolist() for column in hits), strict=True):
        source = reader.source(id)
        rate = source.rate or 1
        query_rate = (query.rate or rate) if source.rate else 1
        cells += query_frames * (end - start)
        has_path = cells <= _PATH_CELLS and type(scorer).path is not Scorer.path
        path = scorer.path(reader.frames(reranker.reads, id, start, end)) if has_path else None
        yield Match(
            source.name,
            start / rate,
            min(end / rate, source.duration),
            0.0,
            query_frames / query_rate,
            distance,
            metadata=source.metadata,
            alignment=None if path is None else (path + np.array([0, start])) / (query_rate, rate),
        )
