"""Which bytes of a container were accounted for, which tells damage from a pause or an early end."""

import math
from collections.abc import Iterable, Iterator

from seqindex.audio.packets import Decoded, Packet
from seqindex.audio.timestamps import UNSTAMPED_FORMATS

_MAX_BYTES_BETWEEN_PACKETS = {"flv": 256, "matroska": 256, "mov": math.inf}
"""These formats may leave a gap in the sound on purpose. In the others, every gap is a loss."""
_PACKETS_AFTER_DAMAGE = 8
"""A gap that shows within this many packets of a sign of damage is put down to it."""
_NO_TRAILER = {None, "flac", "mpegts", "ogg", *UNSTAMPED_FORMATS}
_UNFINISHED_PAGE_BYTES = 1 << 16
_UNFINISHED_FRAME_BYTES = 1 << 13


class Coverage:
    def __init__(self, format: str | None = None) -> None:
        """`format` is None for a container that could not be opened."""
        self._format = format
        self._max_skip = _MAX_BYTES_BETWEEN_PACKETS.get(format or "", math.inf)
        self._first_byte = self._next_byte = 0
        self._since_damage = _PACKETS_AFTER_DAMAGE
        """This counts good packets, and is 0 while they fail to decode."""
        self.other_time = -math.inf
        """How far the picture and any other streams have come, by the container's clock."""

    @property
    def read_bytes(self) -> int:
        return self._next_byte - self._first_byte

    @property
    def may_pause(self) -> bool:
        """Whether a gap in the sound at this point was left on purpose."""
        return self._format in _MAX_BYTES_BETWEEN_PACKETS and self._since_damage >= _PACKETS_AFTER_DAMAGE

    @property
    def may_have_trailer(self) -> bool:
        """Whether a healthy file may end with many bytes that are not sound, such as an index."""
        return self._format not in _NO_TRAILER

    def unread_bytes(self, size: int) -> int:
        """Count the bytes at the end that gave nothing, unless a growing file could end with that many."""
        has_pages = self._format and self._format not in UNSTAMPED_FORMATS
        unread = size - self._next_byte
        return unread if unread > (_UNFINISHED_PAGE_BYTES if has_pages else _UNFINISHED_FRAME_BYTES) else 0

    def watch(self, decoded: Iterable[Decoded]) -> Iterator[Decoded]:
        for packet, frames in decoded:
            if frames:
                self._since_damage += 1
                self._advance(packet)
            elif packet.size:
                self._since_damage = 0
            yield packet, frames

    def pass_over(self, packet: Packet) -> None:
        """Account for a packet of another stream. In a broadcast, a picture without sound is a loss."""
        if self._since_damage and self._format != "mpegts":
            self._advance(packet)
            if packet.pts is not None:
                self.other_time = float(packet.pts * packet.time_base)

    def _advance(self, packet: Packet) -> None:
        skipped = (packet.pos or 0) - self._next_byte
        if skipped > 0:  # The packets of an Ogg page all have its position.
            if not self._next_byte:
                self._first_byte = skipped
            elif skipped > self._max_skip:
                self._since_damage = 1
            self._next_byte += skipped
        self._next_byte += packet.size
