"""LMDB, made safe to share: between threads, across a fork, and while another process swaps its files."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import lmdb

from seqindex.errors import DamagedIndexError, StoreError
from seqindex.store.database.files import (
    corrupt_pages,
    install_draft,
    is_writable,
    open_environment,
    used_bytes,
)
from seqindex.store.database.transactions import Drop, Put, ReadTransaction, apply
from seqindex.store.folder import DATA, DRAFT, READERS, explained, folder_lock, sync

_META_BYTES = 8192
_PATIENCE_SECONDS = 60
_DAMAGE = (
    lmdb.BadTxnError,
    lmdb.CorruptedError,
    lmdb.CursorFullError,
    lmdb.IncompatibleError,
    lmdb.InvalidError,
    lmdb.PageNotFoundError,
    lmdb.PanicError,
    lmdb.VersionMismatchError,
)


class Database:
    """The process's one handle on a folder, since LMDB must not be opened twice. Get it from `acquire`."""

    def __init__(self, folder: Path, descriptor: int) -> None:
        self.folder = folder
        self._descriptor = descriptor
        self._environment: lmdb.Environment | None = None
        self._inodes = (0, 0)
        self._verified_bytes = 0
        self._users = self._transactions = self._openings = 0
        self._idle = threading.Condition(_lock)
        self._forked = False

    @staticmethod
    def acquire(folder: Path) -> "Database":
        with _lock, explained("open", folder):
            found = folder.stat()
            identity = (found.st_dev, found.st_ino)
            if identity not in _databases:
                _databases[identity] = Database(folder, os.open(folder, os.O_RDONLY))
            database = _databases[identity]
            database.folder = folder
            database._users += 1
            return database

    def close(self) -> None:
        """Undo one `acquire`."""
        with _lock:
            self._users -= 1
            if not self._users:
                found = os.fstat(self._descriptor)
                del _databases[found.st_dev, found.st_ino]
                os.close(self._descriptor)
                if self._environment:
                    self._environment.close()

    @property
    def writable(self) -> bool:
        return is_writable(self.folder)

    @contextmanager
    def read(self) -> Iterator[ReadTransaction]:
        with self._transaction("read") as (transaction, generation):
            yield ReadTransaction(transaction, generation)

    def write(self, changes: Sequence[Put | Drop]) -> None:
        """Apply all of the changes or none. The caller holds the writer's lock."""
        while True:
            try:
                with self._transaction("write to", write=True) as (transaction, _):
                    apply(changes, transaction)
                break
            except lmdb.MapFullError:
                with _lock:
                    self._grow()
        # LMDB leaves free pages at the end unwritten. Without them the file would look cut off.
        with _lock, explained("write to", self.folder):
            assert self._environment
            self._environment.reader_check()  # A dead reader's slot would keep pages from being reused.
            if (self.folder / DATA).stat().st_size < (used := used_bytes(self._environment)):
                os.truncate(self.folder / DATA, used)

    def compact(self) -> None:
        """Swap in a copy without free pages. Readers finish on the old file. Needs the writer's lock."""
        with explained("compact", self.folder):
            with self._transaction("compact"), (self.folder / DRAFT).open("wb") as draft:
                assert self._environment
                self._environment.copyfd(draft.fileno(), compact=True)
            sync(self.folder / DRAFT)
            with folder_lock(self.folder):
                install_draft(self.folder)

    def corrupt_pages(self) -> list[str]:
        """What is wrong with LMDB's own pages, found without letting LMDB follow them."""
        with self._transaction("read"):  # It keeps a writer from reusing the pages.
            return corrupt_pages(self.folder)

    @contextmanager
    def _transaction(
        self, action: str, *, write: bool = False
    ) -> Iterator[tuple["lmdb.Transaction[bytes]", int]]:
        try:
            with _lock:
                transaction, generation = self._begin(write), self._openings
                self._users += 1
                self._transactions += 1
            try:
                with transaction:
                    yield transaction, generation
            finally:
                with _lock:
                    self._transactions -= 1
                    self._idle.notify_all()
                    self.close()
        except lmdb.MapFullError:
            raise
        except _DAMAGE as error:
            raise _damaged(self.folder, f"LMDB cannot read its pages ({error})") from error
        except lmdb.Error as error:
            advice = "; is the disk full?" if write else ""
            raise StoreError(f"cannot {action} the index {self.folder}: {error}{advice}") from error

    def _begin(self, write: bool) -> "lmdb.Transaction[bytes]":
        while True:
            environment = self._current()
            try:
                return environment.begin(write=write)
            except lmdb.MapResizedError:
                self._grow()
            except lmdb.ReadersFullError:
                if not environment.reader_check():
                    raise

    def _current(self) -> lmdb.Environment:
        """The environment of the files that are in the folder now, known not to be cut off."""
        inodes, size = self._files()
        if not self._environment or inodes != self._inodes or (self._forked and not self._transactions):
            if self._environment and inodes[0] == self._inodes[0]:
                self._drain()
                self._environment.close()
            self._environment = None
            with explained("open", self.folder), folder_lock(self.folder):
                self._environment = open_environment(self.folder, self._files()[1])
                self._inodes, size = self._files()
            self._verified_bytes, self._forked = 0, False
            self._openings += 1
        if size != self._verified_bytes:
            # A missing page is a bus error to LMDB, unless it is free, as it can be after a kill.
            if used_bytes(self._environment) > self._files()[1]:
                with self._environment.begin():
                    if corrupt_pages(self.folder):
                        raise _damaged(self.folder, f"{DATA} is cut off at {size:,} bytes")
            self._verified_bytes = size
        return self._environment

    def _files(self) -> tuple[tuple[int, int], int]:
        """The inodes of LMDB's two files, and the size of its data."""
        try:
            data = os.stat(DATA, dir_fd=self._descriptor)
        except FileNotFoundError:
            raise _damaged(self.folder, f"{DATA} is gone") from None
        if data.st_size < _META_BYTES:  # LMDB would take an empty file for a new database.
            raise _damaged(self.folder, f"{DATA} is cut off at {data.st_size:,} bytes")
        try:
            return (data.st_ino, os.stat(READERS, dir_fd=self._descriptor).st_ino), data.st_size
        except FileNotFoundError:
            return (data.st_ino, 0), data.st_size

    def _grow(self) -> None:
        self._drain()
        environment = self._current()
        environment.set_mapsize(2 * max(environment.info()["map_size"], self._files()[1]))

    def _drain(self) -> None:
        if not self._idle.wait_for(lambda: not self._transactions, _PATIENCE_SECONDS):
            raise StoreError(f"the index {self.folder} must be mapped again: end this process's searches")


_lock = threading.RLock()
_databases: dict[tuple[int, int], Database] = {}


def _after_fork() -> None:
    """A child opens the files again. It may not while it holds a parent's transaction: that would end it."""
    for database in _databases.values():
        database._forked = True
    _lock._at_fork_reinit()  # type: ignore[attr-defined]


os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_after_fork)


def _damaged(folder: Path, cause: str) -> DamagedIndexError:
    return DamagedIndexError(f"the index {folder} is damaged: {cause}; restore a copy, or build it again")
