"""Opening a file or a feed with FFmpeg, so that it reads those bytes and nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from seqindex.errors import InputError

# Formats that hold their own sound. Playlists (hls, dash, concat, sdp) would open other files and hosts.
_DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dts,eac3,flac,flv,g722,gsm,iff,loas,matroska,mov,mp3,mpc,mpc8,"
    "mpeg,mpegts,mxf,nistsphere,nut,ogg,rm,shn,spdif,tak,truehd,tta,voc,w64,wav,wv"
)
_LOCAL = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "file"}
_PROMPT = {"analyzeduration": "500000", "max_probe_packets": "1"}
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def open_seekable(source: str | BinaryIO) -> InputContainer:
    """`source` must be absolute if it is a path, or `take:1.wav` would name a protocol."""
    container = _open(source, {})
    if container.format.name != "aac":
        return container
    # The ADTS parser hides the bytes that were skipped as damage, and the demuxer does without it.
    container.close()
    if not isinstance(source, str):
        source.seek(0)
    return _open(source, {"fflags": "+noparse"})


@contextmanager
def open_live(stream: BinaryIO) -> Iterator[InputContainer]:
    feed = _Feed(stream)
    # A recorder has to guess the length in its WAV header, and the feed may outlast it.
    endless = {"ignore_length": "1"} if feed.unread.startswith(b"RIFF") else {}
    try:
        with _open(feed, _PROMPT | endless) as container:
            yield container
    finally:
        if feed.interruption:
            raise feed.interruption


def sound_track(container: InputContainer) -> av.AudioStream:
    stream = container.streams.best("audio")
    if not isinstance(stream, av.AudioStream):
        raise InputError("has no sound track")
    return stream


def _open(source: Any, options: dict[str, str]) -> InputContainer:
    container: InputContainer = av.open(source, "r", container_options=_LOCAL | options, **_ANY_TAGS)
    return container


class _Feed:
    """Hands over whatever has arrived, without waiting for a full buffer."""

    def __init__(self, stream: BinaryIO) -> None:
        self._read = getattr(stream, "read1", stream.read)
        self.unread = stream.read(4)
        self.interruption: BaseException | None = None

    def read(self, size: int) -> bytes:
        if self.unread:
            opening, self.unread = self.unread[:size], self.unread[size:]
            return opening
        try:
            return b"" if self.interruption else self._read(size)
        except BaseException as error:  # av would take Ctrl-C for the end of the stream.
            self.interruption = error
            return b""
