"""Storing a reranker's models, so that queries need not fit them."""

from seqindex.base.threads import cores, ordered_map, serial_blas
from seqindex.base.types import Model
from seqindex.errors import UsageError
from seqindex.ingest.indexing import update_segments
from seqindex.reader import open_reader
from seqindex.reports import OnProgress, Progress
from seqindex.reranking.contract import Reranker
from seqindex.store.store import Store
from seqindex.store.writer import writing


def fit_reranker(store: Store, reranker: Reranker, *, progress: OnProgress | None = None) -> int:
    """Fit and store the models that are missing, committing as it goes. Returns how many that was."""
    if not (reranker.fits_corpus or reranker.fits_chunks):
        raise UsageError(f"{type(reranker).__name__} has no models to store: it works without `fit`")
    with writing(store) as writer, serial_blas():
        update_segments(writer, workers=cores())
        with open_reader(store) as reader:
            key, fitted = reader.corpus_model_key(reranker), 0
            if reranker.fits_corpus and len(reader.ids) and not reader.stores(key):
                writer.put(key, dict(reader.corpus_model(reranker)))
                fitted += 1
            counts = -(-reader.lengths // store.features.chunk_frames) * reranker.fits_chunks
            chunks = (
                (id, chunk)
                for id, count in zip(reader.ids.tolist(), counts, strict=True)
                for chunk in range(count)
            )

        def fit(chunk: tuple[int, int]) -> tuple[str, bytes, Model | None]:
            with open_reader(store) as reader:
                key = reader.chunk_model_key(reranker, *chunk)
                model = None if reader.stores(key) else reader.chunk_model(reranker, *chunk)
                return reader.source(chunk[0]).name, key, model

        total = int(counts.sum())
        for done, (name, key, model) in enumerate(ordered_map(fit, chunks, workers=cores()), 1):
            if model is not None:
                writer.put(key, dict(model))
                fitted += 1
            writer.commit_if_due()
            if progress:
                progress(Progress(done, total, name))
    return fitted
