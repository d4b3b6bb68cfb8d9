"""LMDB, made safe to share: between threads, across a fork, and while another process swaps its files."""

import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import lmdb

from seqindex.errors import DamagedIndexError, StoreError
from seqindex.store.database import readers
from seqindex.store.database.files import (
    corrupt_pages,
    install_draft,
    is_writable,
    last_commit,
    open_environment,
    used_bytes,
)
from seqindex.store.database.transactions import Drop, Put, ReadTransaction, apply
from seqindex.store.folder import DATA, DRAFT, LMDB_LOCKS, explained, folder_lock

_META_BYTES = 8192
_REMAP_SECONDS = 60
_MIN_WAIT_SECONDS = 0.5
_COPIED_BYTES_PER_SECOND = 200e6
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
        self._outgrown: lmdb.Environment | None = None
        self._inode = self._generation = self._verified_bytes = 0
        self._users = self._borrowers = 0
        self._idle = threading.Condition(_lock)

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
        while True:
            with self._in_use("read") as (environment, generation):
                commit = last_commit(environment)
                with readers.reading(self._descriptor, commit), environment.begin() as transaction:
                    if transaction.id() == commit:
                        self._require_whole(environment)
                        yield ReadTransaction(environment, transaction, generation)
                        return

    def write(self, changes: Sequence[Put | Drop]) -> None:
        """Apply all of the changes or none. The caller holds the writer's lock."""
        with explained("write to", self.folder):
            while not self._try_to_write(changes):
                pass

    def is_held_up(self) -> bool:
        """Tell whether a commit would now have to wait for a reader."""
        with (
            explained("write to", self.folder),
            self._in_use("write to") as (environment, _),
            readers.excluding(self._descriptor, last_commit(environment) + 1, 0) as is_free,
        ):
            return not is_free

    def compact(self) -> None:
        """Swap in a copy without free pages. Readers finish on the old file. Needs the writer's lock."""
        with explained("compact", self.folder):
            with self.read() as transaction:
                transaction.copy_to(self.folder / DRAFT)
            with folder_lock(self.folder):
                install_draft(self.folder)

    def corrupt_pages(self) -> list[str]:
        """List the faults in LMDB's own pages, without letting LMDB follow them."""
        with self.read():  # It keeps a writer from reusing the pages.
            return corrupt_pages(self.folder)

    def _try_to_write(self, changes: Sequence[Put | Drop]) -> bool:
        """Wait for old readers about as long as a copy would take. Then leave them the file, and go on."""
        size = self._data().st_size
        seconds = _MIN_WAIT_SECONDS + size / _COPIED_BYTES_PER_SECOND
        with (
            self._in_use("write to") as (environment, _),
            readers.excluding(self._descriptor, last_commit(environment) + 1, seconds) as is_free,
        ):
            if is_free:
                with environment.begin(write=True) as transaction:
                    apply(changes, transaction)
                # LMDB leaves free pages at the end unwritten. Without them the file would look cut off.
                if self._data().st_size < (used := used_bytes(environment)):
                    os.truncate(self.folder / DATA, used)
                (self.folder / LMDB_LOCKS).unlink(missing_ok=True)  # Its table no longer describes the data.
                return True
        if not is_free and shutil.disk_usage(self.folder).free > 2 * size:
            self.compact()
        return False

    @contextmanager
    def _in_use(self, action: str) -> Iterator[tuple[lmdb.Environment, int]]:
        """Lend out the environment. If its map proves too small, the block ends early and must be redone."""
        try:
            with _lock:
                environment, generation = self._current(), self._generation
                self._users += 1
                self._borrowers += 1
            try:
                yield environment, generation
            except (lmdb.MapFullError, lmdb.MapResizedError):
                self._outgrown = environment
            finally:
                with _lock:
                    self._borrowers -= 1
                    self._idle.notify_all()
                    self.close()
        except _DAMAGE as error:
            raise _damaged(self.folder, f"LMDB cannot read its pages ({error})") from error
        except lmdb.MemoryError as error:
            raise StoreError(f"cannot map the index {self.folder}: raise `ulimit -v`") from error
        except lmdb.Error as error:
            advice = "" if action == "read" else "; is the disk full?"
            raise StoreError(f"cannot {action} the index {self.folder}: {error}{advice}") from error

    def _current(self) -> lmdb.Environment:
        """Return the environment of the file that is in the folder now."""
        size = 0
        if self._environment and self._environment is self._outgrown:
            if not self._idle.wait_for(lambda: not self._borrowers or not self._outgrown, _REMAP_SECONDS):
                raise StoreError(f"the index {self.folder} must be mapped again: end this process's searches")
            if self._environment and self._environment is self._outgrown:
                size = self._environment.info()["map_size"]
                self._environment.close()
                self._environment = None
        if self._data().st_ino != self._inode or not self._environment:
            self._environment = self._outgrown = None
            with explained("open", self.folder), folder_lock(self.folder):
                data = self._data()
                self._environment = open_environment(self.folder, max(size, data.st_size))
            self._generation += data.st_ino != self._inode
            self._inode, self._verified_bytes = data.st_ino, 0
            self._idle.notify_all()
        return self._environment

    def _require_whole(self, environment: lmdb.Environment) -> None:
        """A missing page is a bus error to LMDB, unless it is free, as it can be after a kill."""
        used, data = used_bytes(environment), self._data()
        if used > data.st_size != self._verified_bytes and data.st_ino == self._inode:
            if corrupt_pages(self.folder):
                raise _damaged(self.folder, f"{DATA} is cut off at {data.st_size:,} bytes")
            self._verified_bytes = data.st_size

    def _data(self) -> os.stat_result:
        try:
            data = os.stat(DATA, dir_fd=self._descriptor)
        except FileNotFoundError:
            raise _damaged(self.folder, f"{DATA} is gone") from None
        if data.st_size < _META_BYTES:  # LMDB would take an empty file for a new database.
            raise _damaged(self.folder, f"{DATA} is cut off at {data.st_size:,} bytes")
        return data


_lock = threading.RLock()
_databases: dict[tuple[int, int], Database] = {}

os.register_at_fork(
    before=_lock.acquire,
    after_in_parent=_lock.release,
    after_in_child=_lock._at_fork_reinit,  # type: ignore[attr-defined]
)


def _damaged(folder: Path, cause: str) -> DamagedIndexError:
    return DamagedIndexError(f"the index {folder} is damaged: {cause}; restore a copy, or build it again")
