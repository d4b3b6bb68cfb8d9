"""Searching for a piece of a query by its peaks, along straight lines at the source's own pitch and tempo.

This finds sound that noise or talk has drowned. Its pieces are long, so that faint evidence can add up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

import numpy as np

from seqindex.prefilter.peak_grid import tables_of
from seqindex.reader import StoreReader
from seqindex.search.detection.candidates import Offset
from seqindex.search.detection.chaining import Chain, LocalMatch
from seqindex.search.detection.local_alignment import Alignment
from seqindex.search.detection.measurement import Region, measure
from seqindex.search.detection.peak_evidence import LINE_SLACK_FRAMES, best_lines
from seqindex.search.detection.pieces import Piece
from seqindex.search.detection.queues import Visited, expected_offset
from seqindex.search.detection.verification import Search, unique

LINE_FRAMES = 768

_MIN_LINE_SCORE = 5.0
_MIN_FRAMES = 5


@dataclass(frozen=True, kw_only=True)
class StraightMatches:
    """Candidates are taken `batch` at a time, for as long as each batch holds a match."""

    min_score: float
    """What the prefilter must give an offset."""
    batch: int
    measured: int
    """How many lines of a batch may fail to match before the weaker ones are given up."""
    scanned_frames: int = LINE_FRAMES
    """The prefilter is given only this much of the end of a piece."""

    def __call__(self, search: Search, piece: Piece, following: Sequence[Chain]) -> list[LocalMatch]:
        visited = Visited(piece)
        for match in search.explained:
            visited.suppress_around(match, every_variant=True)
        expected = [expected_offset(piece, chain) for chain in following]
        matches = self._measure(search, piece, expected, visited, len(expected))
        waiting = (offset for offset in self._proposed(search, piece) if visited.admit(0, *offset))
        size = self.batch
        while offsets := list(islice(waiting, size)):
            matches += (batch := self._measure(search, piece, offsets, visited, self.measured))
            if not (found := search.found(batch)):
                break
            size = max(self.batch // 2, 2 * len(found))
        return unique(matches)

    def _proposed(self, search: Search, piece: Piece) -> Iterator[Offset]:
        if piece.sound and isinstance(search.reader, StoreReader):
            skipped = max(piece.frames - self.scanned_frames, 0)
            tables = tables_of(piece.sound.contrast[skipped:])
            for source, offset in search.reader.scan_peaks(tables, self.min_score):
                yield source, offset - skipped

    def _measure(
        self, search: Search, piece: Piece, offsets: Sequence[Offset], visited: Visited, failures: int
    ) -> list[LocalMatch]:
        """Fit a line near each offset by the peaks alone, and measure the best of those lines in full."""
        reader, matches = search.reader, list[LocalMatch]()
        spans, starts = [], []
        for source, offset in offsets:
            first = max(offset - LINE_SLACK_FRAMES, 0)
            if first < (end := min(offset + piece.frames + LINE_SLACK_FRAMES, reader.length(source))):
                spans.append((source, first, end))
                starts.append(offset - first)
        if not (spans and piece.sound):
            return matches
        borders = np.array(list(accumulate((end - first for _, first, end in spans), initial=0)))
        fitted, matched, scores = np.array(starts), np.empty((len(spans), 2), np.int64), np.empty(len(spans))
        best_lines(piece.sound.contrast, reader.peaks(spans), borders, fitted, matched, scores)
        for number in np.argsort(-scores, kind="stable").tolist():
            if scores[number] < _MIN_LINE_SCORE or not failures:
                break
            (source, first, end), offset = spans[number], int(fitted[number])
            top, bottom = matched[number].tolist()
            if bottom - top < _MIN_FRAMES or visited.is_matched(0, source, first + offset):
                continue
            region = Region(source, first, reader.joined("alignment", [(source, first, end)]))
            if match := measure(
                reader, piece, 0, (0, piece.rows), region, _line(piece.rows, offset, top, bottom)
            ):
                matches.append(match)
                visited.suppress(found := search.found([match]))
                failures -= not found
        search.count(len(spans), len(matches))
        return matches


def _line(rows: int, offset: int, top: int, bottom: int) -> Alignment:
    ends = np.zeros(rows, np.int64)
    ends[top] = bottom
    return Alignment(0, ends, np.arange(offset, offset + rows, dtype=np.float32), np.zeros(rows, np.float32))
