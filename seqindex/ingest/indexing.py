"""Bringing what is derived up to date: the table of lengths, the corpus fit and the segments."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from seqindex.base.threads import serial_blas
from seqindex.base.types import Ints
from seqindex.errors import DamagedIndexError, StoreError
from seqindex.prefilter.base import Embedding
from seqindex.prefilter.registry import embeddings_of
from seqindex.reader.corpus_fit import FittedFrames, fit_corpus_models
from seqindex.reader.segments import (
    Segment,
    build_segment,
    count_rows,
    embeddable,
    grouped,
    stored_row_map,
    stored_segment,
    uncovered,
)
from seqindex.store import encoding
from seqindex.store.catalogue import Catalogue
from seqindex.store.snapshot import MappedSegment, Snapshot
from seqindex.store.writer import Writer

FLUSH_CHUNKS = 12_000
"""A long `add` flushes new sources to segments after this many chunks."""
MIN_FLUSH_CHUNKS = 128
"""Fewer chunks are not worth a file, since readers embed them in a few milliseconds."""

_MAX_UNSTORED_CHANGES = 256

_YOUNG_CHUNKS = 2048
_MATURE_CHUNKS = 72_000

_SMALL_ROWS = 1 << 15
"""A segment this small is always merged with the next."""
_QUICK_ROWS = 1 << 19
"""How many vectors a small `add` may rewrite."""
_MAX_ROWS = 1 << 22
_CROWD = 8


class _Flushed(NamedTuple):
    rows: int
    """The number of rows whose sources are still current."""
    all_current: bool
    mapped: MappedSegment


def update_segments(writer: Writer, *, workers: int, thorough: bool = False) -> None:
    """Refit if it is due, and flush new sources. `thorough` also merges all it can, and drops dead rows."""
    writer.commit()
    while True:
        before = writer.state
        try:
            with writer.store.snapshot() as snapshot, serial_blas():
                _store_lengths(writer, snapshot)
                _update_once(writer, snapshot, workers, thorough)
            writer.commit()
        except StoreError as error:
            if thorough and not isinstance(error, DamagedIndexError):
                raise
            # The caller's own work is committed, and what is derived from it can be made later.
            logging.getLogger("seqindex").warning("the change is saved, but its segments are not: %s", error)
            writer.roll_back()
        if not thorough or writer.state == before:
            return


def _store_lengths(writer: Writer, snapshot: Snapshot) -> None:
    """Store the lengths of all sources in one record, so that opening the index need not read each entry."""
    snapshot.entries()  # It raises rather than let the lengths leave out a damaged source.
    catalogue = snapshot.commit.catalogue
    if catalogue.changes - Catalogue.stored(snapshot.transaction).changes >= _MAX_UNSTORED_CHANGES:
        writer.put(encoding.LENGTHS, catalogue.record)


def _update_once(writer: Writer, snapshot: Snapshot, workers: int, thorough: bool) -> None:
    if not writer.state.sources:
        for file in writer.state.segments:
            writer.drop_segment(file)
        if writer.state.fit:
            writer.set_fit(None)
        return
    embeddings, fit = embeddings_of(snapshot.features), snapshot.fit()
    for file in writer.state.segments:
        if file.embedding not in embeddings:
            writer.drop_segment(file)
    if fit is None or _refit_is_due(writer, snapshot, fit.frames, thorough):
        writer.set_fit(fit := fit_corpus_models(snapshot, embeddings))
        for file in writer.state.segments:
            embedding = embeddings[file.embedding]
            if embedding.fitted or snapshot.features.tracks[embedding.reads].standardised:
                writer.drop_segment(file)
    corpus = FittedFrames(snapshot, fit)
    for embedding in embeddings.values():
        for ids, absorbed in _to_build(writer, snapshot, embedding, thorough):
            segment = build_segment(corpus, embedding, ids, absorbed, workers=workers)
            writer.add_segment(
                embedding.name, segment.row_map.ids, segment.row_map.lengths, segment.index.save
            )


def _refit_is_due(writer: Writer, snapshot: Snapshot, fitted_frames: int, thorough: bool) -> bool:
    """Refit a small index often, a larger one when it doubles, and a huge one only in a job as large."""
    lengths, turnover = snapshot.commit.catalogue.lengths, writer.state.turnover
    chunks = (-(-lengths // snapshot.features.chunk_frames)).sum()
    if thorough and any(snapshot.transaction.scan(encoding.KEPT)):
        return True
    if chunks < _YOUNG_CHUNKS or thorough:
        return 8 * turnover >= fitted_frames
    return turnover >= fitted_frames and bool(chunks < _MATURE_CHUNKS or 2 * writer.frames >= lengths.sum())


def _to_build(
    writer: Writer, snapshot: Snapshot, embedding: Embedding, thorough: bool
) -> Iterator[tuple[Ints, list[Segment]]]:
    """Yield the sources to embed and the segments to absorb for each new segment. Drop those replaced."""
    lengths = snapshot.commit.catalogue.lengths
    flushed, row_maps = [], []
    for mapped in snapshot.commit.segments:
        if mapped.file.embedding == embedding.name and mapped.file in writer.state.segments:
            row_map = stored_row_map(snapshot, embedding, mapped)
            if (current := row_map.current(lengths)).any() and mapped.present:
                flushed.append(_Flushed(int(row_map.counts[current].sum()), bool(current.all()), mapped))
                row_maps.append(row_map)
            else:
                writer.drop_segment(mapped.file)
    rest = embeddable(snapshot, embedding, uncovered(lengths, row_maps))
    ids: Ints = np.flatnonzero(rest)
    if (
        flushed
        and not thorough
        and (-(-rest[ids] // snapshot.features.chunk_frames)).sum() < MIN_FLUSH_CHUNKS
    ):
        return
    *full, ids = grouped(ids, count_rows(embedding, rest[ids]), _MAX_ROWS) or [ids]
    yield from ((group, []) for group in full)
    fresh = int(count_rows(embedding, rest[ids]).sum())
    absorbed = []
    for each in _to_merge(flushed, fresh, thorough):
        writer.drop_segment(each.mapped.file)
        # Coarse codes would put vectors in the wrong lists, so those are made again from the frames.
        if not embedding.coarse and (segment := stored_segment(snapshot, embedding, each.mapped)):
            absorbed.append(segment)
        else:
            row_map = stored_row_map(snapshot, embedding, each.mapped)
            ids = np.union1d(ids, row_map.ids[row_map.current(lengths)])
    if absorbed or len(ids):
        yield ids, absorbed[::-1]


def _to_merge(flushed: Sequence[_Flushed], fresh: int, thorough: bool) -> list[_Flushed]:
    """Choose the smallest segments to merge, while their sizes are alike and the work stays bounded."""
    ordered = sorted(flushed, key=lambda each: each.rows)
    crowded = sum(2 * each.rows < _MAX_ROWS for each in flushed) >= _CROWD
    max_rows = _MAX_ROWS if thorough or crowded else min(_MAX_ROWS, max(_QUICK_ROWS, 8 * fresh))
    ratio = math.inf if thorough or crowded else 2
    chosen, rows = [], fresh
    for each in ordered:
        if rows + each.rows > max_rows or each.rows > max(_SMALL_ROWS, ratio * max(rows, 1)):
            break
        chosen.append(each)
        rows += each.rows
    if fresh or len(chosen) > 1:
        return chosen
    return [each for each in ordered if thorough and not each.all_current][:1]
