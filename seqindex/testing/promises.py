"""Running checks, each of which is named for the promise that it tests."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

_Trial = TypeVar("_Trial")


def run_checks(plugin: object, trial: _Trial, checks: Iterable[Callable[[_Trial], None]]) -> None:
    for check in checks:
        try:
            check(trial)
        except Exception as error:
            promise = check.__name__.strip("_").replace("_", " ")
            raise AssertionError(f"{plugin!r} fails '{promise}': {error}") from error


def require(holds: bool | np.bool_, found: str) -> None:
    if not holds:
        raise AssertionError(found)
