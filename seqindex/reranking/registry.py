"""Rerankers by name. Each comes from an entry point, and is imported only when it is chosen."""

import dataclasses
import inspect
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, get_type_hints

from seqindex.errors import UsageError
from seqindex.reranking.contract import Reranker
from seqindex.reranking.options import read_option

GROUP = "seqindex.rerankers"


@dataclasses.dataclass(frozen=True)
class RerankerInfo:
    """An installed reranker."""

    name: str
    summary: str = ""
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Each option with its default."""
    error: str | None = None
    """Why it cannot be loaded, if it cannot."""


def reranker(name: str, /, **options: Any) -> Reranker:
    """The installed reranker `name`. A value may be text, as typed on a command line: `band="20"`."""
    kind = _load(name)
    known = _defaults(kind)
    for option in options:
        if option not in known:
            raise UsageError(
                f"{name} has no option {option!r}; its options are: {', '.join(known) or 'none'}"
            )
    for option, default in known.items():
        if default is ... and option not in options:
            raise UsageError(f"{name} needs the option {option!r}, which has no default")
    hints = get_type_hints(kind) if options else {}
    return kind(**{key: read_option(f"{name}'s {key}", hints[key], value) for key, value in options.items()})


def rerankers() -> list[RerankerInfo]:
    """Every installed reranker, broken ones included, by name."""
    return [_describe(name) for name in _installed()]


def resolve(choice: str | Reranker) -> Reranker:
    """What a `reranker=` argument stands for."""
    if isinstance(choice, str):
        return reranker(choice)
    if not isinstance(choice, Reranker):
        raise UsageError(f"reranker is {choice!r}; expected a name or an instance of a Reranker")
    return choice


@cache
def _installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in sorted(entry_points(group=GROUP), key=lambda point: point.name)}


def _load(name: str) -> type[Reranker]:
    if name not in _installed():
        raise UsageError(f"there is no reranker {name!r}; the installed ones are: {', '.join(_installed())}")
    point = _installed()[name]
    try:
        kind = point.load()
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise UsageError(f"reranker {name!r} failed to load ({cause}); reinstall its package") from error
    if not (isinstance(kind, type) and issubclass(kind, Reranker)) or inspect.isabstract(kind):
        raise UsageError(f"reranker {name!r} is {point.value}; expected a Reranker that defines prepare")
    return kind


@cache
def _defaults(kind: type) -> Mapping[str, Any]:
    """Each option's default, or `...` where there is none."""
    parameters = inspect.signature(kind).parameters.values()
    return {option.name: ... if option.default is option.empty else option.default for option in parameters}


def _describe(name: str) -> RerankerInfo:
    try:
        kind = _load(name)
    except UsageError as error:
        return RerankerInfo(name, error=str(error))
    return RerankerInfo(name, (kind.__doc__ or "").strip().partition("\n")[0], dict(_defaults(kind)))
