"""What one transaction reads, or writes."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import lmdb


class Put(NamedTuple):
    key: bytes
    record: bytes


class Drop(NamedTuple):
    """Delete the keys that begin with `prefix`, from `start` on."""

    prefix: bytes
    start: bytes = b""


class ReadTransaction:
    """One consistent state of the database."""

    def __init__(self, transaction: "lmdb.Transaction[bytes]", generation: int) -> None:
        self._transaction = transaction
        self.generation = generation
        """It changes when other files have been put in the folder."""
        self.get = transaction.get

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        cursor = self._transaction.cursor()
        return takewhile(lambda item: item[0].startswith(prefix), cursor if cursor.set_range(prefix) else ())


def apply(changes: Iterable[Put | Drop], transaction: "lmdb.Transaction[bytes]") -> None:
    for change in changes:
        if isinstance(change, Put):
            transaction.put(*change)
            continue
        with transaction.cursor() as cursor:
            cursor.set_range(change.start or change.prefix)
            while cursor.key().startswith(change.prefix):
                cursor.delete()
