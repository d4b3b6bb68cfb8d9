"""What a reranker is. Plugins see frames, and never the store."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from seqindex.arrays import Floats, Frames, Ints, Model
from seqindex.features.base import Role


class Chunk(NamedTuple):
    """A stored chunk that a candidate overlaps, with the reranker's model of it."""

    start_frame: int
    """Where the chunk starts, counted from the candidate's first frame. It can be negative."""
    frames: Frames
    model: Model


@dataclass(frozen=True)
class Candidate:
    """Read-only frames to compare with the query."""

    frames: Frames
    chunks: Callable[[], Sequence[Chunk]] = tuple
    """Loads or fits the chunk models, for a reranker that defines `fit_chunk`."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a reranker may know beyond the query."""

    features: str = "raw"
    model: Model = field(default_factory=dict)
    """What `fit_corpus` returned."""


class Fragment(NamedTuple):
    """A stretch of the query that aligns with a stretch of one candidate."""

    candidate: int
    query_frame: int
    path: Ints
    """The candidate's frame for each query frame, from `query_frame` on."""
    evidence: Floats
    """For each step of the path, how much it speaks for the two being the same sound."""


class Scorer(ABC):
    """A reranker that has been prepared for one query."""

    @abstractmethod
    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        """One distance for each candidate. One that is sure to exceed `limit` may be given as infinity."""

    def bound(self, candidates: Sequence[Candidate]) -> Floats:
        """For each candidate, a cheap value that its distance is never below."""
        return np.full(len(candidates), -np.inf)


class Aligner(Scorer):
    """A scorer that can also match parts of the query, which `find` turns into a confidence."""

    @abstractmethod
    def fragments(self, candidates: Sequence[Candidate], least: float) -> list[Fragment]:
        """The local alignments whose evidence adds up to `least` or more."""


@dataclass(frozen=True, kw_only=True)
class Reranker(ABC):
    """Subclass this as a frozen dataclass: its fields are the options."""

    reads: ClassVar[Role] = "alignment"

    @abstractmethod
    def prepare(self, query: Frames, context: Context) -> Scorer:
        """Do the work that depends on the query alone."""

    def fit_corpus(self, sample: Sequence[Frames]) -> Model:
        """Learn from a sample of chunks. The result comes back as `Context.model`."""
        return {}

    def fit_chunk(self, frames: Frames) -> Model:
        """Model one chunk. The result comes back through `Candidate.chunks`."""
        return {}
