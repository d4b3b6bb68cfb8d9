"""The one way in which kernels are compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# All of fastmath except its assumption that there are no infinities or NaNs.
FASTMATH = {"afn", "arcp", "contract", "nsz", "reassoc"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": FASTMATH, "error_model": "numpy"}

_SHARED = ("jit.py", "simd.py", "matrices.py")
_STAMP = crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED))
"""numba tells a stale cache by a kernel's own file alone, so this goes into the name that it caches under."""


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL. Its helpers must be in its own file, or in `_SHARED`."""
    function.__qualname__ += f"_{_STAMP:08x}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # There is nowhere to write the cache.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def helper(function: Function) -> Function:
    """Like `kernel`, for what only kernels call, which compiles sooner. From Python it runs uncompiled."""
    return register_jitable(**_OPTIONS)(function)
