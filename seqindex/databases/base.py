"""Keeping a table in step with an index, and searching through it. A subclass speaks to one database."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from seqindex.base.types import Floats
from seqindex.base.validation import check_k
from seqindex.databases.rows import Row, rows_of, wanted_terms
from seqindex.errors import UsageError
from seqindex.index.single import Index
from seqindex.prefilter.exported import Cosines, exported_embedding
from seqindex.reader.export_reader import open_export_reader
from seqindex.reranking import registry
from seqindex.reranking.contract import Reranker
from seqindex.reranking.pruning import MaxDistance
from seqindex.results import Matches
from seqindex.search.export.keys import spans_of_ids
from seqindex.search.export.rerank import rerank_rows
from seqindex.search.export.vectors import Cursor, query_vector
from seqindex.search.nearest.matches import wanted
from seqindex.search.query import QueryLike, load_query
from seqindex.store.metadata import Metadata

_MARK = "seqindex:"
"""A table of ours is marked with this and then its cursor, once its first `sync` has ended."""

_BATCH_ROWS = 2048
_BATCH_VALUES = 1 << 18


@dataclass(frozen=True)
class SyncReport:
    """How many rows a `sync` has `written`, and how many ids it has `removed`."""

    written: int
    removed: int


class VectorDatabase(ABC):
    """A table that holds the vectors of one index. `whole` and `embedding` are those of `Index.vectors`."""

    def __init__(
        self, index: Index, client: Any, name: str, *, whole: bool = False, embedding: str | None = None
    ) -> None:
        if not isinstance(index, Index):
            raise UsageError(f"index is a {type(index).__name__}; expected a single, local Index")
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w-]{0,62}", name, re.ASCII):
            raise UsageError(f"the table's name is {name!r}; expected up to 63 letters, digits, _ and -")
        self.index, self.client, self.name = index, client, name
        self._store, self._whole, self._embedding_name = index._store, whole, embedding
        self._embedding = exported_embedding(self._store.features, embedding)

    def sync(self, *, rebuild: bool = False) -> SyncReport:
        """Write what the index has gained since the last call, and delete what it has lost.

        The first call creates the table, and `rebuild` creates it again. The cursor is saved last, so
        the next call finishes the work of one that was interrupted.
        """
        with self.transaction():
            cursor = self._cursor()
            since = None if rebuild else cursor or None
            exported = self.index.vectors(whole=self._whole, embedding=self._embedding_name, since=since)
            count, dims = exported.vectors.shape
            if not since:
                if cursor is not None:
                    self.drop()
                if not count:
                    return SyncReport(0, 0)
                self.create(dims, _MARK)
            removed = np.setdiff1d(exported.removed, exported.ids)
            for first in range(0, len(removed), _BATCH_ROWS):
                self.delete(removed[first : first + _BATCH_ROWS].tolist())
            rows = rows_of(exported)
            while batch := list(islice(rows, min(_BATCH_ROWS, _BATCH_VALUES // max(dims, 1)))):
                self.upsert(batch)
            if not since:
                self.create_indexes(dims)
            if exported.cursor != since:
                self.write_mark(_MARK + exported.cursor)
        return SyncReport(count, len(removed))

    def search(
        self,
        query: QueryLike,
        *,
        rate: float | None = None,
        track: int | None = None,
        k: int | None = None,
        candidates: int | None = None,
        where: Metadata | None = None,
        filter: Any = None,
        reranker: str | Reranker | None = None,
        max_distance: MaxDistance = None,
        overlap: float | None = None,
    ) -> Matches:
        """Fetch the `candidates` nearest rows, and return the `k` best matches among them.

        `where` filters by metadata as an index does, and `filter` is in the client's own terms.
        The database applies both before it counts the candidates.
        """
        k, overlap = wanted(k, max_distance), overlap or 0
        check_k(candidates)
        chosen, terms = self._reranker(reranker), wanted_terms(where)
        clip = load_query(self._store.features, query, rate, track)
        if not (cursor := self._cursor()):
            raise UsageError(f"{self.name} has no vectors yet: add to the index, and call sync")
        with open_export_reader(self._store) as exporter:
            vector = query_vector(exporter, clip, self._embedding, Cursor.parse(cursor).fit)
        ids = self.nearest(vector, candidates or max(100, 5 * (k or 0)), terms, filter) if all(terms) else []
        with self.index._reader() as reader:
            spans = partial(spans_of_ids, reader, ids)
            return rerank_rows(reader, clip, spans, chosen, k=k, max_distance=max_distance, overlap=overlap)

    def _reranker(self, choice: str | Reranker | None) -> Reranker:
        """Default to the reranker that the vectors were made for, and refuse one that they would defeat."""
        defaults = self._store.features.default_rerankers
        if not isinstance(self._embedding, Cosines):
            return registry.resolve(choice or defaults["similar"])
        normalize = self._embedding.normalize
        default = defaults["similar" if self._whole else "find"]
        chosen = registry.resolve(choice) if choice else registry.reranker(default, normalize=normalize)
        if getattr(chosen, "normalize", False) != normalize:
            raise UsageError(
                "these vectors would hide this reranker's best matches: "
                "normalize=True and embedding='normalized' go together"
            )
        return chosen

    def _cursor(self) -> str | None:
        """Return None if there is no table, and an empty cursor if its first `sync` has not ended."""
        mark = self.read_mark()
        if mark is not None and not mark.startswith(_MARK):
            raise UsageError(f"{self.name} exists, and seqindex did not create it: choose another name")
        return mark and mark.removeprefix(_MARK)

    def transaction(self) -> AbstractContextManager[object]:
        """Make a `sync` all or nothing, where the database can."""
        return nullcontext()

    def create_indexes(self, dims: int) -> None:  # noqa: B027
        """Index the table once its first rows are in, where that is quicker than before."""

    @abstractmethod
    def read_mark(self) -> str | None:
        """Return the text kept with the table: empty if it has none, and None if there is no table."""

    @abstractmethod
    def write_mark(self, mark: str) -> None: ...

    @abstractmethod
    def create(self, dims: int, mark: str) -> None:
        """Create the table, for vectors that are compared by Euclidean distance."""

    @abstractmethod
    def drop(self) -> None: ...

    @abstractmethod
    def upsert(self, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def delete(self, ids: list[int]) -> None:
        """Delete these rows. Some of them may not exist."""

    @abstractmethod
    def nearest(self, vector: Floats, count: int, terms: list[list[int]], filter: Any) -> list[int]:
        """Return the ids of the nearest rows that pass `filter` and have a term from each list."""
