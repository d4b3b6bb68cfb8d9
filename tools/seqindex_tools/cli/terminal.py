"""Results go to standard output. Notes, errors and progress go to standard error."""

from __future__ import annotations

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from seqindex.base.text import printable
from seqindex_tools.output.rows import short_name

if TYPE_CHECKING:
    from seqindex import Progress

_KEPT_ERRORS = 1000


def print_lines(lines: Sequence[str]) -> None:
    if lines:
        print("\n".join(lines), flush=True)


def say(message: object) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def complain(message: object) -> None:
    say(f"error: {message}")


class _Sayer(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.errors: deque[str] = deque(maxlen=_KEPT_ERRORS)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.ERROR:
            say(record.getMessage())
        else:
            self.errors.append(record.getMessage())
            complain(record.getMessage())


@contextmanager
def show_library_log() -> Iterator[_Sayer]:
    """Show the library's warnings, and its errors, such as a part of a file that could not be read."""
    logger, handler = logging.getLogger("seqindex"), _Sayer()
    logger.addHandler(handler)
    try:
        yield handler
    finally:
        logger.removeHandler(handler)


def logged_errors() -> list[str]:
    """Return the last errors that `show_library_log` has shown during this command."""
    handlers = logging.getLogger("seqindex").handlers
    return [error for handler in handlers if isinstance(handler, _Sayer) for error in handler.errors]


@cache
def _say_compiling() -> None:
    say("Compiling what this command needs. It takes some seconds, and later runs reuse it.")


@contextmanager
def explain_compiling() -> Iterator[None]:
    """Say once why we are waiting, if numba has to compile rather than load from its cache."""
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            _say_compiling()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None] | None]:
    """Yield a callback that draws the bar, or None when standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    name = Column(no_wrap=True, overflow="ellipsis", ratio=1)
    columns = [
        progress.BarColumn(30),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}", markup=False, table_column=name),
    ]
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, expand=True) as bar:
        task = bar.add_task("", total=None)

        def draw(step: Progress) -> None:
            hours = f"{step.seconds / 3600:.1f} h  " if step.seconds else ""
            bar.update(task, completed=step.done, total=step.total, description=hours + short_name(step.name))

        yield draw
