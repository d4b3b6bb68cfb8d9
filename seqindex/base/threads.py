"""How work is spread over cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import chain, islice
from numbers import Integral
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from seqindex.errors import UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_workers(workers: int | None) -> int:
    if workers is not None and not (isinstance(workers, Integral) and workers >= 1):
        raise UsageError(f"workers is {workers!r}; expected 1 or more, or None for all cores")
    return workers or cores()


def split_for_workers(items: Iterable[Item], max_size: int, workers: int) -> tuple[Iterator[list[Item]], int]:
    """Return batches that are short enough to keep every worker busy, and how many workers they need."""
    waiting, min_lists = iter(items), 2 * workers if workers > 1 else 1
    first = list(islice(waiting, max_size * min_lists))
    size, waiting = max(len(first) // min_lists, 1), chain(first, waiting)
    return iter(lambda: list(islice(waiting, size)), []), max(min(workers, len(first)), 1)


def ordered_map(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    workers: int,
    ended: threading.Event | None = None,
) -> Generator[Result, None, None]:
    """Do what `map` does, on threads, and read only a few items ahead.

    `ended` is set once no more results are wanted, so that long work can stop early.
    """
    if workers == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        if ended:
            ended.set()
        pool.shutdown(cancel_futures=True)


@cache
def _blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _SerialBlas:
    """The setting belongs to the process, so the first caller in makes it and the last one out undoes it."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0
        self._before: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                counts = ((library, library.get_num_threads() or 1) for library in _blas_libraries())
                self._before = [(library, threads) for library, threads in counts if threads > 1]
                for library, _ in self._before:
                    library.set_num_threads(1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                for library, threads in self._before:
                    library.set_num_threads(threads)


_SERIAL_BLAS = _SerialBlas()


def serial_blas() -> AbstractContextManager[None]:
    """Keep matrix products on the calling thread: ours are small, and BLAS threads only spin on them."""
    return _SERIAL_BLAS


def in_turn(
    turn: threading.Lock, process: Callable[[Iterable[Item]], Iterator[Result]], items: Iterable[Item]
) -> Iterator[Result]:
    """Run a generator while holding a lock, but not while it waits for an item or for the caller.

    Threads that make many short calls otherwise hand the GIL from core to core at each, which costs more
    than the calls do.
    """

    def awaited() -> Iterator[Item]:
        waiting = iter(items)
        while True:
            turn.release()
            try:
                taken = list(islice(waiting, 1))
            finally:
                turn.acquire()
            if not taken:
                return
            yield taken.pop()

    results = process(awaited())
    while True:
        with turn:
            made = list(islice(results, 1))
        if not made:
            return
        yield made.pop()
