"""All that the author of a reranker or an extractor needs. `seqindex.testing` checks what they make of it."""

from seqindex.base.types import SAMPLE_RATE, Floats, Frames, Ints, Model, Samples
from seqindex.features.base import Role, Track
from seqindex.features.extractor import Extractor
from seqindex.reranking.contract import (
    Candidate,
    CandidateSet,
    Chunk,
    Context,
    Hits,
    Locator,
    Reranker,
    Scorer,
)

__all__ = [
    "SAMPLE_RATE",
    "Candidate",
    "CandidateSet",
    "Chunk",
    "Context",
    "Extractor",
    "Floats",
    "Frames",
    "Hits",
    "Ints",
    "Locator",
    "Model",
    "Reranker",
    "Role",
    "Samples",
    "Scorer",
    "Track",
]
