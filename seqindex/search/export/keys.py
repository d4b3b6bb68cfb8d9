"""The keys of another database's rows, and the spans that they stand for."""

import logging
import math
import os
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from seqindex.errors import InputError, UsageError
from seqindex.reader import FrameSpan, StoreReader
from seqindex.store.schema import Entry

Name: TypeAlias = str | int | os.PathLike[str]
Key: TypeAlias = Name | tuple[Name, float, float]
"""One of `Vectors.ids`, the name of a source, or a name with the start and end of a span."""

_CHUNK_BITS = 24
_WHOLE_SOURCE = (1 << _CHUNK_BITS) - 1
"""An id is the source's id, and then this many bits for the chunk. All are set for a whole source."""
_ROUNDING_FRAMES = 0.01


def ids_of(source: int, chunks: range, *, whole: bool) -> range:
    """Return the ids of these chunks, or that of the whole source if there are any."""
    first = source << _CHUNK_BITS
    if whole:
        chunks = range(_WHOLE_SOURCE, _WHOLE_SOURCE + bool(chunks))
    return range(first + chunks.start, first + chunks.stop)


def in_scope(reader: StoreReader, source: int) -> bool:
    at = reader.ids.searchsorted(source)
    return bool(at < len(reader.ids) and reader.ids[at] == source)


def spans_of_ids(reader: StoreReader, ids: Iterable[int], reach: int) -> dict[Any, FrameSpan]:
    """Return the span of each id whose source is still there. Chunks grow by `reach` frames on each side."""
    spans, size = {}, reader.features.chunk_frames
    for id in ids:
        source, chunk = divmod(id, 1 << _CHUNK_BITS)
        if not in_scope(reader, source):
            continue
        length = reader.length(source)
        start, end = (0, length) if chunk == _WHOLE_SOURCE else (chunk * size, (chunk + 1) * size)
        if start >= length:
            raise InputError(f"id {id} is past the end of its source; expected one that this index exported")
        spans[id] = source, max(start - reach, 0), min(end + reach, length)
    return spans


def spans_of_keys(reader: StoreReader, keys: Iterable[Key], reach: int) -> dict[Any, FrameSpan]:
    """Return the span of each key. A database may lag behind, so keys of unknown sources are left out."""
    if isinstance(keys, str | os.PathLike):
        raise UsageError(f"the keys are {keys!r}; expected a list of them")
    spans: dict[Any, FrameSpan] = {}
    unknown = []
    for key in map(_plain, keys):
        name, times = (key[0], key[1:]) if isinstance(key, tuple) else (key, None)
        entry = _entry(reader, name)
        if isinstance(key, int) and (key == -1 or 1 << _CHUNK_BITS <= key < 1 << 63):
            if not entry:
                spans |= spans_of_ids(reader, [key], reach)
                continue
            if in_scope(reader, key >> _CHUNK_BITS):
                raise InputError(
                    f"{key} is both a source's name and an id: give a name as text, {str(key)!r}"
                )
        if entry:
            spans[key] = _span(entry, *times) if times else (entry.id, 0, entry.frames)
        else:
            unknown.append(name)
    if unknown and not spans:
        raise InputError(
            f"{unknown[0]!r} is not in the index, nor is any other key; expected one of Vectors.ids, "
            "or a name as `sources` gives it"
        )
    if unknown:
        message = "%d keys are left out, because the index has no such source: the first is %r"
        logging.getLogger("seqindex").warning(message, len(unknown), unknown[0])
    return spans


def _plain(key: Any) -> Any:
    """Return the key as something hashable, without NumPy's types."""
    key = key.tolist() if isinstance(key, np.generic | np.ndarray) else key
    if isinstance(key, str | Integral | os.PathLike):
        return key
    if isinstance(key, list | tuple) and len(key) == 3 and all(isinstance(each, Real) for each in key[1:]):
        return _plain(key[0]), key[1], key[2]
    raise InputError(f"a key is {key!r:.80}; expected one id, one name, or (name, start, end)")


def _entry(reader: StoreReader, name: Any) -> Entry | None:
    """A file is named by its absolute path, but a relative one finds it too."""
    return reader.entry(str(name)) or reader.entry(os.path.abspath(str(name)))  # noqa: PTH100


def _span(entry: Entry, start: float, end: float) -> FrameSpan:
    """Return the frames that a span of time overlaps. Times are those that a match would have."""
    if entry.row_times:
        times = entry.row_times.times
        first, last = times.searchsorted(np.array([start, end]) - _ROUNDING_FRAMES * entry.row_times.step)
    else:
        first, last = start * (entry.rate or 1) + _ROUNDING_FRAMES, end * (entry.rate or 1) - _ROUNDING_FRAMES
    first, last = max(first, 0), min(last, entry.frames)
    if not (start < end and first < last):
        raise InputError(
            f"the span from {start} to {end} holds nothing of {entry.name}, which lasts {entry.duration:g} "
            + ("s" if entry.rate else "frames")
        )
    return entry.id, math.floor(first), math.ceil(last)
