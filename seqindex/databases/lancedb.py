"""LanceDB, through its own package. Only whole numbers are ever written into its SQL."""

import json
from collections.abc import Sequence
from functools import cached_property
from types import ModuleType
from typing import Any

from seqindex.base.extras import import_extra
from seqindex.base.types import Floats
from seqindex.databases.base import VectorDatabase
from seqindex.databases.rows import Row
from seqindex.errors import UsageError

_MARK = "seqindex"


class LanceDB(VectorDatabase):
    """The client is what `lancedb.connect` returns, and a `filter` is a `lancedb.expr.Expr`."""

    def read_mark(self) -> str | None:
        if not self.client.table_exists([self.name]):
            return None
        return str((self._table().schema[0].metadata or {}).get(_MARK.encode(), b"").decode())

    def write_mark(self, mark: str) -> None:
        self._table().update_field_metadata({"path": "id", "metadata": {_MARK: mark}})

    def create(self, dims: int, mark: str) -> None:
        arrow = import_extra("pyarrow", extra="lancedb")
        columns = [
            arrow.field("id", arrow.int64(), metadata={_MARK: mark}),
            ("vector", arrow.list_(arrow.float32(), dims)),
            ("source", arrow.string()),
            ("start", arrow.float64()),
            ("end", arrow.float64()),
            ("metadata", arrow.string()),
            ("terms", arrow.list_(arrow.int64())),
        ]
        self.client.create_table(self.name, schema=arrow.schema(columns))

    def create_indexes(self, dims: int) -> None:
        """Index the ids, without which each `upsert` would read them all."""
        self._table().create_index("id", config=import_extra("lancedb.index", extra="lancedb").BTree())

    def drop(self) -> None:
        self.client.drop_table(self.name)

    def upsert(self, rows: Sequence[Row]) -> None:
        records = [row._asdict() | {"metadata": json.dumps(row.metadata, ensure_ascii=False)} for row in rows]
        self._table().merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(
            records
        )

    def delete(self, ids: list[int]) -> None:
        self._table().delete(self._expr.col("id").isin(ids))

    def nearest(self, vector: Floats, count: int, terms: list[list[int]], filter: Any) -> list[int]:
        if not isinstance(filter, self._expr.Expr | None):
            raise UsageError(f"filter is a {type(filter).__name__}; expected an expression from lancedb.expr")
        search = self._table().search(vector, "vector").select(["id", "_distance"]).limit(count)
        for each in terms:
            search = search.where(f"array_has_any(terms, [{', '.join(f'{term:d}' for term in each)}])")
        if filter is not None:
            search = search.where(filter)
        return list(search.to_arrow()["id"].to_pylist())

    @cached_property
    def _expr(self) -> ModuleType:
        return import_extra("lancedb.expr", extra="lancedb")

    def _table(self) -> Any:
        """Open the table anew, because an open one does not see what other processes write."""
        return self.client.open_table(self.name)
