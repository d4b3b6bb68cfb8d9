"""Turning the signals that end a long run into a request to stop, so that its results are still written."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_ECHO_SECONDS = 1
"""`timeout` and some shells send one signal twice, so Ctrl-C counts as pressed again only after this."""


@contextmanager
def stopping_on_signals(stop: Callable[[], object]) -> Iterator[list[int]]:
    """Call `stop` on Ctrl-C, SIGTERM or SIGHUP, and yield a list that receives the first of them.

    A signal that is being ignored, as under `nohup`, stays ignored. A second Ctrl-C ends the process at once.
    """
    received: list[int] = []
    terminals, first_at = [stream.fileno() for stream in (sys.stdout, sys.stderr) if stream.isatty()], 0.0

    def handle(number: int, _: object) -> None:
        nonlocal first_at
        if number == signal.SIGHUP:  # The terminal has gone, and writing to it would fail.
            for descriptor in terminals:
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        if not received:
            received.append(number)
            first_at = monotonic()
            stop()
        elif number == signal.SIGINT and monotonic() - first_at > _ECHO_SECONDS:
            os._exit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    wanted = [number for number in _SIGNALS if is_main and signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handle) for number in wanted}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
