"""Decoded sound at its true time. Silence stands in for whatever is damaged or missing, which is noted."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import av
import numpy as np
from av.audio.plane import AudioPlane
from av.container import InputContainer
from numpy.typing import NDArray

from seqindex.audio.blocks import SampleBlock, mixed_block, out_of_range
from seqindex.audio.coverage import Coverage
from seqindex.audio.packets import decoded_packets
from seqindex.audio.samples import check_sample_rate
from seqindex.audio.timestamps import UNSTAMPED_FORMATS, Timed, start_time, timed_by_stamps, timed_frames

JITTER_SECONDS = 0.04
"""Timestamps wander by this much in healthy files."""
LONGEST_GAP_SECONDS = 3600
LONGEST_OVERLAP_SECONDS = 1
"""A clock that jumps further, forwards or back, was reset: two recordings were joined."""
LONGEST_PAUSE_SECONDS = 86_400
"""Formats that allow pauses do not reset their clock, so a longer gap is believed in those."""
END_SECONDS = 1
"""In healthy files, the sound may end this long before the picture does, or before the header says."""

_LEAD_SECONDS = 0.25
"""A decoder may give its first frame this long after the start of its stream."""
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


class Timeline:
    """The sound of one source, which may come in several containers, one after another."""

    def __init__(self, block_seconds: float) -> None:
        self.now = 0.0
        self.losses: list[tuple[float, float]] = []
        """The spans that could not be read, in seconds."""
        self._block_seconds = block_seconds
        self._origin: float | None = None
        self._coverage = Coverage()
        self._start = self._lost_at_end = self._seconds_per_byte = 0.0

    def read(self, container: InputContainer, stream: av.AudioStream) -> Iterator[SampleBlock]:
        """Yield the sound of a container. Call `finish` afterwards, also for one that cannot be opened."""
        format = container.format.name.partition(",")[0]
        if format in UNSTAMPED_FORMATS:
            self._origin = 0.0
        elif self._origin is None or format == "ogg":  # Each link of a chain has its own clock.
            self._origin = start_time(container) - self.now - self._lost_at_end
        if not self.now:  # Sound may start after the picture.
            self._start = float((stream.start_time or 0) * (stream.time_base or 0)) - self._origin
        began, self._lost_at_end = self.now, 0.0
        self._coverage = coverage = Coverage(format)
        decoded = coverage.watch(decoded_packets(container, stream, coverage.pass_over))
        yield from self.blocks(timed_frames(container, stream, decoded))
        if coverage.read_bytes:
            self._seconds_per_byte = (self.now - began) / coverage.read_bytes

    def finish(self, size: int, stated_end: float | None = None) -> bool:
        """Note a loss if the last of a container's `size` bytes gave no sound.

        Return whether it is cut off, which is when all its bytes were read, and it ends before `stated_end`.
        """
        coverage, self._coverage = self._coverage, Coverage()
        unread = coverage.unread_bytes(size)
        end = max(self.now, coverage.other_time - (self._origin or 0))
        if stated_end is not None:
            missing = stated_end - end
        else:
            missing = 0 if coverage.may_have_trailer else unread * self._seconds_per_byte
        if unread and missing > END_SECONDS:
            self._lost_at_end += missing
            self._lose(self.now, end + self._lost_at_end)
        return not unread and missing > END_SECONDS

    def blocks(self, timed: Iterable[Timed]) -> Iterator[SampleBlock]:
        """Join frames into blocks. Frames are short, so FFmpeg's queue does that before NumPy sees any."""
        queue = av.AudioFifo()
        origin, due, last_lag = self._origin or 0.0, self.now + self._block_seconds, math.inf
        for frame, time in timed:
            rate = frame.sample_rate
            if time is not None:
                lag = time - origin - self.now
                # One wild timestamp is damage. Two in a row are believed.
                if lag > JITTER_SECONDS and last_lag > JITTER_SECONDS:
                    gap = min(lag, last_lag)
                    if gap > (LONGEST_PAUSE_SECONDS if self._coverage.may_pause else LONGEST_GAP_SECONDS):
                        origin += gap
                    else:
                        yield from _drained(queue)
                        yield from self._fill(gap, rate)
                    lag -= gap
                elif lag < -LONGEST_OVERLAP_SECONDS and last_lag < -LONGEST_OVERLAP_SECONDS:
                    origin += lag
                    lag = 0
                last_lag = lag
            frame.pts = None
            try:
                queue.write(frame)
            except ValueError:  # The rate, the channels or the sample type changed.
                yield from _drained(queue)
                queue = av.AudioFifo()
                queue.write(frame)
            self.now += frame.samples / rate
            if self.now >= due:
                yield from _drained(queue)
                due = self.now + self._block_seconds
        self._origin = origin
        yield from _drained(queue)

    def _fill(self, seconds: float, rate: int) -> Iterator[SampleBlock]:
        start, end = max(self.now, self._start), self.now + seconds
        # A clock that drifts leaves gaps too, of little more than the jitter.
        is_healthy = end - start <= 2 * JITTER_SECONDS or end < self._start + _LEAD_SECONDS
        if not is_healthy and not self._coverage.may_pause:
            self._lose(start, end)
        self.now = end
        return _silence(round(seconds * rate), rate)

    def _lose(self, start: float, end: float) -> None:
        if self.losses and start <= self.losses[-1][1] + 2 * JITTER_SECONDS:
            start = self.losses.pop()[0]
        self.losses.append((start, end))


def seek_blocks(
    container: InputContainer, stream: av.AudioStream, time: float
) -> tuple[float, Iterator[SampleBlock]]:
    """Seek to about `time`. Return the time reached by FFmpeg's clock (NaN if it has none), and the sound."""
    origin = start_time(container)
    container.seek(round((origin + time) / (stream.time_base or 1)), stream=stream)
    timed = timed_by_stamps(decoded_packets(container, stream))
    frame, start = next(timed, (None, None))
    if frame is None or start is None:
        return math.nan, iter(())
    shifted = (
        (frame, None if time is None else time - start) for frame, time in chain([(frame, start)], timed)
    )
    return start - origin, Timeline(block_seconds=1).blocks(shifted)


def _drained(queue: av.AudioFifo) -> Iterator[SampleBlock]:
    frame = queue.read()
    if frame is None:
        return
    block = mixed_block(_channels(frame), check_sample_rate(frame.sample_rate))
    block.samples[out_of_range(block.samples)] = 0
    yield block


def _channels(frame: av.AudioFrame) -> list[NDArray[Any]]:
    """Return views of a frame's channels, in its own sample type."""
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
