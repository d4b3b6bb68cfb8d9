"""Blocks of mono samples, mixed from channels of any sample type."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import Samples

Channels: TypeAlias = Sequence[NDArray[Any]] | NDArray[Any]

LOUDEST = 2.0**32
"""Floats may hold unscaled integers. Anything larger is not sound, and would overflow a power spectrum."""


class SampleBlock(NamedTuple):
    """Mono samples that are still at their own rate."""

    samples: Samples
    rate: int
    right: NDArray[Any] | None = None
    """The right channel of stereo, in its own sample type, which shows whether one channel is inverted."""


def mixed_block(channels: Channels, rate: int) -> SampleBlock:
    return SampleBlock(mix_down(channels), rate, channels[1] if len(channels) == 2 else None)


def mix_down(channels: Channels) -> Samples:
    """Return the mean of the channels, with full scale at 1."""
    dtype = channels[0].dtype
    if dtype.kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):
            return _scaled_mean(channels, 1)
    mono = _scaled_mean(channels, 2 ** (8 * dtype.itemsize - 1))
    if dtype.kind == "u":
        mono -= 1
    return mono


def _scaled_mean(channels: Channels, full_scale: int) -> Samples:
    total: Samples = channels[0].astype(np.float32)
    for number in range(1, len(channels)):
        np.add(total, channels[number], out=total, dtype=np.float32)
    total *= 1 / (full_scale * len(channels))
    return total


def out_of_range(samples: Samples) -> NDArray[np.intp]:
    """Return the indices of the values that are NaN or louder than `LOUDEST`."""
    if samples.min() >= -LOUDEST and samples.max() <= LOUDEST:
        return np.empty(0, np.intp)
    return np.flatnonzero(~(np.abs(samples) <= LOUDEST))
