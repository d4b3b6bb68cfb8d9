"""One index as a part of a larger one."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from seqindex.base.lru import Value
from seqindex.base.threads import serial_blas
from seqindex.base.types import Floats, Frames, Model
from seqindex.features.base import Role
from seqindex.reader import Neighbours, StoreReader
from seqindex.reader.corpus_fit import FittedFrames
from seqindex.reranking.contract import Reranker, model_identity
from seqindex.store.metadata import Metadata
from seqindex.store.schema import CorpusFit
from seqindex.store.snapshot import Snapshot
from seqindex.store.store import Store


@dataclass(frozen=True)
class PartStats:
    """What must be known about each part before a search."""

    frames: int
    changes: int
    """It grows with every change to the sources."""
    dims: Mapping[str, int]

    @classmethod
    def of(cls, store: Store) -> "PartStats":
        with store.snapshot() as snapshot:
            commit = snapshot.commit
        return cls(int(commit.catalogue.lengths.sum()), commit.state.changes, commit.state.dims)


@dataclass(frozen=True)
class GlobalStats:
    """All that a distance or a confidence takes from the corpus."""

    total_frames: int
    fit: str = ""
    scaling: Mapping[str, Floats] = field(default_factory=dict)
    models: Mapping[Hashable, Any] = field(default_factory=dict)
    """Corpus models by their `model_identity`, and the values that the global reader has cached."""


class PartReader(StoreReader):
    """It scores with the global fit. Its prefilter only proposes candidates, and keeps the part's own fit."""

    def __init__(
        self, snapshot: Snapshot, where: Metadata | None, global_stats: GlobalStats, hidden: frozenset[int]
    ) -> None:
        super().__init__(snapshot, where, hidden)
        self._own, self._global_stats = StoreReader(snapshot, where, hidden), global_stats
        self.total_frames = global_stats.total_frames

    def cached(self, key: Hashable, make: Callable[[], Value]) -> Value:
        value: Value = (
            self._global_stats.models[key] if key in self._global_stats.models else super().cached(key, make)
        )
        return value

    def corpus_model(self, reranker: Reranker) -> Model:
        model: Model = self._global_stats.models[model_identity(reranker)] if reranker.fits_corpus else {}
        return model

    def scale_for_prefilter(self, role: Role, frames: Frames) -> Frames:
        return self._own.scale_for_prefilter(role, frames)

    def embedding_model(self, name: str) -> Model:
        return self._own.embedding_model(name)

    def neighbours(self, name: str, vectors: Floats, k: int, *, nprobe_scale: float = 1) -> Neighbours:
        return self._own.neighbours(name, vectors, k, nprobe_scale=nprobe_scale)

    @cached_property
    def _corpus(self) -> FittedFrames:
        global_stats, no_sample = self._global_stats, np.empty((0, 2), np.int64)
        return FittedFrames(
            self._snapshot,
            CorpusFit(global_stats.fit, global_stats.total_frames, no_sample, global_stats.scaling, {}),
        )


@contextmanager
def open_part_reader(
    store: Store, where: Metadata | None, global_stats: GlobalStats, hidden: frozenset[int] = frozenset()
) -> Iterator[PartReader]:
    with store.snapshot() as snapshot, serial_blas():
        yield PartReader(snapshot, where, global_stats, hidden)
