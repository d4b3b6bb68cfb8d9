"""Importing librosa, whose own kernels use numba's cache without any protection."""

import fcntl
import os
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import numba
import numpy as np

_IMPORTING = Lock()


@cache
def import_librosa() -> Any:
    """Import librosa, which takes seconds, and compile or load those of its kernels that our features call.

    Two processes that fill its cache at once leave files that crash every later run, and it raises where it
    has nowhere to write. So it gets a folder of ours, which one process uses at a time.
    """
    config: Any = numba.config
    with _IMPORTING, ExitStack() as stack:
        parent = _cache_folder() or stack.enter_context(TemporaryDirectory())
        stack.callback(os.close, descriptor := os.open(parent, os.O_RDONLY))
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # A forked child may hold the descriptor too.
        stack.callback(setattr, config, "CACHE_DIR", config.CACHE_DIR)
        config.CACHE_DIR = str(Path(parent, "librosa"))
        try:
            return _import_and_compile()
        except (EOFError, UnpicklingError):  # A file of the cache is damaged.
            for file in Path(config.CACHE_DIR).glob("*/*"):
                file.unlink()
            return _import_and_compile()


def _cache_folder() -> str | None:
    """Ask numba where it would cache this file's kernels. None means that it has nowhere to write."""
    try:
        dispatcher: Any = numba.njit(cache=True)(_cache_folder)
    except RuntimeError:
        return None
    return str(dispatcher.stats.cache_path)


def _import_and_compile() -> Any:
    import librosa.feature.spectral

    samples = np.zeros(8, np.float32)
    librosa.zero_crossings(samples)
    librosa.util.localmax(librosa.autocorrelate(samples))
    return librosa
