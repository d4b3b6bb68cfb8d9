"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# All of fastmath except its assumption that there are no infinities or NaNs.
FASTMATH = {"afn", "arcp", "contract", "nsz", "reassoc"}
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": FASTMATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

_SHARED = ("jit.py", "simd.py", "matmul.py")
_STAMP = crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED))
"""numba tells a stale cache by a kernel's own file alone, so this goes into the name that it caches under."""


class _Cache(FunctionCache):
    """numba's own readies the whole compiler before it loads a kernel, which is a third of a short command.

    Compiled code needs only the runtime, as long as it does without hashing and BLAS.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL. Its helpers must be in its own file, or in `_SHARED`."""
    function.__qualname__ += f"_{_STAMP:08x}"
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # There is nowhere to write the cache.
        compiled._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(Function, compiled)


def internal_kernel(function: Function) -> Function:
    """Like `kernel`, for what only kernels call, which compiles sooner. A call from Python would crash."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))
