"""Which vectors an index derives from its frames."""

from collections.abc import Mapping

from seqindex.features.base import AudioFeatures, Features
from seqindex.features.default import DefaultFeatures
from seqindex.prefilter.base import Embedding
from seqindex.prefilter.chunk_embeddings import sound_embeddings
from seqindex.prefilter.shape_embedding import shape_embeddings
from seqindex.prefilter.window_embedding import Windows


def embeddings_of(features: Features) -> Mapping[str, Embedding]:
    in_order: list[Embedding] = (
        [Windows(features.weights)] if isinstance(features, DefaultFeatures) else shape_embeddings(features)
    )
    pooled = sound_embeddings(features) if isinstance(features, AudioFeatures) else []
    return {embedding.name: embedding for embedding in in_order + pooled}
