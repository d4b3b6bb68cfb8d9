"""What one transaction reads, or writes."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import lmdb

from seqindex.errors import StoreError


class Put(NamedTuple):
    key: bytes
    record: bytes


class Drop(NamedTuple):
    """Delete the keys that begin with `prefix`, from `start` on."""

    prefix: bytes
    start: bytes = b""


class ReadTransaction:
    """One consistent state of the database."""

    def __init__(
        self, environment: lmdb.Environment, transaction: "lmdb.Transaction[bytes]", generation: int
    ) -> None:
        self._environment, self._transaction = environment, transaction
        self.generation = generation
        """This number changes when another data file has been put in the folder."""
        self.get = transaction.get

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        cursor = self._transaction.cursor()
        return takewhile(lambda item: item[0].startswith(prefix), cursor if cursor.set_range(prefix) else ())

    def copy_to(self, path: Path) -> None:
        """Write this state to a new file, without its free pages."""
        with path.open("wb") as file:
            try:
                self._environment.copyfd(file.fileno(), compact=True, txn=self._transaction)
            except lmdb.Error as error:
                raise StoreError(f"cannot copy the index to {path.parent}: {error}") from error


def apply(changes: Iterable[Put | Drop], transaction: "lmdb.Transaction[bytes]") -> None:
    for change in changes:
        if isinstance(change, Put):
            transaction.put(*change)
            continue
        with transaction.cursor() as cursor:
            cursor.set_range(change.start or change.prefix)
            while cursor.key().startswith(change.prefix):
                cursor.delete()
