"""Reading parts of a recording, and writing them out."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import BinaryIO, TypeAlias

import av
import numpy as np

from seqindex.audio.containers import open_seekable, sound_track
from seqindex.audio.decoding import AudioSource, decode
from seqindex.audio.samples import at_sample_rate
from seqindex.audio.timeline import JITTER_SECONDS, seek_blocks
from seqindex.base.streams import cut
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.errors import InputError

TimeSpan: TypeAlias = tuple[float, float | None]

_WORTH_SEEKING_SECONDS = 10
_LEAD_SECONDS = 1
"""A decoder needs a run-up after a seek."""


def load(source: AudioSource, *, start: float = 0, end: float | None = None) -> Samples:
    """The sound from `start` to `end` seconds."""
    return next(load_spans(source, [(start, end)]))


def load_spans(
    source: AudioSource, spans: Iterable[TimeSpan], *, duration: float | None = None
) -> Iterator[Samples]:
    """The sound of each (start, end). Spans may overlap, and must come in order of start.

    Seeking misses in a file that is damaged or joined, so by default this decodes from the beginning. Given
    the `duration` that `decode` found, it seeks if FFmpeg's clock ends at that same time.
    """
    if duration and duration > _WORTH_SEEKING_SECONDS and isinstance(source, str | os.PathLike):
        path = str(Path(source).absolute())
        if _clock_agrees(path, duration):
            return _sought(path, spans)
    return _cut(decode(source), spans)


def _clock_agrees(path: str, duration: float) -> bool:
    try:
        with open_seekable(path) as container:
            start, blocks = seek_blocks(container, sound_track(container), duration - _LEAD_SECONDS)
            end = start + sum(len(block.samples) / block.rate for block in blocks)
    except (av.FFmpegError, InputError):
        return False
    return abs(end - duration) < JITTER_SECONDS and start > duration - _WORTH_SEEKING_SECONDS


def _sought(path: str, spans: Iterable[TimeSpan]) -> Iterator[Samples]:
    with open_seekable(path) as container:
        for start, end in spans:
            reached = math.nan
            if start > _LEAD_SECONDS:
                with suppress(av.FFmpegError):
                    reached, blocks = seek_blocks(container, sound_track(container), start - _LEAD_SECONDS)
            if reached <= start:
                yield from _cut(at_sample_rate(blocks), [(start - reached, end and end - reached)])
            else:
                yield load(path, start=start, end=end)


def _cut(blocks: Iterator[Samples], spans: Iterable[TimeSpan]) -> Iterator[Samples]:
    def in_samples(start: float, end: float | None) -> tuple[int, int | None]:
        first = max(0, round(start * SAMPLE_RATE))
        return first, None if end is None else max(first, round(end * SAMPLE_RATE))

    return cut(blocks, starmap(in_samples, spans))


def save(target: str | os.PathLike[str] | BinaryIO, samples: Samples, *, format: str | None = None) -> None:
    """Write samples in the format that the extension names. A stream needs `format`, such as "mp3"."""
    if not len(samples):
        raise InputError(f"{target}: there are no samples to save")
    file = str(Path(target).absolute()) if isinstance(target, str | os.PathLike) else target
    with av.open(file, "w", format=format) as container:
        stream = container.add_stream(container.default_audio_codec, SAMPLE_RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32)[None], "fltp", "mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
