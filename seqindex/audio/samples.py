"""From samples of any type, rate and number of channels to mono floats at `SAMPLE_RATE`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import groupby
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.errors import InputError

LOWEST_RATE = 1_000
HIGHEST_RATE = 768_000
MAX_CHANNELS = 64
BLOCK_SAMPLES = 1 << 20
"""For sound that is all there. It is large because threads wait for one another at every call."""
LOUDEST = 2.0**32
"""Floats may hold unscaled integers. Anything larger is not sound, and would overflow a power spectrum."""


class SampleBlock(NamedTuple):
    """Mono samples that are still at their own rate."""

    samples: NDArray[np.float32]
    rate: int


def resample(samples: ArrayLike, rate: float) -> Samples:
    """A caller's samples: integers or floats, mono, or with channels along the shorter of two axes."""
    return joined(resample_blocks([samples], rate))


def resample_blocks(blocks: Iterable[ArrayLike], rate: float) -> Iterator[Samples]:
    """`resample` for sound that arrives in blocks. The first one decides which axis holds the channels."""
    return at_sample_rate(_checked_blocks(blocks, check_sample_rate(rate)))


def check_sample_rate(rate: object) -> int:
    if not isinstance(rate, Real) or not LOWEST_RATE <= float(rate) <= HIGHEST_RATE:
        raise InputError(f"the sample rate is {rate!r}; expected {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz")
    return round(float(rate))


def joined(blocks: Iterable[Samples]) -> Samples:
    return np.concatenate([np.empty(0, np.float32), *blocks])


def mix_down(channels: Sequence[NDArray[Any]] | NDArray[Any]) -> NDArray[np.float32]:
    """The mean of the channels, with full scale at 1."""
    dtype = channels[0].dtype
    full_scale = 1 if dtype.kind == "f" else 2 ** (8 * dtype.itemsize - 1)
    with np.errstate(over="ignore", invalid="ignore"):
        total = reduce(partial(np.add, dtype=np.float32), channels)
        mono: Samples = np.multiply(total, 1 / (full_scale * len(channels)), dtype=np.float32)
    if dtype.kind == "u":
        mono -= 1
    return mono


def out_of_range(samples: NDArray[np.float32]) -> NDArray[np.intp]:
    """The places of values that are NaN or louder than `LOUDEST`."""
    if samples.min() >= -LOUDEST and samples.max() <= LOUDEST:
        return np.empty(0, np.intp)
    return np.flatnonzero(~(np.abs(samples) <= LOUDEST))


def at_sample_rate(blocks: Iterable[SampleBlock]) -> Iterator[Samples]:
    for rate, run in groupby(blocks, lambda block: block.rate):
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
            mono = mix_down(channels[:, start : start + BLOCK_SAMPLES])
            if len(bad := out_of_range(mono)):
                raise InputError(
                    f"sample {count + bad[0]} is {mono[bad[0]]}; expected finite values near -1 to 1"
                )
            count += len(mono)
            yield SampleBlock(mono, rate)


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
