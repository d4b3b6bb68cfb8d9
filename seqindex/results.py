"""What searches return."""

from __future__ import annotations

import html
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Literal

from seqindex.base.extras import import_extra
from seqindex.base.plain import plain
from seqindex.base.text import printable
from seqindex.errors import UsageError

if TYPE_CHECKING:
    from datetime import datetime

    import pandas
    from matplotlib.axes import Axes

    from seqindex.base.types import Floats

NOTEBOOK_ROWS = 50

_OPTIONAL_COLUMNS = ("id", "time", "tempo", "pitch", "stream")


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
    id: Any = field(default=None, kw_only=True, repr=False)
    """From `Index.rerank`, this is the key of the row that the match answers for."""
    time: datetime | None = field(default=None, kw_only=True, compare=False, repr=False)
    """When the span was recorded, or when an airing began, with its offset from UTC. None if unknown."""
    tempo: float | None = field(default=None, kw_only=True, compare=False, repr=False)
    """The query's tempo as a ratio to the source's: 1.08 for a record that is played 8% fast."""
    pitch: float | None = field(default=None, kw_only=True, compare=False, repr=False)
    """The query's pitch as a ratio to the source's."""
    continuation: tuple[Occurrence, ...] = field(default=(), kw_only=True, compare=False, repr=False)
    """The parts that lie in the following files, where the sound runs past the end of its own."""

    @classmethod
    def json_fields(cls) -> tuple[str, ...]:
        """Return the keys of `to_dict`. Keyword-only fields come last, so CSV columns keep their order."""
        ordered = sorted(fields(cls), key=lambda each: (each.kw_only, each.name == "metadata"))
        return tuple(each.name for each in ordered if each.name not in ("alignment", "id", "stream"))

    def to_dict(self, *, alignment: bool = False) -> dict[str, Any]:
        """Return the fields that `--json` prints, in types that `json.dumps` takes.

        The `id` is there only if the match has one, and the `alignment` only on request.
        """
        names = [*self.json_fields(), *["id"] * (self.id is not None), *["alignment"] * alignment]
        return dict(plain({name: getattr(self, name) for name in names}))

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draw the alignment with matplotlib, over the straight line that a steady tempo would give."""
        if (alignment := self.alignment) is None:
            raise UsageError(
                "this match has no alignment: use a reranker that aligns, such as dtw, and in `rerank` "
                "pass alignments=True"
            )
        if axes is None:
            axes = import_extra("matplotlib.pyplot", extra="plot").figure().add_subplot()
        axes.plot(alignment[:, 1], alignment[:, 0])
        axes.plot(alignment[[0, -1], 1], alignment[[0, -1], 0], color="grey", linestyle=":", zorder=1)
        axes.set_xlabel(f"time in {printable(PurePath(str(self.source)).name)}", parse_math=False)
        axes.set_ylabel("time in the query")
        return axes


@dataclass(frozen=True)
class Airing(Match):
    """A clip that was heard in a stream. The clip is the `source`, and the stream the query."""

    share: float = 1.0
    """The seconds of the clip that were really there, over its length."""
    missing: tuple[tuple[float, float], ...] = field(default=(), kw_only=True)
    """The (start, end) spans of the clip that were not there, in seconds."""
    complete: bool = field(default=False, kw_only=True)
    """Whether this very version of the clip was there from start to end."""
    stream: str | None = field(default=None, kw_only=True, compare=False, repr=False)
    """The name of the feed, or the file in which the airing began. None for a stream that has no name."""


@dataclass(frozen=True)
class StreamEvent:
    """Something that happened to a stream. An outage or dead air is told when it begins and when it ends."""

    stream: str | None
    position: float
    """The seconds of the stream's sound that came before it."""
    time: datetime | None
    """When it began."""
    kind: Literal["outage", "dead_air", "ended", "failed"]
    duration: float | None = None
    """The seconds that an outage or dead air lasted. None while it goes on."""
    cause: str | None = None


@dataclass(frozen=True)
class ClipSummary:
    """The airings of one clip, in time order. A clip that never aired has none."""

    source: str
    airings: tuple[Airing, ...]

    @property
    def complete(self) -> int:
        return sum(airing.complete for airing in self.airings)

    @property
    def incomplete(self) -> int:
        return len(self.airings) - self.complete


@dataclass(frozen=True)
class Occurrence:
    """A span of a source, in seconds."""

    source: str
    start: float
    end: float


@dataclass(frozen=True)
class Repeat:
    """Sound that occurs more than once, with its length in seconds and all its occurrences."""

    length: float
    occurrences: tuple[Occurrence, ...]
    nested: bool = False
    """Whether it is a loop that only occurs inside one longer repeat."""


@dataclass(frozen=True)
class Effort:
    """How many candidates a search fetched, pruned by a bound, and scored."""

    fetched: int = 0
    pruned: int = 0
    scored: int = 0

    def __add__(self, other: Effort) -> Effort:
        return Effort(self.fetched + other.fetched, self.pruned + other.pruned, self.scored + other.scored)


class Matches(list[Match]):
    """Matches, best first, with the `effort` that finding them took."""

    def __init__(self, matches: Iterable[Match] = (), effort: Effort | None = None) -> None:
        super().__init__(matches)
        self.effort = effort or Effort()

    def to_pandas(self) -> pandas.DataFrame:
        """One row a match. Each key of the sources' metadata is a column, such as `metadata.station`."""
        shown = self._columns()
        rows = [
            {name: getattr(match, name) for name in shown}
            | {f"metadata.{key}": value for key, value in match.metadata.items()}
            for match in self
        ]
        columns = dict.fromkeys([*shown, *(column for row in rows for column in row)])
        frame = import_extra("pandas", extra="pandas").DataFrame(rows, columns=list(columns), dtype=object)
        # Sources stay objects: pandas' own string type cannot hold a file name that is not UTF-8.
        return frame.assign(**{name: frame[name].infer_objects() for name in columns if name != "source"})

    def _repr_html_(self) -> str:
        columns = self._columns()
        head = "".join(f"<th>{column}</th>" for column in columns)
        rows = (
            "".join(_html_cell(getattr(match, name)) for name in columns) for match in self[:NOTEBOOK_ROWS]
        )
        shown = f"the first {NOTEBOOK_ROWS} of " if len(self) > NOTEBOOK_ROWS else ""
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><thead><tr>{head}</tr></thead><tbody>'
            f"{''.join(f'<tr>{row}</tr>' for row in rows)}</tbody></table>"
            f"<p>{shown}{len(self):,} {'match' if len(self) == 1 else 'matches'}</p>"
        )

    def _columns(self) -> list[str]:
        """Return the fields that every match has, and the optional ones that some of these have."""
        usual = [each.name for each in fields(type(self[0]) if self else Match) if each.repr]
        return usual + [
            name
            for name in _OPTIONAL_COLUMNS
            if any(getattr(match, name, None) is not None for match in self)
        ]


def _html_cell(value: object) -> str:
    text = "" if value is None else f"{value:.3f}" if isinstance(value, float) else printable(value)
    return f"<td>{html.escape(text)}</td>"
