"""The `IndexReader`, which is all that search code knows of an index."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import cast

import numpy as np

from seqindex.base.lru import LruCache, Value
from seqindex.base.row_times import RowTimes
from seqindex.base.types import Floats, Frames, Ints, Model
from seqindex.features.base import Features, Role
from seqindex.features.default.peaks import Peaks
from seqindex.prefilter.base import Embedding
from seqindex.prefilter.registry import embeddings_of
from seqindex.reader.knn import Neighbours
from seqindex.reports import Source
from seqindex.reranking.contract import Candidate, Chunk, Context, Reranker, model_identity
from seqindex.store.snapshot import FrameSpan


class IndexReader(ABC):
    """One consistent view of some sources. Those that pass the search's filter are said to be in scope."""

    features: Features
    ids: Ints
    """The sources in scope, in ascending order."""
    lengths: Ints
    """The number of frames in each of `ids`."""
    total_frames: int
    """The number of frames in the whole index, whatever the filter."""
    _fit_cache: LruCache

    @property
    @abstractmethod
    def unfiltered(self) -> "IndexReader":
        """The same view without the filter."""

    @property
    @abstractmethod
    def fit(self) -> str:
        """The identity of the corpus fit. Models and vectors of different fits do not mix."""

    @abstractmethod
    def cached(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Return `make()`, cached until the index changes. The filter is no part of the key."""

    @abstractmethod
    def source(self, id: int) -> Source: ...

    @abstractmethod
    def length(self, id: int) -> int:
        """Return the number of frames in a source."""

    @abstractmethod
    def dims(self, role: Role) -> int | None:
        """Return the width of a track's frames, or None if the index has never had a source."""

    @abstractmethod
    def spans(self, role: Role, spans: Iterable[FrameSpan]) -> list[Frames]:
        """Return the frames of each (id, start, end), as `frames` would, in a single request."""

    @abstractmethod
    def scale_for_scoring(self, role: Role, frames: Frames) -> Frames:
        """Standardise a query's frames as `frames` standardises the stored ones."""

    @abstractmethod
    def embedding_model(self, name: str) -> Model: ...

    @abstractmethod
    def neighbours(self, name: str, vectors: Floats, k: int, *, nprobe_scale: float = 1) -> Neighbours:
        """Find the nearest vectors in scope. `nprobe_scale` multiplies the number of lists probed."""

    @abstractmethod
    def has_peaks(self, id: int) -> bool: ...

    @abstractmethod
    def sample(self, role: Role) -> list[Frames]:
        """Return the seeded sample of chunks that corpus models are fitted to."""

    @property
    def embeddings(self) -> Mapping[str, Embedding]:
        return self._fit_cache.get("embeddings", lambda: embeddings_of(self.features))

    @property
    def columns(self) -> Sequence[str] | None:
        """The names of the dimensions, if the index holds tables."""
        return None

    def row_times(self, id: int) -> RowTimes | None:
        """Return the time of each frame of a source that is a table with a time column."""
        return None

    def frames(self, role: Role, id: int, start: int = 0, end: int | None = None) -> Frames:
        """Return a span of a source, clipped to its length, decoded, and standardised if the track is."""
        length = self.length(id)
        start = min(max(start, 0), length)
        return self.joined(role, [(id, start, length if end is None else max(start, min(end, length)))])

    def joined(self, role: Role, spans: Iterable[FrameSpan]) -> Frames:
        """Return the frames of several spans end to end. Each must lie inside its source."""
        return np.concatenate(self.spans(role, spans))

    def peaks(self, spans: Iterable[FrameSpan]) -> Peaks:
        """Return the spectral peaks of several spans end to end. Their sources must have them."""
        return cast(Peaks, self.joined("peaks", spans))

    def scale_for_prefilter(self, role: Role, frames: Frames) -> Frames:
        """Standardise a query's frames as those behind the stored vectors were."""
        return self.scale_for_scoring(role, frames)

    def corpus_model(self, reranker: Reranker) -> Model:
        """Return what a reranker learns from the corpus."""
        if not reranker.fits_corpus or not self.total_frames:
            return {}
        return self._fit_cache.get(model_identity(reranker), lambda: self._fit_corpus(reranker))

    def chunk_model(self, reranker: Reranker, id: int, chunk: int) -> Model:
        """Return a reranker's model of one chunk of a source."""
        return self._fit_chunk(reranker, self.corpus_model(reranker), id, chunk)

    def candidate(
        self, reranker: Reranker, id: int, start: int, end: int, *, model: Model | None = None
    ) -> Candidate:
        """Return a span for a reranker to score. Its chunk models are only loaded if it asks for them.

        A scorer that was prepared with another `model` than `corpus_model` needs chunks fitted with it too.
        """
        frames, start = self.frames(reranker.reads, id, start, end), max(start, 0)
        return Candidate(frames, partial(self._chunks, reranker, model, id, start, start + len(frames)))

    def _fit_corpus(self, reranker: Reranker) -> Model:
        return reranker.fit_corpus(self.sample(reranker.reads), Context.of(self.features))

    def _fit_chunk(self, reranker: Reranker, model: Model, id: int, chunk: int) -> Model:
        context = Context.of(self.features, model=model)
        return reranker.fit_chunk(self._chunk_frames(reranker.reads, id, chunk), context)

    def _chunk_frames(self, role: Role, id: int, chunk: int) -> Frames:
        size = self.features.chunk_frames
        return self.frames(role, id, chunk * size, (chunk + 1) * size)

    def _chunks(
        self, reranker: Reranker, model: Model | None, id: int, start: int, end: int
    ) -> Sequence[Chunk]:
        size = self.features.chunk_frames
        return [
            Chunk(
                chunk * size - start,
                self._chunk_frames(reranker.reads, id, chunk),
                self.chunk_model(reranker, id, chunk)
                if model is None
                else self._fit_chunk(reranker, model, id, chunk),
            )
            for chunk in range(start // size, -(-end // size))
        ]
