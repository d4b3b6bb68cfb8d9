"""Keeping a writer off the pages that readers still use.

LMDB's own locks are switched off. They need write permission, tell processes apart by ids that containers
share, are dropped when the process closes any descriptor of their file, and on macOS outlive a killed
process. `flock` has none of these faults.

Without its locks, LMDB overwrites the pages of commit N when it writes commit N + 3. So a reader of commit N
holds a shared lock on file number N % 3, and the writer of N + 3 needs that same file to itself.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from seqindex.store.folder import DATA, READER_LOCKS, opened

_POLL_SECONDS = 0.002


@contextmanager
def reading(folder: int, commit: int) -> Iterator[None]:
    """Protect a commit, provided that it is still the latest once the block has been entered."""
    try:
        descriptor = os.open(READER_LOCKS[commit % len(READER_LOCKS)], os.O_RDONLY, dir_fd=folder)
    except (FileNotFoundError, PermissionError):  # A reader may be unable to make the file.
        descriptor = os.open(DATA, os.O_RDONLY, dir_fd=folder)
    with opened(descriptor):
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield


@contextmanager
def excluding(folder: int, commit: int, seconds: float) -> Iterator[bool]:
    """Wait for the readers whose pages this commit would overwrite, and yield whether they left in time."""
    deadline = time.monotonic() + seconds
    create_lock_files(folder)
    with ExitStack() as stack:
        names = (READER_LOCKS[commit % len(READER_LOCKS)], DATA)
        descriptors = (
            stack.enter_context(opened(os.open(name, os.O_RDONLY, dir_fd=folder))) for name in names
        )
        yield all(_lock_by(descriptor, deadline) for descriptor in descriptors)


def create_lock_files(folder: int) -> None:
    """Whoever can read the data can read these too, whatever the writer's umask."""
    for name in READER_LOCKS:
        with suppress(FileExistsError), opened(os.open(name, os.O_CREAT | os.O_EXCL, dir_fd=folder)) as new:
            os.fchmod(new, 0o644)


def _lock_by(descriptor: int, deadline: float) -> bool:
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
