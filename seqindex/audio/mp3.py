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
    is_copy = head.startswith(b"Lavf", at + _ENCODER_OFFSET)  # FFmpeg names itself if it knows no encoder.
    header = _FINISHED + ((0 if is_copy else _USUAL_DELAY_SAMPLES) << 12).to_bytes(3)
    return head[:at] + header + head[at + len(header) :]


def end_before_tag(file: BinaryIO, end: int) -> int:
    """Return where the sound ends. An APE tag may hold cover art, which is not sound that went unread."""
    file.seek(max(0, end - _FOOTER_BYTES))
    footer = file.read(_FOOTER_BYTES).partition(b"APETAGEX")[2]
    return end - int.from_bytes(footer[4:8], "little")
