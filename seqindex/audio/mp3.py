"""The two ends of an MP3 file: a header that its recorder has yet to fill in, and a tag after the sound."""

import re
from typing import BinaryIO

from seqindex.audio.parts import ID3_HEADER_BYTES, find_tag

_HEAD_BYTES = 2048
_PLACEHOLDER = re.compile(
    rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]..(?:\0{9,32}(?:Xing|Info)\0\0\0\x0f\0{4}|\0{120,}\xff...(?!\0{9}))",
    re.DOTALL,
)
"""FFmpeg starts a recording with a header that counts no frames, and LAME with one frame of zeros."""
_FINISHED = b"Info\0\0\0\1\x7f\xff\xff\xff" + b"LAME".ljust(21, b"\0")
"""This header promises ever so many frames. The encoder's delay comes next."""
_USUAL_DELAY_SAMPLES = 576
_ENCODER_OFFSET = 120
_FIRST_FRAME = re.compile(rb"Lavf[^\xff]*\xff(.)..(.{4})", re.DOTALL)
_FOOTER_BYTES = 160
"""An APE tag ends with a footer of 32 bytes, which an ID3v1 tag of 128 may follow."""


def finished_head(file: BinaryIO) -> bytes | None:
    """For a file that is still being recorded, read its first frames, and give them a finished header.

    Decoders trim the start of a file by its header. Without this, all times would shift when recording ends.
    """
    start = file.tell()
    tag = find_tag(file.read(ID3_HEADER_BYTES))
    file.seek(start + (tag[1] if tag else 0))
    if not _PLACEHOLDER.match(head := file.read(_HEAD_BYTES)):
        return None
    is_mpeg_1, is_mono = head[1] & 0x08, head[3] >= 0xC0
    at = 4 + ((17 if is_mono else 32) if is_mpeg_1 else (9 if is_mono else 17))  # After the side information.
    header = _FINISHED + (
        (0 if _joins_a_feed(head[at + _ENCODER_OFFSET :]) else _USUAL_DELAY_SAMPLES) << 12
    ).to_bytes(3)
    return head[:at] + header + head[at + len(header) :]


def _joins_a_feed(rest: bytes) -> bool:
    """Tell whether FFmpeg is copying frames from the middle of a feed, for which it will state no delay.

    It then knows no encoder but itself, and the first frame borrows bits from one that is not there.
    """
    if not (found := _FIRST_FRAME.match(rest)):
        return False
    version, side = found[1][0], found[2]
    side = side if version & 1 else side[2:]  # A checksum may come first.
    return bool(side[0] or (version & 0x08 and side[1] & 0x80))


def end_before_tag(file: BinaryIO, end: int) -> int:
    """Return where the sound ends. An APE tag may hold cover art, which is not sound that went unread."""
    file.seek(max(0, end - _FOOTER_BYTES))
    footer = file.read(_FOOTER_BYTES).partition(b"APETAGEX")[2]
    return end - int.from_bytes(footer[4:8], "little")
