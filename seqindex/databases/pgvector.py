"""PostgreSQL with pgvector, through psycopg. Every value travels as a parameter."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from types import ModuleType
from typing import Any

from seqindex.base.extras import import_extra
from seqindex.base.types import Floats
from seqindex.databases.base import VectorDatabase
from seqindex.databases.rows import Row
from seqindex.errors import UsageError

_MAX_HNSW_DIMS = 2000
_MAX_EF_SEARCH = 1000


class Pgvector(VectorDatabase):
    """The client is a `psycopg.Connection`, and a `filter` is a condition built with `psycopg.sql`."""

    def transaction(self) -> AbstractContextManager[object]:
        block: AbstractContextManager[object] = self.client.transaction()
        return block

    def read_mark(self) -> str | None:
        with self.transaction():
            found = self._run(
                "SELECT coalesce(obj_description(oid, 'pg_class'), '') FROM pg_class"
                " WHERE oid = to_regclass(quote_ident($1))",
                self.name,
            )
        return found[0] if found else None

    def write_mark(self, mark: str) -> None:
        self._run("COMMENT ON TABLE {table} IS {mark}", mark=mark)

    def create(self, dims: int, mark: str) -> None:
        self._run("CREATE EXTENSION IF NOT EXISTS vector")
        self._run(
            "CREATE TABLE {table} (id bigint PRIMARY KEY, vector vector({dims}) NOT NULL, source text,"
            ' start float8, "end" float8, metadata jsonb, terms bigint[])',
            dims=dims,
        )
        self.write_mark(mark)

    def create_indexes(self, dims: int) -> None:
        if dims <= _MAX_HNSW_DIMS:
            self._run("CREATE INDEX ON {table} USING hnsw (vector vector_l2_ops)")
        self._run("CREATE INDEX ON {table} USING gin (terms)")
        self._run("ANALYZE {table}")

    def drop(self) -> None:
        self._run("DROP TABLE {table}")

    def upsert(self, rows: Sequence[Row]) -> None:
        statement = self._statement(
            'INSERT INTO {table} (id, vector, source, start, "end", metadata, terms)'
            " VALUES ($1, $2, $3, $4, $5, $6, $7::bigint[]) ON CONFLICT (id) DO UPDATE SET"
            ' (vector, source, start, "end", metadata, terms) = ($2, $3, $4, $5, $6, $7::bigint[])'
        )
        values = (
            (id, _text(vector), source, start, end, json.dumps(metadata), terms)
            for id, vector, source, start, end, metadata, terms in rows
        )
        with self._psycopg.RawCursor(self.client) as cursor:
            cursor.executemany(statement, values)

    def delete(self, ids: list[int]) -> None:
        self._run("DELETE FROM {table} WHERE id = ANY($1::bigint[])", ids)

    def nearest(self, vector: Floats, count: int, terms: list[list[int]], filter: Any) -> list[int]:
        sql = self._psycopg.sql
        if not isinstance(filter, sql.Composable | None):
            raise UsageError(f"filter is a {type(filter).__name__}; expected a condition from psycopg.sql")
        conditions = [sql.SQL("terms && ${}::bigint[]").format(3 + number) for number in range(len(terms))]
        conditions.append(sql.SQL("({})").format(True if filter is None else filter))
        # The rollback keeps these settings out of a transaction that the caller has open.
        with self.client.transaction(force_rollback=True):
            self._run("SET LOCAL hnsw.iterative_scan = relaxed_order")
            self._run("SET LOCAL hnsw.ef_search = {size}", size=min(max(count, 100), _MAX_EF_SEARCH))
            return self._run(
                "SELECT id FROM {table} WHERE {conditions} ORDER BY vector <-> $1::vector LIMIT $2",
                _text(vector),
                count,
                *terms,
                conditions=sql.SQL(" AND ").join(conditions),
            )

    @cached_property
    def _psycopg(self) -> ModuleType:
        return import_extra("psycopg", extra="pgvector")

    def _statement(self, template: str, **parts: Any) -> Any:
        sql = self._psycopg.sql
        return sql.SQL(template).format(table=sql.Identifier(self.name), **parts)

    def _run(self, template: str, *values: Any, **parts: Any) -> list[Any]:
        """Run a statement, and return the first column of its result.

        A raw cursor gives no meaning to a % in a filter. The statement is not prepared, because the best
        plan depends on how many rows the values let through.
        """
        with self._psycopg.RawCursor(self.client, row_factory=self._psycopg.rows.scalar_row) as cursor:
            cursor.execute(self._statement(template, **parts), values or None, prepare=False)
            return list(cursor) if cursor.description else []


def _text(vector: Floats) -> Any:
    return import_extra("pgvector", extra="pgvector").Vector(vector).to_text()
