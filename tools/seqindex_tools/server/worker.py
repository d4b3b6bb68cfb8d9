"""A worker process, which holds the index open and runs one job at a time.

Its standard input is a socket to the server, over which both send pickles, each after its length. The first
message is a function that opens the index, and each later one is a job. The answer is bytes, or the error
that the job raised. A job that returns an iterator is answered with each item, and then with None.

Any other exception ends the process with a traceback, and the server starts another.
"""

import gc
import io
import logging
import pickle
import signal
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, BinaryIO, cast

from seqindex import SeqindexError
from seqindex.base.streams import ChunkStream
from seqindex.base.text import printable

LENGTH = struct.Struct("!Q")


def framed(message: object) -> tuple[bytes, bytes]:
    data = pickle.dumps(message)
    return LENGTH.pack(len(data)), data


@cache
def _server() -> io.BufferedRWPair:
    return socket.socket(fileno=sys.stdin.fileno()).makefile("rwb")


def _send(message: object) -> None:
    _server().write(b"".join(framed(message)))
    _server().flush()


def _receive() -> Any:
    if not (header := _server().read(LENGTH.size)):
        raise EOFError
    return pickle.loads(_server().read(LENGTH.unpack(header)[0]))


def open_feed(name: str) -> BinaryIO:
    """Return the bytes that the server sends after the current job, up to an empty message."""
    return cast(BinaryIO, io.BufferedReader(ChunkStream(name, iter(_receive, b""))))


def _answer(job: Callable[[Any], object], index: Callable[[], Any]) -> None:
    try:
        result = job(index())
        if isinstance(result, Iterator):
            for item in result:
                _send(item)
            result = None
        _send(result)
    except SeqindexError as error:
        _send(error)


class _Printable(logging.Formatter):
    """Escapes a warning for the log, since it may hold a name that a client chose."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def main() -> None:
    if logging.lastResort:
        logging.lastResort.setFormatter(_Printable())
    # A service manager signals every process at once, and the job in hand should still finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    gc.set_threshold(10_000)
    with suppress(EOFError, ConnectionError):  # The server is done, or dead.
        index = cache(_receive())
        for job in filter(callable, iter(_receive, None)):  # This skips what a job left of its feed.
            _answer(job, index)
            del job  # It holds an upload, and the next job may be long in coming.
