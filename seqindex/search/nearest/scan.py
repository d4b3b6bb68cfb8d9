"""The best non-overlapping spans within stretches of sources, whatever the borders of chunks and tiles."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqindex.base.types import Ints
from seqindex.reader import IndexReader
from seqindex.reranking.contract import Candidate, Hits, Locator, Reranker
from seqindex.reranking.hits import NO_HITS, joined, non_max_suppression, taken
from seqindex.reranking.pruning import prune
from seqindex.results import Effort

_TILE_FRAMES = 2048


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
        """What lies within `radius` of these frames, each first moved inside its source."""
        order = np.lexsort((frames, sources))
        sources = sources[order]
        lengths = reader.lengths[np.searchsorted(reader.ids, sources)]
        frames = frames[order].clip(0, lengths - 1)
        starts, ends = np.maximum(frames - radius, 0), np.minimum(frames + radius + 1, lengths)
        opens = np.ones(len(sources), bool)
        opens[1:] = (sources[1:] != sources[:-1]) | (starts[1:] > ends[:-1] + radius)
        return cls(sources[opens], starts[opens], ends[np.roll(opens, -1)])


def locate(
    reader: IndexReader,
    reranker: Reranker,
    locator: Locator,
    stretches: ScanRanges,
    *,
    k: int | None,
    limit: float,
) -> tuple[Hits, Effort]:
    """Take the best span, then the best that overlaps none taken, and so on. `candidates` are source ids."""
    tiles = np.array(list(_tiles(stretches, locator.reach_frames)), np.int64).reshape(-1, 4)
    sources, read_from, own_from, _ = tiles.T
    found = [NO_HITS]

    def visit(positions: Ints, batch: list[Candidate], limit: float) -> float:
        nonlocal found
        hits = locator.locate(batch, limit)
        tile = positions[hits.candidates]
        shift = read_from[tile]
        hits = Hits(sources[tile], hits.start_frames + shift, hits.end_frames + shift, hits.distances)
        found.append(taken(hits, np.flatnonzero(hits.end_frames > own_from[tile])))
        if k is None or not len(found[-1].distances):
            return limit
        # The k-th best so far is no safe limit, for a better span may yet displace two of them. It can
        # displace only one of k spans that are further apart than any span is long.
        hits = joined(found)
        spread = non_max_suppression(hits, k=k, gap_frames=locator.reach_frames)
        if len(spread.distances) == k:
            limit = min(limit, float(spread.distances[-1]))
        found = [taken(hits, np.flatnonzero(hits.distances <= limit))]
        return limit

    candidates = (reader.candidate(reranker, id, start, end) for id, start, _, end in tiles.tolist())
    effort = prune(locator, candidates, limit, visit)
    return non_max_suppression(joined(found), k=k), effort


def _tiles(stretches: ScanRanges, reach: int) -> Iterator[tuple[int, int, int, int]]:
    """A source, the frame from which to read, and the range of last frames that the tile answers for."""
    size = max(_TILE_FRAMES, 8 * reach)
    for source, start, end in zip(*(column.tolist() for column in stretches), strict=True):
        for first in range(start, end, size):
            yield source, max(0, first + 1 - reach), first, min(first + size, end)
