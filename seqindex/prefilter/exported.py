"""The embeddings whose vectors another database may hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from seqindex.base.types import Floats, Frames, Model
from seqindex.descriptors.linear import mean_and_deviation
from seqindex.errors import UsageError
from seqindex.features.base import Features
from seqindex.prefilter.chunk_embeddings import ChunkEmbedding, Summaries
from seqindex.prefilter.registry import embeddings_of

_VALUES = 128
_MAX_COSINES = 32
_BLOCK_FRAMES = 1 << 14


@dataclass(frozen=True)
class Cosines:
    """The first coefficients of each dimension's cosine transform, over a span stretched to a length of 1.

    Nothing is fitted, so a span has the same vector in any index. For spans of one length, the distance
    between vectors is a lower bound on the root mean square distance between their frames.
    """

    name: str
    normalize: bool = False
    fitted = False

    def embed_spans(self, spans: Sequence[Frames], model: Model) -> Floats:
        return np.array([self._coefficients(frames) for frames in spans], np.float32)

    def _coefficients(self, frames: Frames) -> Floats:
        length, dims = frames.shape
        if self.normalize:
            mean, deviation = mean_and_deviation(frames)
            frames = (frames - mean) / deviation
        # The mean of a normalised span is always 0, so its coefficients start at the next one.
        orders = np.arange(np.clip(_VALUES // dims, 1, _MAX_COSINES))[:, None] + self.normalize
        coefficients = np.zeros((len(orders), dims))
        for first in range(0, length, _BLOCK_FRAMES):
            block = frames[first : first + _BLOCK_FRAMES]
            edges = np.arange(first, first + len(block) + 1) / length
            coefficients += np.diff(edges * np.sinc(orders * edges)) @ block
        return np.ravel(coefficients * np.where(orders, np.sqrt(2), 1))


Exported: TypeAlias = ChunkEmbedding | Cosines


def exported_embeddings(features: Features) -> Mapping[str, Exported]:
    """Return the embeddings by the names that callers use, with the default first."""
    for_sound: dict[str, Exported] = {
        "summaries" if isinstance(each, Summaries) else name: each
        for name, each in embeddings_of(features).items()
        if isinstance(each, ChunkEmbedding)
    }
    return for_sound or {"shapes": Cosines("cosines"), "normalized": Cosines("normalized", normalize=True)}


def exported_embedding(features: Features, name: str | None) -> Exported:
    embeddings = exported_embeddings(features)
    if name not in (None, *embeddings):
        raise UsageError(f"embedding is {name!r}; this index can export: {', '.join(embeddings)}")
    return embeddings[name or next(iter(embeddings))]
