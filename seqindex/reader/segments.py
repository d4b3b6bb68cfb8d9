"""Segments, together with the sources that their rows belong to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from seqindex.base.threads import ordered_map
from seqindex.base.types import Floats, Ints
from seqindex.prefilter.base import Embedding
from seqindex.prefilter.faiss_index import FaissIndex
from seqindex.prefilter.peak_grid import PeakGrid, PeakRows
from seqindex.reader.corpus_fit import FittedFrames
from seqindex.store import encoding
from seqindex.store.snapshot import MappedSegment, Snapshot

_HELD_ROWS = 300_000
"""Building a segment takes two passes. More vectors than this are computed twice, to save memory."""


def count_rows(embedding: Embedding, lengths: Ints) -> Ints:
    return -(-lengths // embedding.hop_frames) if embedding.hop_frames else np.sign(lengths)


@dataclass(frozen=True, eq=False)
class RowMap:
    """The sources whose vectors fill a segment, in order, with their lengths when they were embedded."""

    embedding: Embedding
    ids: Ints
    lengths: Ints

    @classmethod
    def joined(cls, embedding: Embedding, row_maps: Sequence["RowMap"]) -> "RowMap":
        none = np.empty(0, np.int64)
        ids = np.concatenate([none, *(each.ids for each in row_maps)])
        return cls(embedding, ids, np.concatenate([none, *(each.lengths for each in row_maps)]))

    @cached_property
    def counts(self) -> Ints:
        return count_rows(self.embedding, self.lengths)

    @cached_property
    def first_rows(self) -> Ints:
        return np.asarray(self.counts.cumsum() - self.counts)

    def current(self, lengths: Ints) -> NDArray[np.bool_]:
        """Tell which sources still have the same length. One that has grown is embedded again elsewhere."""
        return np.equal(lengths.take(self.ids, mode="clip"), self.lengths) & (self.ids < len(lengths))

    def locate(self, rows: Ints) -> tuple[Ints, Ints]:
        """Return the source and the first frame of each row. Row -1 has source -1."""
        positions = self.first_rows.searchsorted(rows, side="right") - 1
        frames = (rows - self.first_rows[positions]) * (self.embedding.hop_frames or 0)
        missing = rows < 0
        return np.where(missing, -1, self.ids[positions]), np.where(missing, 0, frames)


@dataclass(frozen=True, eq=False)
class Segment:
    row_map: RowMap
    index: FaissIndex | PeakGrid


def stored_row_map(snapshot: Snapshot, embedding: Embedding, mapped: MappedSegment) -> RowMap:
    key = encoding.key(encoding.SEGMENT, mapped.file.number)
    return mapped.cache.get("row map", lambda: RowMap(embedding, *snapshot.record(key)))


def stored_segment(snapshot: Snapshot, embedding: Embedding, mapped: MappedSegment) -> Segment | None:
    """Load a segment, or return None if its file is missing or damaged, which could crash Faiss."""
    if (data := mapped.data) is None or not mapped.intact:
        return None
    row_map = stored_row_map(snapshot, embedding, mapped)
    load = PeakGrid.load if isinstance(embedding, PeakRows) else FaissIndex.load
    return mapped.cache.get("segment", lambda: Segment(row_map, load(data)))


def uncovered(lengths: Ints, row_maps: Sequence[RowMap]) -> Ints:
    """Return a copy of `lengths` that is 0 for each source that one of the segments holds."""
    rest = lengths.copy()
    for row_map in row_maps:
        rest[row_map.ids[row_map.current(lengths)]] = 0
    return rest


def embeddable(snapshot: Snapshot, embedding: Embedding, lengths: Ints) -> Ints:
    """Return `lengths` with 0 for the sources that lack the track which an embedding reads."""
    track = snapshot.features.tracks[embedding.reads]
    if track.optional_dims:
        lengths = lengths.copy()
        lengths[[id for id in np.flatnonzero(lengths).tolist() if not snapshot.has_track(id, track)]] = 0
    return lengths


def build_segment(
    corpus: FittedFrames,
    embedding: Embedding,
    ids: Ints,
    absorbed: Sequence[Segment] = (),
    *,
    workers: int = 1,
) -> Segment:
    """Embed the sources `ids`, and index them with the current rows of the `absorbed` segments."""
    lengths = corpus.snapshot.commit.catalogue.lengths
    kept = [(segment, segment.row_map.current(lengths)) for segment in absorbed]
    all_ids = np.concatenate([*(segment.row_map.ids[current] for segment, current in kept), ids])
    row_map = RowMap(embedding, all_ids, lengths[all_ids])

    def embed(group: Ints) -> Iterable[Floats]:
        blocks = corpus.vectors(embedding, group)
        return blocks if counts[group].sum() > _HELD_ROWS else list(blocks)

    def fresh() -> Iterator[Floats]:
        groups = grouped(ids, lengths[ids], corpus.block_frames(embedding))
        return chain.from_iterable(ordered_map(embed, groups, workers=workers))

    counts = count_rows(embedding, lengths)
    held = list(fresh()) if counts[ids].sum() <= _HELD_ROWS else None

    def blocks() -> Iterator[Floats]:
        for segment, current in kept:
            yield from segment.index.vectors(current.repeat(segment.row_map.counts))
        yield from fresh() if held is None else held

    if isinstance(embedding, PeakRows):
        return Segment(row_map, PeakGrid.build(blocks()))
    rows = int(row_map.counts.sum())
    return Segment(row_map, FaissIndex.build(blocks, rows, coarse=embedding.coarse, workers=workers))


def grouped(ids: Ints, sizes: Ints, about: int) -> list[Ints]:
    """Split `ids` into runs whose `sizes` add up to `about`. A larger source is never split."""
    runs = (sizes.cumsum() - sizes) // about
    return np.split(ids, np.flatnonzero(np.diff(runs)) + 1) if len(ids) else []
