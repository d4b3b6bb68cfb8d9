"""Options that arrive as text, from the command line or from a URL, as the library takes them."""

from __future__ import annotations

from typing import Any

import seqindex
from seqindex import UsageError


def library_options(**options: Any) -> dict[str, Any]:
    """Return the keyword arguments of a search. Options that need no reading pass through as they are."""
    readers: dict[str, Any] = {
        "where": read_where,
        "reranker": seqindex.reranker,
        "max_distance": _read_distance,
    }
    return {
        name: readers[name](value) if name in readers else value for name, value in given(**options).items()
    }


def _read_distance(typed: str | float) -> str | float:
    try:
        return typed if typed == "auto" else float(typed)
    except ValueError:
        raise UsageError(f"--max-distance is {typed!r}; expected a number, or auto") from None


def values_by_key(option: str, typed: list[str] | None) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for pair in typed or []:
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise UsageError(f"{option} is {pair!r}; expected KEY=VALUE")
        values.setdefault(key, []).append(value)
    return values


def value_by_key(option: str, typed: list[str] | None) -> dict[str, str]:
    values = values_by_key(option, typed)
    for key, given in values.items():
        if len(given) > 1:
            raise UsageError(f"{option} sets {key!r} more than once; expected one value")
    return {key: given[0] for key, given in values.items()}


def read_where(typed: list[str] | None) -> dict[str, list[str]] | None:
    return values_by_key("--where", typed) or None


def given(**options: Any) -> dict[str, Any]:
    """Drop the options that were left unset, so that the library's defaults apply."""
    return {name: value for name, value in options.items() if value is not None}
