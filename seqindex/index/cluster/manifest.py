"""The client's folder of a sharded index: which shards there are, and which of them owns each name.

A name is claimed before its shard is told of it, and released after the shard has dropped it. So whatever is
killed, a source can only be in the one shard that the manifest names. What a shard holds, only it can say.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from seqindex.errors import StoreError, UsageError
from seqindex.features.registry import FeaturesLike
from seqindex.store import encoding, folder
from seqindex.store.store import Store

MANIFEST = "manifest.sqlite"
_TEMPLATE = "template"
_FORMAT = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS shards (name TEXT PRIMARY KEY, changes INTEGER NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS claims (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name BLOB NOT NULL UNIQUE, shard TEXT NOT NULL, trace TEXT NOT NULL
);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""


class Claim(NamedTuple):
    shard: str
    trace: str = ""
    """This is the file's `trace_of` at its last add. `UNSETTLED` follows while it may be a moved one."""


UNSETTLED = " new"


class Move(NamedTuple):
    shard: str
    id: int
    """The id of the source inside its shard."""
    old: str
    new: str | None = None
    """None removes the source, because another is taking its name."""
    stamp: Sequence[Any] | None = None


def trace_of(size: int, modified_ns: int) -> str:
    """Return a file's size and modification time as text. They survive a rename, but not a write."""
    return f"{size} {modified_ns}"


class Manifest:
    def __init__(self, path: Path, features: FeaturesLike | None = None) -> None:
        self.path = path
        if not (path / MANIFEST).exists():
            _refuse_ordinary(path)
            raise StoreError(f"no sharded index at {path}: create one with `seqindex add --cluster`")
        with _connected(path) as database:
            (format,) = database.execute("PRAGMA user_version").fetchone()
        if format > _FORMAT:
            raise StoreError(
                f"{path} has format {format}, and this release reads up to {_FORMAT}: upgrade it"
            )
        self.template = Store.open(path / _TEMPLATE, features)
        """An empty index, with the features and weights that every shard is made with."""

    @classmethod
    def create(cls, path: Path, features: FeaturesLike | None, *, exist_ok: bool) -> "Manifest":
        _refuse_ordinary(path)
        with folder.explained("create", path):
            names = {child.name for child in path.iterdir()} if path.exists() else set()
        if MANIFEST in names and not exist_ok:
            raise StoreError(f"{path} already holds an index: open it, or choose another folder")
        if MANIFEST not in names and names - {_TEMPLATE}:
            raise StoreError(f"{path} holds other files: choose a new or empty folder for the index")
        Store.create(path / _TEMPLATE, features, exist_ok=True).close()
        with _connected(path) as database:
            if not database.execute("PRAGMA user_version").fetchone()[0]:
                database.executescript(_SCHEMA)
        return cls(path, features)

    def writing(self) -> AbstractContextManager[None]:
        """Wait for the other writers."""
        return folder.writer_lock(self.template.path)

    def shards(self) -> dict[str, int]:
        """Return how many changes each shard is known to have taken. A copy with fewer is out of date."""
        with self._transaction() as database:
            return dict(database.execute("SELECT name, changes FROM shards ORDER BY rowid"))

    def record(self, shard: str, changes: int) -> None:
        with self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO shards (name) VALUES (?)", [shard])
            database.execute("UPDATE shards SET changes = ? WHERE name = ?", [changes, shard])

    def forget(self, shard: str) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM claims WHERE shard = ?", [shard])
            database.execute("DELETE FROM shards WHERE name = ?", [shard])

    def claims(self) -> dict[str, Claim]:
        with self._transaction() as database:
            rows = database.execute("SELECT name, shard, trace FROM claims ORDER BY id")
            return {name.decode(errors="surrogatepass"): Claim(*claim) for name, *claim in rows}

    def ids(self, names: Iterable[str]) -> list[int]:
        """Return the id of each name, or 0 for one that was added to a shard's folder directly."""
        query = "SELECT coalesce(max(id), 0) FROM claims WHERE name = ?"
        with self._transaction() as database:
            return [database.execute(query, [_stored(name)]).fetchone()[0] for name in names]

    def claim(self, claims: Iterable[tuple[str, Claim]]) -> None:
        """Give new names their owners, and their ids."""
        with self._transaction() as database:
            database.executemany(
                "INSERT INTO claims (name, shard, trace) VALUES (?, ?, ?)",
                ((_stored(name), *claim) for name, claim in claims),
            )

    def set_traces(self, traces: Iterable[tuple[str, str]]) -> None:
        with self._transaction() as database:
            rows = ((trace, _stored(name)) for name, trace in traces)
            database.executemany("UPDATE claims SET trace = ? WHERE name = ?", rows)

    def release(self, names: Iterable[str]) -> None:
        with self._transaction() as database:
            database.executemany("DELETE FROM claims WHERE name = ?", ([_stored(name)] for name in names))

    def begin_moves(self, moves: Sequence[Move]) -> None:
        with self._transaction() as database:
            database.execute("INSERT INTO moves VALUES (?)", [encoding.encode(moves)])

    def pending_moves(self) -> list[Move]:
        with self._transaction() as database:
            database.execute("CREATE TABLE IF NOT EXISTS moves (plan BLOB NOT NULL)")
            plans = database.execute("SELECT plan FROM moves")
            return [Move(*move) for (plan,) in plans for move in encoding.decode(plan)]

    def finish_moves(self) -> None:
        """Pass each claim and its id on to the new name, once the shards have made the pending moves."""
        moves = self.pending_moves()
        rows = [
            (id, _stored(move.new), move.shard, trace_of(*move.stamp[:2]))
            for move, id in zip(moves, self.ids(move.old for move in moves), strict=True)
            if id and move.new and move.stamp
        ]
        with self._transaction() as database:
            database.executemany("DELETE FROM claims WHERE name = ?", ([_stored(move.old)] for move in moves))
            database.executemany("INSERT OR REPLACE INTO claims VALUES (?, ?, ?, ?)", rows)
            database.execute("DELETE FROM moves")

    def delete(self) -> None:
        """Delete the files of a manifest that has no shards."""
        self.template.close()
        (self.path / MANIFEST).unlink()
        folder.delete_index(self.template.path)
        self.template.path.rmdir()

    def _transaction(self) -> AbstractContextManager[sqlite3.Connection]:
        self.template.require_open()
        return _connected(self.path)


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path / MANIFEST, timeout=60)) as database, database:
            yield database
    except sqlite3.Error as error:
        raise StoreError(f"cannot use the manifest {path / MANIFEST}: {error}") from error


def _refuse_ordinary(path: Path) -> None:
    if (path / folder.DATA).exists():
        raise UsageError(f"{path} is an ordinary index, with no shards: leave out --cluster (cluster=)")


def _stored(name: str) -> bytes:
    # Surrogates stand for the bytes of a file name that are not UTF-8.
    return name.encode(errors="surrogatepass")
