"""Scanning the peak grids of the sources in scope."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from seqindex.base.types import Ints
from seqindex.prefilter.peak_grid import ROW_FRAMES, PeakGrid, PeakRows, Tables
from seqindex.reader.corpus_fit import FittedFrames
from seqindex.reader.scope import segments_in_scope

_SCORE_STEPS = 50
_BATCH = 32


class PeakScanner:
    def __init__(self, corpus: FittedFrames, lengths: Ints) -> None:
        """`lengths` is indexed by id, and is 0 outside the scope."""
        self._segments = segments_in_scope(corpus, PeakRows(), lengths)
        self.frames = sum(int(segment.row_map.lengths[wanted].sum()) for segment, wanted in self._segments)
        """How many of the frames in scope have peaks."""

    def scan(self, tables: Tables, min_score: float) -> Iterator[tuple[int, int]]:
        """Yield sources, each with its frame on which the query would start, the most likely first."""
        if not self._segments:
            return
        found = [
            each.index.scan(tables, min_score)
            for each, _ in self._segments
            if isinstance(each.index, PeakGrid)
        ]
        owners = np.arange(len(found)).repeat([len(each.scores) for each in found])
        query_rows, first_rows, end_rows, scores = map(np.concatenate, zip(*found, strict=True))
        # NumPy sorts 16-bit integers in linear time, and a large archive proposes very many diagonals.
        order = np.argsort((scores * -_SCORE_STEPS).astype(np.int16), kind="stable")
        for start in range(0, len(order), _BATCH):
            chosen = order[start : start + _BATCH]
            columns = (each[chosen].tolist() for each in (owners, query_rows, first_rows, end_rows))
            for owner, query_row, first_row, end_row in zip(*columns, strict=True):
                segment, wanted = self._segments[owner]
                starts = segment.row_map.first_rows.data
                # The rows that scored can hold several short sources, of which any may be the cause.
                first, end = bisect_left(starts, first_row + 1), bisect_left(starts, end_row - 1)
                for position in range(max(first - 1, 0), max(end, first)):
                    if wanted[position]:
                        yield segment.row_map.ids.item(position), (query_row - starts[position]) * ROW_FRAMES
