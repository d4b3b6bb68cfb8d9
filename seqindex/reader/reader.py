"""The `IndexReader`, which is all that search code knows of an index."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from seqindex.base.lru import LruCache, Value
from seqindex.base.types import Floats, Frames, Ints, Model
from seqindex.features.base import Role
from seqindex.prefilter.base import Embedding
from seqindex.prefilter.registry import embeddings_of
from seqindex.reader.corpus_fit import FittedFrames, fit_corpus_models
from seqindex.reader.knn import KnnSearcher, Neighbours
from seqindex.reports import Source
from seqindex.reranking.contract import Candidate, Chunk, Context, Reranker
from seqindex.store import encoding
from seqindex.store.metadata import Metadata, parse_filter
from seqindex.store.snapshot import FrameSpan, Snapshot
from seqindex.store.store import Store

_CACHED_CHUNK_MODELS = 2048


@contextmanager
def open_reader(store: Store, where: Metadata | None = None) -> Iterator["IndexReader"]:
    """The index as it is now. Leave soon: a writer cannot reuse freed pages while this lasts."""
    with store.snapshot() as snapshot:
        yield IndexReader(snapshot, where)


class _Scope(NamedTuple):
    lengths_by_id: Ints
    ids: Ints
    lengths: Ints
    total_frames: int
    searchers: LruCache


class IndexReader:
    def __init__(self, snapshot: Snapshot, where: Metadata | None = None) -> None:
        self._snapshot, self._entries = snapshot, snapshot.entries()
        self._fit_cache = snapshot.commit.fit_cache
        wanted, catalogue = parse_filter(where), snapshot.commit.catalogue

        def select() -> _Scope:
            lengths = catalogue.select(wanted)
            ids = np.flatnonzero(lengths)
            return _Scope(lengths, ids, lengths[ids], int(catalogue.lengths.sum()), LruCache(32))

        self._scope = snapshot.commit.cache.get(wanted, select)
        self.features = snapshot.features
        self.ids, self.lengths = self._scope.ids, self._scope.lengths
        """The sources in scope by ascending id, and their frames."""
        self.total_frames = self._scope.total_frames
        """Of the whole index, whatever the filter."""

    @property
    def unfiltered(self) -> "IndexReader":
        """The same moment, without the filter."""
        return IndexReader(self._snapshot)

    def cached(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """`make()`, cached until anything in the index changes. The filter is no part of the key."""
        return self._snapshot.commit.cache.get(("remembered", key), make)

    def source(self, id: int) -> Source:
        return self._entries[id].source

    def length(self, id: int) -> int:
        return self._entries[id].frames

    def dims(self, role: Role) -> int | None:
        """None until the index has had a source."""
        return self._snapshot.commit.state.dims.get(self.features.tracks[role].name)

    def frames(self, role: Role, id: int, start: int = 0, end: int | None = None) -> Frames:
        """Decoded, clipped to the source, and standardised if the track says so."""
        length = self._entries[id].frames
        start = min(max(start, 0), length)
        return self.joined(role, [(id, start, length if end is None else max(start, min(end, length)))])

    def joined(self, role: Role, spans: Iterable[FrameSpan]) -> Frames:
        """The frames of spans that lie inside their sources, end to end."""
        return self._corpus.frames(role, spans)

    def spans(self, role: Role, spans: Iterable[FrameSpan]) -> list[Frames]:
        """`frames` for each (id, start, end), in one request where they lie on other machines."""
        return [self.frames(role, *span) for span in spans]

    def scale_for_prefilter(self, role: Role, frames: Frames) -> Frames:
        """A query's frames, scaled as those behind the vectors were, which differs in a part of a union."""
        return self.scale_for_scoring(role, frames)

    def scale_for_scoring(self, role: Role, frames: Frames) -> Frames:
        """A query's frames, scaled as `frames` would give them."""
        return self._corpus.scaled(self.features.tracks[role], frames)

    @property
    def embeddings(self) -> Mapping[str, Embedding]:
        return self._fit_cache.get("embeddings", lambda: embeddings_of(self.features))

    def embedding_model(self, name: str) -> Model:
        return self._corpus.fit.models[name]

    @property
    def fit(self) -> str:
        """The identity of the corpus fit. Models and vectors of different fits do not mix."""
        return self._corpus.fit.identity

    def neighbours(self, name: str, vectors: Floats, k: int, *, nprobe_scale: float = 1) -> Neighbours:
        """Find the nearest vectors in scope. `nprobe_scale` multiplies the number of lists probed."""
        searcher = self._scope.searchers.get(
            name, lambda: KnnSearcher.plan(self._corpus, self.embeddings[name], self._scope.lengths_by_id)
        )
        return searcher.search(vectors, k, nprobe_scale)

    def sample(self, role: Role) -> list[Frames]:
        """The fit's seeded sample of chunks."""
        return self._fit_cache.get(("sample", role), lambda: self._corpus.sample(role))

    def corpus_model(self, reranker: Reranker) -> Model:
        """The stored model, or else the same one fitted now."""
        if not reranker.fits_corpus or not self._entries:
            return {}
        key = self.corpus_model_key(reranker)

        def fit() -> Model:
            return reranker.fit_corpus(self.sample(reranker.reads), Context(features=self.features.name))

        return self._fit_cache.get(key, lambda: self._snapshot.record(key) if self.stores(key) else fit())

    def candidate(self, reranker: Reranker, id: int, start: int, end: int) -> Candidate:
        frames, start = self.frames(reranker.reads, id, start, end), max(start, 0)
        return Candidate(frames, partial(self._chunks, reranker, id, start, start + len(frames)))

    def chunk_model(self, reranker: Reranker, id: int, chunk: int) -> Model:
        """The stored model, or else the same one fitted now."""
        size, key = self.features.chunk_frames, self.chunk_model_key(reranker, id, chunk)
        start, end = chunk * size, min((chunk + 1) * size, self.length(id))

        def load() -> Model:
            if self.stores(key):
                stored: Model = self._snapshot.record(key)
                return stored
            context = Context(features=self.features.name, model=self.corpus_model(reranker))
            return reranker.fit_chunk(self.frames(reranker.reads, id, start, end), context)

        models = self._fit_cache.get("chunk models", lambda: LruCache(_CACHED_CHUNK_MODELS))
        return models.get((key, self.length(id)), load)

    def stores(self, key: bytes) -> bool:
        """Whether a model is stored. A damaged one counts as absent, since it can be fitted again."""
        return encoding.intact(key, self._snapshot.transaction.get(key))

    def corpus_model_key(self, reranker: Reranker) -> bytes:
        return encoding.CORPUS_MODEL + _digest(reranker, self.fit)

    def chunk_model_key(self, reranker: Reranker, id: int, chunk: int) -> bytes:
        if reranker.fits_corpus or self.features.tracks[reranker.reads].standardised:
            return encoding.key(encoding.FITTED_MODEL, id, chunk) + _digest(reranker, self.fit)
        return encoding.key(encoding.MODEL, id, chunk) + _digest(reranker, "")

    def _chunks(self, reranker: Reranker, id: int, start: int, end: int) -> Sequence[Chunk]:
        size = self.features.chunk_frames
        return [
            Chunk(
                chunk * size - start,
                self.frames(reranker.reads, id, chunk * size, (chunk + 1) * size),
                self.chunk_model(reranker, id, chunk),
            )
            for chunk in range(start // size, -(-end // size))
        ]

    @cached_property
    def _corpus(self) -> FittedFrames:
        """Until its first `add` ends an index has no stored fit, and readers make their own."""
        fit = self._snapshot.fit() or self._fit_cache.get(
            "fit", lambda: fit_corpus_models(self._snapshot, self.embeddings)
        )
        return FittedFrames(self._snapshot, fit)


def _digest(reranker: Reranker, fit: str) -> bytes:
    return hashlib.sha256(encoding.encode([reranker.model_key, reranker.reads, fit])).digest()[:12]
