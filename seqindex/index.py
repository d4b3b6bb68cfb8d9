"""The `Index`: every operation that a program can ask of one folder."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias

from numpy.typing import ArrayLike

from seqindex import audio
from seqindex.archive import Archive, store_archive
from seqindex.arrays import Floats
from seqindex.errors import UsageError
from seqindex.features.default import DefaultFeatures
from seqindex.ingest import maintenance
from seqindex.ingest.add import add_array, add_files
from seqindex.ingest.merge import merge
from seqindex.ingest.models import fit_reranker
from seqindex.records import Airing, Repeat, Source
from seqindex.reports import AddReport, Info, OnProgress
from seqindex.reranking.contract import Reranker
from seqindex.reranking.loop import MaxDistance
from seqindex.reranking.registry import resolve
from seqindex.results import Matches
from seqindex.search import export
from seqindex.search.find import find
from seqindex.search.monitor import monitor
from seqindex.search.nearest import nearest_sequences
from seqindex.search.query import QueryLike, read_query, read_stream
from seqindex.search.repeats import repeats
from seqindex.search.similar import similar
from seqindex.search.verdict import checked_confidence
from seqindex.store.metadata import Metadata
from seqindex.store.store import Store
from seqindex.threads import cores, ordered_map, serial_blas

PathLike: TypeAlias = str | os.PathLike[str]


def create(path: PathLike, features: str | None = None, *, exist_ok: bool = False) -> "Index":
    """Make an index in a new or empty folder.

    `features` is "default", "tavenard" or "helen" for audio, or "raw" for arrays. With `exist_ok`, an index
    that is already there is opened.
    """
    return Index(Store.create(path, features, exist_ok=exist_ok))


def open(path: PathLike) -> "Index":
    """Open an index that exists."""
    return Index(Store.open(path))


class Index:
    """Sources, and searches over them. Threads may share one. Get it from `create` or `open`."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<seqindex.Index {str(self.path)!r}>"

    def close(self) -> None:
        self._store.close()

    @property
    def path(self) -> Path:
        return self._store.path

    @property
    def features(self) -> str:
        return self._store.features.name

    def add(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        metadata: Metadata | None = None,
        replace: bool = False,
        rate: float | None = None,
        progress: OnProgress | None = None,
        workers: int | None = None,
    ) -> AddReport:
        """Add files, and those under folders. If some fail, `AddError` follows once the rest are in.

        `replace` lets other content take a known name. `rate` is the frames a second of .npy files.
        """
        return add_files(
            self._store,
            _several(paths),
            metadata=metadata,
            replace=replace,
            rate=rate,
            progress=progress,
            workers=workers,
        )

    def add_array(
        self,
        name: str | int,
        data: Any,
        *,
        rate: float | None = None,
        metadata: Metadata | None = None,
        replace: bool = False,
    ) -> AddReport:
        """Add `(frames, dims)` to an index of arrays; or to one of audio, samples or an iterator of blocks."""
        return add_array(self._store, name, data, rate=rate, metadata=metadata, replace=replace)

    def find(
        self,
        query: QueryLike,
        *,
        rate: float | None = None,
        k: int | None = None,
        where: Metadata | None = None,
        reranker: str | Reranker | None = None,
        min_confidence: float | None = None,
        max_distance: MaxDistance = None,
        exact: bool = False,
        prefilter: str | None = None,
    ) -> Matches:
        """Where does this occur? `query` is a path, samples at `rate`, or `(frames, dims)` for arrays.

        By default this gives every occurrence with a confidence of at least 0.5, and `k` only caps them.
        Other features and other rerankers have no confidence, and give the `k` best spans.
        """
        with self._archive(where) as archive:
            return find(
                archive,
                read_query(archive, query, rate),
                resolve(reranker or "dtw"),
                k=k,
                min_confidence=min_confidence,
                max_distance=max_distance,
                exact=exact,
                prefilter=prefilter,
            )

    def find_many(self, queries: Iterable[QueryLike], **options: Any) -> list[Matches]:
        """`find` for each query, with the same options, on all cores."""
        if isinstance(queries, str | os.PathLike):
            raise UsageError("find_many takes a list of queries: for one, use find")
        with serial_blas():
            return list(ordered_map(lambda query: self.find(query, **options), queries, workers=cores()))

    def similar(
        self,
        query: QueryLike | list[QueryLike],
        *,
        rate: float | None = None,
        k: int | None = None,
        where: Metadata | None = None,
        reranker: str | Reranker | None = None,
        max_distance: MaxDistance = None,
        exact: bool = False,
        prefilter: str | None = None,
        per_source: int | None = None,
        labels: str | None = None,
    ) -> Matches:
        """What sounds like this? A list of paths or of arrays holds several examples of one sound.

        This gives the `k` nearest spans (10 by default), or with `max_distance` all within it.
        On an index of arrays it gives the nearest whole sequences.
        """
        with self._archive(where) as archive:
            if self.features == "raw":
                if prefilter not in (None, "embeddings") or per_source or labels:
                    raise UsageError("prefilter, per_source and labels are for audio, not an index of arrays")
                sequence, chosen = read_query(archive, query, rate), resolve(reranker or "dtw-whole")
                return nearest_sequences(
                    archive, sequence, chosen, k=k, max_distance=max_distance, exact=exact
                )
            several = isinstance(query, list | tuple) and not any(
                isinstance(each, float | int) for each in query[:1]
            )
            return similar(
                archive,
                [read_query(archive, example, rate) for example in (query if several else [query])],
                resolve(reranker or "texture"),
                k=k,
                max_distance=max_distance,
                exact=exact,
                prefilter=prefilter,
                per_source=per_source,
                labels=labels,
            )

    def monitor(
        self,
        stream: audio.AudioSource | Iterable[ArrayLike],
        *,
        rate: float | None = None,
        where: Metadata | None = None,
        min_confidence: float | None = None,
    ) -> Iterator[Airing]:
        """Each airing of the indexed clips in a stream, in time order.

        `stream` is a path, a binary stream, samples, or an iterable of blocks of samples at `rate`.
        """
        features, least = self._default_features("monitor"), checked_confidence(min_confidence)
        blocks, live = read_stream(stream, rate)
        return monitor(features, partial(self._archive, where), blocks, live=live, min_confidence=least)

    def repeats(
        self, *, min_seconds: float | None = None, whole: bool = False, where: Metadata | None = None
    ) -> list[Repeat]:
        """What occurs more than once, the most aired first.

        `whole` gives only sources that are duplicates of each other. `min_seconds` is otherwise 3.
        """
        self._default_features("repeats")
        with self._archive(where) as archive:
            return repeats(archive, min_seconds=min_seconds, whole=whole)

    def vectors(
        self, *, where: Metadata | None = None, whole: bool = False, embedding: str | None = None
    ) -> export.Vectors:
        """For another vector database: an id and a vector for each chunk, or with `whole` for each source."""
        with self._archive(where) as archive:
            return export.chunk_vectors(archive, whole=whole, embedding=embedding)

    def embed(
        self,
        query: QueryLike,
        *,
        rate: float | None = None,
        embedding: str | None = None,
        fit: str | None = None,
    ) -> Floats:
        """The vector with which to search `vectors`. Given their `fit`, this fails if they are stale."""
        with self._archive() as archive:
            return export.query_vector(
                archive, read_query(archive, query, rate), embedding=embedding, fit=fit
            )

    def rerank(
        self,
        query: QueryLike,
        ids: Iterable[int],
        *,
        rate: float | None = None,
        reranker: str | Reranker = "dtw",
        k: int | None = None,
        max_distance: MaxDistance = None,
    ) -> Matches:
        """Order the ids of `vectors` that another database returned."""
        with self._archive() as archive:
            asked = read_query(archive, query, rate)
            return export.rerank_ids(archive, asked, ids, resolve(reranker), k=k, max_distance=max_distance)

    def sources(self, *, where: Metadata | None = None) -> list[Source]:
        """In the order in which they were added."""
        return maintenance.sources(self._store, where)

    def info(self) -> Info:
        return maintenance.info(self._store)

    def remove(self, names: PathLike | Iterable[PathLike]) -> list[Source]:
        """Remove sources by name, path or folder: all of them, or none if one is not in the index."""
        return maintenance.remove(self._store, _several(names))

    def compact(self) -> int:
        """Give back the space of what was removed. Returns the bytes saved."""
        return maintenance.compact(self._store)

    def fit(self, reranker: str | Reranker, *, progress: OnProgress | None = None) -> int:
        """Store a reranker's models, so that queries need not fit them. Returns how many were missing."""
        return fit_reranker(self._store, resolve(reranker), progress=progress)

    def merge(
        self,
        others: PathLike | Iterable[PathLike],
        *,
        replace: bool = False,
        progress: OnProgress | None = None,
    ) -> AddReport:
        """Add the sources of other indexes, without decoding them again."""
        return merge(self._store, _several(others), replace=replace, progress=progress)

    def _default_features(self, job: str) -> DefaultFeatures:
        if not isinstance(self._store.features, DefaultFeatures):
            raise UsageError(f"{job} needs an index with the default features, not {self.features!r}")
        return self._store.features

    @contextmanager
    def _archive(self, where: Metadata | None = None) -> Iterator[Archive]:
        with store_archive(self._store, where) as archive, serial_blas():
            yield archive


def _several(names: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
