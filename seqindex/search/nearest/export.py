"""Another vector database holds a vector for each chunk, and we rerank the ids that it returns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Integral

import numpy as np

from seqindex.base.types import Floats, Frames, Ints
from seqindex.errors import InputError, UsageError
from seqindex.prefilter.chunk_embeddings import ChunkEmbedding
from seqindex.prefilter.shape_embedding import SEQUENCE_SHAPE
from seqindex.reader import IndexReader
from seqindex.reranking.contract import Hits, Locator, Reranker
from seqindex.reranking.pruning import MaxDistance, nearest
from seqindex.results import Matches
from seqindex.search.nearest.matches import matches_of, prepared
from seqindex.search.query import Query

_CHUNK_BITS = 24
_WHOLE_SOURCE = (1 << _CHUNK_BITS) - 1
"""An id is the source's id, then this many bits for the chunk, all set for a whole source."""
_BATCH = 256


@dataclass(frozen=True, eq=False)
class Vectors:
    """One row for each chunk, as parallel columns."""

    ids: Ints
    """They are never reused, and stay valid for as long as their source is in the index."""
    vectors: Floats
    """float32, to be compared by Euclidean distance."""
    sources: list[str]
    starts: Floats
    ends: Floats
    fit: str
    """The identity of the corpus fit. Vectors of different fits cannot be compared."""


def chunk_vectors(reader: IndexReader, *, whole: bool = False, embedding: str | None = None) -> Vectors:
    """A vector for each chunk in scope, or with `whole` for each source."""
    name, size = _embedding_name(reader, embedding), reader.features.chunk_frames
    ids: list[int] = []
    names: list[str] = []
    times = [np.empty((0, 2))]
    for source in map(reader.source, reader.ids.tolist()):
        chunks = [_WHOLE_SOURCE] if whole else range(-(-source.frames // size))
        ids += (source.id << _CHUNK_BITS | chunk for chunk in chunks)
        names += [source.name] * len(chunks)
        borders = np.append(np.arange(len(chunks)) * size / (source.rate or 1), source.duration)
        times.append(np.column_stack([borders[:-1], borders[1:]]))
    spans = _timbre_spans(reader, whole)
    vectors = []
    while batch := list(islice(spans, 1 if whole else _BATCH)):
        vectors.append(_embed(reader, name, batch))
    starts, ends = np.concatenate(times).T
    stacked = np.concatenate(vectors) if vectors else np.empty((0, 0), np.float32)
    return Vectors(np.array(ids, np.int64), stacked, names, starts, ends, reader.fit)


def _timbre_spans(reader: IndexReader, whole: bool) -> Iterator[Frames]:
    """The frames of each source, or of each chunk, which are read a batch at a time."""
    size = reader.features.chunk_frames
    for id, length in zip(reader.ids.tolist(), reader.lengths.tolist(), strict=True):
        if whole:
            yield reader.frames("timbre", id)
            continue
        for first in range(0, length, _BATCH * size):
            frames = reader.frames("timbre", id, first, first + _BATCH * size)
            yield from (frames[start : start + size] for start in range(0, len(frames), size))


def query_vector(
    reader: IndexReader, query: Query, *, embedding: str | None = None, fit: str | None = None
) -> Floats:
    """The vector with which to search exported ones. Pass their `fit` to learn when they are stale."""
    if not reader.total_frames:
        raise UsageError("the index is empty, so it has no vectors to compare with: add to it first")
    if fit not in (None, reader.fit):
        raise UsageError(
            f"the vectors are of fit {fit}, but the index now has {reader.fit}: export them again"
        )
    vector: Floats = _embed(reader, _embedding_name(reader, embedding), [query.frames("timbre")])[0]
    return vector


def rerank_ids(
    reader: IndexReader,
    query: Query,
    ids: Iterable[int],
    reranker: Reranker,
    *,
    k: int | None = None,
    max_distance: MaxDistance = None,
) -> Matches:
    """A match for each id, best first. Those of removed sources, and Faiss's -1, are left out."""
    known = _known(reader, ids)
    if not known:
        return Matches()
    scorer = prepared(reader, query, reranker)
    spans = np.array([_span(reader, id) for id in known])
    if isinstance(scorer, Locator):  # A span whose middle is in the chunk may reach out of it.
        spans = (spans + np.array([0, -1, 1]) * (scorer.reach_frames // 3)).clip(0)
    candidates = (reader.candidate(reranker, *span) for span in spans.tolist())
    ranking = nearest(scorer, candidates, k=k, max_distance=max_distance)
    sources, starts, _ = spans[ranking.positions].T
    hits = Hits(sources, starts + ranking.spans[:, 0], starts + ranking.spans[:, 1], ranking.distances)
    matches = zip(matches_of(reader, query, reranker, scorer, hits), ranking.positions, strict=True)
    return Matches((replace(match, id=known[at]) for match, at in matches), ranking.effort)


def _known(reader: IndexReader, ids: Iterable[int]) -> list[int]:
    given = list(ids)
    for id in given:
        if not isinstance(id, Integral) or not (id == -1 or 1 << _CHUNK_BITS <= int(id) < 1 << 63):
            raise InputError(f"an id is {id!r}; expected one of Vectors.ids, and not a row number")
    unique = np.array(list(dict.fromkeys(given)), np.int64)
    known: list[int] = unique[np.isin(unique >> _CHUNK_BITS, reader.ids)].tolist()
    for id in known:
        _, start, end = _span(reader, id)
        if start >= end:
            raise InputError(f"id {id} is past the end of its source; expected one that this index exported")
    return known


def _span(reader: IndexReader, id: int) -> tuple[int, int, int]:
    source, chunk, size = id >> _CHUNK_BITS, id & _WHOLE_SOURCE, reader.features.chunk_frames
    if chunk == _WHOLE_SOURCE:
        return source, 0, reader.length(source)
    return source, chunk * size, min((chunk + 1) * size, reader.length(source))


def _embedding_name(reader: IndexReader, name: str | None) -> str:
    names = [
        each.name
        for each in reader.embeddings.values()
        if each is SEQUENCE_SHAPE or isinstance(each, ChunkEmbedding)
    ]
    if name not in (None, *names):
        raise UsageError(f"embedding is {name!r}; this index can export: {', '.join(names)}")
    return name or names[0]


def _embed(reader: IndexReader, name: str, spans: list[Frames]) -> Floats:
    embedding, model = reader.embeddings[name], reader.embedding_model(name)
    if isinstance(embedding, ChunkEmbedding):
        return embedding.embed_spans(spans, model)
    return embedding.embed(spans, model)
