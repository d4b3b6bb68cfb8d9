"""Opening a file or a feed with FFmpeg, so that it reads those bytes and nothing else."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import chain
from types import SimpleNamespace
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from seqindex.errors import InputError

# FFmpeg gets its bytes from Python and may use no protocol, so a playlist cannot open other files or hosts.
_NO_PROTOCOLS = {"protocol_whitelist": "none"}
# Damage can crash FFmpeg in its rarely used formats, so those are only for files that the user names.
_COMMON_FORMATS = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dts,eac3,flac,flv,g722,gsm,iff,ircam,loas,"
    "matroska,mlp,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nut,ogg,oma,rm,shn,sox,spdif,tak,truehd,tta,"
    "voc,w64,wav,wtv,wv"
}
_PROMPT = {"analyzeduration": "500000", "max_probe_packets": "1"}
_FEED_OPTIONS = {
    "aac": {"fflags": "+noparse"},  # The parser hides the bytes that were skipped as damage.
    "wav": {"ignore_length": "1"},  # A recorder has to guess the length, and the feed may outlast it.
}
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def open_file(file: BinaryIO, *, any_format: bool = False, ignore_length: bool = False) -> InputContainer:
    """Open a file that can seek. `ignore_length` reads a WAV file to its end, whatever its header says."""
    options = _FEED_OPTIONS["wav"] if ignore_length else {}
    return _open(file, None, options if any_format else options | _COMMON_FORMATS)


class ByteInput:
    """Bytes that FFmpeg reads once, in order."""

    def __init__(self, chunks: Iterator[bytes], *, is_live: bool) -> None:
        self._chunks = chunks
        self._options = _COMMON_FORMATS | (_PROMPT if is_live else {})
        self._interruption: BaseException | None = None
        self._size = 0

    @contextmanager
    def open(self, format: str | None) -> Iterator[InputContainer]:
        next(reads := self._reads())
        options = self._options | _FEED_OPTIONS.get(format or "", {})
        try:
            with _open(SimpleNamespace(read=reads.send), format, options) as container:
                yield container
        finally:
            if self._interruption:
                raise self._interruption

    def skip_to_end(self) -> int:
        """Pass over whatever FFmpeg has left unread, and return the size of the whole feed."""
        return self._size + sum(map(len, self._chunks))

    def _reads(self) -> Generator[bytes, int, None]:
        """Answer each size that is sent with at most so many bytes.

        av would take Ctrl-C for the end of the stream. A generator resumes inside its `try`, where a function
        could be interrupted before it got there.
        """
        try:
            size = yield b""
            for chunk in self._chunks:
                self._size += len(chunk)
                while chunk:
                    data, chunk = chunk[:size], chunk[size:]
                    size = yield data
        except GeneratorExit:
            raise
        except BaseException as error:
            self._interruption = error
        while True:
            yield b""


def probe_format(chunks: Iterator[bytes]) -> tuple[str, Iterator[bytes]]:
    """Return the name of a live feed's format, and all its chunks, including those that this has read."""
    seen: list[bytes] = []

    def remembered(chunk: bytes) -> bytes:
        seen.append(chunk)
        return chunk

    with ByteInput(map(remembered, chunks), is_live=True).open(None) as container:
        return container.format.name.partition(",")[0], chain(seen, chunks)


def sound_track(container: InputContainer, track: int | None) -> av.AudioStream:
    """Return the sound track with this number, counted from 1, or else the one that FFmpeg prefers."""
    tracks = container.streams.audio
    if not tracks:
        raise InputError("has no sound track")
    check_track_exists(track, len(tracks))
    stream = tracks[track - 1] if track else container.streams.best("audio") or tracks[0]
    if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
        raise InputError("its sound is in a format that FFmpeg cannot decode")
    return stream


def check_track_exists(track: int | None, count: int) -> None:
    if track and track > count:
        raise InputError(f"has no sound track {track}: it has {count}, and they are counted from 1")


def _open(source: Any, format: str | None, options: dict[str, str]) -> InputContainer:
    container: InputContainer = av.open(
        source, "r", format=format, container_options=_NO_PROTOCOLS | options, **_ANY_TAGS
    )
    return container
