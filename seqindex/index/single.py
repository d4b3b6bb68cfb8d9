"""The `Index`: every operation that a program can ask of one folder."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from seqindex.base.tables import TableOptions
from seqindex.base.threads import serial_blas
from seqindex.base.types import Floats
from seqindex.broadcast.clock import Clock
from seqindex.index.searchable import Searchable
from seqindex.ingest import maintenance
from seqindex.ingest.add import add_array, add_arrays, add_files
from seqindex.ingest.backup import back_up
from seqindex.ingest.fit import fit_reranker
from seqindex.ingest.merge import merge
from seqindex.ingest.upgrade import upgrade
from seqindex.reader import StoreReader, listing, open_reader
from seqindex.reports import AddReport, Info, OnProgress, Source
from seqindex.reranking.contract import Reranker
from seqindex.reranking.pruning import MaxDistance
from seqindex.reranking.registry import resolve
from seqindex.results import Matches
from seqindex.search.fanout import Answer, ReaderTask
from seqindex.search.nearest import export
from seqindex.search.query import QueryLike, read_query
from seqindex.search.timelines import dated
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
            several(paths),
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
        self, *, where: Metadata | None = None, whole: bool = False, embedding: str | None = None
    ) -> export.Vectors:
        """For another vector database: an id and a vector for each chunk, or with `whole` for each source."""
        with self._reader(where) as reader:
            return export.chunk_vectors(reader, whole=whole, embedding=embedding)

    def embed(
        self,
        query: QueryLike,
        *,
        rate: float | None = None,
        embedding: str | None = None,
        fit: str | None = None,
    ) -> Floats:
        """The vector with which to search `vectors`. Given their `fit`, this fails if they are stale."""
        with self._reader() as reader:
            return export.query_vector(reader, read_query(reader, query, rate), embedding=embedding, fit=fit)

    def rerank(
        self,
        query: QueryLike,
        ids: Iterable[int],
        *,
        rate: float | None = None,
        reranker: str | Reranker | None = None,
        k: int | None = None,
        max_distance: MaxDistance = None,
    ) -> Matches:
        """Order the ids of `vectors` that another database returned."""
        with self._reader() as reader:
            asked = read_query(reader, query, rate)
            chosen = resolve(reranker or "dtw")
            return dated(
                reader, export.rerank_ids(reader, asked, ids, chosen, k=k, max_distance=max_distance)
            )

    def sources(self, *, where: Metadata | None = None) -> list[Source]:
        return listing.sources(self._store, where)

    def info(self) -> Info:
        return listing.info(self._store)

    def remove(self, names: PathLike | Iterable[PathLike]) -> list[Source]:
        """Remove sources by name, path or folder: all of them, or none if one is not in the index."""
        return maintenance.remove(self._store, several(names))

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
        return merge(self._store, several(others), replace=replace, progress=progress)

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


def several(names: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
