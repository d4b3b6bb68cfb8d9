"""What an index holds and what a search returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from seqindex.plotting import plot_alignment

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from seqindex.base.types import Floats


@dataclass(frozen=True)
class Source:
    """One recording or array in an index."""

    id: int
    name: str
    """A file's absolute path, or the name that the caller gave."""
    frames: int
    rate: float | None
    """Frames a second. None for an array that was given no rate."""
    duration: float
    """Seconds, or frames where there is no rate."""
    metadata: Mapping[str, Any] = field(hash=False)


@dataclass(frozen=True)
class Match:
    """A span of a source, and the span of the query that it matches.

    Times are seconds, or frames for arrays that have no rate.
    """

    source: str
    start: float
    end: float
    query_start: float
    query_end: float
    distance: float
    """The reranker's measure. Smaller is better."""
    confidence: float | None = None
    """From 0 to 1, where the reranker is calibrated."""
    metadata: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    alignment: Floats | None = field(default=None, compare=False, repr=False)
    """Rows of (time in the query, time in the source), where the reranker aligns."""
    id: int | None = field(default=None, kw_only=True, repr=False)
    """From `Index.rerank` only: the id in `Vectors.ids` that this match answers for."""

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draw the alignment, with matplotlib."""
        return plot_alignment(self.alignment, self.source, axes)


@dataclass(frozen=True)
class Airing(Match):
    """A clip that was heard in a stream. The clip is the `source`, and the stream the query."""

    share: float = 1.0
    """How much of the clip was played, from 0 to 1."""


@dataclass(frozen=True)
class Occurrence:
    """A span of a source, in seconds."""

    source: str
    start: float
    end: float


@dataclass(frozen=True)
class Repeat:
    """Sound that occurs more than once, with its length in seconds and every place where it does."""

    length: float
    occurrences: tuple[Occurrence, ...]


@dataclass(frozen=True)
class Effort:
    """How many candidates a search fetched, pruned by a bound, and scored."""

    fetched: int = 0
    pruned: int = 0
    scored: int = 0

    def __add__(self, other: Effort) -> Effort:
        return Effort(self.fetched + other.fetched, self.pruned + other.pruned, self.scored + other.scored)
