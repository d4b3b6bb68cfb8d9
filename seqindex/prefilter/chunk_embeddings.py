"""The vectors by which `similar` picks candidates: one summary and one histogram for each chunk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from seqindex.base.types import Floats, Frames, Model
from seqindex.descriptors.codebook import histograms, train_codebook
from seqindex.descriptors.scaling import fit_scaling, scaled
from seqindex.descriptors.texture_embedding import embed, fit_embedding
from seqindex.features.base import Role

_CODEWORDS = 64


@dataclass(frozen=True)
class ChunkEmbedding:
    """An embedding that gives one vector for each chunk."""

    has_timbre: bool
    hop_frames: int
    span_frames: int

    name: ClassVar[str]
    reads: ClassVar[Role] = "timbre"
    coarse: ClassVar[bool] = False

    @property
    def fitted(self) -> bool:
        return True

    def embed(self, sequences: Sequence[Frames], model: Model) -> Floats:
        hop, span = self.hop_frames, self.span_frames
        chunks = [each[start : start + span] for each in sequences for start in range(0, len(each), hop)]
        return self.embed_spans(chunks, model)

    def embed_spans(self, spans: Sequence[Frames], model: Model) -> Floats:
        """Return one vector for each span, of whatever length."""
        raise NotImplementedError


class Summaries(ChunkEmbedding):
    """The embedding of texture statistics."""

    name = "textures"

    @property
    def fitted(self) -> bool:
        return not self.has_timbre

    def fit(self, sample: Sequence[Frames]) -> Model:
        return fit_embedding(sample, self.has_timbre)

    def embed_spans(self, spans: Sequence[Frames], model: Model) -> Floats:
        return embed(spans, self.has_timbre, model).astype(np.float32)


class Histograms(ChunkEmbedding):
    """The roots of histograms over an LBG codebook, so that Euclidean distance is Hellinger's."""

    name = "histograms"

    def fit(self, sample: Sequence[Frames]) -> Model:
        scaling = fit_scaling(sample, self.has_timbre)
        frames = np.concatenate(scaled(sample, self.has_timbre, scaling))
        return {**scaling, "codebook": train_codebook(frames, _CODEWORDS)}

    def embed_spans(self, spans: Sequence[Frames], model: Model) -> Floats:
        shares = histograms(scaled(spans, self.has_timbre, model), model["codebook"])
        return np.sqrt(shares).astype(np.float32)
