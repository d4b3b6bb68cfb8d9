"""The options that the routes take, and the answers as OpenAPI describes them."""

import dataclasses
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import BaseModel, Field, create_model

from seqindex import AddReport, Airing, Effort, Info, Match, Source, StreamEvent
from seqindex.base import limits
from seqindex_tools.server.limits import PAGE_SOURCES, SOUND_SECONDS

Pairs = list[Annotated[str, Field(pattern="^[^=]+=")]]
Where = Annotated[
    Pairs, Field(description="KEY=VALUE: only sources with this metadata. Repeat a key for several values.")
]
Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS)]
Track = Annotated[int | None, Field(ge=1, description="Which sound track of the file, counted from 1.")]
MinConfidence = Annotated[
    float | None, Field(ge=0, le=1, description="Lower finds more, with more risk. Default: 0.5.")
]


class Options(BaseModel, extra="forbid", allow_inf_nan=False):
    """An unknown option is an error, so that a misspelt one is never ignored."""


class QueryOptions(Options):
    name: Name = Field("upload", description="What the answer calls the query. It is never opened.")
    where: Where = []
    track: Track = None


class SearchOptions(QueryOptions):
    k: int | None = Field(None, ge=1, le=limits.K, description="How many matches for each query.")
    reranker: str | None = Field(None, description="NAME[:KEY=VALUE,...], one of `seqindex rerankers`.")
    max_distance: float | Literal["auto"] | None = Field(None, description="Only matches this near.")
    exact: bool = Field(False, description="Skip the prefilter: the answer of a full scan.")
    prefilter: str | None = Field(None, description="histograms, embeddings or both.")
    alignment: bool = Field(False, description="Add the alignment of each match.")


class FindOptions(SearchOptions):
    min_confidence: MinConfidence = None
    since: str | None = Field(None, description="Only from this date or time on, as in 2026-03-29T18:00.")
    until: str | None = Field(None, description="Only up to the end of this date, or before this time.")
    overlap: float | None = Field(None, ge=0, lt=1, description="How much two matches by distance may share.")


class SpanOptions(Options):
    start: float = Field(0, ge=0, le=1e9, description="Where the span of `source` starts, in seconds.")
    end: float | None = Field(None, gt=0, description=f"Where it ends, at most {SOUND_SECONDS} s later.")


class SimilarOptions(SearchOptions, SpanOptions):
    source: Name | None = Field(None, description="An indexed source to take as the query, with no body.")
    together: bool = Field(False, description="Take the files of a form as examples of one sound.")
    per_source: int | None = Field(None, ge=1, le=limits.K, description="Spans that one recording may give.")
    labels: str | None = Field(None, description="Sharpen by the classes under this key of the metadata.")


class MonitorOptions(QueryOptions):
    min_confidence: MinConfidence = None
    clock: str | None = Field(None, description="A strptime pattern for the start time in `name`.")
    timezone: str | None = Field(
        None, description="The IANA zone of `clock`, and of the times in the answer."
    )
    events: bool = Field(False, description="Add a line for each outage, for dead air, and for the end.")
    dead_air: float | None = Field(None, gt=0, description="The shortest silence to report. Default: 5 s.")


class SourcesOptions(Options):
    where: Where = []
    source: list[Name] = Field([], description="Only the sources with these names.")
    contains: str = Field("", description="Only sources with this in their name, in either case.")
    offset: int = Field(0, ge=0, description="How many sources to skip.")
    limit: int = Field(100, ge=0, le=PAGE_SOURCES, description="How many to give.")


class OneSource(Options):
    source: Name = Field(description="The exact name of an indexed source.")


class SoundOptions(SpanOptions, OneSource):
    format: Literal["mp3", "wav"] = "mp3"


class AddOptions(Options):
    name: Name = Field(description="The name of the new source. It is never opened.")
    meta: Pairs = Field([], description="KEY=VALUE: metadata for the source.")
    replace: bool = Field(False, description="Let other content take a known name.")
    rate: float | None = Field(None, gt=0, description="Frames a second of an array or a table.")
    track: Track = None
    column: list[str] = Field([], description="Of a table: a column of values. Default: all numbers.")
    date_format: str | None = Field(None, description="Of a table: how dates are spelt, such as %d/%m/%Y.")


def _model(record: type, names: Iterable[str] | None = None, **others: Any) -> Any:
    """Describe these fields of a record, or all of them, with its own types and summary."""
    hints = get_type_hints(record, localns={"datetime": datetime, "Floats": list[tuple[float, float]]})
    names = [each.name for each in dataclasses.fields(record)] if names is None else names
    described: dict[str, Any] = others | {name: (hints[name], ...) for name in names}
    return create_model(record.__name__, __doc__=record.__doc__, __config__={"extra": "forbid"}, **described)


MatchRow = _model(
    Match, Match.json_fields(), query=(str, ...), alignment=(list[tuple[float, float]] | None, None)
)
AiringRow = _model(Airing, Airing.json_fields(), query=(str, ...))
EventRow = _model(
    StreamEvent,
    ["time", "position", "duration", "cause"],
    event=(get_type_hints(StreamEvent, localns={"datetime": datetime})["kind"], ...),
    query=(str, ...),
)
SourceRow = _model(
    Source, [each.name for each in dataclasses.fields(Source) if each.name != "name"], source=(str, ...)
)
MatchesAnswer = create_model(
    "Matches",
    matches=(list[MatchRow], ...),  # type: ignore[valid-type]
    effort=(_model(Effort), ...),
    warnings=(list[str], ...),
)
SourcesAnswer = create_model("Sources", total=(int, ...), sources=(list[SourceRow], ...))  # type: ignore[valid-type]
InfoAnswer = _model(Info)
AddAnswer = _model(AddReport)


class Error(BaseModel):
    detail: str = Field(description="One line that names the cause.")
