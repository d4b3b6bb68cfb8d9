"""Search audio, and any other multidimensional sequence, by example.

Names are imported when they are first used, because NumPy, numba and Faiss take most of a second to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqindex.errors import DamagedIndexError, InputError, SeqindexError, StoreError, UsageError
    from seqindex.index.cluster.sharded_index import ShardedIndex
    from seqindex.index.opening import create, open
    from seqindex.index.searchable import Searchable
    from seqindex.index.single import Index
    from seqindex.index.union.union_index import UnionIndex
    from seqindex.ingest.check import check
    from seqindex.records import Airing, Effort, Match, Occurrence, Repeat, Source
    from seqindex.reports import AddError, AddReport, CheckReport, Failure, Info, Progress
    from seqindex.reranking.in_memory import rerank
    from seqindex.reranking.registry import RerankerInfo, reranker, rerankers
    from seqindex.results import Matches
    from seqindex.search.nearest.export import Vectors

__all__ = [
    "AddError",
    "AddReport",
    "Airing",
    "CheckReport",
    "DamagedIndexError",
    "Effort",
    "Failure",
    "Index",
    "Info",
    "InputError",
    "Match",
    "Matches",
    "Occurrence",
    "Progress",
    "Repeat",
    "RerankerInfo",
    "Searchable",
    "SeqindexError",
    "ShardedIndex",
    "Source",
    "StoreError",
    "UnionIndex",
    "UsageError",
    "Vectors",
    "check",
    "create",
    "open",
    "rerank",
    "reranker",
    "rerankers",
]

_NAMES_BY_MODULE = {
    "index.cluster.sharded_index": ["ShardedIndex"],
    "errors": ["DamagedIndexError", "InputError", "SeqindexError", "StoreError", "UsageError"],
    "index.single": ["Index"],
    "ingest.check": ["check"],
    "index.opening": ["create", "open"],
    "records": ["Airing", "Effort", "Match", "Occurrence", "Repeat", "Source"],
    "reports": ["AddError", "AddReport", "CheckReport", "Failure", "Info", "Progress"],
    "reranking.in_memory": ["rerank"],
    "reranking.registry": ["RerankerInfo", "reranker", "rerankers"],
    "results": ["Matches"],
    "search.nearest.export": ["Vectors"],
    "index.searchable": ["Searchable"],
    "index.union.union_index": ["UnionIndex"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"{__name__}.{module}"), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
