"""A caller's query, checked and turned into frames."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from seqindex import audio
from seqindex.base import limits
from seqindex.base.tables import ALL_COLUMNS, Table, is_table, read_table
from seqindex.base.types import SAMPLE_RATE, Frames, Samples
from seqindex.base.validation import as_frames, check_dims, check_frame_rate, load_array
from seqindex.errors import InputError, UsageError
from seqindex.features.base import AudioFeatures, Features, Role
from seqindex.features.stream import analyse_stream
from seqindex.reader import IndexReader

QueryLike: TypeAlias = audio.AudioSource | bytes | bytearray | ArrayLike

_BATCH_BYTES = 5 << 20
_SILENCE = 2.0**-14  # Two steps of a 16-bit sample, which covers dither.


@dataclass(frozen=True)
class Query:
    """A query as one index sees it.

    `name` is what errors call it, and `rate` is its frames a second. An array has no `samples`.
    """

    reader: IndexReader
    name: str
    rate: float | None
    samples: Samples
    _tracks: dict[str, Frames] = field(default_factory=dict)

    def frames(self, role: Role) -> Frames:
        """Return the frames that the index would give if the query had been added to it."""
        return self.reader.scale_for_scoring(role, self._unscaled(role))

    def prefilter_frames(self, role: Role) -> Frames:
        """Return the frames to embed for the prefilter."""
        return self.reader.scale_for_prefilter(role, self._unscaled(role))

    def _unscaled(self, role: Role) -> Frames:
        features = self.reader.features
        if not self._tracks and isinstance(features, AudioFeatures):
            blocks = list(analyse_stream(features, [self.samples]))
            for track in set(features.tracks.values()):
                frames = np.concatenate([block[track.name] for block in blocks])
                self._tracks[track.name] = track.decode(track.encode(frames))
        return self._tracks[features.tracks[role].name]

    def require_findable(self, *, is_calibrated: bool) -> None:
        """Refuse silence, and in a calibrated search also sound too short to match except by accident."""
        if not self.reader.features.is_audio:
            return
        if is_calibrated and (seconds := len(self.samples) / SAMPLE_RATE) < limits.SHORTEST_SECONDS:
            raise InputError(
                f"{self.name} lasts {seconds:.2f} s, and find needs at least {limits.SHORTEST_SECONDS} s"
            )
        if np.ptp(self.samples) <= 2 * _SILENCE:
            raise InputError(f"{self.name} is silent, so there is nothing to find")


class LoadedQuery(NamedTuple):
    """A query that has been read into memory, so that it can be sent to any index on any machine."""

    name: str
    rate: float | None
    data: Samples | Frames
    columns: list[str] | None = None

    def against(self, reader: IndexReader) -> Query:
        if isinstance(reader.features, AudioFeatures):
            return Query(reader, self.name, self.rate, self.data)
        tracks = {reader.features.tracks["alignment"].name: self.array(reader)}
        return Query(reader, self.name, self.rate, np.empty(0, np.float32), tracks)

    def array(self, reader: IndexReader) -> Frames:
        """Return the frames of a query to an index of arrays, with a table's columns in the index's order."""
        frames = self.data
        if self.columns:
            frames = Table(frames, self.columns, None).select(reader.columns, self.name).frames
        check_dims(frames, self.name, reader.dims("alignment"))
        return frames


def load_query(
    features: Features, query: QueryLike, rate: float | None = None, track: int | None = None
) -> LoadedQuery:
    """Load a path, a file's bytes, a binary file object, samples at `rate`, or `(frames, dims)`."""
    name, file = ("the query", None) if type(query) is np.ndarray else _as_file(query)
    if track is not None and (file is None or not isinstance(features, AudioFeatures)):
        raise UsageError(f"track chooses a sound track of an audio file, but {name} is an array")
    if isinstance(features, AudioFeatures):
        return LoadedQuery(name, features.rate, _samples(query, file, name, rate, track))
    columns, rate = None, check_frame_rate(rate)
    if is_table(query if file is None else file):
        frames, columns, times = read_table(query if file is None else file, name, ALL_COLUMNS, is_query=True)
        rate = 1 / times.step if times else rate
    else:
        frames = as_frames(
            query if file is None else load_array(Path(file) if isinstance(file, str) else file), name
        )
    limits.refuse_past(
        limits.QUERY_FRAMES, len(frames), f"the number of frames of {name}", "use a part of it"
    )
    return LoadedQuery(name, rate, frames, columns)


def load_batches(
    features: Features, queries: Iterable[QueryLike], rate: float | None, track: int | None = None
) -> Iterator[list[LoadedQuery]]:
    """Load the queries in batches of a few megabytes."""
    batch: list[LoadedQuery] = []
    size = 0
    for query in queries:
        batch.append(load_query(features, query, rate, track))
        if (size := size + batch[-1].data.nbytes) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def read_query(reader: IndexReader, query: QueryLike, rate: float | None = None) -> Query:
    return load_query(reader.features, query, rate).against(reader)


def _sample_rate(rate: float | None) -> float:
    if rate is None:
        raise UsageError("samples need their rate: pass rate=, in samples a second")
    return rate


def _as_file(query: Any) -> tuple[str, str | BinaryIO | None]:
    """Return the name of a query, and its path or a seekable stream of it. An array has neither."""
    if isinstance(query, str | os.PathLike):
        return os.fspath(query), os.fspath(query)
    if isinstance(query, io.TextIOBase):
        raise UsageError("the query is a file in text mode: open it with 'rb'")
    if not (isinstance(query, bytes | bytearray) or hasattr(query, "read")):
        return "the query", None
    given = getattr(query, "name", None)
    name = given if isinstance(given, str) else "the query"
    if hasattr(query, "seekable") and query.seekable() and not query.tell():
        return name, query
    # Some formats, such as MP4, keep their table of contents at the end, so a pipe is read whole.
    copy = io.BytesIO(query) if isinstance(query, bytes | bytearray) else _read_rest(query, name)
    copy.name = name
    return name, copy


def _read_rest(stream: BinaryIO, name: str) -> io.BytesIO:
    copy = io.BytesIO()
    while block := stream.read(1 << 20):
        copy.write(block)
        limits.refuse_past(limits.QUERY_BYTES, copy.tell(), f"the size of {name} in bytes", "give its path")
    copy.seek(0)
    return copy


def _lists_files(query: object) -> bool:
    return isinstance(query, list | tuple) and any(
        isinstance(each, str | os.PathLike | bytes | io.IOBase) for each in query[:1]
    )


def _samples(
    query: Any, file: audio.AudioSource | None, name: str, rate: float | None, track: int | None
) -> Samples:
    if file is not None:
        samples = audio.load(file, end=limits.QUERY_SECONDS + 1, track=track)
    elif query is None or _lists_files(query):
        raise UsageError(f"the query is {query!r:.60}; expected one path, or samples with their rate")
    else:
        samples = audio.resample(query, _sample_rate(rate))
    if len(samples) > limits.QUERY_SECONDS * SAMPLE_RATE:
        raise InputError(f"{name} is past the limit of {limits.QUERY_SECONDS:,} s: use monitor for a stream")
    if not len(samples):
        raise InputError(f"{name} holds no samples")
    return samples
