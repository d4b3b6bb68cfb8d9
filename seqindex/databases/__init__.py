"""Tables in other vector databases that mirror an index. Each client is imported when it is first used."""

from seqindex.databases.base import SyncReport, VectorDatabase
from seqindex.databases.lancedb import LanceDB
from seqindex.databases.pgvector import Pgvector
from seqindex.databases.qdrant import Qdrant
from seqindex.databases.rows import Row

__all__ = ["LanceDB", "Pgvector", "Qdrant", "Row", "SyncReport", "VectorDatabase"]
