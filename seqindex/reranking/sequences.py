"""A caller's array as a sequence of frames, or the reason why it is not one."""

from typing import Any

import numpy as np

from seqindex.arrays import Frames
from seqindex.errors import InputError

LARGEST_VALUE = 1e15
"""Sums of squared differences of such values still fit in float32."""


def as_frames(data: Any, label: str, *, dims: int | None = None) -> Frames:
    """Finite `(frames, dims)` float32 or float64, with every value kept. A 1-D array is one dimension."""
    frames = shaped(data, label, dims=dims)
    if not -LARGEST_VALUE <= frames.min() <= frames.max() <= LARGEST_VALUE:
        frame, dim = np.argwhere(~(np.abs(frames) <= LARGEST_VALUE))[0]
        raise InputError(
            f"{label} has {frames[frame, dim]} at frame {frame}, dimension {dim}; "
            f"expected finite values within {LARGEST_VALUE:.0e}: fill, drop or rescale it"
        )
    return frames


def shaped(data: Any, label: str, *, dims: int | None = None) -> Frames:
    """`as_frames` without reading the values."""
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"{label} has rows of different lengths; expected (frames, dims)") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{label} holds {array.dtype} values; expected real numbers as (frames, dims)")
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"{label} has shape {array.shape}; expected (frames, dims) with at least one of each"
        )
    frames = array.reshape(len(array), -1)
    if dims is not None and frames.shape[1] != dims:
        advice = ": transpose it" if len(frames) == dims else ""
        raise InputError(f"{label} has shape {array.shape}; expected (frames, {dims}){advice}")
    return np.ascontiguousarray(frames, np.float32 if np.can_cast(frames.dtype, np.float32) else np.float64)
