"""Qdrant, through qdrant-client."""

import warnings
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
_PAYLOAD = ("source", "start", "end", "metadata", "terms")


class Qdrant(VectorDatabase):
    """The client is a `QdrantClient`, and a `filter` is a `qdrant_client.models.Filter`."""

    def read_mark(self) -> str | None:
        if not self.client.collection_exists(self.name):
            return None
        return str((self.client.get_collection(self.name).config.metadata or {}).get(_MARK, ""))

    def write_mark(self, mark: str) -> None:
        self.client.update_collection(self.name, metadata={_MARK: mark})

    def create(self, dims: int, mark: str) -> None:
        vectors = self._models.VectorParams(size=dims, distance=self._models.Distance.EUCLID)
        self.client.create_collection(self.name, vectors, metadata={_MARK: mark})
        # This comes before the points, because Qdrant only links its graph for filters that it knows of.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Payload indexes have no effect in the local")
            self.client.create_payload_index(self.name, "terms", self._models.PayloadSchemaType.INTEGER)

    def drop(self) -> None:
        self.client.delete_collection(self.name)

    def upsert(self, rows: Sequence[Row]) -> None:
        points = self._models.Batch(
            ids=[row.id for row in rows],
            vectors=[row.vector.tolist() for row in rows],
            payloads=[{field: getattr(row, field) for field in _PAYLOAD} for row in rows],
        )
        self.client.upsert(self.name, points, wait=True)

    def delete(self, ids: list[int]) -> None:
        self.client.delete(self.name, self._models.PointIdsList(points=ids), wait=True)

    def nearest(self, vector: Floats, count: int, terms: list[list[int]], filter: Any) -> list[int]:
        models = self._models
        if not isinstance(filter, models.Filter | None):
            raise UsageError(f"filter is a {type(filter).__name__}; expected a qdrant_client.models.Filter")
        conditions = [models.FieldCondition(key="terms", match=models.MatchAny(any=each)) for each in terms]
        conditions += [] if filter is None else [filter]
        found = self.client.query_points(
            self.name,
            vector.tolist(),
            query_filter=models.Filter(must=conditions) if conditions else None,
            limit=count,
            with_payload=False,
        )
        return [point.id for point in found.points]

    @cached_property
    def _models(self) -> ModuleType:
        return import_extra("qdrant_client.models", extra="qdrant")
