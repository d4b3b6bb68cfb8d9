"""Telling apart the kinds of stream that callers hand over, and monitoring one on the caller's thread."""

import io
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Event, Lock
from typing import Any, TypeAlias, TypeGuard
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike

from seqindex import audio
from seqindex.audio.decoding import check_track
from seqindex.base.discovery import discover, is_feed, is_url
from seqindex.base.text import without_password
from seqindex.base.threads import in_turn
from seqindex.base.times import check_timezone
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.broadcast.clock import Clock
from seqindex.broadcast.recordings import Recording, Timeline, in_order
from seqindex.broadcast.session import Detect, Position, Session, airings
from seqindex.broadcast.sources import Blocks, Decode, FeedSource, Pipe, decode_chunks
from seqindex.broadcast.wall_clock import WallClock
from seqindex.broadcast.web import WebSource
from seqindex.errors import InputError, UsageError
from seqindex.results import Airing

PathLike: TypeAlias = str | os.PathLike[str]
Stream: TypeAlias = audio.AudioSource | bytes | Iterable[ArrayLike]


@dataclass(frozen=True, kw_only=True)
class StreamReader:
    """The options that say how streams are read and dated."""

    decode: Decode
    rate: float | None
    clock: Clock | None
    zone: ZoneInfo | None
    decoding: Lock = field(default_factory=Lock)
    """Feeds are decoded one at a time, while the others wait for their bytes."""

    @classmethod
    def of(
        cls, *, rate: float | None, track: int | None, clock: str | None, timezone: str | None
    ) -> "StreamReader":
        reading = None if clock is None else Clock(clock, timezone)
        decode = partial(audio.decode, track=check_track(track))
        return cls(decode=decode, rate=rate, clock=reading, zone=check_timezone(timezone))

    def recordings(
        self, paths: Mapping[str, PathLike]
    ) -> tuple[list[deque[Recording]], dict[str, InputError]]:
        """Return `in_order` for files, and for the files under folders, which go by their own paths."""
        files, errors = {}, {}
        for name, path in paths.items():
            if not Path(path).is_dir():
                files[name] = os.fspath(path)
            elif found := {str(file): str(file) for file in discover([path])}:
                files |= found
            else:
                errors[name] = InputError(f"{path}: this folder holds no file that can be searched")
        stations, misfits = in_order(files, self.clock)
        return stations, errors | misfits

    def source(self, name: str, stream: Any, stopped: Event, *, reopen: bool) -> FeedSource:
        """Return the source of a feed that is to be read on a thread of its own."""
        decode = partial(in_turn, self.decoding, partial(decode_chunks, self.decode, name))
        if is_url(stream):
            return WebSource(stream, decode, stopped, reopen=reopen)
        if isinstance(stream, str | os.PathLike):
            return Pipe(os.fspath(stream), decode, stopped, reopen=reopen)
        if isinstance(stream, io.FileIO) and not stream.seekable():
            return Pipe(stream, decode, stopped, reopen=False)
        return self.blocks(stream)

    def blocks(self, stream: Any) -> Blocks:
        if isinstance(stream, bytes | bytearray):
            stream = io.BytesIO(stream)
        if isinstance(stream, str | os.PathLike) or hasattr(stream, "read"):
            can_seek = hasattr(stream, "seekable") and stream.seekable()
            return Blocks(self.decode(stream), is_live=not can_seek)
        if self.rate is None:
            raise UsageError("samples need their rate: pass rate=, in samples a second")
        is_whole = isinstance(stream, np.ndarray)
        blocks = audio.resample_blocks([stream] if is_whole else stream, self.rate)
        return Blocks(blocks, is_live=not (is_whole or isinstance(stream, Sequence)))


def is_recording(stream: object) -> TypeGuard[PathLike]:
    """A path that is missing counts as a recording, whose reader reports it."""
    return isinstance(stream, str | os.PathLike) and not is_feed(stream)


def monitor(detect: Detect, stream: Stream | Sequence[PathLike], reader: StreamReader) -> Iterator[Airing]:
    """Check the arguments at once, and return the airings of one feed or of some recordings."""
    given: Any = stream if isinstance(stream, list | tuple) and stream else [stream]
    if all(map(is_recording, given)):
        return _in_recordings(detect, {os.fspath(path): path for path in given}, reader)
    if is_url(given[0]):
        raise InputError(f"{without_password(given[0])}: expected a local file; for a live feed, use follow")
    if isinstance(stream, Mapping) or (len(given) > 1 and isinstance(given[0], str | os.PathLike)):
        raise UsageError("monitor takes one feed, or a list of files: for several feeds, use follow")
    if reader.clock:
        raise UsageError("clock reads the names of files, but this stream is not a file")
    session = _Pulled(stream, reader)
    return airings(detect, session, session.blocks())


def _in_recordings(detect: Detect, paths: Mapping[str, PathLike], reader: StreamReader) -> Iterator[Airing]:
    stations, errors = reader.recordings(paths)
    for error in errors.values():
        raise error
    for waiting in stations:
        while waiting:
            timeline = Timeline(waiting, reader.decode, lambda _: None)
            yield from airings(detect, timeline, timeline.blocks())


class _Pulled(Session):
    """A stream that is read only while the caller waits for the next airing."""

    def __init__(self, stream: object, reader: StreamReader) -> None:
        self._source, self._clock = reader.blocks(stream), WallClock(reader.zone)
        self._name = os.fspath(stream) if isinstance(stream, str | os.PathLike) else None
        self.live = not isinstance(stream, bytes | bytearray | np.ndarray)

    def blocks(self) -> Iterator[Samples]:
        for block in self._source.connect():
            if self._source.is_live:
                self._clock.note(len(block) / SAMPLE_RATE)
            yield block

    def locate(self, seconds: float) -> Position:
        return Position(self._name, seconds, self._clock.at(seconds))
