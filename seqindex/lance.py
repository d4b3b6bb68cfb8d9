"""A LanceDB reranker for tables of exported vectors. It needs the extra `lancedb`."""

from typing import Any

import pyarrow
from lancedb.rerankers import Reranker as LanceReranker

from seqindex.errors import UsageError
from seqindex.index.single import Index
from seqindex.reranking.contract import Reranker
from seqindex.reranking.registry import resolve


class SequenceReranker(LanceReranker):
    """Orders rows by the distance of their chunks from a clip. `_relevance_score` is that distance, negated.

    LanceDB's query string is the clip's path. To compare with an array instead, give it as `query`.
    """

    def __init__(
        self,
        index: Index,
        *,
        reranker: str | Reranker = "dtw",
        column: str = "id",
        query: Any = None,
        rate: float | None = None,
        return_score: str = "relevance",
    ) -> None:
        super().__init__(return_score)
        self._index, self._reranker, self._column = index, resolve(reranker), column
        self._query, self._rate = query, rate

    def rerank_vector(self, query: str, vector_results: pyarrow.Table) -> pyarrow.Table:
        return self._rerank(query, vector_results)

    def rerank_fts(self, query: str, fts_results: pyarrow.Table) -> pyarrow.Table:
        return self._rerank(query, fts_results)

    def rerank_hybrid(
        self, query: str, vector_results: pyarrow.Table, fts_results: pyarrow.Table
    ) -> pyarrow.Table:
        return self._rerank(query, self.merge_results(vector_results, fts_results))

    def _rerank(self, path: str, rows: pyarrow.Table) -> pyarrow.Table:
        if self._column not in rows.column_names:
            raise UsageError(
                f"the results have no column {self._column!r}: select it, or name it with column="
            )
        ids = rows[self._column].to_pylist()
        query = path if self._query is None else self._query
        matches = self._index.rerank(query, ids, rate=self._rate, reranker=self._reranker)
        places = {id: place for place, id in enumerate(ids)}
        ranked = rows.take(pyarrow.array([places[match.id] for match in matches], pyarrow.int64()))
        if self.score == "relevance":
            ranked = ranked.drop_columns(
                [name for name in ("_distance", "_score") if name in rows.column_names]
            )
        scores = pyarrow.array([-match.distance for match in matches], pyarrow.float32())
        return ranked.append_column("_relevance_score", scores)
