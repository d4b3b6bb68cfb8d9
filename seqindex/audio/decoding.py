"""From a file or a stream of bytes to samples."""

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, nullcontext
from functools import partial
from itertools import chain
from numbers import Integral
from typing import BinaryIO, TypeAlias

import av
from av.container import InputContainer

from seqindex.audio import mp3, parts, wav
from seqindex.audio.blocks import SampleBlock
from seqindex.audio.containers import ByteInput, check_track_exists, open_file, probe_format, sound_track
from seqindex.audio.notices import Notice, OnNotice, cut_off_notice, log_notice, loss_notice, tracks_notice
from seqindex.audio.samples import at_sample_rate
from seqindex.audio.timeline import END_SECONDS, Timeline
from seqindex.audio.timestamps import stated_seconds
from seqindex.base.types import Samples
from seqindex.errors import InputError, UsageError

AudioSource: TypeAlias = str | os.PathLike[str] | BinaryIO

BLOCK_SECONDS = 1
"""A block is small enough to stay in the processor's cache between the decoder and the resampler."""
LIVE_BLOCK_SECONDS = 0.2
_CHUNK_BYTES = 1 << 15
_PATHS = (str, os.PathLike)


def decode(
    source: AudioSource, *, track: int | None = None, on_notice: OnNotice = log_notice
) -> Generator[Samples, None, None]:
    """Yield the sound of a file or a binary stream in blocks. Damage becomes silence, so later times hold.

    A pipe, or any other stream that cannot seek, is delivered as it arrives. `track` chooses a sound track,
    counted from 1. `on_notice` hears of spans that could not be read, of a cut-off end, and of other tracks.
    """
    check_track(track)
    is_path = isinstance(source, _PATHS)
    given = source if is_path else getattr(source, "name", None)
    name = given if isinstance(given, _PATHS) else "the stream"

    def tell(notice: Notice) -> None:
        on_notice(notice._replace(message=f"{name}: {notice.message}"))

    try:
        with open(source, "rb") if isinstance(source, _PATHS) else nullcontext(source) as file:  # noqa: PTH123
            yield from _Reader(file, track, tell, any_format=is_path).samples()
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except av.FFmpegError as error:
        raise InputError(f"{name}: not audio in a known format, or damaged") from error
    except OSError as error:
        is_url = isinstance(source, str) and "://" in source
        cause = "expected a local file; download it first" if is_url else error.strerror or str(error)
        raise InputError(f"{name}: {cause}") from error


def check_track(track: object) -> int | None:
    if track is None:
        return None
    if not isinstance(track, Integral) or int(track) < 1:
        raise UsageError(f"track is {track!r}; expected the number of a sound track, counted from 1")
    return int(track)


class _Reader:
    def __init__(self, file: BinaryIO, track: int | None, tell: OnNotice, *, any_format: bool) -> None:
        self._file, self._track, self._tell, self._any_format = file, track, tell, any_format
        self._is_live = not (hasattr(file, "seekable") and file.seekable())
        self._timeline = Timeline(LIVE_BLOCK_SECONDS if self._is_live else BLOCK_SECONDS)

    def samples(self) -> Iterator[Samples]:
        """The losses of a live feed are told at once, and those of a file together, when reading stops."""
        blocks = (
            self._feed_blocks(*probe_format(_chunks(self._file))) if self._is_live else self._file_blocks()
        )
        is_empty = True
        try:
            for samples in at_sample_rate(blocks):
                is_empty = False
                if self._is_live:
                    self._tell_losses()
                yield samples
        finally:
            if not is_empty:
                self._tell_losses()
        if is_empty:
            raise InputError("holds no sound that can be decoded")

    def _tell_losses(self) -> None:
        if losses := self._timeline.losses:
            self._tell(loss_notice(losses))
            losses.clear()

    def _file_blocks(self) -> Iterator[SampleBlock]:
        start, end = self._file.tell(), self._file.seek(0, os.SEEK_END)
        if end <= start:
            raise InputError("the file is empty")

        def rewound() -> BinaryIO:
            self._file.seek(start)
            return self._file

        if header := wav.read_header(rewound(), end):
            yield from self._wav_blocks(rewound(), header)
        elif head := mp3.finished_head(rewound()):
            yield from self._feed_blocks("mp3", chain([head], _chunks(self._file)))
        elif rewound().read(4) == b"OggS":  # Asking FFmpeg would set up the decoder twice.
            yield from self._feed_blocks("ogg", _chunks(rewound()))
        else:
            with open_file(rewound(), any_format=self._any_format) as container:
                if (format := container.format.name) in parts.STREAMED_FORMATS:
                    yield from self._feed_blocks(format, _chunks(rewound()))
                else:
                    yield from self._container_blocks(container, end)

    def _wav_blocks(self, file: BinaryIO, header: wav.WavHeader) -> Iterator[SampleBlock]:
        if header.is_plain:
            check_track_exists(self._track, 1)
            yield from wav.read_blocks(file, header)
            seconds = header.size / (2 * header.channels * header.rate)
        else:
            with open_file(file, ignore_length=header.is_stale) as container:
                yield from self._timeline.read(container, self._sound_track(container))
            seconds = self._timeline.now
        if seconds * (header.stated_share - 1) > END_SECONDS:
            self._tell(cut_off_notice(seconds, seconds * header.stated_share))

    def _container_blocks(self, container: InputContainer, size: int) -> Iterator[SampleBlock]:
        stream = self._sound_track(container)
        yield from self._timeline.read(container, stream)
        stated_end = stated_seconds(container, stream, size)
        is_cut_off = self._timeline.finish(mp3.end_before_tag(self._file, size), stated_end)
        if is_cut_off and stated_end and self._timeline.now:
            self._tell(cut_off_notice(self._timeline.now, stated_end))

    def _feed_blocks(self, format: str, chunks: parts.Chunks) -> Iterator[SampleBlock]:
        for number, part in enumerate(parts.split(format, chunks)):
            feed = ByteInput(part, is_live=self._is_live)
            with ExitStack() as stack:
                try:
                    container = stack.enter_context(feed.open(format))
                    stream = self._sound_track(container)
                except (av.FFmpegError, InputError):
                    if not number:
                        raise
                else:
                    yield from self._timeline.read(container, stream)
            self._timeline.finish(feed.skip_to_end())

    def _sound_track(self, container: InputContainer) -> av.AudioStream:
        stream, tracks = sound_track(container, self._track), container.streams.audio
        if len(tracks) > 1 and not self._track and not self._timeline.now:
            self._tell(tracks_notice([each.language for each in tracks], tracks.index(stream) + 1))
        return stream


def _chunks(file: BinaryIO) -> parts.Chunks:
    """Yield whatever has arrived, without waiting for a full buffer."""
    return iter(partial(getattr(file, "read1", file.read), _CHUNK_BYTES), b"")
