"""Timing several ways of doing one thing."""

from collections.abc import Callable
from timeit import timeit

from benchmarks.systems import cpu_time

_ROUNDS = 5


def least_seconds(*works: Callable[[], object]) -> list[float]:
    """The best CPU time of each. They take turns, so that a busy spell slows them all alike."""
    rounds = [[timeit(work, timer=cpu_time, number=1) for work in works] for _ in range(_ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]
