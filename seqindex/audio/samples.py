"""From samples of any type, rate and number of channels to mono floats at `SAMPLE_RATE`."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from seqindex.audio.blocks import SampleBlock, mixed_block, out_of_range
from seqindex.audio.polarity import correct_polarity
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.errors import InputError

LOWEST_RATE = 1_000
HIGHEST_RATE = 768_000
MAX_CHANNELS = 64
BLOCK_SAMPLES = 1 << 20
"""Sound that is not live comes in blocks this large, because threads wait for one another at every call."""


def resample(samples: ArrayLike, rate: float) -> Samples:
    """Convert integers or floats that are mono, or have their channels along the shorter of two axes."""
    return joined(resample_blocks([samples], rate))


def resample_blocks(blocks: Iterable[ArrayLike], rate: float) -> Iterator[Samples]:
    """Resample sound that arrives in blocks. The first block decides which axis holds the channels."""
    return at_sample_rate(_checked_blocks(blocks, check_sample_rate(rate)))


def check_sample_rate(rate: object) -> int:
    if not isinstance(rate, Real) or not LOWEST_RATE <= float(rate) <= HIGHEST_RATE:
        raise InputError(f"the sample rate is {rate!r}; expected {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz")
    return round(float(rate))


def joined(blocks: Iterable[Samples]) -> Samples:
    return np.concatenate([np.empty(0, np.float32), *blocks])


def at_sample_rate(blocks: Iterable[SampleBlock]) -> Iterator[Samples]:
    for rate, run in groupby(correct_polarity(blocks), lambda block: block.rate):
        samples = (block.samples for block in run)
        yield from samples if rate == SAMPLE_RATE else filter(len, _resampled(samples, rate))


def _resampled(blocks: Iterable[NDArray[np.float32]], rate: int) -> Iterator[Samples]:
    """av's own resampler is slower, and holds threads and a megabyte until the garbage collector runs."""
    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def _checked_blocks(blocks: Iterable[ArrayLike], rate: int) -> Iterator[SampleBlock]:
    channel_axis = None
    count = 0
    for block in blocks:
        array = _checked_array(block)
        if not array.size:
            continue
        if array.ndim == 2:
            channel_axis = int(np.argmin(array.shape)) if channel_axis is None else channel_axis
            channels = np.moveaxis(array, channel_axis, 0)
        else:
            channels = array[None]
        if len(channels) > MAX_CHANNELS:
            raise InputError(
                f"shape {array.shape} means {len(channels)} channels; expected at most {MAX_CHANNELS}"
            )
        for start in range(0, channels.shape[1], BLOCK_SAMPLES):
            mixed = mixed_block(channels[:, start : start + BLOCK_SAMPLES], rate)
            if len(bad := out_of_range(mono := mixed.samples)):
                raise InputError(
                    f"sample {count + bad[0]} is {mono[bad[0]]}; expected finite values near -1 to 1"
                )
            count += len(mono)
            yield mixed


def _checked_array(block: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(block)
    except ValueError as error:
        raise InputError("the samples have rows of different lengths; expected an array") from error
    if array.dtype.kind != "f" and not (array.dtype.kind in "iu" and array.dtype.itemsize <= 4):
        raise InputError(f"the samples are {array.dtype}; expected floats, or integers of 8, 16 or 32 bits")
    if array.ndim not in (1, 2):
        raise InputError(f"the samples have shape {array.shape}; expected one axis, or two with channels")
    return array
