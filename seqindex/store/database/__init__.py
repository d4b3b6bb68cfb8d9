"""Ordered keys and their records. Nothing outside this package touches LMDB."""

from seqindex.store.database.files import create_database, edit_draft, install_draft
from seqindex.store.database.handle import Database
from seqindex.store.database.transactions import Drop, Put, ReadTransaction

__all__ = ["Database", "Drop", "Put", "ReadTransaction", "create_database", "edit_draft", "install_draft"]
