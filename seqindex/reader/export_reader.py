"""The reader behind exported vectors. It sees the frames through a fit that refitting leaves alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from seqindex.base.threads import serial_blas
from seqindex.base.types import Model
from seqindex.prefilter.exported import Exported, exported_embeddings
from seqindex.reader.corpus_fit import FittedFrames
from seqindex.reader.store_reader import StoreReader
from seqindex.store import encoding, history
from seqindex.store.metadata import Metadata
from seqindex.store.schema import CorpusFit
from seqindex.store.store import Store


@contextmanager
def open_export_reader(store: Store, where: Metadata | None = None) -> Iterator["ExportReader"]:
    with store.snapshot() as snapshot, serial_blas():
        yield ExportReader(snapshot, where)


class ExportReader(StoreReader):
    """Until an export pins a fit, this uses the index's current one. It is not for searching."""

    @property
    def is_pinned(self) -> bool:
        return self._snapshot.transaction.get(encoding.EXPORT_FIT) is not None

    @property
    def position(self) -> str:
        return history.position(self._snapshot)

    def changes_since(self, position: str) -> list[history.Change] | None:
        return history.changes_since(self._snapshot, position)

    def needs_fit(self, embedding: Exported) -> bool:
        return embedding.fitted or self.features.tracks["timbre"].standardised

    def identity(self, embedding: Exported) -> str:
        """Return a text that is the same for all vectors that can be compared with each other."""
        return f"{embedding.name}-{self.fit}" if self.needs_fit(embedding) else embedding.name

    def model(self, embedding: Exported) -> Model:
        return self.embedding_model(embedding.name) if embedding.fitted else {}

    def fit_to_pin(self) -> CorpusFit:
        """Return as much of the index's current fit as exported vectors need."""
        current = self.unfiltered._corpus
        names = [each.name for each in exported_embeddings(self.features).values() if each.fitted]
        models = {name: current.model(self.embeddings[name]) for name in names}
        return current.fit._replace(sample=current.fit.sample[:0], models=models)

    @cached_property
    def _corpus(self) -> FittedFrames:
        snapshot = self._snapshot
        if not self.is_pinned:
            return self.unfiltered._corpus
        fit = snapshot.commit.cache.get(
            "export fit", lambda: CorpusFit(*snapshot.record(encoding.EXPORT_FIT))
        )
        return FittedFrames(snapshot, fit)
