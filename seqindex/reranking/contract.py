"""What a reranker is. Plugins see frames, and never the store."""

import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from zlib import crc32

import numpy as np

from seqindex.base.types import Floats, Frames, Ints, Model
from seqindex.features.base import Features, Role

_WINDOWS_PER_BATCH = 64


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

    def span(self, start: int, end: int) -> "Candidate":
        """Return these frames of the candidate, with the chunks that they overlap."""

        def chunks() -> list[Chunk]:
            moved = (chunk._replace(start_frame=chunk.start_frame - start) for chunk in self.chunks())
            return [chunk for chunk in moved if -len(chunk.frames) < chunk.start_frame < end - start]

        return Candidate(self.frames[start:end], chunks)


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a reranker may know beyond the query."""

    features: str = "raw"
    """The name of the feature set."""
    has_timbre: bool = False
    """Whether timbre frames have the layout of the default set, which tells their level."""
    model: Model = field(default_factory=dict)
    """What `fit_corpus` returned."""
    labels: Sequence[str | None] = ()
    """For `fit_corpus`, when a search asks to learn from labels: the class of each chunk of the sample."""

    @classmethod
    def of(cls, features: Features, **fields: Any) -> "Context":
        return cls(features=features.name, has_timbre=features.has_timbre, **fields)


class Scorer(ABC):
    """A reranker that has been prepared for one query."""

    @abstractmethod
    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        """Return a distance for each candidate. One that is sure to exceed `limit` may be infinite."""

    def bound(self, candidates: Sequence[Candidate]) -> Floats:
        """Return, for each candidate, a cheap value that its distance is never below, even by rounding."""
        return np.full(len(candidates), -np.inf)

    def slide(self, candidate: Candidate, length: int, limit: float) -> Floats:
        """Score the window of `length` frames, which is the query's, that starts at each frame.

        Override this where neighbouring windows can share their work.
        """
        candidate = candidate._replace(chunks=cache(candidate.chunks))
        distances = np.full(len(candidate.frames) - length + 1, np.inf)
        for first in range(0, len(distances), _WINDOWS_PER_BATCH):
            starts = range(first, min(first + _WINDOWS_PER_BATCH, len(distances)))
            windows = [candidate.span(start, start + length) for start in starts]
            kept = np.flatnonzero(np.asarray(self.bound(windows)) <= limit)
            if len(kept):
                distances[first + kept] = self.score([windows[at] for at in kept.tolist()], limit)
        return distances

    def threshold(self) -> float | None:
        """Return the distance up to which a candidate counts as similar, for `max_distance="auto"`."""
        return None

    def path(self, frames: Frames) -> Ints | None:
        """Return the alignment behind the distance of `frames`, as rows of (query frame, candidate frame)."""
        return None


class CandidateSet(ABC):
    """Candidates that a reranker has prepared for many queries."""

    @abstractmethod
    def score(self, queries: Sequence[Frames], k: int, limit: float) -> tuple[Floats, Ints]:
        """Return `(queries, candidates)` distances, and for each query how many candidates were not pruned.

        A distance may be infinite if it is sure to exceed `limit`, or `k` others of its query.
        """


class Hits(NamedTuple):
    """Half-open spans inside a batch of candidates, as parallel arrays."""

    candidates: Ints
    start_frames: Ints
    end_frames: Ints
    distances: Floats

    @classmethod
    def joined(cls, parts: Sequence["Hits"] = ()) -> "Hits":
        """Return the hits of all the parts, in order."""
        nothing = (*[np.empty(0, np.int64)] * 3, np.empty(0))
        return cls(*(np.concatenate(column) for column in zip(nothing, *parts, strict=True)))

    def taken(self, rows: Ints | slice) -> "Hits":
        return Hits(
            self.candidates[rows], self.start_frames[rows], self.end_frames[rows], self.distances[rows]
        )

    def within(self, limit: float) -> "Hits":
        """Return the hits whose distance is finite and at most `limit`."""
        kept = (self.distances <= limit) & (self.distances < np.inf)
        return self if kept.all() else self.taken(np.flatnonzero(kept))

    def ranked(self, k: int | None) -> "Hits":
        """Return the `k` best, best first. Ties go to the earlier candidate, then to the earlier end."""
        return self.taken(np.lexsort((self.end_frames, self.candidates, self.distances))[:k])


class Locator(Scorer):
    """A scorer whose distance is that of the best span inside the candidate."""

    reach_frames: int
    """No span is longer than this."""
    margin_frames = 0
    """A distance depends on no frame further than this after the span's end, or than the reach before it."""

    @abstractmethod
    def locate(self, candidates: Sequence[Candidate], limit: float) -> Hits:
        """Return the best span that ends at each frame, where its distance is finite and within `limit`."""

    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        hits, best = self.locate(candidates, limit), np.full(len(candidates), np.inf)
        np.minimum.at(best, hits.candidates, hits.distances)
        return best


@dataclass(frozen=True, kw_only=True)
class Reranker(ABC):
    """Subclass this as a frozen dataclass: its fields are the options."""

    reads: ClassVar[Role] = "alignment"
    version: ClassVar[int | str] = 1
    """Stored models are used only by the version that fitted them.

    A class that sets none gets a checksum of its code, so that any edit to its file retires its models.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "version" not in vars(cls):
            cls.version = f"{cls.version}.{_code_checksum(cls):x}"

    @property
    def prefilter(self) -> str | None:
        """The prefilter of an audio index that suits this reranker: "histograms", "embeddings" or "both".

        With None, and no `proxy`, everything is scored.
        """
        return None

    @property
    def proxy(self) -> "Reranker | None":
        """A `dtw` that finds near whatever this reranker does, and so may choose its candidates.

        With None, no prefilter can hide a match from it in an index of arrays: everything is scored.
        """
        return None

    @abstractmethod
    def prepare(self, query: Frames, context: Context) -> Scorer:
        """Do the work that depends on the query alone."""

    def prepare_candidates(self, candidates: Sequence[Frames]) -> CandidateSet | None:
        """Do the work that depends on the candidates alone, if that makes many queries quicker."""
        return None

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


def model_identity(reranker: Reranker) -> tuple[str, Role, int | str]:
    """Return a value that is equal for two rerankers only if they fit the same models."""
    return reranker.model_key, reranker.reads, reranker.version


def _code_checksum(cls: type) -> int:
    """Sum up a class's file, and its methods too, since a class in a notebook has no file."""
    methods = [each.__code__ for each in vars(cls).values() if inspect.isfunction(each)]
    code = [
        (each.co_code, each.co_names, [value for value in each.co_consts if not inspect.iscode(value)])
        for each in methods
    ]
    path = Path(getattr(sys.modules.get(cls.__module__), "__file__", None) or "")
    return crc32(path.read_bytes() if path.is_file() else b"", crc32(ascii(code).encode()))
