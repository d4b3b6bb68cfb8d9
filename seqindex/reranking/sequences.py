"""A caller's array as a sequence of frames, or the reason why it is not one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seqindex.arrays import Frames
from seqindex.errors import InputError

_LARGEST_VALUE = 1e15
"""Sums of squared differences of such values still fit in float32."""

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_GROUP = 32
_SMALL_VALUES = 1 << 13


def as_frames(data: Any, label: str, *, dims: int | None = None) -> Frames:
    """Finite `(frames, dims)` float32 or float64, with every value kept. A 1-D array is one dimension."""
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"{label} has rows of different lengths; expected (frames, dims)") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{label} holds {array.dtype} values; expected real numbers as (frames, dims)")
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"{label} has shape {array.shape}; expected (frames, dims), at least one of each")
    if np.ma.is_masked(data):
        array = np.where(data.mask, np.nan, array)
    frames = array.reshape(len(array), -1)
    if dims is not None and frames.shape[1] != dims:
        advice = ": transpose it" if len(frames) == dims else ""
        raise InputError(f"{label} has shape {array.shape}; expected (frames, {dims}){advice}")
    frames = np.ascontiguousarray(frames, np.float32 if np.can_cast(frames.dtype, np.float32) else np.float64)
    if not _is_surely_in_range(frames):
        wrong = np.argwhere(~(np.abs(frames) <= _LARGEST_VALUE))
        if len(wrong):
            frame, dim = wrong[0]
            raise InputError(
                f"{label} has {frames[frame, dim]} at frame {frame}, dimension {dim}; "
                f"expected finite values within {_LARGEST_VALUE:.0e}: fill, drop or rescale it"
            )
    return frames


def each_as_frames(candidates: list[Any], names: Sequence[Any], *, dims: int) -> list[Frames]:
    """`as_frames` of each candidate. Small arrays that need no change are cleared a group at a time."""
    arrays = list(candidates)
    for first in range(0, len(arrays), _GROUP):
        group = arrays[first : first + _GROUP]
        ready = all(
            type(data) is np.ndarray
            and data.dtype in _FLOATS
            and data.ndim == 2
            and 0 < data.size < _SMALL_VALUES
            and data.shape[1] == dims
            for data in group
        )
        if not (ready and _is_surely_in_range(np.concatenate(group))):
            for at, data in enumerate(group, first):
                arrays[at] = as_frames(data, f"candidate {names[at]!r}", dims=dims)
    return arrays


def _is_surely_in_range(frames: Frames) -> bool:
    return bool(np.vdot(frames, frames) <= _LARGEST_VALUE**2)
