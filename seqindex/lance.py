"""A reranker that LanceDB calls itself. It needs the extra `lancedb`."""

from collections import defaultdict
from typing import Any

import pyarrow
from lancedb.rerankers import Reranker as LanceReranker

from seqindex.errors import UsageError
from seqindex.index.single import Index
from seqindex.reranking.contract import Reranker
from seqindex.reranking.registry import resolve


class SequenceReranker(LanceReranker):
    """Orders rows by the distance of their frames from a clip. `_relevance_score` is that distance, negated.

    `column` holds exported ids, or the names of sources. With names, `span` may give the columns of each
    row's start and end. LanceDB's query string is the clip's path, unless the clip is given as `query`.
    """

    def __init__(
        self,
        index: Index,
        *,
        reranker: str | Reranker | None = None,
        column: str = "id",
        span: tuple[str, str] | None = None,
        query: Any = None,
        rate: float | None = None,
        track: int | None = None,
        return_score: str = "relevance",
    ) -> None:
        super().__init__(return_score)
        self._index, self._reranker = index, resolve(reranker) if reranker else None
        self._columns = [column, *(span or ())]
        self._query, self._rate, self._track = query, rate, track

    def rerank_vector(self, query: str, vector_results: pyarrow.Table) -> pyarrow.Table:
        return self._rerank(query, vector_results)

    def rerank_fts(self, query: str, fts_results: pyarrow.Table) -> pyarrow.Table:
        return self._rerank(query, fts_results)

    def rerank_hybrid(
        self, query: str, vector_results: pyarrow.Table, fts_results: pyarrow.Table
    ) -> pyarrow.Table:
        return self._rerank(query, self.merge_results(vector_results, fts_results))

    def _rerank(self, path: str, rows: pyarrow.Table) -> pyarrow.Table:
        for column in self._columns:
            if column not in rows.column_names:
                raise UsageError(
                    f"the results have no column {column!r}: select it, or set column= and span="
                )
        numbers = defaultdict(list)  # Several rows may have one key, and they all stay.
        for number, key in enumerate(zip(*(rows[each].to_pylist() for each in self._columns), strict=True)):
            numbers[key if len(key) > 1 else key[0]].append(number)
        query = path if self._query is None else self._query
        matches = self._index.rerank(
            query, numbers, rate=self._rate, track=self._track, reranker=self._reranker
        )
        scores = {number: -match.distance for match in matches for number in numbers[match.id]}
        ranked = rows.take(pyarrow.array(list(scores), pyarrow.int64()))
        if self.score == "relevance":
            ranked = ranked.drop_columns(
                [name for name in ("_distance", "_score") if name in rows.column_names]
            )
        return ranked.append_column("_relevance_score", pyarrow.array(scores.values(), pyarrow.float32()))
