"""A reranker's corpus model, fitted with the classes that the user's metadata gives to some sources."""

from collections import defaultdict

import numpy as np

from seqindex.base.types import Frames, Model
from seqindex.errors import UsageError
from seqindex.reader import IndexReader
from seqindex.reranking.contract import Context, Reranker, model_identity
from seqindex.search.similarity.passages import Passages

_LABELLED_CHUNKS = 2048
_MIN_CHUNKS_PER_CLASS = 4


def labelled_model(reader: IndexReader, reranker: Reranker, key: str) -> Model:
    """Fit the model to the labels of the whole index, also those outside the filter of the search."""
    if not reranker.fits_corpus:
        raise UsageError(f"labels is {key!r}, but {type(reranker).__name__} learns nothing; leave it out")

    def fit() -> Model:
        labelled = _labelled_chunks(reader.unfiltered, reranker, key)
        sample = reader.sample(reranker.reads)
        labels = [None] * len(sample) + [label for label, _ in labelled]
        context = Context.of(reader.features, labels=labels)
        return reranker.fit_corpus(sample + [frames for _, frames in labelled], context)

    return reader.cached(("labels", key, model_identity(reranker)), fit)


def _labelled_chunks(reader: IndexReader, reranker: Reranker, key: str) -> list[tuple[str, Frames]]:
    """Draw a seeded sample of labelled chunks, with equal room for each class."""
    classes = defaultdict(list)
    for id in reader.ids.tolist():
        if (label := reader.source(id).metadata.get(key)) is not None:
            classes[str(label)].append(id)
    if len(classes) < 2:
        raise UsageError(
            f"the metadata key {key!r} has {len(classes)} different values; expected 2 or more to learn "
            f"from: add sources with --meta {key}=CLASS"
        )
    passages, random = Passages(reader), np.random.default_rng(0)
    room = max(_LABELLED_CHUNKS // len(classes), _MIN_CHUNKS_PER_CLASS)
    labels, spans = [], []
    for label, ids in sorted(classes.items()):
        counts = np.array([passages.count(id) for id in ids])
        ends = counts.cumsum()
        for pick in np.sort(random.choice(ends[-1], min(room, ends[-1]), replace=False)):
            position = ends.searchsorted(pick, side="right")
            passage = ids[position], int(pick - ends[position] + counts[position])
            labels.append(label)
            spans.append(passages.span(passage))
    return list(zip(labels, reader.spans(reranker.reads, spans), strict=True))
