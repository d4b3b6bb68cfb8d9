"""The nearest vectors among the sources in scope, whether or not they have been flushed to a segment."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import Floats, Ints
from seqindex.errors import DamagedIndexError
from seqindex.prefilter.base import Embedding
from seqindex.reader.corpus_fit import FittedFrames
from seqindex.reader.segments import Segment, build_segment, count_rows, stored_segment, uncovered

_SCANNED_ROWS = 2600
"""How many rows a search compares with each vector, in an index of one segment, at an `nprobe_scale` of 1.

Several segments share these by the square root of their size, which gives each about the same recall. A
larger index has a smaller share scanned. That is enough, as a true match has many windows and needs few.
"""
_NARROW_SHARE = 1 / 16
_NARROW_CHUNKS = 8192
"""A scope this small gets a segment of its own, which is quicker than sifting the stored ones."""
_REBUILD_CHUNKS = 50_000
"""How much a reader embeds in memory to stand in for damaged segments."""
_MAX_UNFLUSHED_SEGMENTS = 4


class Neighbours(NamedTuple):
    """Arrays of `(vectors, k)`, nearest first."""

    sources: Ints
    """The id of the source, or -1 where there are fewer than k neighbours."""
    start_frames: Ints
    distances: Floats
    """Squared Euclidean distances."""


@dataclass(frozen=True)
class KnnSearcher:
    """Segments that hold each source in scope once. A bitmap marks the rows in scope, unless all are."""

    segments: list[tuple[Segment, NDArray[np.uint8] | None]]
    rows: int
    """The number of rows in scope."""

    @classmethod
    def plan(cls, corpus: FittedFrames, embedding: Embedding, lengths: Ints) -> "KnnSearcher":
        """Choose the segments to search. `lengths` is indexed by id, and is 0 outside the scope."""
        everything = corpus.snapshot.commit.catalogue.lengths
        narrow = min(_NARROW_SHARE * everything.sum(), _NARROW_CHUNKS * corpus.snapshot.features.chunk_frames)
        if not lengths.any():
            segments = []
        elif lengths.sum() <= narrow:
            segments = [build_segment(corpus, embedding, np.flatnonzero(lengths))]
        else:
            segments = _all_segments(corpus, embedding)
        searched = []
        for segment in segments:
            if (wanted := segment.row_map.current(lengths)).any():
                rows = None if wanted.all() else wanted.repeat(segment.row_map.counts)
                searched.append((segment, None if rows is None else np.packbits(rows, bitorder="little")))
        return cls(searched, int(count_rows(embedding, lengths).sum()))

    def search(self, vectors: Floats, k: int, nprobe_scale: float) -> Neighbours:
        if not self.segments or not len(vectors):
            shape = (len(vectors), k)
            return Neighbours(
                np.full(shape, -1), np.zeros(shape, np.int64), np.full(shape, np.inf, np.float32)
            )
        found = []
        for segment, bitmap in self.segments:
            size = segment.faiss_index.rows
            # A filter makes the search probe more lists, and always enough to fill k.
            scanned = max(_SCANNED_ROWS * math.sqrt(size / self.rows), 2 * k * size / self.rows)
            distances, rows = segment.faiss_index.search(vectors, k, nprobe_scale * scanned, bitmap)
            found.append(Neighbours(*segment.row_map.locate(rows), distances))
        return nearest_of(found, k)


def nearest_of(found: list[Neighbours], k: int) -> Neighbours:
    if len(found) == 1:
        return found[0]
    columns = [np.hstack(column) for column in zip(*found, strict=True)]
    nearest = np.arange(len(columns[0]))[:, None], columns[-1].argsort(axis=1, kind="stable")[:, :k]
    return Neighbours(*(column[nearest] for column in columns))


def _all_segments(corpus: FittedFrames, embedding: Embedding) -> list[Segment]:
    snapshot, commit = corpus.snapshot, corpus.snapshot.commit

    def gather() -> list[Segment]:
        files = [mapped for mapped in commit.segments if mapped.file.embedding == embedding.name]
        stored = [segment for mapped in files if (segment := stored_segment(snapshot, embedding, mapped))]
        rest = uncovered(commit.catalogue.lengths, [segment.row_map for segment in stored])
        if len(stored) < len(files) and rest.sum() > _REBUILD_CHUNKS * snapshot.features.chunk_frames:
            raise DamagedIndexError(
                "a Faiss segment is missing or damaged: run `seqindex check` to rebuild it"
            )
        return stored + _unflushed_segments(corpus, embedding, rest)

    return commit.cache.get(("segments", embedding.name), gather)


def _unflushed_segments(corpus: FittedFrames, embedding: Embedding, lengths: Ints) -> list[Segment]:
    """Build segments in memory for unflushed sources. Large ones are reused, as an `add` commits often."""
    held: list[Segment] = corpus.snapshot.commit.fit_cache.get(("unflushed", embedding.name), list)
    large = _NARROW_CHUNKS // 8 * corpus.snapshot.features.chunk_frames
    segments: list[Segment] = []
    for segment in held[:_MAX_UNFLUSHED_SEGMENTS]:
        if segment.row_map.current(lengths).all() and segment.row_map.lengths.sum() >= large:
            segments.append(segment)
            lengths = uncovered(lengths, [segment.row_map])
    if lengths.any():
        segments.append(build_segment(corpus, embedding, np.flatnonzero(lengths)))
    held[:] = segments
    return segments
