"""Scanning the peak grids of the sources in scope."""

from collections.abc import Iterator

import numpy as np

from seqindex.base.types import Ints
from seqindex.prefilter.peak_grid import ROW_FRAMES, PeakGrid, PeakRows, Tables
from seqindex.reader.corpus_fit import FittedFrames
from seqindex.reader.scope import segments_in_scope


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
        for number in np.argsort(-scores, kind="stable"):
            segment, wanted = self._segments[owners[number]]
            starts = segment.row_map.first_rows
            # The rows that scored can hold several short sources, of which any may be the cause.
            first, end = starts.searchsorted((first_rows[number] + 1, end_rows[number] - 1)).tolist()
            for position in range(max(first - 1, 0), max(end, first)):
                if wanted[position]:
                    yield (
                        segment.row_map.ids.item(position),
                        int(query_rows[number] - starts[position]) * ROW_FRAMES,
                    )
