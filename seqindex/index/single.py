"""The `Index`: every operation that a program can ask of one folder."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from seqindex.base.tables import TableOptions
from seqindex.base.threads import serial_blas
from seqindex.base.types import Floats
from seqindex.broadcast.clock import Clock
from seqindex.index.searchable import Searchable
from seqindex.ingest import export_fit, maintenance
from seqindex.ingest.add import add_array, add_arrays, add_files
from seqindex.ingest.backup import back_up
from seqindex.ingest.fit import fit_reranker
from seqindex.ingest.merge import merge
from seqindex.ingest.upgrade import upgrade
from seqindex.prefilter.exported import exported_embedding
from seqindex.reader import StoreReader, listing, open_reader
from seqindex.reader.export_reader import open_export_reader
from seqindex.reports import AddReport, Info, OnProgress, Source
from seqindex.reranking.contract import Reranker
from seqindex.reranking.pruning import MaxDistance
from seqindex.reranking.registry import resolve
from seqindex.results import Matches
from seqindex.search.export.keys import Key, spans_of_keys
from seqindex.search.export.rerank import rerank_rows
from seqindex.search.export.vectors import Vectors, export_vectors, query_vector
from seqindex.search.fanout import Answer, ReaderTask
from seqindex.search.query import QueryLike, load_query
from seqindex.store.metadata import Metadata
from seqindex.store.store import Store

PathLike: TypeAlias = str | os.PathLike[str]


class Index(Searchable):
    """Sources in one folder, and searches over them. Get it from `create` or `open`."""

    def __init__(self, store: Store) -> None:
        self._store, self._features = store, store.features

    def __repr__(self) -> str:
        return f"<seqindex.Index {str(self.path)!r}>"

    def close(self) -> None:
        self._store.close()

    @property
    def path(self) -> Path:
        return self._store.path

    def add(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        metadata: Metadata | None = None,
        replace: bool = False,
        rate: float | None = None,
        track: int | None = None,
        clock: str | None = None,
        timezone: str | None = None,
        columns: Sequence[str] | None = None,
        date_format: str | None = None,
        progress: OnProgress | None = None,
        workers: int | None = None,
    ) -> AddReport:
        """Add files, and those under folders. If some fail, `AddError` follows once the rest are in.

        `replace` lets other content take a known name. `rate` is the frames a second of arrays. Of a
        table, `columns` chooses the values, and `date_format` is the `strptime` pattern of the dates.
        `clock` is the pattern by which a recording's name gives its start, as a time in `timezone`.
        """
        return add_files(
            self._store,
            as_list(paths),
            metadata=metadata,
            replace=replace,
            rate=rate,
            track=track,
            clock=Clock.of(clock, timezone),
            tables=TableOptions(columns=columns, date_format=date_format),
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
        columns: Sequence[str] | None = None,
        date_format: str | None = None,
    ) -> AddReport:
        """Add `(frames, dims)` or a DataFrame to a raw index; to one of audio, samples or blocks of them."""
        tables = TableOptions(columns=columns, date_format=date_format)
        return add_array(
            self._store, name, data, rate=rate, metadata=metadata, replace=replace, tables=tables
        )

    def add_arrays(
        self,
        arrays: Mapping[Any, Any],
        *,
        rate: float | None = None,
        metadata: Metadata | Callable[[Any], Metadata] | None = None,
        replace: bool = False,
        columns: Sequence[str] | None = None,
        date_format: str | None = None,
    ) -> AddReport:
        """Add each array under its key, in few commits. `metadata` may be a function of the key."""
        tables = TableOptions(columns=columns, date_format=date_format)
        return add_arrays(self._store, arrays, rate=rate, metadata=metadata, replace=replace, tables=tables)

    def vectors(
        self,
        *,
        where: Metadata | None = None,
        whole: bool = False,
        embedding: str | None = None,
        since: str | None = None,
    ) -> Vectors:
        """Export an id and a vector for each chunk, or with `whole` for each source.

        They stay valid as the index grows. Given the `cursor` of an earlier export as `since`, this gives
        only the rows that have changed, and the ids that have been `removed`.
        """
        chosen = exported_embedding(self._features, embedding)
        export_fit.pin_if_needed(self._store, chosen)
        with open_export_reader(self._store, where) as reader:
            return export_vectors(reader, chosen, whole=whole, where=where, since=since)

    def embed(
        self,
        query: QueryLike,
        *,
        rate: float | None = None,
        track: int | None = None,
        embedding: str | None = None,
        fit: str | None = None,
    ) -> Floats:
        """Return the vector with which to search `vectors`. Given their `fit`, this checks that it suits."""
        chosen = exported_embedding(self._features, embedding)
        clip = load_query(self._features, query, rate, track)
        with open_export_reader(self._store) as reader:
            return query_vector(reader, clip, chosen, fit)

    def refit_vectors(self) -> None:
        """Fit exported vectors to the corpus as it is now. Those that depend on it must be exported again."""
        export_fit.pin(self._store, replace=True)

    def rerank(
        self,
        query: QueryLike,
        ids: Iterable[Key],
        *,
        rate: float | None = None,
        track: int | None = None,
        reranker: str | Reranker | None = None,
        k: int | None = None,
        max_distance: MaxDistance = None,
        overlap: float | None = None,
    ) -> Matches:
        """Order the rows that another database returned. Each match has its row's key as its `id`.

        A key is one of the ids of `vectors`, the name of a source, or `(name, start, end)`.
        """
        clip = load_query(self._features, query, rate, track)
        chosen = resolve(reranker or self._features.default_rerankers["find"])
        with self._reader() as reader:
            spans = partial(spans_of_keys, reader, ids)
            return rerank_rows(reader, clip, spans, chosen, k=k, max_distance=max_distance, overlap=overlap)

    def sources(self, *, where: Metadata | None = None) -> list[Source]:
        return listing.sources(self._store, where)

    def info(self) -> Info:
        return listing.info(self._store)

    def remove(self, names: PathLike | Iterable[PathLike]) -> list[Source]:
        """Remove sources by name, path or folder: all of them, or none if one is not in the index."""
        return maintenance.remove(self._store, as_list(names))

    def upgrade(self, *, progress: OnProgress | None = None) -> AddReport:
        """Give spectral peaks to the sources of format 1. `AddError` names those that it could not do."""
        return upgrade(self._store, progress=progress)

    def compact(self) -> int:
        """Give back the space of what was removed. Returns the bytes saved."""
        return maintenance.compact(self._store)

    def backup(self, destination: PathLike) -> None:
        """Copy the index to a new or empty folder, while it is in use. `seqindex.restore` puts it back."""
        back_up(self._store, destination)

    def delete_if_empty(self) -> bool:
        """Close the index and delete its files, unless it has ever held a source. Tell whether it did."""
        return maintenance.delete_if_empty(self._store)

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
        return merge(self._store, as_list(others), replace=replace, progress=progress)

    def _ask(
        self,
        task: ReaderTask[Answer],
        where: Metadata | None,
        reranker: Reranker | None = None,
        labels: str | None = None,
    ) -> dict[str, Answer]:
        with self._reader(where) as reader:
            return {"": task("", reader)}

    @contextmanager
    def _reader(self, where: Metadata | None = None) -> Iterator[StoreReader]:
        with open_reader(self._store, where) as reader, serial_blas():
            yield reader


def as_list(names: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
