"""The files of an index, and the locks on them. The system frees a lock when its process dies."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seqindex.errors import StoreError

DATA = "data.mdb"
READER_LOCKS = ("readers.0.lock", "readers.1.lock", "readers.2.lock")
READERS = "lock.mdb"
"""Only a program that opens the data with LMDB's own locks makes this file."""
WRITER = "writer.lock"
DRAFT = "draft.mdb"
"""A database that is still being written, and becomes `DATA` by being renamed."""
SEGMENTS = "segments"


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Lock the folder for the moment in which its data file is opened or replaced."""
    with opened(os.open(folder, os.O_RDONLY)) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def writer_lock(folder: Path) -> Iterator[None]:
    """Wait, saying so, until no other thread or process writes to the index."""
    with explained("write to", folder):
        descriptor = os.open(folder / WRITER, os.O_RDONLY | os.O_CREAT, 0o666)
    with opened(descriptor):
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            logging.getLogger("seqindex").warning("waiting for another writer to finish with %s", folder)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def opened(descriptor: int) -> Iterator[int]:
    """Unlock and close a descriptor at the end of the block."""
    try:
        yield descriptor
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # Closing is not enough when a forked child holds a copy.
        os.close(descriptor)


@contextmanager
def explained(action: str, folder: Path) -> Iterator[None]:
    """Turn what the file system refuses into a one-line error."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"cannot {action} the index {folder}: {error.strerror or error}") from error


def sync(path: Path) -> None:
    """Make a file's bytes, or a folder's names, survive a loss of power."""
    with opened(os.open(path, os.O_RDONLY)) as descriptor:
        os.fsync(descriptor)
        if hasattr(fcntl, "F_FULLFSYNC"):  # On macOS, `fsync` leaves the bytes in the drive's cache.
            with suppress(OSError):  # Some file systems have nothing stronger.
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def segment_path(folder: Path, number: int) -> Path:
    return folder / SEGMENTS / f"{number}.faiss"


def size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*.*"):
        with suppress(FileNotFoundError):  # A writer has just merged it away.
            total += path.stat().st_size
    return total
