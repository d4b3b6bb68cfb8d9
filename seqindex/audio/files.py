"""Reading parts of a recording, and writing them out."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import starmap
from pathlib import Path
from typing import BinaryIO, TypeAlias

import av
import numpy as np

from seqindex.audio.containers import open_file, sound_track
from seqindex.audio.decoding import AudioSource, decode
from seqindex.audio.notices import ignore_notice
from seqindex.audio.samples import at_sample_rate
from seqindex.audio.timeline import JITTER_SECONDS, seek_blocks
from seqindex.base.streams import cut
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.errors import InputError

TimeSpan: TypeAlias = tuple[float, float | None]

_WORTH_SEEKING_SECONDS = 10
_LEAD_SECONDS = 1
"""A decoder needs a run-up after a seek."""


def load(
    source: AudioSource, *, start: float = 0, end: float | None = None, track: int | None = None
) -> Samples:
    """Return the sound from `start` to `end` seconds. `track` chooses a sound track, counted from 1."""
    with closing(decode(source, track=track)) as blocks:
        return next(_cut(blocks, [(start, end)]))


def load_spans(
    source: AudioSource, spans: Iterable[TimeSpan], *, duration: float | None = None, track: int | None = None
) -> Iterator[Samples]:
    """Yield the sound of each (start, end). Spans may overlap, and must come in order of start.

    Seeking misses in a file that is damaged or joined, so by default this decodes from the beginning. Given
    the `duration` that `decode` found, it seeks if FFmpeg's clock ends at that same time. It is for files
    that were decoded before, so it does not report their damage again.
    """
    if duration and isinstance(source, str | os.PathLike) and _clock_agrees(Path(source), duration, track):
        return _sought(Path(source), spans, track)
    return _from_beginning(source, spans, track)


def _from_beginning(source: AudioSource, spans: Iterable[TimeSpan], track: int | None) -> Iterator[Samples]:
    return _cut(decode(source, track=track, on_notice=ignore_notice), spans)


def _clock_agrees(path: Path, duration: float, track: int | None) -> bool:
    if duration <= _WORTH_SEEKING_SECONDS:
        return False
    try:
        with path.open("rb") as file, open_file(file, any_format=True) as container:
            start, blocks = seek_blocks(container, sound_track(container, track), duration - _LEAD_SECONDS)
            end = start + sum(len(block.samples) / block.rate for block in blocks)
    except (av.FFmpegError, InputError, OSError):
        return False
    return abs(end - duration) < JITTER_SECONDS and start > duration - _WORTH_SEEKING_SECONDS


def _sought(path: Path, spans: Iterable[TimeSpan], track: int | None) -> Iterator[Samples]:
    with path.open("rb") as file, open_file(file, any_format=True) as container:
        stream = sound_track(container, track)
        for start, end in spans:
            reached = math.nan
            if start > _LEAD_SECONDS:
                with suppress(av.FFmpegError):
                    reached, blocks = seek_blocks(container, stream, start - _LEAD_SECONDS)
            if reached <= start:
                yield from _cut(at_sample_rate(blocks), [(start - reached, end and end - reached)])
            else:
                yield from _from_beginning(path, [(start, end)], track)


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
