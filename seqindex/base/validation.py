"""Checks of what callers pass in. Each returns the value in its usable form, or says what is wrong."""

import logging
import math
import threading
from collections.abc import Sequence
from functools import partial
from io import BytesIO
from numbers import Integral, Real
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from seqindex.base.limits import K, refuse_past
from seqindex.base.types import Frames
from seqindex.errors import InputError, UsageError

NPY_LOCK = threading.Lock()
"""NumPy reads a header with `ast`, which in CPython 3.11 can fail when two threads use it at once."""

_LARGEST_VALUE = 1e15
"""Sums of squared differences of such values still fit in float32."""

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_GROUP = 32
_WIDE = 4
_SMALL_VALUES = 1 << 13


def as_frames(data: Any, label: str, *, dims: int | None = None) -> Frames:
    """Return finite `(frames, dims)` float32 or float64, losing no value. A 1-D array is one dimension."""
    if _is_small_frames(dims, data) and data.flags.c_contiguous and _is_surely_in_range(data):
        return cast(Frames, data)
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
    check_dims(frames, label, dims)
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


def check_dims(frames: Frames, label: str, dims: int | None) -> None:
    if dims is not None and frames.shape[1] != dims:
        advice = ": transpose it" if len(frames) == dims else ""
        raise InputError(f"{label} has shape {frames.shape}; expected (frames, {dims}){advice}")


def each_as_frames(given: list[Any], noun: str, names: Sequence[Any], *, dims: int) -> list[Frames]:
    """Return `as_frames` of each. Small arrays that need no change are checked a group at a time."""
    arrays = [
        data[:, None] if type(data) is np.ndarray and data.ndim == dims == 1 else data for data in given
    ]
    for first in range(0, len(arrays), _GROUP):
        group = arrays[first : first + _GROUP]
        if not (
            all(map(partial(_is_small_frames, dims), group)) and _is_surely_in_range(np.concatenate(group))
        ):
            for at in range(first, first + len(group)):
                arrays[at] = as_frames(given[at], f"{noun} {names[at]!r}", dims=dims)
    return arrays


def warn_if_transposed(frames: Frames, label: str) -> None:
    """Warn of an array that looks transposed. It is not refused, since a few embeddings look the same."""
    if len(frames) * _WIDE < frames.shape[1]:
        logging.getLogger("seqindex").warning(
            "%s has shape %s, which is read as (frames, dims): transpose it if time runs along its rows",
            label,
            frames.shape,
        )


def _is_small_frames(dims: int | None, data: Any) -> bool:
    is_array = type(data) is np.ndarray and data.dtype in _FLOATS
    return is_array and data.ndim == 2 and 0 < data.size < _SMALL_VALUES and dims in (None, data.shape[1])


def _is_surely_in_range(frames: Frames) -> bool:
    return bool(np.vdot(frames, frames) <= _LARGEST_VALUE**2)


PREFILTERS = ("embeddings", "histograms", "both")


def check_prefilter(prefilter: str | None) -> str:
    if prefilter not in (None, *PREFILTERS):
        raise UsageError(f"prefilter is {prefilter!r}; expected one of {', '.join(PREFILTERS)}")
    return prefilter or "embeddings"


def check_array_prefilter(prefilter: str | None) -> None:
    if prefilter not in (None, "embeddings"):
        raise UsageError(f"prefilter is {prefilter!r}; an index of arrays has only 'embeddings'")


def check_confidence(min_confidence: float | None) -> float:
    if min_confidence is None:
        return 0.5
    if not (isinstance(min_confidence, Real) and 0 <= float(min_confidence) <= 1):
        raise UsageError(f"min_confidence is {min_confidence!r}; expected a number from 0 to 1")
    return min_confidence


def check_overlap(overlap: float | None) -> float:
    if overlap is not None and not (isinstance(overlap, Real) and 0 <= float(overlap) < 1):
        raise UsageError(f"overlap is {overlap!r}; expected a share from 0 up to, but not including, 1")
    return float(overlap or 0)


def check_frame_rate(rate: float | None) -> float | None:
    if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) < math.inf):
        raise UsageError(f"rate is {rate!r}; expected a positive number a second")
    return None if rate is None else float(rate)


def load_array(file: Path | BinaryIO) -> NDArray[Any]:
    """Map the .npy file at a path, or read one from a stream. Neither is ever unpickled."""
    name = file if isinstance(file, Path) else getattr(file, "name", "the stream")
    try:
        source = file if isinstance(file, Path) else BytesIO(file.read())
        with NPY_LOCK:
            if isinstance(source, Path):
                return np.lib.format.open_memmap(source, mode="r")
            return np.lib.format.read_array(source, allow_pickle=False)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None
    except (ValueError, EOFError, MemoryError, TokenError) as error:
        raise InputError(f"{name}: not a whole .npy file of numbers ({error})".replace("\n", " ")) from None


def check_k(k: int | None) -> None:
    if k is not None and (not isinstance(k, Integral) or k < 1):
        raise UsageError(f"k is {k!r}; expected a whole number from 1 up")
    refuse_past(K, k or 0, "k", "ask for fewer, or use max_distance", error=UsageError)
