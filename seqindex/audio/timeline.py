"""Decoded sound at its true time: silence stands in for whatever is damaged or missing."""

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, TypeAlias

import av
import numpy as np
from av.audio.plane import AudioPlane
from av.container import InputContainer
from numpy.typing import NDArray

from seqindex.audio.packets import Decoded, decoded_packets
from seqindex.audio.samples import SampleBlock, check_sample_rate, mix_down, out_of_range

Timed: TypeAlias = tuple[av.AudioFrame, float | None]

JITTER_SECONDS = 0.04
"""Timestamps wander by this much in healthy files."""
LONGEST_GAP_SECONDS = 3600
LONGEST_OVERLAP_SECONDS = 1
"""A clock that jumps further, forwards or back, was reset: two recordings were joined."""

_UNSTAMPED_FORMATS = {"aac", "ac3", "dts", "eac3", "mp3"}
_LARGEST_UNSTAMPED_PACKET = 16_384
_RECENT_PACKETS = 100
_ID3_HEADER = re.compile(rb"ID3[\x02-\x04]\x00.([\x00-\x7f]{4})", re.DOTALL)
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


def read_blocks(
    container: InputContainer, stream: av.AudioStream, block_seconds: float
) -> Iterator[SampleBlock]:
    decoded = decoded_packets(container, stream)
    if container.format.name in _UNSTAMPED_FORMATS:
        return _gathered(_timed_by_bytes(decoded), block_seconds)
    return _gathered(_timed_by_stamps(decoded, _origin(container)), block_seconds)


def seek_blocks(
    container: InputContainer, stream: av.AudioStream, time: float
) -> tuple[float, Iterator[SampleBlock]]:
    """When the sound from about `time` on starts by FFmpeg's clock (NaN if it has none), and that sound."""
    origin = _origin(container)
    container.seek(round((origin + time) / (stream.time_base or 1)), stream=stream)
    timed = _timed_by_stamps(decoded_packets(container, stream), origin)
    frame, start = next(timed, (None, None))
    if frame is None or start is None:
        return math.nan, iter(())
    shifted = (
        (frame, None if time is None else time - start) for frame, time in chain([(frame, start)], timed)
    )
    return start, _gathered(shifted, block_seconds=1)


def _origin(container: InputContainer) -> float:
    return (container.start_time or 0) / av.time_base


def _timed_by_stamps(decoded: Iterable[Decoded], origin: float) -> Iterator[Timed]:
    for _, frames in decoded:
        for frame in frames:
            time = frame.time
            yield frame, None if time is None else time - origin


def _timed_by_bytes(decoded: Iterable[Decoded]) -> Iterator[Timed]:
    """Formats with no timestamps: bytes that did not decode lasted as long as those just before them."""
    time, next_byte = 0.0, 0
    recent: deque[tuple[int, float]] = deque(maxlen=_RECENT_PACKETS)
    for packet, frames in decoded:
        first_byte, size = packet.pos or next_byte, packet.size
        if not frames or size > _LARGEST_UNSTAMPED_PACKET:
            next_byte = max(next_byte, _end_of_tag(bytes(packet), first_byte))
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


def _end_of_tag(data: bytes, first_byte: int) -> int:
    """Where files were joined, the second one's tags and cover art take up bytes but no time."""
    header = _ID3_HEADER.search(data)
    if not header:
        return 0
    size = sum(byte << 7 * place for place, byte in enumerate(reversed(header[1])))
    return first_byte + header.end() + size


def _gathered(timed: Iterable[Timed], block_seconds: float) -> Iterator[SampleBlock]:
    """Frames are short, so FFmpeg's queue joins them before NumPy sees any."""
    queue = av.AudioFifo()
    now = clock_offset = 0.0
    due = block_seconds
    last_lag = math.inf
    for frame, time in timed:
        rate = frame.sample_rate
        if time is not None:
            lag = time - clock_offset - now
            # One wild timestamp is damage. Two in a row are believed.
            if lag > JITTER_SECONDS and last_lag > JITTER_SECONDS:
                gap = min(lag, last_lag)
                if gap > LONGEST_GAP_SECONDS:
                    clock_offset += gap
                else:
                    yield from _drained(queue)
                    yield from _silence(round(gap * rate), rate)
                    now += gap
                lag -= gap
            elif lag < -LONGEST_OVERLAP_SECONDS and last_lag < -LONGEST_OVERLAP_SECONDS:
                clock_offset += lag
                lag = 0
            last_lag = lag
        frame.pts = None
        try:
            queue.write(frame)
        except ValueError:  # The rate, the channels or the sample type changed.
            yield from _drained(queue)
            queue = av.AudioFifo()
            queue.write(frame)
        now += frame.samples / rate
        if now >= due:
            yield from _drained(queue)
            due = now + block_seconds
    yield from _drained(queue)


def _drained(queue: av.AudioFifo) -> Iterator[SampleBlock]:
    frame = queue.read()
    if frame is None:
        return
    mono = mix_down(_channels(frame))
    mono[out_of_range(mono)] = 0
    yield SampleBlock(mono, check_sample_rate(frame.sample_rate))


def _channels(frame: av.AudioFrame) -> list[NDArray[Any]]:
    """Views of a frame's channels, in its own sample type."""
    dtype, count = _SAMPLE_TYPES[frame.format.packed.name], frame.layout.nb_channels
    planes: list[Any] = [
        AudioPlane(frame, number) for number in range(count if frame.format.is_planar else 1)
    ]
    if frame.format.is_planar:
        return [np.frombuffer(plane, dtype, frame.samples) for plane in planes]
    return list(np.frombuffer(planes[0], dtype, frame.samples * count).reshape(-1, count).T)


def _silence(count: int, rate: int) -> Iterator[SampleBlock]:
    for first in range(0, count, rate):
        yield SampleBlock(np.zeros(min(rate, count - first), np.float32), check_sample_rate(rate))
