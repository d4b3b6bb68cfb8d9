"""Decoding in child processes. PyAV takes the GIL several times for each packet, so threads gain little."""

import os
import subprocess
import sys
from collections.abc import Generator, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from queue import Empty, SimpleQueue

import numpy as np

from seqindex.audio.decoding import decode
from seqindex.audio.notices import Notice, OnNotice, log_notice
from seqindex.base.types import Samples
from seqindex.errors import InputError

_WORTH_STARTING_BYTES = 8 << 20
"""This much compressed audio takes about twice as long to decode as a child takes to start."""


class Decoders:
    """Decodes files for several threads at once. Children start as needed, and are used again."""

    def __init__(self) -> None:
        self._idle = SimpleQueue[_Child]()
        self._started: list[_Child] = []
        self._bytes = 0

    def decode(
        self, path: str, size: int, *, track: int | None = None, on_notice: OnNotice = log_notice
    ) -> Iterator[Samples]:
        """Yield what `decode` gives for an absolute path to a regular file of this size."""
        is_packed = Path(path).suffix.lower() != ".wav"
        self._bytes += size if is_packed else 0
        # A program that embeds Python names itself as the executable.
        if not (is_packed and self._bytes >= _WORTH_STARTING_BYTES and _is_python(sys.executable)):
            yield from decode(path, track=track, on_notice=on_notice)
            return
        try:
            child = self._idle.get_nowait()
        except Empty:
            self._started.append(child := _Child())
        try:
            error = yield from child.decode(path, track, on_notice)
        except BaseException:
            child.close()
            raise
        self._idle.put(child)
        if error:
            raise InputError(error)

    def close(self) -> None:
        for child in self._started:
            child.close()


def _is_python(executable: str | None) -> bool:
    return Path(executable or "").name.lower().startswith("python")


class _Child:
    """Started with `subprocess`, because `multiprocessing` would run the caller's script again."""

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the parent.
            )

    def decode(self, path: str, track: int | None, on_notice: OnNotice) -> Generator[Samples, None, str]:
        """Yield the blocks of a file, and return the message of its `InputError`, if it had one."""
        try:
            self._connection.send((path, track))
            while block := self._connection.recv_bytes():
                yield np.frombuffer(block, np.float32)
            notices, error = self._connection.recv()
        except (EOFError, OSError):
            raise InputError(f"{path}: its decoder ended with status {self._process.wait()}") from None
        for notice in notices:
            on_notice(notice)
        return str(error)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()


def _serve(parent: Connection) -> None:
    """Answer each path with its blocks, then an empty message, and then its notices and its error."""
    while True:
        (path, track), notices, message = parent.recv(), list[Notice](), ""
        try:
            for block in filter(len, decode(path, track=track, on_notice=notices.append)):
                parent.send_bytes(block.tobytes())
        except InputError as error:
            message = str(error)
        parent.send_bytes(b"")
        parent.send((notices, message))


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # The parent is done, or dead.
        _serve(Connection(sys.stdin.fileno()))
