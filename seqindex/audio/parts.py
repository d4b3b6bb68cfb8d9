"""Cutting a stream of bytes where its format changes, so that each part can be opened afresh.

Web radio sends Ogg as a chain of links, and a transport stream may move its sound to another PID or codec.
PyAV keeps the streams and decoders that it found on opening, and would hear noise or nothing from there on.
"""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import TypeAlias
from zlib import crc32

Chunks: TypeAlias = Iterator[bytes]

STREAMED_FORMATS = {"aac", "mpegts", "ogg"}
"""These go through `split` even when they come from a file."""

_ID3_HEADER = re.compile(rb"ID3[\x02-\x04]\x00[\x00\x10\x20\x40\x80]([\x00-\x07][\x00-\x7f]{3})")
ID3_HEADER_BYTES = 10
_OGG_PAGE = re.compile(rb"OggS\x00")
_OGG_HEADER_BYTES = 14
_TS_PACKET_BYTES = 188
_TS_TABLE = re.compile(
    rb"G[\x40-\x5f].(?:[\x10-\x1f]|[\x30-\x3f](?:\x00|.\x00\xff*))\x00(?=[\x00\x02]\xb0)", re.DOTALL
)
"""The header of a packet that starts a programme association table (0) or a programme map table (2)."""
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def split(format: str, chunks: Chunks) -> Iterator[Chunks]:
    """Yield the chunks of each part as they arrive. Most formats have one part."""
    if format == "ogg":
        numbered = _numbered(chunks, _OGG_PAGE, _OGG_HEADER_BYTES, _OggLinks())
    elif format == "mpegts":
        numbered = _numbered(chunks, _TS_TABLE, _TS_PACKET_BYTES, _ProgrammeChanges())
    else:
        return iter([_without_tags(chunks) if format == "aac" else chunks])
    return (map(itemgetter(1), part) for _, part in groupby(numbered, itemgetter(0)))


def find_tag(data: bytes) -> tuple[int, int] | None:
    """Return where the first ID3 tag starts and ends. Its end may lie beyond the data."""
    if not (header := _ID3_HEADER.search(data)):
        return None
    size = sum(byte << 7 * position for position, byte in enumerate(reversed(header[1])))
    return header.start(), header.end() + size


def _numbered(
    chunks: Chunks, marker: re.Pattern[bytes], size: int, new_part: Callable[[bytes], bytes | None]
) -> Iterator[tuple[int, bytes]]:
    """Yield the bytes with the number of their part.

    `new_part` sees `size` bytes at each marker. If a part starts there, it returns what to put before them.
    Nothing is held back, so a part may end with a harmless fragment of the next one's first header.
    """
    number, tail = 0, b""
    for chunk in chunks:
        data, sent = tail + chunk, len(tail)
        for start in (found.start() for found in marker.finditer(data)):
            if start + size <= len(data) and (prefix := new_part(data[start : start + size])) is not None:
                yield number, data[sent:start]
                number, sent = number + 1, start
                yield number, prefix
        yield number, data[sent:]
        tail = data[1 - size :]


class _OggLinks:
    """A link starts with the first page of each of its streams, and all of those come before any other."""

    def __init__(self) -> None:
        self._is_starting = True

    def __call__(self, header: bytes) -> bytes | None:
        was_starting, self._is_starting = self._is_starting, header[5:] == b"\2" + bytes(8)
        return b"" if self._is_starting and not was_starting else None


class _ProgrammeChanges:
    """A part starts where a table no longer lists a programme or a stream that it listed before."""

    def __init__(self) -> None:
        self._listed: dict[bytes, set[bytes]] = {}
        self._association = b""

    def __call__(self, packet: bytes) -> bytes | None:
        header = _TS_TABLE.match(packet)
        table = packet[header.end() :] if header else b""
        table = table[: 3 + int.from_bytes(table[2:3])]
        # This is MPEG's CRC, which runs through the bits the other way from zlib's.
        if len(table) < 16 or crc32(table.translate(_REVERSED_BITS)) != 0xFFFFFFFF:
            return None
        if table[0] == 0:
            key, self._association, prefix = b"", packet, b""
            entries = {table[at : at + 2] for at in range(8, len(table) - 4, 4)} - {bytes(2)}
        else:
            key, prefix, entries = table[3:5], self._association, set(_elementary_streams(table))
        is_new = not self._listed.get(key, set()) <= entries
        self._listed[key] = entries
        return prefix if is_new else None


def _elementary_streams(table: bytes) -> Iterator[bytes]:
    """Yield the type and the PID of each stream in a programme map table."""
    at = 12 + int.from_bytes(table[10:12]) % 0x1000
    while at < len(table) - 4:
        yield table[at : at + 3]
        at += 5 + int.from_bytes(table[at + 3 : at + 5]) % 0x1000


def _without_tags(chunks: Chunks) -> Chunks:
    """HLS puts a tag before each segment of raw AAC, which would be timed as bytes of lost sound."""
    data, skip = b"", 0
    for chunk in chunks:
        data, skip = data + chunk[skip:], max(0, skip - len(chunk))
        while tag := find_tag(data):
            data, skip = data[: tag[0]] + data[tag[1] :], max(0, tag[1] - len(data))
        yield data[: 1 - ID3_HEADER_BYTES]
        data = data[1 - ID3_HEADER_BYTES :]
    yield data
