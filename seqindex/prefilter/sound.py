"""The vectors by which `similar` picks candidates: one summary and one histogram for each chunk."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqindex.arrays import Floats, Frames, Model
from seqindex.features.base import Features, Role
from seqindex.prefilter.base import Embedding


@dataclass(frozen=True)
class _Pooled:
    name: str
    hop_frames: int
    span_frames: int
    reads: Role = "timbre"
    fitted: bool = True

    def fit(self, sample: Sequence[Frames]) -> Model:
        return {"mean": np.concatenate(sample).mean(0)}

    def embed(self, frames: Frames, model: Model) -> Floats:
        chunks = np.split(frames - model["mean"], range(self.hop_frames, len(frames), self.hop_frames))
        return np.array([np.concatenate([chunk.mean(0), chunk.std(0)]) for chunk in chunks], np.float32)


def sound_embeddings(features: Features) -> list[Embedding]:
    return [
        _Pooled(name, features.chunk_frames, features.chunk_frames) for name in ("summaries", "histograms")
    ]
