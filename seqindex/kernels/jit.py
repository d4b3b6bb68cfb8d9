"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.core.types.misc import unliteral

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # This is all of fastmath except its assumption that there are no infinities or NaNs.
    "fastmath": {"afn", "arcp", "contract", "nsz", "reassoc"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile a function on first use, run it without the GIL, and cache it on disk if possible."""
    try:
        return cast(Function, _cached(function))
    except RuntimeError:  # There is nowhere to write the cache.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def internal_kernel(function: Function) -> Function:
    """Like `kernel`, for what only kernels call, which compiles sooner. A call from Python would crash."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    with suppress(ImportError, AttributeError):  # numba's private names have moved.
        from seqindex.kernels.compiler import HelperCompiler

        options["pipeline_class"] = HelperCompiler
    compiled: Any = numba.njit(**options)(function)
    if resolve := getattr(compiled, "get_call_template", None):
        # numba would compile it again for each constant that it is given, which LLVM folds in any case.
        compiled.get_call_template = lambda types, named: resolve(tuple(map(unliteral, types)), named)
    return cast(Function, compiled)


def inlined_kernel(function: Function) -> Function:
    """Like `internal_kernel`, but copied into each caller, so that constant arguments fold away."""
    compiled: Any = internal_kernel(function)
    compiled.targetoptions["forceinline"] = True
    return cast(Function, compiled)


def _cached(function: Callable[..., Any]) -> Any:
    with_public_cache: Any = numba.njit(cache=True, **_OPTIONS)
    try:
        from seqindex.kernels.cache import use_kernel_cache

        return use_kernel_cache(with_public_cache(function))
    except (ImportError, AttributeError):
        # numba's private names have moved. Its public cache only watches a kernel's own file, so the name
        # that it caches under has to change with all the others.
        function.__qualname__ += f"_{_package_checksum():08x}"
        return with_public_cache(function)


@cache
def _package_checksum() -> int:
    return crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py"))))
