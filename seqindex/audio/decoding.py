"""From a file or a stream of bytes to samples."""

import os
import stat
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

import av
import numpy as np

from seqindex.audio.containers import open_live, open_seekable, sound_track
from seqindex.audio.samples import BLOCK_SAMPLES, SampleBlock, at_sample_rate, check_sample_rate, mix_down
from seqindex.audio.timeline import read_blocks
from seqindex.base.types import Samples
from seqindex.errors import InputError

AudioSource: TypeAlias = str | os.PathLike[str] | BinaryIO

BLOCK_SECONDS = 1
"""Small enough to stay in the processor's cache between the decoder and the resampler."""
LIVE_BLOCK_SECONDS = 0.2


def decode(source: AudioSource) -> Iterator[Samples]:
    """The sound of a file or a binary stream, in blocks. Damage becomes silence, so later times hold.

    A pipe, or any other stream that cannot seek, is delivered as it arrives.
    """
    is_path = isinstance(source, str | os.PathLike)
    name = source if is_path else getattr(source, "name", "the stream")
    try:
        blocks = (
            _file_blocks(Path(source)) if isinstance(source, str | os.PathLike) else _stream_blocks(source)
        )
        is_empty = True
        for samples in at_sample_rate(blocks):
            is_empty = False
            yield samples
        if is_empty:
            raise InputError("holds no sound that can be decoded")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except av.FFmpegError as error:
        cause = error.strerror if isinstance(error, OSError) else "not audio in a known format, or damaged"
        raise InputError(f"{name}: {cause}") from error
    except OSError as error:
        is_url = isinstance(source, str) and "://" in source
        cause = "expected a local file; download it first" if is_url else error.strerror or str(error)
        raise InputError(f"{name}: {cause}") from error


def _file_blocks(path: Path) -> Iterator[SampleBlock]:
    with path.open("rb") as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            yield from _whole_blocks(file, str(path.absolute()))
        else:
            yield from _stream_blocks(file)


def _stream_blocks(stream: BinaryIO) -> Iterator[SampleBlock]:
    if hasattr(stream, "seekable") and stream.seekable():
        yield from _whole_blocks(stream, stream)
    else:
        with open_live(stream) as container:
            yield from read_blocks(container, sound_track(container), LIVE_BLOCK_SECONDS)


def _whole_blocks(file: BinaryIO, for_ffmpeg: str | BinaryIO) -> Iterator[SampleBlock]:
    """Decode a file that can seek. FFmpeg reads faster from a path, so it is given one where there is one."""
    start = file.tell()
    size = file.seek(0, os.SEEK_END) - start
    if not size:
        raise InputError("the file is empty")
    file.seek(start)
    if reader := _plain_wav(file, size):
        yield from _wav_blocks(reader)
    else:
        file.seek(start)
        with open_seekable(for_ffmpeg) as container:
            yield from read_blocks(container, sound_track(container), BLOCK_SECONDS)


def _plain_wav(file: BinaryIO, size: int) -> wave.Wave_read | None:
    """16-bit WAV with a true header. FFmpeg takes longer to open one than a search takes to run."""
    try:
        reader = wave.Wave_read(file)
    except (wave.Error, EOFError, RuntimeError):
        return None
    data_bytes = 2 * reader.getnchannels() * reader.getnframes()
    return reader if reader.getsampwidth() == 2 and size // 2 < data_bytes < size < 2**32 else None


def _wav_blocks(reader: wave.Wave_read) -> Iterator[SampleBlock]:
    rate, count = check_sample_rate(reader.getframerate()), reader.getnchannels()
    while frames := len(data := reader.readframes(BLOCK_SAMPLES // count)) // (2 * count):
        yield SampleBlock(mix_down(np.frombuffer(data, np.int16, frames * count).reshape(-1, count).T), rate)
