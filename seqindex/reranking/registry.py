"""Rerankers by name, from the entry-point group `seqindex.rerankers`."""

from typing import Any

from seqindex.base.plugins import PluginInfo, Registry
from seqindex.errors import UsageError
from seqindex.reranking.contract import Reranker

RerankerInfo = PluginInfo

_RERANKERS = Registry("seqindex.rerankers", "reranker", (Reranker,))


def reranker(name: str, /, **options: Any) -> Reranker:
    """Return the installed reranker `name`. Options may be text: `band="20"`, or `"dtw-whole:band=20"`."""
    chosen: Reranker = _RERANKERS.build(name, options)
    return chosen


def rerankers() -> list[RerankerInfo]:
    """List every installed reranker by name, broken ones included."""
    return _RERANKERS.describe()


def resolve(choice: str | Reranker) -> Reranker:
    """Return what a `reranker=` argument stands for."""
    if isinstance(choice, str):
        return reranker(choice)
    if not isinstance(choice, Reranker):
        raise UsageError(f"reranker is {choice!r}; expected a name or an instance of a Reranker")
    return choice
