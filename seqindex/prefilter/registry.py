"""The kinds of vector that a feature set can declare in `embeddings`."""

from collections.abc import Callable, Mapping, Sequence

from seqindex.errors import UsageError
from seqindex.features.base import Features
from seqindex.prefilter.base import Embedding
from seqindex.prefilter.chunk_embeddings import Histograms, Summaries
from seqindex.prefilter.peak_grid import PeakRows
from seqindex.prefilter.shape_embedding import SEQUENCE_SHAPE, WINDOWS
from seqindex.prefilter.window_embedding import Windows

_KINDS: Mapping[str, Callable[[Features], Sequence[Embedding]]] = {
    "windows": lambda features: [Windows(features.weights)],
    "peaks": lambda _: [PeakRows()],
    "whole": lambda _: [SEQUENCE_SHAPE],
    "shapes": lambda _: WINDOWS,
    "summaries": lambda features: [Summaries(features.name, features.chunk_frames, features.chunk_frames)],
    "histograms": lambda features: [Histograms(features.name, features.chunk_frames, features.chunk_frames)],
}


def embeddings_of(features: Features) -> Mapping[str, Embedding]:
    if unknown := [kind for kind in features.embeddings if kind not in _KINDS]:
        raise UsageError(f"{features.name} has the embedding {unknown[0]!r}; expected {', '.join(_KINDS)}")
    return {each.name: each for kind in features.embeddings for each in _KINDS[kind](features)}
