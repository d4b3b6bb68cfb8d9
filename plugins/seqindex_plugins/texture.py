"""The default reranker of `similar`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from seqindex.descriptors.texture_embedding import embed, fit_embedding
from seqindex.plugin import Candidate, Context, Floats, Frames, Model, Reranker, Role, Scorer

_SIMILAR = 0.35


@dataclass(frozen=True, kw_only=True)
class Texture(Reranker):
    """Sounds like this: statistics of spectrum, tonality and rhythm, compared as the corpus groups them.

    The distance is 1 less a cosine: 0 for the same sound, and about 1 for two unrelated ones.
    Sounds are similar up to 0.35.
    """

    reads: ClassVar[Role] = "timbre"
    prefilter: ClassVar[str] = "embeddings"

    def fit_corpus(self, sample: Sequence[Frames], context: Context) -> Model:
        return fit_embedding(sample, context.features, context.labels)

    def prepare(self, query: Frames, context: Context) -> Scorer:
        return _Scorer(embed([query], context.features, context.model)[0], context)


@dataclass(frozen=True)
class _Scorer(Scorer):
    point: Floats
    context: Context

    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        spans = [candidate.frames for candidate in candidates]
        distances: Floats = np.maximum(
            1 - embed(spans, self.context.features, self.context.model) @ self.point, 0
        )
        return distances

    def threshold(self) -> float:
        return _SIMILAR
