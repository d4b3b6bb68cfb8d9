"""All that the author of a reranker needs. `seqindex.testing` checks what they make of it."""

from seqindex.base.types import Floats, Frames, Ints, Model
from seqindex.features.base import Role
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
    "Candidate",
    "CandidateSet",
    "Chunk",
    "Context",
    "Floats",
    "Frames",
    "Hits",
    "Ints",
    "Locator",
    "Model",
    "Reranker",
    "Role",
    "Scorer",
]
