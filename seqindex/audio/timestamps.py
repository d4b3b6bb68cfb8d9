"""The time of each decoded frame by its file's clock, for formats that have a clock and those that do not."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import av
from av.container import InputContainer

from seqindex.audio.packets import Decoded
from seqindex.audio.parts import find_tag

Timed: TypeAlias = tuple[av.AudioFrame, float | None]

UNSTAMPED_FORMATS = {"aac", "ac3", "dts", "eac3", "mp3"}
_MAX_UNSTAMPED_PACKET_BYTES = 16_384
_RECENT_PACKETS = 100


def timed_frames(
    container: InputContainer, stream: av.AudioStream, decoded: Iterator[Decoded]
) -> Iterator[Timed]:
    """Time the frames of a file that is read from its beginning."""
    format = container.format.name
    if format in UNSTAMPED_FORMATS:
        return _timed_by_bytes(decoded)
    if format == "flac" and (info := stream.codec_context.extradata) and info[:2] != info[2:4]:
        return _timed_by_sample_numbers(decoded)
    return timed_by_stamps(decoded)


def timed_by_stamps(decoded: Iterable[Decoded]) -> Iterator[Timed]:
    return ((frame, frame.time) for _, frames in decoded for frame in frames)


def start_time(container: InputContainer) -> float:
    """Return the reading of the file's clock that a player shows as zero."""
    return (container.start_time or 0) / av.time_base


def stated_seconds(container: InputContainer, stream: av.AudioStream, size: int) -> float | None:
    """Return the length that the header of a file of `size` bytes gives its sound, if it gives one."""
    whole = (container.duration or 0) / av.time_base
    if container.format.name in UNSTAMPED_FORMATS:
        # FFmpeg's guess from the bit rate fits the size. Only a header can promise more.
        return whole if whole * (stream.codec_context.bit_rate or 0) / 8 > 1.05 * size else None
    if stream.duration and stream.time_base:
        return float((stream.duration + (stream.start_time or 0)) * stream.time_base) - start_time(container)
    if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):  # Matroska's.
        return 3600 * float(tag[1]) + 60 * float(tag[2]) + float(tag[3]) - start_time(container)
    return whole or None


def _timed_by_sample_numbers(decoded: Iterable[Decoded]) -> Iterator[Timed]:
    """FLAC with blocks of several sizes numbers its samples, and early encoders left out the flag for that.

    FFmpeg then takes each number for that of a block, and multiplies it by the size of the block.
    """
    for packet, frames in decoded:
        for frame in frames:
            is_flagged = memoryview(packet)[1] & 1
            yield frame, frame.time if is_flagged or not frame.time else frame.time / frame.samples


def _timed_by_bytes(decoded: Iterable[Decoded]) -> Iterator[Timed]:
    """Without timestamps, bytes that did not decode are taken to last as long as those just before them."""
    time, next_byte = 0.0, 0
    recent: deque[tuple[int, float]] = deque(maxlen=_RECENT_PACKETS)
    for packet, frames in decoded:
        first_byte, size = packet.pos or next_byte, packet.size
        if not frames or size > _MAX_UNSTAMPED_PACKET_BYTES:
            # Where files were joined, the second one's tags and cover art take up bytes but no time.
            if tag := find_tag(bytes(packet)):
                next_byte = max(next_byte, first_byte + tag[1])
        elif first_byte >= next_byte:
            if first_byte > next_byte and recent:
                sizes, lengths = zip(*recent, strict=True)
                time += (first_byte - next_byte) * sum(lengths) / sum(sizes)
            next_byte = first_byte + size
            for frame in frames:
                seconds = frame.samples / frame.sample_rate
                recent.append((size // len(frames), seconds))
                yield frame, time
                time += seconds
