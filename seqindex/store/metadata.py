"""Checking the metadata of a source, and matching it against a filter."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from seqindex.base import limits
from seqindex.base.times import Period
from seqindex.errors import InputError, SeqindexError, UsageError
from seqindex.store.encoding import encode

Metadata: TypeAlias = Mapping[str, Any]
Filter: TypeAlias = frozenset[tuple[str, frozenset[Hashable]]]
"""For each key, a source must have one of the terms that are listed with it."""

_DEPTH = 32
_PERIOD_KEY = "\0period"


def check_metadata(metadata: Metadata | None) -> None:
    """Refuse a `metadata=` argument that no source could take."""
    if not isinstance(metadata, Mapping | None):
        raise UsageError(f"metadata is a {type(metadata).__name__}; expected a dict with text keys")
    _check_size(_plain(metadata or {}, "metadata", _DEPTH), UsageError)


def updated(old: Metadata, new: Metadata | None) -> dict[str, Any]:
    """Return `old` updated with the keys of `new`. A value of None drops its key."""
    merged = {**old, **_plain(new or {}, "metadata", _DEPTH)}
    merged = {key: value for key, value in merged.items() if value is not None}
    _check_size(merged, InputError)
    return merged


def _check_size(metadata: Metadata, error: type[SeqindexError]) -> None:
    what, advice = "the size of the metadata in bytes", "keep the rest elsewhere"
    limits.refuse_past(limits.METADATA_BYTES, len(encode(metadata)), what, advice, error=error)


def _plain(value: Any, label: str, depth: int) -> Any:
    """Return the value as JSON would hold it."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, str | float):
        return value
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return value
    if depth and isinstance(value, list | tuple):
        return [_plain(item, label, depth - 1) for item in value]
    if depth and isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _plain(item, f"{label}[{key!r}]", depth - 1) for key, item in value.items()}
    raise UsageError(
        f"{label[:200]} holds a {type(value).__name__} that cannot be stored; expected text, 64-bit numbers "
        f"and booleans, in lists and in dicts with text keys, at most {_DEPTH} deep"
    )


def stored_terms(value: Any) -> Iterator[Hashable]:
    """Yield the terms under which a stored value is found. A list is found by each of its items."""
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, bool):
            yield from (str(item), str(item).lower())
        elif isinstance(item, str | int | float):
            yield item


def parse_filter(where: Metadata | None) -> Filter:
    return frozenset((key, frozenset(_wanted_terms(key, value))) for key, value in _checked(where).items())


def near_period(where: Metadata | None, period: Period | None) -> Metadata | None:
    """Narrow a filter to the sources that were recorded in or near a period."""
    return {**_checked(where), _PERIOD_KEY: period} if period else where


def _checked(where: Metadata | None) -> Metadata:
    if not isinstance(where, Mapping | None):
        raise UsageError(f"where is a {type(where).__name__}; expected a dict such as {{'station': 'FIP'}}")
    return where or {}


def _wanted_terms(key: str, value: Any) -> Iterator[Hashable]:
    """A number also matches its text, and text the number that it spells."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | set | frozenset | range):
        for item in value:
            yield from _wanted_terms(key, item)
    elif isinstance(value, bool):
        yield from stored_terms(value)
    elif isinstance(value, int | float):
        yield from (value, str(value))
    elif isinstance(value, Period):
        yield value
    elif isinstance(value, str):
        yield value
        with suppress(ValueError):
            yield int(value) if value.lstrip("+-").isdigit() else float(value)
    else:
        raise UsageError(
            f"where[{key!r}] is a {type(value).__name__}; expected text, a number, a boolean, or a list"
        )
