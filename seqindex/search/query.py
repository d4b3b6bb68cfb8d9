"""A caller's query, checked and turned into frames."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from seqindex import audio
from seqindex.base import limits
from seqindex.base.types import SAMPLE_RATE, Frames, Samples
from seqindex.base.validation import as_frames, check_frame_rate, load_array
from seqindex.errors import InputError, UsageError
from seqindex.features.base import AudioFeatures, Features, Role
from seqindex.features.stream import analyse_stream
from seqindex.reader import IndexReader

QueryLike: TypeAlias = str | os.PathLike[str] | ArrayLike

_BATCH_BYTES = 5 << 20
_SILENCE = 2.0**-14  # Two steps of a 16-bit sample, which covers dither.


@dataclass(frozen=True)
class Query:
    reader: IndexReader
    name: str
    """What errors call it."""
    rate: float | None
    """Frames a second."""
    samples: Samples
    """Empty for an index of arrays."""
    _tracks: dict[str, Frames] = field(default_factory=dict)

    def frames(self, role: Role) -> Frames:
        """As the archive would give them, had the query been added to it."""
        return self.reader.scale_for_scoring(role, self._unscaled(role))

    def prefilter_frames(self, role: Role) -> Frames:
        """The frames to embed for the prefilter."""
        return self.reader.scale_for_prefilter(role, self._unscaled(role))

    def _unscaled(self, role: Role) -> Frames:
        features = self.reader.features
        if not self._tracks and isinstance(features, AudioFeatures):
            blocks = list(analyse_stream(features, [self.samples]))
            for track in set(features.tracks.values()):
                frames = np.concatenate([block[track.name] for block in blocks])
                self._tracks[track.name] = track.decode(track.encode(frames))
        return self._tracks[features.tracks[role].name]

    def require_findable(self) -> None:
        """Refuse sound that could only match by accident."""
        if not isinstance(self.reader.features, AudioFeatures):
            return
        if (seconds := len(self.samples) / SAMPLE_RATE) < limits.SHORTEST_SECONDS:
            raise InputError(
                f"{self.name} lasts {seconds:.2f} s, and find needs at least {limits.SHORTEST_SECONDS} s"
            )
        if np.ptp(self.samples) <= 2 * _SILENCE:
            raise InputError(f"{self.name} is silent, so there is nothing to find")


@dataclass(frozen=True)
class LoadedQuery:
    """It has been read from the caller's disk, and can be put to any archive, on any machine."""

    name: str
    rate: float | None
    data: Samples | Frames

    def against(self, reader: IndexReader) -> Query:
        if isinstance(reader.features, AudioFeatures):
            return Query(reader, self.name, self.rate, self.data)
        frames = as_frames(self.data, self.name, dims=reader.dims("alignment"))
        tracks = {reader.features.tracks["alignment"].name: frames}
        return Query(reader, self.name, self.rate, np.empty(0, np.float32), tracks)


def load_query(features: Features, query: QueryLike, rate: float | None = None) -> LoadedQuery:
    """`query` is a path, samples at `rate`, or for an index of arrays `(frames, dims)`."""
    name = os.fspath(query) if isinstance(query, str | os.PathLike) else "the query"
    if isinstance(features, AudioFeatures):
        return LoadedQuery(name, features.rate, _samples(query, name, rate))
    frames = as_frames(load_array(Path(query)) if isinstance(query, str | os.PathLike) else query, name)
    limits.refuse_past(
        limits.QUERY_FRAMES, len(frames), f"the number of frames of {name}", "use a part of it"
    )
    return LoadedQuery(name, check_frame_rate(rate), frames)


def load_batches(
    features: Features, queries: Iterable[QueryLike], rate: float | None
) -> Iterator[list[LoadedQuery]]:
    """As many at a time as take little memory."""
    batch: list[LoadedQuery] = []
    for query in queries:
        batch.append(load_query(features, query, rate))
        if sum(each.data.nbytes for each in batch) >= _BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def read_query(reader: IndexReader, query: QueryLike, rate: float | None = None) -> Query:
    return load_query(reader.features, query, rate).against(reader)


def read_stream(
    stream: audio.AudioSource | Iterable[ArrayLike], rate: float | None
) -> tuple[Iterator[Samples], bool]:
    """Its blocks, and whether it may be live: anything but a regular file or one array."""
    if isinstance(stream, str | os.PathLike):
        return audio.decode(stream), not Path(stream).is_file()
    if hasattr(stream, "read"):
        return audio.decode(cast(BinaryIO, stream)), True
    if isinstance(stream, np.ndarray):
        return audio.resample_blocks([stream], _sample_rate(rate)), False
    return audio.resample_blocks(stream, _sample_rate(rate)), True


def _sample_rate(rate: float | None) -> float:
    if rate is None:
        raise UsageError("samples need their rate: pass rate=, in samples a second")
    return rate


def _lists_paths(query: object) -> bool:
    return isinstance(query, list | tuple) and any(isinstance(each, str | os.PathLike) for each in query[:1])


def _samples(query: QueryLike, name: str, rate: float | None) -> Samples:
    if isinstance(query, str | os.PathLike):
        samples = audio.load(query, end=limits.QUERY_SECONDS + 1)
    elif query is None or hasattr(query, "read") or _lists_paths(query):
        raise UsageError(f"the query is {query!r:.60}; expected one path, or samples with their rate")
    else:
        samples = audio.resample(query, _sample_rate(rate))
    if len(samples) > limits.QUERY_SECONDS * SAMPLE_RATE:
        raise InputError(f"{name} is past the limit of {limits.QUERY_SECONDS:,} s: use monitor for a stream")
    if not len(samples):
        raise InputError(f"{name} holds no samples")
    return samples
