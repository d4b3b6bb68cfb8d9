"""Sound in and out: the only module that touches FFmpeg."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

import av
import numpy as np
from numpy.typing import ArrayLike

from seqindex.arrays import SAMPLE_RATE, Samples
from seqindex.errors import InputError

AudioSource: TypeAlias = str | os.PathLike[str] | BinaryIO


def decode(source: AudioSource) -> Iterator[Samples]:
    """The sound of a file or binary stream, as mono blocks at `SAMPLE_RATE`."""
    target = str(Path(source).absolute()) if isinstance(source, str | os.PathLike) else source
    try:
        with av.open(target, "r") as container:
            if not container.streams.audio:
                raise InputError(f"{source}: no sound in this file")
            yield from _to_mono(_frames(container))
    except av.FFmpegError as error:
        raise InputError(f"{source}: {error.strerror}") from error


def _frames(container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
    for packet in container.demux(container.streams.audio[0]):
        try:
            yield from packet.decode()
        except av.FFmpegError:
            continue


def _to_mono(frames: Iterable[av.AudioFrame]) -> Iterator[Samples]:
    resampler = av.AudioResampler("fltp", rate=SAMPLE_RATE, frame_size=5 * SAMPLE_RATE)
    for frame in frames:
        frame.pts = None
        for block in resampler.resample(frame):
            yield block.to_ndarray().mean(axis=0, dtype=np.float32)
    for block in resampler.resample(None):
        yield block.to_ndarray().mean(axis=0, dtype=np.float32)


def _as_frame(samples: ArrayLike, rate: float) -> av.AudioFrame:
    array = np.asarray(samples)
    if array.dtype.kind == "i":
        array = array / -float(np.iinfo(array.dtype).min)
    if array.ndim == 2:
        array = array.mean(axis=int(np.argmin(array.shape)))
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(array, np.float32)[None], "fltp", "mono")
    frame.sample_rate = round(rate)
    return frame


def resample_blocks(blocks: Iterable[ArrayLike], rate: float) -> Iterator[Samples]:
    """`resample` for sound that arrives in blocks."""
    return _to_mono(_as_frame(block, rate) for block in blocks)


def resample(samples: ArrayLike, rate: float) -> Samples:
    """A caller's samples as mono at `SAMPLE_RATE`."""
    return np.concatenate([np.empty(0, np.float32), *resample_blocks([samples], rate)])


def load(source: AudioSource, start: float = 0, end: float | None = None) -> Samples:
    """The sound from `start` to `end` seconds."""
    samples = np.concatenate([np.empty(0, np.float32), *decode(source)])
    return samples[round(start * SAMPLE_RATE) : None if end is None else round(end * SAMPLE_RATE)]


def save(path: str | os.PathLike[str], samples: Samples) -> None:
    """Write samples in the format that the extension names."""
    with av.open(str(Path(path).absolute()), "w") as container:
        stream = container.add_stream(container.default_audio_codec, SAMPLE_RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        container.mux(stream.encode(_as_frame(samples, SAMPLE_RATE)))
        container.mux(stream.encode(None))
