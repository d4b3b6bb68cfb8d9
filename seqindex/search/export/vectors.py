"""The vectors of an index's chunks, all of them or only those that have changed, and that of a query."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from seqindex.base.types import Floats, Frames, Ints
from seqindex.errors import UsageError
from seqindex.prefilter.exported import Exported
from seqindex.reader.export_reader import ExportReader
from seqindex.reports import Source
from seqindex.search.export.keys import ids_of, in_scope
from seqindex.search.query import LoadedQuery
from seqindex.store.history import Change
from seqindex.store.metadata import Metadata, parse_filter

_BATCH = 256
_AGAIN = "export them again (sync takes rebuild=True)"


@dataclass(frozen=True, eq=False)
class Vectors:
    """One row for each chunk, as parallel columns, and what is needed to keep a copy of them current."""

    ids: Ints
    """They are never reused, and stay valid for as long as their source is in the index."""
    vectors: Floats
    """These are float32, and are compared by Euclidean distance."""
    sources: list[str]
    starts: Floats
    ends: Floats
    fit: str
    """This is the same for all vectors that can be compared with each other."""
    metadata: Mapping[str, Mapping[str, Any]]
    """The metadata of each of the `sources`, by its name."""
    removed: Ints
    """With `since`, these are the ids to delete before the rows are added. Some may not be there."""
    cursor: str
    """Pass this as `since` to get only what changes from now on."""


class Cursor(NamedTuple):
    position: str
    options: str
    """A digest of the options that chose the rows."""
    fit: str

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        if not isinstance(text, str) or text.count("/") != 2:
            raise UsageError(f"since is {text!r:.80}; expected the cursor of an earlier call to vectors")
        return cls(*text.split("/"))


def export_vectors(
    reader: ExportReader, embedding: Exported, *, whole: bool, where: Metadata | None, since: str | None
) -> Vectors:
    """Export the chunks in the scope of `reader`, which `where` chose, or with `whole` the sources."""
    options = ascii(
        [bool(whole), sorted((key, sorted(map(ascii, terms))) for key, terms in parse_filter(where))]
    )
    now = Cursor(
        reader.position, hashlib.sha256(options.encode()).hexdigest()[:8], reader.identity(embedding)
    )
    changes = (
        [Change(id, 0, 0) for id in reader.ids.tolist()] if since is None else _changes(reader, since, now)
    )
    size = reader.features.chunk_frames

    def ids(change: Change, frames: int) -> range:
        return ids_of(change.id, range(change.first_chunk, -(-frames // size)), whole=whole)

    removed = [id for change in changes for id in ids(change, change.old_frames)]
    fresh = [change for change in changes if in_scope(reader, change.id)]
    all_ids: list[int] = []
    times: list[Floats] = [np.empty((2, 0))]
    names, metadata = [], {}
    for change in fresh:
        source = reader.source(change.id)
        all_ids += (own := ids(change, source.frames))
        names += [source.name] * len(own)
        metadata[source.name] = source.metadata
        first_frames = range(1) if whole else range(change.first_chunk * size, source.frames, size)
        times.append(_times(reader, source, np.array(first_frames)))
    spans = chain.from_iterable(_frames(reader, change, whole=whole) for change in fresh)
    blocks = []
    while batch := list(islice(spans, 1 if whole else _BATCH)):
        blocks.append(_embed(reader, embedding, batch))
    starts, ends = np.hstack(times)
    vectors = np.concatenate(blocks) if blocks else _no_vectors(reader, embedding)
    return Vectors(
        np.array(all_ids, np.int64),
        vectors,
        names,
        starts,
        ends,
        now.fit,
        metadata,
        np.array(removed, np.int64),
        "/".join(now),
    )


def query_vector(reader: ExportReader, query: LoadedQuery, embedding: Exported, fit: str | None) -> Floats:
    """Return the vector with which to search exported ones, which must be of `fit` if that is given."""
    if reader.needs_fit(embedding) and not (reader.total_frames or reader.is_pinned):
        raise UsageError("the index is empty, so it has no vectors to compare with: add to it first")
    if fit is not None:
        _require_fit(fit, reader.identity(embedding))
    vector: Floats = _embed(reader, embedding, [query.against(reader).frames("timbre")])[0]
    return vector


def _changes(reader: ExportReader, since: str, now: Cursor) -> list[Change]:
    then = Cursor.parse(since)
    _require_fit(then.fit, now.fit)
    if then.options != now.options:
        raise UsageError(f"the earlier export had another whole or where: repeat those, or {_AGAIN}")
    if (changes := reader.changes_since(then.position)) is None:
        raise UsageError(f"the earlier export is not of this index, or of a later copy of it: {_AGAIN}")
    return changes


def _require_fit(found: str, expected: str) -> None:
    if found != expected:
        raise UsageError(
            f"the exported vectors are of fit {found}, but these would be of {expected}: "
            f"ask for the same embedding, or {_AGAIN}"
        )


def _times(reader: ExportReader, source: Source, first_frames: Ints) -> Floats:
    """Return a row of starts and a row of ends for spans that follow one another to the source's end."""
    if row_times := reader.row_times(source.id):
        last_frames = np.append(first_frames[1:], source.frames) - 1
        return np.array([row_times.times[first_frames], row_times.times[last_frames] + row_times.step])
    starts = first_frames / (source.rate or 1)
    return np.array([starts, np.append(starts[1:], source.duration)])


def _frames(reader: ExportReader, change: Change, *, whole: bool) -> Iterator[Frames]:
    """Yield the frames of the source, or of each chunk that has changed, reading a batch at a time."""
    size = reader.features.chunk_frames
    if whole:
        yield reader.frames("timbre", change.id)
        return
    for first in range(change.first_chunk * size, reader.length(change.id), _BATCH * size):
        frames = reader.frames("timbre", change.id, first, first + _BATCH * size)
        yield from (frames[start : start + size] for start in range(0, len(frames), size))


def _embed(reader: ExportReader, embedding: Exported, spans: list[Frames]) -> Floats:
    return embedding.embed_spans(spans, reader.model(embedding))


def _no_vectors(reader: ExportReader, embedding: Exported) -> Floats:
    """Return no rows, but of the right width if that is known, which libraries such as Faiss insist on."""
    dims = reader.dims("timbre")
    if not dims or not reader.total_frames:
        return np.empty((0, 0), np.float32)
    return _embed(reader, embedding, [np.zeros((1, dims), np.float32)])[:0]
