"""Scanning ranges of sources for their best spans, which do not depend on where chunks and tiles end."""

import math
import sys
from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from seqindex.base.types import Ints
from seqindex.reader import IndexReader
from seqindex.reranking.contract import Candidate, Hits, Locator, Reranker
from seqindex.reranking.pruning import prune
from seqindex.search.nearest.held import frame_reader
from seqindex.search.nearest.shortlist import Attempt
from seqindex.search.nearest.suppression import non_max_suppression

_TILE_VALUES = 1 << 14


class ScanRanges(NamedTuple):
    """Disjoint half-open ranges, by source and then by time, in which a span's last frame may lie."""

    sources: Ints
    start_frames: Ints
    end_frames: Ints

    @classmethod
    def everywhere(cls, reader: IndexReader) -> "ScanRanges":
        return cls(reader.ids, np.zeros_like(reader.ids), reader.lengths)

    @classmethod
    def around(cls, reader: IndexReader, sources: Ints, frames: Ints, radius: int) -> "ScanRanges":
        """Return what lies within `radius` of these frames, each first moved inside its source."""
        order = np.lexsort((frames, sources))
        sources = sources[order]
        lengths = reader.lengths[np.searchsorted(reader.ids, sources)]
        frames = frames[order].clip(0, lengths - 1)
        starts, ends = np.maximum(frames - radius, 0), np.minimum(frames + radius + 1, lengths)
        opens = np.ones(len(sources), bool)
        opens[1:] = (sources[1:] != sources[:-1]) | (starts[1:] > ends[:-1] + radius)
        return cls(sources[opens], starts[opens], ends[np.roll(opens, -1)])


class Wanted(NamedTuple):
    """A search wants the `k` best spans within `limit`, no two of which share more than `overlap`."""

    k: int | None
    limit: float = math.inf
    overlap: float = 0.0


def scan(
    reader: IndexReader,
    reranker: Reranker,
    locator: Locator,
    ranges: ScanRanges,
    wanted: Wanted,
    known: Sequence[Hits] = (),
) -> Attempt:
    """Take the best span, then the best that overlaps none taken, and so on. `candidates` are source ids.

    The spans in `known` have been scored already, and compete with those that are found.
    """
    tiles = np.array(list(_tiles(reader, ranges, locator)), np.int64).reshape(-1, 5)
    sources, read_from, _, own_from, own_to = tiles.T
    found, spread = list(known), Hits.joined()
    room = np.sum(
        -((own_from - own_to) // (2 * locator.reach_frames))
    )  # Roughly how many spans lie far apart.

    def visit(positions: Ints, batch: list[Candidate], limit: float) -> float:
        nonlocal spread
        hits = locator.locate(batch, limit)
        tile = positions[hits.candidates]
        shift = read_from[tile]
        hits = Hits(sources[tile], hits.start_frames + shift, hits.end_frames + shift, hits.distances)
        owned = (own_from[tile] < hits.end_frames) & (hits.end_frames <= own_to[tile])
        found.append(hits if owned.all() else hits.taken(np.flatnonzero(owned)))
        if wanted.k is None or wanted.k > room or not len(hits.distances):
            return limit
        # The k-th best so far is no safe limit, for a better span may yet displace two of them. It can
        # displace only one of k spans that are further apart than any span is long.
        spread = Hits.joined([spread, found[-1]])
        spread = non_max_suppression(spread, k=wanted.k, gap_frames=locator.reach_frames)
        if len(spread.distances) == wanted.k:
            limit = min(limit, float(spread.distances[-1]))
            found[:] = [Hits.joined(found).within(limit)]
        return limit

    read, spans = frame_reader(reader, reranker.reads), tiles[:, :3].tolist()
    candidates = (
        reader.candidate(reranker, *span) if reranker.fits_chunks else Candidate(read(*span))
        for span in spans
    )
    effort = prune(locator, candidates, wanted.limit, visit, first_batch=1)
    return Attempt(non_max_suppression(Hits.joined(found), k=wanted.k, overlap=wanted.overlap), effort)


def _tiles(reader: IndexReader, ranges: ScanRanges, locator: Locator) -> Iterator[tuple[int, ...]]:
    """Yield a source, the range of frames to read, and the range of last frames that the tile answers for."""
    reach = locator.reach_frames
    size = max(_TILE_VALUES // min(reader.dims("alignment") or 1, 8), 8 * reach)
    for source, start, end in zip(*(column.tolist() for column in ranges), strict=True):
        row_times = reader.row_times(source)
        gaps = row_times.gaps if row_times else ()
        while start < end:
            run = bisect(gaps, start)  # No span crosses a gap, so each run between two is read on its own.
            run_start, run_end = gaps[run - 1] if run else 0, gaps[run] if run < len(gaps) else sys.maxsize
            last = min(start + size, end, run_end)
            read_to = max(last + locator.margin_frames, run_start + reach)
            yield source, max(run_start, start + 1 - reach), min(read_to, run_end), start, last
            start = last
