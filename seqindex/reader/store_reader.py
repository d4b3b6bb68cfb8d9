"""The reader of one folder."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from seqindex.base.lru import LruCache, Value
from seqindex.base.row_times import RowTimes
from seqindex.base.types import Floats, Frames, Ints, Model
from seqindex.features.base import Role
from seqindex.prefilter.peak_grid import Tables
from seqindex.reader.corpus_fit import FittedFrames, fit_corpus_models, standardised
from seqindex.reader.knn import KnnSearcher, Neighbours
from seqindex.reader.peak_scan import PeakScanner
from seqindex.reader.reader import IndexReader
from seqindex.reports import Source
from seqindex.reranking.contract import Reranker, model_identity
from seqindex.store import encoding
from seqindex.store.metadata import Metadata, parse_filter
from seqindex.store.schema import Entry, columns_of
from seqindex.store.snapshot import FrameSpan, Snapshot
from seqindex.store.store import Store

_CACHED_CHUNK_MODELS = 2048


@contextmanager
def open_reader(store: Store, where: Metadata | None = None) -> Iterator["StoreReader"]:
    """Read the latest commit. Keep the block short: a writer cannot reuse freed pages while it lasts."""
    with store.snapshot() as snapshot:
        yield StoreReader(snapshot, where)


class _Scope(NamedTuple):
    lengths_by_id: Ints
    ids: Ints
    lengths: Ints
    total_frames: int
    searchers: LruCache


class StoreReader(IndexReader):
    """A snapshot seen through a filter. It uses a reranker's stored models, and fits any that are missing."""

    def __init__(
        self, snapshot: Snapshot, where: Metadata | None = None, hidden: frozenset[int] = frozenset()
    ) -> None:
        """The `hidden` ids are out of scope, whatever the filter."""
        self._snapshot, self._all_lengths = snapshot, snapshot.commit.catalogue.lengths
        self._fit_cache = snapshot.commit.fit_cache
        wanted = parse_filter(where)

        def select() -> _Scope:
            lengths = snapshot.select(wanted).copy()
            lengths[list(hidden)] = 0
            ids = np.flatnonzero(lengths)
            return _Scope(lengths, ids, lengths[ids], int(self._all_lengths.sum()), LruCache(32))

        self._scope = snapshot.commit.cache.get((wanted, hidden), select)
        self.features = snapshot.features
        self.ids, self.lengths = self._scope.ids, self._scope.lengths
        self.total_frames = self._scope.total_frames

    @property
    def unfiltered(self) -> "StoreReader":
        return StoreReader(self._snapshot)

    @property
    def fit(self) -> str:
        return self._corpus.fit.identity

    @property
    def has_times(self) -> bool:
        """Whether any source may have been added with a clock."""
        return self._snapshot.commit.catalogue.has_times

    def cached(self, key: Hashable, make: Callable[[], Value]) -> Value:
        return self._snapshot.commit.cache.get(("search", key), make)

    def source(self, id: int) -> Source:
        return self._snapshot.entry(id).source

    def entry(self, name: str) -> Entry | None:
        """Look a source up by its name, whatever the filter."""
        return self._snapshot.named(name)

    def length(self, id: int) -> int:
        if not (length := self._all_lengths.item(id)):
            raise KeyError(id)
        return int(length)

    @property
    def columns(self) -> Sequence[str] | None:
        return self.cached("columns", lambda: columns_of(self._snapshot.entries().values()))

    def row_times(self, id: int) -> RowTimes | None:
        return self._snapshot.entry(id).row_times

    def dims(self, role: Role) -> int | None:
        return self._snapshot.commit.state.dims.get(self.features.tracks[role].name)

    def joined(self, role: Role, spans: Iterable[FrameSpan]) -> Frames:
        return self._corpus.frames(role, spans)

    def spans(self, role: Role, spans: Iterable[FrameSpan]) -> list[Frames]:
        return [self.frames(role, *span) for span in spans]

    def scale_for_scoring(self, role: Role, frames: Frames) -> Frames:
        return standardised(frames, self._corpus.fit.scaling.get(self.features.tracks[role].name))

    def embedding_model(self, name: str) -> Model:
        return self._corpus.model(self.embeddings[name])

    def neighbours(self, name: str, vectors: Floats, k: int, *, nprobe_scale: float = 1) -> Neighbours:
        searcher = self._scope.searchers.get(
            name, lambda: KnnSearcher.plan(self._corpus, self.embeddings[name], self._scope.lengths_by_id)
        )
        return searcher.search(vectors, k, nprobe_scale)

    @property
    def peak_frames(self) -> int:
        """How many of the frames in scope have spectral peaks. Sources from format 1 have none."""
        return self._peak_scanner.frames

    def has_peaks(self, id: int) -> bool:
        return self._snapshot.has_track(id, self.features.tracks["peaks"])

    def scan_peaks(self, tables: Tables, min_score: float) -> Iterator[tuple[int, int]]:
        """Yield sources in scope, each with its frame on which a query would start, the most likely first."""
        return self._peak_scanner.scan(tables, min_score)

    def sample(self, role: Role) -> list[Frames]:
        return self._fit_cache.get(("sample", role), lambda: self._corpus.sample(role))

    def chunk_model(self, reranker: Reranker, id: int, chunk: int) -> Model:
        key, fit = (
            self.chunk_model_key(reranker, id, chunk),
            partial(super().chunk_model, reranker, id, chunk),
        )
        models = self._fit_cache.get("chunk models", lambda: LruCache(_CACHED_CHUNK_MODELS))
        return models.get((key, self.length(id)), lambda: self._stored_or(key, fit))

    def stores(self, key: bytes) -> bool:
        """Tell whether a model is stored. A damaged one counts as absent, since it can be fitted again."""
        return encoding.intact(key, self._snapshot.transaction.get(key))

    def corpus_model_key(self, reranker: Reranker) -> bytes:
        return encoding.CORPUS_MODEL + _digest(reranker, self.fit)

    def chunk_model_key(self, reranker: Reranker, id: int, chunk: int) -> bytes:
        if reranker.fits_corpus or self.features.tracks[reranker.reads].standardised:
            return encoding.key(encoding.FITTED_MODEL, id, chunk) + _digest(reranker, self.fit)
        return encoding.key(encoding.MODEL, id, chunk) + _digest(reranker, "")

    def _fit_corpus(self, reranker: Reranker) -> Model:
        return self._stored_or(self.corpus_model_key(reranker), partial(super()._fit_corpus, reranker))

    def _stored_or(self, key: bytes, fit: Callable[[], Model]) -> Model:
        return self._snapshot.record(key) if self.stores(key) else fit()

    @cached_property
    def _peak_scanner(self) -> PeakScanner:
        return self._scope.searchers.get(
            "peaks", lambda: PeakScanner(self._corpus, self._scope.lengths_by_id)
        )

    @cached_property
    def _corpus(self) -> FittedFrames:
        """An index has no stored fit until its first `add` ends. Before that, readers make their own."""
        fit = self._snapshot.fit() or self._fit_cache.get(
            "fit", lambda: fit_corpus_models(self._snapshot, self.embeddings)
        )
        return FittedFrames(self._snapshot, fit)


def _digest(reranker: Reranker, fit: str) -> bytes:
    """Version 1 is left out, as it was before rerankers had versions, so that those models stay in use."""
    key, role, version = model_identity(reranker)
    fields = [key, role, fit] if version == 1 else [key, role, fit, version]
    return hashlib.sha256(encoding.encode(fields)).digest()[:12]
