"""Search audio, and any other multidimensional sequence, by example.

Names are imported when they are first used, because NumPy, numba and Faiss take most of a second to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqindex.cluster.sharded import ShardedIndex
    from seqindex.errors import DamagedIndexError, InputError, SeqindexError, StoreError, UsageError
    from seqindex.index import Index
    from seqindex.ingest.check import check
    from seqindex.opening import create, open
    from seqindex.records import Airing, Effort, Match, Occurrence, Repeat, Source
    from seqindex.reports import AddError, AddReport, CheckReport, Failure, Info, Progress
    from seqindex.reranking.in_memory import rerank
    from seqindex.reranking.registry import RerankerInfo, reranker, rerankers
    from seqindex.results import Matches
    from seqindex.search.export import RerankedMatch, Vectors
    from seqindex.searching import Searchable
    from seqindex.union.local import UnionIndex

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
    "RerankedMatch",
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

_HOMES = (
    "errors",
    "records",
    "reports",
    "results",
    "reranking.registry",
    "reranking.in_memory",
    "opening",
    "searching",
    "cluster.sharded",
    "ingest.check",
    "search.export",
)
"""The modules that hold those names, lightest first."""

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in __all__:
            for home in _HOMES:
                if name in vars(module := import_module(f"{__name__}.{home}")):
                    return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
