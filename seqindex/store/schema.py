"""The records that describe an index. Each is stored as a msgpack array of its fields, in this order.

A later format may only add fields at the end, with defaults that describe what earlier formats wrote.
"""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from seqindex.base.row_times import RowTimes
from seqindex.base.times import Start
from seqindex.base.types import Floats, Ints, Model
from seqindex.reports import Source


class FileSignature(NamedTuple):
    """The facts that show, without decoding it, that a file is the one that was indexed."""

    size: int
    modified_ns: int
    changed_ns: int
    fingerprint: bytes
    """A digest of blocks from all over the file."""


class Entry(NamedTuple):
    """A source. Writing this record is what puts its chunks in the index."""

    id: int
    name: str
    frames: int = 0
    rate: float | None = None
    duration: float = 0
    metadata: Mapping[str, Any] = {}
    content: bytes = b""
    """A digest of the stored frames."""
    head_checksum: Sequence[int] | None = None
    """For audio, this holds a count of samples from the start, and their checksum."""
    stamp: FileSignature | None = None
    start: Start | None = None
    """When the recording began, if it was added with a clock."""
    columns: Sequence[str] | None = None
    """For a table, these are the names of the dimensions."""
    row_times: RowTimes | None = None
    sound_track: int | None = None
    """The sound track of the file that was chosen, counted from 1. None is the one that FFmpeg prefers."""

    @classmethod
    def load(cls, fields: list[Any]) -> "Entry":
        fields[_STAMP] = fields[_STAMP] and FileSignature(*fields[_STAMP])
        if len(fields) > _START:
            fields[_START] = fields[_START] and Start(*fields[_START])
        if len(fields) > _ROW_TIMES:
            fields[_ROW_TIMES] = fields[_ROW_TIMES] and RowTimes(*fields[_ROW_TIMES])
        return cls(*fields)

    @property
    def source(self) -> Source:
        metadata = {key: deepcopy(value) for key, value in self.metadata.items()}
        time = self.start.after(0) if self.start else self.row_times and self.row_times.date(0)
        return Source(
            self.id,
            self.name,
            self.frames,
            self.rate,
            self.duration,
            metadata,
            time=time,
            track=self.sound_track,
        )


_STAMP, _START, _ROW_TIMES = map(Entry._fields.index, ("stamp", "start", "row_times"))


def columns_of(entries: Iterable[Entry]) -> Sequence[str] | None:
    """Return the names of an index's dimensions, which all its tables share."""
    return next((entry.columns for entry in entries if entry.columns), None)


class SegmentFile(NamedTuple):
    number: int
    embedding: str
    size: int
    checksum: int


class State(NamedTuple):
    """The one record that every commit writes."""

    commits: int = 0
    next_id: int = 1
    sources: int = 0
    dims: Mapping[str, int] = {}
    """The width of each track. It is known once there has been a source."""
    pending: int | None = None
    """The id under which chunks may lie that no entry accounts for yet."""
    changes: int = 0
    """How many times an entry was written or removed."""
    recent: Sequence[int] = ()
    """The ids of the last of those changes, so that readers need not load every entry again."""
    fit: str | None = None
    turnover: int = 0
    """The frames added and removed since the fit."""
    next_segment: int = 1
    segments: Sequence[SegmentFile] = ()

    @classmethod
    def load(cls, fields: list[Any]) -> "State":
        state = cls(*fields)
        return state._replace(segments=[SegmentFile(*segment) for segment in state.segments])


class CorpusFit(NamedTuple):
    """Everything that is fitted to the corpus."""

    identity: str
    frames: int
    """The size of the corpus when it was fitted."""
    sample: Ints
    """The chunks that it was fitted to, as rows of (id, chunk)."""
    scaling: Mapping[str, Floats]
    """For each standardised track, a row of means and a row of deviations."""
    models: Mapping[str, Model]
    """The model of each embedding, by its name."""
