"""Nearest vectors among the sources in scope."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import Floats, Ints
from seqindex.prefilter.base import Embedding
from seqindex.prefilter.faiss_index import FaissIndex
from seqindex.reader.corpus_fit import FittedFrames
from seqindex.reader.scope import segments_in_scope
from seqindex.reader.segments import RowMap, Segment, count_rows

_SCANNED_ROWS = 2600
"""How many rows a search compares with each vector, in an index of one segment, at an `nprobe_scale` of 1.

Several segments share these by the square root of their size, which gives each about the same recall. A
larger index has a smaller share scanned. That is enough, as a true match has many windows and needs few.
"""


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
    row_map: RowMap
    """The rows of all the segments, end to end."""

    @classmethod
    def plan(cls, corpus: FittedFrames, embedding: Embedding, lengths: Ints) -> "KnnSearcher":
        searched = []
        for segment, wanted in segments_in_scope(corpus, embedding, lengths):
            rows = None if wanted.all() else wanted.repeat(segment.row_map.counts)
            searched.append((segment, None if rows is None else np.packbits(rows, bitorder="little")))
        row_map = RowMap.joined(embedding, [segment.row_map for segment, _ in searched])
        return cls(searched, int(count_rows(embedding, lengths).sum()), row_map)

    def search(self, vectors: Floats, k: int, nprobe_scale: float) -> Neighbours:
        if not self.segments or not len(vectors):
            shape = (len(vectors), k)
            return Neighbours(
                np.full(shape, -1), np.zeros(shape, np.int64), np.full(shape, np.inf, np.float32)
            )
        found, first_row = [], 0
        for segment, bitmap in self.segments:
            assert isinstance(segment.index, FaissIndex)
            size = segment.index.rows
            # A filter makes the search probe more lists, and always enough to fill k.
            scanned = max(_SCANNED_ROWS * math.sqrt(size / self.rows), 2 * k * size / self.rows)
            distances, rows = segment.index.search(vectors, k, nprobe_scale * scanned, bitmap)
            found.append((np.where(rows < 0, -1, rows + first_row) if first_row else rows, distances))
            first_row += size
        rows, distances = nearest_of(found, k)
        return Neighbours(*self.row_map.locate(rows), distances)


def nearest_of(found: Sequence[Sequence[NDArray[Any]]], k: int) -> Sequence[NDArray[Any]]:
    """Merge the results of several searches. Each is some `(vectors, k)` arrays, with the distances last."""
    if len(found) == 1:
        return found[0]
    columns = [np.hstack(column) for column in zip(*found, strict=True)]
    nearest = np.arange(len(columns[0]))[:, None], columns[-1].argsort(axis=1, kind="stable")[:, :k]
    return [column[nearest] for column in columns]
