"""Reading parts of a recording, and writing them out."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

from seqindex.arrays import SAMPLE_RATE, Samples
from seqindex.audio.decoding import AudioSource, decode
from seqindex.audio.samples import Block, as_frame, joined
from seqindex.errors import InputError


def load(source: AudioSource, start: float = 0, end: float | None = None) -> Samples:
    """The sound from `start` to `end` seconds."""
    return next(load_spans(source, [(start, end)]))


def load_spans(source: AudioSource, spans: Iterable[tuple[float, float | None]]) -> Iterator[Samples]:
    """The sound of each (start, end), in one pass. Spans may overlap, and must come in order of start.

    This decodes from the beginning, because seeking in many formats lands on another time than was indexed.
    """
    blocks = decode(source)
    held: deque[Samples] = deque()
    held_from = held_to = 0
    for start, end in spans:
        first = max(0, round(start * SAMPLE_RATE))
        last = None if end is None else max(first, round(end * SAMPLE_RATE))
        while True:
            while held and held_from + len(held[0]) <= first:
                held_from += len(held.popleft())
            if (last is not None and held_to >= last) or (block := next(blocks, None)) is None:
                break
            held.append(block)
            held_to += len(block)
        yield joined(held)[first - held_from : None if last is None else last - held_from]


def save(target: str | os.PathLike[str] | BinaryIO, samples: Samples, *, format: str | None = None) -> None:
    """Write samples in the format that the extension names. A stream needs `format`, such as "mp3"."""
    if not len(samples):
        raise InputError(f"{target}: there are no samples to save")
    file = str(Path(target).absolute()) if isinstance(target, str | os.PathLike) else target
    with av.open(file, "w", format=format) as container:
        stream = container.add_stream(container.default_audio_codec, SAMPLE_RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        container.mux(stream.encode(as_frame(Block(np.ascontiguousarray(samples, np.float32), SAMPLE_RATE))))
        container.mux(stream.encode(None))
