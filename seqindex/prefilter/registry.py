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
    "paa": lambda _: [],  # Coarse DTW, for matches that need not be copies, reads the frames themselves.
    "shapes": lambda _: WINDOWS,
    "summaries": lambda each: [Summaries(each.has_timbre, each.chunk_frames, each.chunk_frames)],
    "histograms": lambda each: [Histograms(each.has_timbre, each.chunk_frames, each.chunk_frames)],
}


def embeddings_of(features: Features) -> Mapping[str, Embedding]:
    if unknown := [kind for kind in features.embeddings if kind not in _KINDS]:
        raise UsageError(f"{features.name} has the embedding {unknown[0]!r}; expected {', '.join(_KINDS)}")
    return {each.name: each for kind in features.embeddings for each in _KINDS[kind](features)}
