"""Timing several ways of doing one thing."""

from collections.abc import Callable
from timeit import timeit

from benchmarks.systems import cpu_time


def best_seconds(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """Return the best CPU time of each. They take turns, so that a busy spell slows them all alike."""
    times = [[timeit(work, timer=cpu_time, number=1) for work in works] for _ in range(rounds)]
    return [min(each) for each in zip(*times, strict=True)]
