"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# All of fastmath except its assumption that there are no infinities or NaNs.
FASTMATH = {"afn", "arcp", "contract", "nsz", "reassoc"}


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL. Keep a kernel's helpers in its file, or its cache goes stale."""
    options: dict[str, Any] = {"nogil": True, "fastmath": FASTMATH, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # There is nowhere to write the cache.
        return cast(Function, numba.njit(**options)(function))
