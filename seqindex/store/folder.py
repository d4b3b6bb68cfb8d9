"""The files of an index, and the locks on them. The system frees a lock when its process dies."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from seqindex.errors import StoreError

DATA = "data.mdb"
READER_LOCKS = ("readers.0.lock", "readers.1.lock", "readers.2.lock")
LMDB_LOCKS = "lock.mdb"
"""Only a program that opens the data with LMDB's own locks makes this file."""
WRITER = "writer.lock"
DRAFT = "draft.mdb"
"""A database that is still being written, and becomes `DATA` by being renamed."""
SEGMENTS = "segments"


class IndexExistsError(StoreError):
    """A folder that was to be new already holds an index."""


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Lock the folder for the moment in which its data file is opened or replaced."""
    with opened(os.open(folder, os.O_RDONLY)) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def writer_lock(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Wait, saying so, until no one else writes to the index. Without `wait`, raise `BlockingIOError`."""
    with explained("write to", folder):
        descriptor = os.open(folder / WRITER, os.O_RDONLY | os.O_CREAT, 0o666)
    with opened(descriptor):
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not wait:
                raise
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


def segment_files(folder: Path) -> dict[int, Path]:
    return {int(path.stem): path for path in (folder / SEGMENTS).glob("*.faiss") if path.stem.isdecimal()}


@contextmanager
def new_segment(folder: Path, number: int) -> Iterator[BinaryIO]:
    """Open a segment's file for writing. It is safely on disk once the block ends."""
    path = segment_path(folder, number)
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    with path.open("wb") as file:
        yield file
    sync(path)
    sync(path.parent)


def holds_index(folder: Path) -> bool:
    """Tell whether there is an index here, or the remains of one."""
    with explained("open", folder):
        return any((folder / name).exists() for name in (DATA, WRITER, LMDB_LOCKS, *READER_LOCKS))


@contextmanager
def creating(folder: Path) -> Iterator[None]:
    """Lock a new or empty folder for an index to be made in. What a killed attempt left is cleared."""
    with explained("create", folder):
        folder.mkdir(parents=True, exist_ok=True)
        with folder_lock(folder):
            names = {child.name for child in folder.iterdir()}
            if holds_index(folder):
                raise IndexExistsError(f"{folder} already holds an index: open it, or choose another folder")
            if names not in (set(), {DRAFT}, {DRAFT, SEGMENTS}):
                raise StoreError(f"{folder} holds other files: choose a new or empty folder for the index")
            delete_index(folder)
            yield


def delete_index(folder: Path) -> None:
    """Delete the files of an index, and no others."""
    for path in segment_files(folder).values():
        path.unlink()
    with suppress(OSError):
        (folder / SEGMENTS).rmdir()
    for name in (*READER_LOCKS, LMDB_LOCKS, WRITER, DRAFT, DATA):
        (folder / name).unlink(missing_ok=True)


def size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*.*"):
        with suppress(FileNotFoundError):  # A writer has just merged it away.
            total += path.stat().st_size
    return total
