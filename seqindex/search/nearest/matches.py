"""What the searches that rank by distance share: preparing the reranker, and reporting its hits."""

from collections.abc import Iterator

import numpy as np

from seqindex.base.types import Ints
from seqindex.base.validation import check_k
from seqindex.reader import FrameSpan, IndexReader
from seqindex.reports import Source
from seqindex.reranking.contract import Context, Hits, Reranker, Scorer
from seqindex.reranking.pruning import MaxDistance
from seqindex.reranking.registry import resolve
from seqindex.results import Match
from seqindex.search.nearest.held import frame_reader
from seqindex.search.query import Query

_DEFAULT_K = 10
_PATH_CELLS = 1 << 28
"""Matches have their alignment until they total this many pairs of frames, which take about a second."""


def wanted(k: int | None, max_distance: MaxDistance) -> int | None:
    """Return how many matches to give at most. With a distance and no `k` there is no cap."""
    check_k(k)
    return _DEFAULT_K if k is None and max_distance is None else k


def own_reranker(reader: IndexReader) -> Reranker:
    """Return the reranker that the index's stored vectors were made for."""
    return resolve(reader.features.default_rerankers["find"])


def proxy_of(reader: IndexReader, reranker: Reranker, prefilter: str | None) -> Reranker | None:
    """Return the locator that may choose a reranker's candidates, or None if everything must be scored.

    A prefilter that the caller names, or that a reranker names for audio, vouches for the index's own.
    """
    is_vouched_for = prefilter or (reader.features.is_audio and reranker.prefilter)
    return own_reranker(reader) if is_vouched_for else reranker.proxy


def prepared(reader: IndexReader, query: Query, reranker: Reranker) -> Scorer:
    context = Context.of(reader.features, model=reader.corpus_model(reranker))
    return reranker.prepare(query.frames(reranker.reads), context)


def spans_of(hits: Hits) -> list[FrameSpan]:
    """Return the (id, start, end) of each hit, whose `candidates` are the ids of sources."""
    return list(zip(*(column.tolist() for column in hits[:3]), strict=True))


def matches_of(
    reader: IndexReader, query: Query, reranker: Reranker, scorer: Scorer | None, hits: Hits
) -> Iterator[Match]:
    """Yield a match for each hit, whose `candidates` are the ids of sources. A scorer gives alignments."""
    query_frames, cells = len(query.frames(reranker.reads)), 0
    read = frame_reader(reader, reranker.reads)
    sources = {id: reader.source(id) for id in set(hits.candidates.tolist())}
    for id, start, end, distance in zip(*(column.tolist() for column in hits), strict=True):
        cells += query_frames * (end - start)
        path = None
        if scorer and cells <= _PATH_CELLS and type(scorer).path is not Scorer.path:
            path = scorer.path(read(id, start, end))
        yield match_of(reader, sources[id], start, end, distance, query_frames, query.rate, path)


def match_of(
    reader: IndexReader,
    source: Source,
    start: int,
    end: int,
    distance: float,
    query_frames: int,
    query_rate: float | None,
    path: Ints | None = None,
) -> Match:
    rate = source.rate or 1
    query_rate = (query_rate or rate) if source.rate else 1
    alignment = None if path is None else (path + np.array([0, start])) / (query_rate, rate)
    begins, ends, time = start / rate, min(end / rate, source.duration), None
    if row_times := reader.row_times(source.id):
        times = row_times.times[start:end]
        begins, ends = float(times[0]), float(times[-1]) + row_times.step
        time = row_times.date(begins)
        if alignment is not None and path is not None:
            alignment[:, 1] = times[path[:, 1]]
    query_end = query_frames / query_rate
    return Match(
        source.name, begins, ends, 0.0, query_end, distance, None, source.metadata, alignment, time=time
    )
