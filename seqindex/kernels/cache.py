"""The disk cache of compiled kernels. Only this module uses numba's private names.

numba's own cache misses changes to code and constants in other files, raises on a damaged file, can mix up
two signatures that are saved at once, and first loads the whole compiler, a third of a short command.
Here each signature has one file, which starts with a digest of its machine code and of all that went into it.
"""

import hashlib
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, cast
from uuid import uuid4

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.codegen import JITCPUCodegen
from numba.core.compiler import CompileResult
from numba.core.runtime.nrt import rtsys
from numba.core.serialize import dumps
from numba.extending import is_jitted

# These are looked up now, so that a name that has moved fails the import and not a search.
_reduce: Any = CompileResult._reduce
_rebuild: Any = CompileResult._rebuild
_processor: Any = JITCPUCodegen.magic_tuple
_start_runtime: Any = rtsys.initialize

_DIGEST_BYTES = hashlib.sha256().digest_size
_LIBRARIES = {"numba", "numpy", *sys.stdlib_module_names}


def use_kernel_cache(dispatcher: Any) -> Any:
    """Replace the cache of a function that was compiled with `cache=True`, and keep its folder."""
    dispatcher._cache = _KernelCache(dispatcher, Path(dispatcher._cache.cache_path))
    return dispatcher


class _KernelCache(NullCache):
    def __init__(self, dispatcher: Any, folder: Path) -> None:
        self._dispatcher, self._folder = dispatcher, folder

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            stored = self._file(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        digest, code = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if digest != self._digest(sig, code):
            return None
        _start_runtime(target_context)  # Compiled code needs no more, unless it hashes or calls BLAS.
        return _rebuild(target_context, *pickle.loads(code))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # The code holds addresses that are only valid in this process.
            return
        file, code = self._file(sig, cres.codegen), dumps(_reduce(cres))
        partial = file.with_suffix(f".{uuid4().hex}")
        with suppress(OSError):  # A full disk must not fail a search.
            try:
                partial.write_bytes(self._digest(sig, code) + code)
                partial.replace(file)
            finally:
                partial.unlink(missing_ok=True)

    def _file(self, signature: Any, codegen: Any) -> Path:
        function = self._dispatcher.py_func
        variant = repr((signature, _processor(codegen), sys.implementation.cache_tag))
        name = f"{function.__module__}.{function.__name__}"
        return self._folder / f"{name}-{hashlib.sha256(variant.encode()).hexdigest()[:16]}.kernel"

    def _digest(self, signature: Any, code: bytes) -> bytes:
        inputs = [numba.__version__, *_describe((self._dispatcher, signature), set())]
        return hashlib.sha256(repr(inputs).encode() + code).digest()


def _describe(value: Any, seen: set[Any]) -> Iterator[object]:
    """Yield whatever compiled code takes from a value, in a form that is the same in every process."""
    if is_jitted(value):
        yield value.py_func.__name__
        if value not in seen:
            seen.add(value)
            function = value.py_func
            cells = [cell.cell_contents for cell in function.__closure__ or ()]
            yield from _describe((value.targetoptions, function.__defaults__, cells), seen)
            yield from _describe_code(function.__code__, function.__globals__, seen)
    elif isinstance(value, tuple | list | numba.types.BaseTuple):
        yield len(value), getattr(value, "_fields", None), getattr(value, "fields", None)
        for item in cast(Iterable[Any], value):
            yield from _describe(item, seen)
    elif isinstance(value, dict | set | frozenset):
        yield from _describe(sorted(value.items() if isinstance(value, dict) else value, key=repr), seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif callable(value) and hasattr(value, "__name__"):  # An intrinsic, a class or a library's function.
        yield value.__name__, getattr(value, "_fields", None) or _source_digest(value.__module__)
    else:
        yield repr(value)


def _describe_code(code: CodeType, namespace: dict[str, Any], seen: set[Any]) -> Iterator[object]:
    yield code.co_code, code.co_names
    for constant in code.co_consts:
        is_code = isinstance(constant, CodeType)
        yield from _describe_code(constant, namespace, seen) if is_code else _describe(constant, seen)
    # A name is a global, or an attribute of a module that is one, as in `limits.DIMENSIONS`.
    namespaces = [namespace]
    for names in namespaces:
        for value in (names[name] for name in code.co_names if name in names):
            yield from _describe(value, seen)
            if isinstance(value, ModuleType) and not _is_library(value.__name__):
                namespaces += [] if any(vars(value) is each for each in namespaces) else [vars(value)]


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


@cache
def _source_digest(module: str) -> bytes:
    file = None if _is_library(module) else getattr(sys.modules.get(module), "__file__", None)
    return hashlib.sha256(Path(file).read_bytes()).digest() if file else b""
