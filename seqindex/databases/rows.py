"""Exported vectors as rows that every database can hold, and filters as numbers that none can misread."""

import hashlib
import math
import re
from collections.abc import Hashable, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from seqindex.base.text import printable
from seqindex.base.types import Floats
from seqindex.search.export.vectors import Vectors
from seqindex.store.metadata import Metadata, parse_filter, stored_terms

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
"""PostgreSQL refuses NUL, and no database takes the surrogates in a file name that is not UTF-8."""


class Row(NamedTuple):
    id: int
    vector: Floats
    source: str
    start: float
    end: float
    metadata: Mapping[str, Any]
    terms: list[int]
    """A 63-bit hash of each key and value by which `where` finds the source."""


def rows_of(exported: Vectors) -> Iterator[Row]:
    ids, starts, ends = exported.ids.tolist(), exported.starts.tolist(), exported.ends.tolist()
    for name, numbers in groupby(range(len(ids)), exported.sources.__getitem__):
        metadata = exported.metadata[name]
        terms = [_hash(key, term) for key, value in metadata.items() for term in stored_terms(value)]
        source, metadata = _storable(name), _storable(metadata)
        for row in numbers:
            yield Row(ids[row], exported.vectors[row], source, starts[row], ends[row], metadata, terms)


def wanted_terms(where: Metadata | None) -> list[list[int]]:
    """Return a list for each key of the filter. A row passes if it has a term from every list."""
    return [[_hash(key, term) for term in terms] for key, terms in parse_filter(where)]


def _hash(key: str, term: Hashable) -> int:
    if isinstance(term, float) and term.is_integer():
        term = int(term)
    return int.from_bytes(hashlib.blake2b(ascii((str(key), term)).encode(), digest_size=8).digest()) >> 1


def _storable(value: Any) -> Any:
    """Return the value as strict JSON: text that cannot be stored is escaped, and NaN becomes null."""
    if isinstance(value, Mapping):
        return {_storable(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    if isinstance(value, str):
        return _UNSTORABLE.sub(lambda found: printable(found[0]), value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
