"""Working with sets of hits."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from seqindex.base.types import Ints
from seqindex.reranking.contract import Hits

NO_HITS = Hits(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def joined(parts: Sequence[Hits]) -> Hits:
    return Hits(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def taken(hits: Hits, rows: Ints) -> Hits:
    return Hits(hits.candidates[rows], hits.start_frames[rows], hits.end_frames[rows], hits.distances[rows])


def ranked(hits: Hits, k: int | None) -> Hits:
    """The `k` best, best first. Ties go to the earlier candidate, then to the earlier end."""
    return taken(hits, np.lexsort((hits.end_frames, hits.candidates, hits.distances))[:k])


def non_max_suppression(hits: Hits, *, k: int | None, gap_frames: int = 0) -> Hits:
    """In the order of `ranked`, up to `k` hits that are `gap_frames` or more from those taken before them."""
    hits = ranked(hits, None)
    borders: dict[int, list[int]] = defaultdict(list)  # Starts and ends in turn, in order.
    chosen: list[int] = []
    for row, (owner, start, end) in enumerate(zip(*(column.data for column in hits[:3]), strict=True)):
        used = borders[owner]
        at = bisect(used, start - gap_frames)
        if at % 2 == 0 and (at == len(used) or end + gap_frames <= used[at]):
            used[at:at] = start, end
            chosen.append(row)
            if len(chosen) == k:
                break
    return taken(hits, np.array(chosen, np.int64))
