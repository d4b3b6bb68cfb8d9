"""Searching for a piece of a query by its peaks, along straight lines at the source's own pitch and tempo.

This finds sound that noise or talk has drowned. Its pieces are long, so that faint evidence can add up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from seqindex.features.default.peaks import Peaks
from seqindex.prefilter.peak_grid import tables_of
from seqindex.reader import StoreReader
from seqindex.search.detection.candidates import Offset
from seqindex.search.detection.chaining import Chain, LocalMatch
from seqindex.search.detection.local_alignment import Alignment
from seqindex.search.detection.measurement import LAG_FRAMES, Region, measure
from seqindex.search.detection.peak_evidence import LINE_SLACK_FRAMES, best_lines
from seqindex.search.detection.pieces import Piece
from seqindex.search.detection.queues import Visited, expected_offset
from seqindex.search.detection.verification import Search, bounds_of, unique

LINE_FRAMES = 768

_MIN_FRAMES = 5
_MARGIN_FRAMES = LINE_SLACK_FRAMES + LAG_FRAMES


class _Line(NamedTuple):
    score: float
    source: int
    offset: int
    rows: tuple[int, int]
    """The frames of the piece that match."""
    start_frame: int
    peaks: Peaks
    """The source's peaks around the line, from `start_frame` on."""


@dataclass(frozen=True, kw_only=True)
class StraightMatches:
    """Candidates are taken `batch` at a time, for as long as each batch holds a match."""

    min_score: float
    """What the prefilter must give an offset."""
    batch: int
    measured: int
    """How many lines of a batch may fail to match before the weaker ones are given up."""
    min_line_score: float = 7.0
    scanned_frames: int = LINE_FRAMES
    """Candidates are sought only in this much of the end of a piece."""

    def __call__(self, search: Search, piece: Piece, following: Sequence[Chain]) -> list[LocalMatch]:
        reader, recent = search.reader, piece.part(piece.end_frame - self.scanned_frames, piece.end_frame)
        assert recent.sound and isinstance(reader, StoreReader)
        visited, skipped = Visited(piece), recent.start_frame - piece.start_frame
        for match in search.explained:
            visited.suppress_around(match, every_variant=True)
        expected = [each for chain in following if visited.admit(0, *(each := expected_offset(piece, chain)))]
        matches = self._measure(search, piece, _fit_lines(search, piece, expected), visited, len(expected))
        proposed = reader.scan_peaks(tables_of(recent.sound.contrast), self.min_score)
        waiting, size = (
            (each for each in proposed if visited.admit(0, each[0], each[1] - skipped)),
            self.batch,
        )
        while offsets := list(islice(waiting, size)):
            lines = _fit_lines(search, recent, offsets)
            if skipped:  # Only the best are worth following back through the whole piece.
                best = [line for line in lines if line.score >= self.min_line_score - 1]
                lines = _fit_lines(search, piece, [(line.source, line.offset - skipped) for line in best])
            matches += (batch := self._measure(search, piece, lines, visited, self.measured))
            search.count(len(offsets), len(batch))
            if not (found := search.found(batch)):
                break
            size = max(self.batch // 2, 2 * len(found))
        return unique(matches)

    def _measure(
        self, search: Search, piece: Piece, lines: Sequence[_Line], visited: Visited, failures: int
    ) -> list[LocalMatch]:
        reader, matches = search.reader, []
        for score, source, offset, (top, bottom), first, peaks in lines:
            if score < self.min_line_score or not failures:
                break
            if bottom - top < _MIN_FRAMES or visited.is_matched(0, source, offset):
                continue
            region = Region(
                source, first, reader.joined("alignment", [(source, first, first + len(peaks))]), peaks
            )
            ends = np.zeros(piece.rows, np.int64)
            path = np.arange(offset - first, offset - first + piece.rows, dtype=np.float32)
            ends[top] = bottom
            line = Alignment(0, ends, path, np.zeros(piece.rows, np.float32))
            if match := measure(reader, piece, 0, (0, piece.rows), region, line, in_stream=search.in_stream):
                matches.append(match)
                visited.suppress(found := search.found([match]))
                failures -= not found
        return matches


def _fit_lines(search: Search, piece: Piece, offsets: Sequence[Offset]) -> list[_Line]:
    """Fit a line near each offset by the peaks alone, and return the best first."""
    spans, starts = [], []
    for source, offset in offsets:
        first = max(offset - _MARGIN_FRAMES, 0)
        if first < (end := min(offset + piece.frames + _MARGIN_FRAMES, search.reader.length(source))):
            spans.append((source, first, end))
            starts.append(offset - first)
    if not (spans and piece.sound):
        return []
    peaks, bounds = search.reader.peaks(spans), bounds_of(spans)
    fitted, matched, scores = np.array(starts), np.empty((len(spans), 2), np.int64), np.empty(len(spans))
    best_lines(piece.sound.contrast, peaks, bounds, fitted, matched, scores)
    columns = zip(scores.tolist(), spans, fitted.tolist(), matched.tolist(), bounds.tolist(), strict=False)
    lines = [
        _Line(score, source, first + offset, (top, bottom), first, peaks[row : row + end - first])
        for score, (source, first, end), offset, (top, bottom), row in columns
    ]
    return sorted(lines, key=lambda line: -line.score)
