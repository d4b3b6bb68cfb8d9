"""WAV headers, which are often stale, and 16-bit WAV itself: FFmpeg opens it slower than a search runs."""

import re
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from seqindex.audio.blocks import SampleBlock, mixed_block
from seqindex.audio.samples import BLOCK_SAMPLES, check_sample_rate

_RIFF = re.compile(rb"RIFF....WAVE", re.DOTALL)
_MAX_CHUNKS = 100
_PLACEHOLDER_BYTES = 0x7FFF0000
"""Recorders write at least this for a length that they do not know yet."""
_PADDING_BYTES = 4096
_CHUNK_OR_TAG = re.compile(rb"\0?(?:ID3|TAG|APETAGEX|[ -~]{4}(.{4}))", re.DOTALL)
_PROBE_BYTES = 1 << 16
# AC-3, DTS and MPEG audio get stored as if they were samples. These start a burst of S/PDIF, and DTS frames.
_SYNC_WORDS = (b"\x72\xf8\x1f\x4e", b"\xff\x1f\x00\xe8", b"\x1f\xff\xe8\x00", b"\xfe\x7f\x01\x80")
_FIRST_FRAME = re.compile(rb"\x0b\x77|\x77\x0b|\x7f\xfe\x80\x01|\xff[\xe2-\xfd]|ID3")


class WavHeader(NamedTuple):
    is_plain: bool
    """Whether the data is 16-bit samples that `read_blocks` can read."""
    channels: int
    rate: int
    start: int
    size: int
    """The bytes of data that are really there."""
    is_stale: bool
    """Whether there is more data than the header says, as when a recorder died."""
    stated_share: float
    """How many times as much data the header promises as there is."""


def read_header(file: BinaryIO, end: int) -> WavHeader | None:
    """Return None for anything but a well-formed RIFF file. `end` is the offset at which the file ends."""
    if not _RIFF.match(file.read(12)):
        return None
    format = b""
    for _ in range(_MAX_CHUNKS):
        chunk = file.read(8)
        start, stated = file.tell(), int.from_bytes(chunk[4:], "little")
        if chunk.startswith(b"fmt "):
            format = file.read(16)
        elif chunk.startswith(b"data") and len(format) == 16:
            return _header(file, format, start, stated, end)
        file.seek(min(end, start + stated + stated % 2))
    return None


def read_blocks(file: BinaryIO, header: WavHeader) -> Iterator[SampleBlock]:
    rate, width = check_sample_rate(header.rate), 2 * header.channels
    step = BLOCK_SAMPLES // header.channels * width
    file.seek(header.start)
    for done in range(0, header.size, step):
        data = file.read(min(step, header.size - done))
        if count := len(data) // width * header.channels:
            yield mixed_block(np.frombuffer(data, "<i2", count).reshape(-1, header.channels).T, rate)


def _header(file: BinaryIO, format: bytes, start: int, stated: int, end: int) -> WavHeader:
    codec, channels, rate, _, width, bits = struct.unpack("<HHIIHH", format)
    is_plain = (codec, bits, width) == (1, 16, 2 * channels) and channels > 0
    is_plain = is_plain and not _is_compressed(file, channels)
    file.seek(min(end, start + stated))
    is_stale = not stated or _is_more_sound(file.read(64), end - start - stated, format)
    size = end - start if is_stale else min(stated, end - start)
    share = stated / size if size and stated < _PLACEHOLDER_BYTES else 1
    return WavHeader(is_plain, channels, rate, start, size, is_stale, share)


def _is_compressed(file: BinaryIO, channels: int) -> bool:
    data = file.read(_PROBE_BYTES if channels > 1 else 4)
    return bool(_FIRST_FRAME.match(data)) or any(word in data for word in _SYNC_WORDS)


def _is_more_sound(following: bytes, size: int, format: bytes) -> bool:
    """Tell whether the `size` bytes after the stated end of the data are samples, and not chunks or tags."""
    if size <= _PADDING_BYTES:
        return False
    if following.startswith(b"RIFF"):  # Two files were joined.
        return format in following
    found = _CHUNK_OR_TAG.match(following)
    return not found or int.from_bytes(found[1] or b"", "little") > size
