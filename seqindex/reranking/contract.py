"""What a reranker is. Plugins see frames, and never the store."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from seqindex.base.types import Floats, Frames, Ints, Model
from seqindex.features.base import Role


class Chunk(NamedTuple):
    """A stored chunk that a candidate overlaps, with the reranker's model of it."""

    start_frame: int
    """Where the chunk starts, counted from the candidate's first frame. It can be negative."""
    frames: Frames
    model: Model


class Candidate(NamedTuple):
    """At least one frame to compare with the query: float32 or float64, and not to be written to."""

    frames: Frames
    chunks: Callable[[], Sequence[Chunk]] = tuple
    """Loads or fits the chunk models, in order, for a reranker that defines `fit_chunk`."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a reranker may know beyond the query."""

    features: str = "raw"
    model: Model = field(default_factory=dict)
    """What `fit_corpus` returned."""
    labels: Sequence[str | None] = ()
    """For `fit_corpus`, when a search asks to learn from labels: the class of each chunk of the sample."""


class Scorer(ABC):
    """A reranker that has been prepared for one query."""

    @abstractmethod
    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        """One distance for each candidate. One that is sure to exceed `limit` may be given as infinity."""

    def bound(self, candidates: Sequence[Candidate]) -> Floats:
        """For each candidate, a cheap value that its distance is never below, even by rounding."""
        return np.full(len(candidates), -np.inf)

    def threshold(self) -> float | None:
        """The distance up to which a candidate counts as similar, for `max_distance="auto"`."""
        return None

    def path(self, frames: Frames) -> Ints | None:
        """The alignment behind the distance of `frames`, as rows of (query frame, candidate frame)."""
        return None


class Hits(NamedTuple):
    """Half-open spans inside a batch of candidates, as parallel arrays."""

    candidates: Ints
    start_frames: Ints
    end_frames: Ints
    distances: Floats


class Locator(Scorer):
    """A scorer whose distance is that of the best span inside the candidate."""

    reach_frames: int
    """No span is longer than this."""

    @abstractmethod
    def locate(self, candidates: Sequence[Candidate], limit: float) -> Hits:
        """The best span that ends at each frame, wherever its distance is finite and within `limit`."""

    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        hits, best = self.locate(candidates, limit), np.full(len(candidates), np.inf)
        np.minimum.at(best, hits.candidates, hits.distances)
        return best


@dataclass(frozen=True, kw_only=True)
class Reranker(ABC):
    """Subclass this as a frozen dataclass: its fields are the options."""

    reads: ClassVar[Role] = "alignment"
    prefilter: ClassVar[str] = "both"
    """How `similar` picks candidates for it unless told: "histograms", "embeddings" or "both"."""

    @abstractmethod
    def prepare(self, query: Frames, context: Context) -> Scorer:
        """Do the work that depends on the query alone."""

    def fit_corpus(self, sample: Sequence[Frames], context: Context) -> Model:
        """Learn from a sample of chunks. The result comes back as `Context.model`."""
        return {}

    def fit_chunk(self, frames: Frames, context: Context) -> Model:
        """Model one chunk. The result comes back through `Candidate.chunks`."""
        return {}

    @property
    def model_key(self) -> str:
        """Equal for rerankers that fit the same models. Override it to leave out options that only score."""
        return f"{type(self).__module__}.{self!r}"

    @property
    def fits_corpus(self) -> bool:
        return type(self).fit_corpus is not Reranker.fit_corpus

    @property
    def fits_chunks(self) -> bool:
        return type(self).fit_chunk is not Reranker.fit_chunk
