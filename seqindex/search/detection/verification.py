"""Searching for one piece of a query by its alignment frames: Faiss proposes offsets, and DTW aligns them."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice
from operator import attrgetter

import numpy as np

from seqindex.base.types import Ints
from seqindex.reader import FrameSpan, IndexReader
from seqindex.results import Effort
from seqindex.search.detection.candidates import NEIGHBOURS, CandidateGenerator, Offset
from seqindex.search.detection.chaining import PLAUSIBLE_LOGIT, Chain, LocalMatch, non_max_suppression
from seqindex.search.detection.confidence import SURE_LOGIT
from seqindex.search.detection.local_alignment import align
from seqindex.search.detection.measurement import Region, measure
from seqindex.search.detection.pieces import Piece, slack_frames
from seqindex.search.detection.queues import SAME_FRAMES, CandidateQueue, Visited

_MIN_EVIDENCE = 2.5
_BATCH = 256
_NEIGHBOURS_PER_MATCH = 3  # With fewer to each match, others may have been crowded out.


@dataclass
class Search:
    """What the passes of one search share."""

    reader: IndexReader
    min_logit: float
    """What a match needs to count as found."""
    in_stream: bool = False
    effort: Effort = field(default_factory=Effort)
    explained: list[LocalMatch] = field(default_factory=list)
    """Sure matches of all that the query shares with a source, which no later pass need find again."""
    covered: list[tuple[int, float, float]] = field(default_factory=list)
    """The sorted spans of sources that long chains hold. Another match there is no reason to look further."""

    def found(self, matches: Iterable[LocalMatch]) -> list[LocalMatch]:
        threshold = max(self.min_logit, PLAUSIBLE_LOGIT)
        return [match for match in matches if match.logit >= threshold and not self._is_covered(match)]

    def _is_covered(self, match: LocalMatch) -> bool:
        frame = match.path.item(0)
        before = bisect(self.covered, (match.source, frame))
        return (
            before > 0 and self.covered[before - 1][0] == match.source and frame < self.covered[before - 1][2]
        )

    def count(self, fetched: int, scored: int) -> None:
        self.effort += Effort(fetched, fetched - scored, scored)


def warped_matches(
    generate: CandidateGenerator, search: Search, piece: Piece, following: Sequence[Chain]
) -> list[LocalMatch]:
    """Return all local matches, weak ones too. The search goes deeper, then wider, while matches turn up."""
    visited, matches, distinct = Visited(piece), list[LocalMatch](), list[LocalMatch]()
    for match in search.explained:
        visited.suppress_around(match, every_variant=True)
    variants, k_scale = list(range(len(piece.pitches))), 1
    while _NEIGHBOURS_PER_MATCH * len(search.explained) >= NEIGHBOURS * k_scale:
        k_scale *= 4
    while True:
        for candidates in generate(search.reader, piece, variants, k_scale):
            queue = CandidateQueue(piece, candidates, following, visited)
            while offsets := queue.take():
                matches += (batch := list(align_at(search, piece, queue.variant, offsets)))
                if found := search.found(batch):
                    visited.suppress(distinct := _distinct(distinct + found))
                queue.report(len(offsets), len(found))
        if (
            not distinct
            or _NEIGHBOURS_PER_MATCH * (len(distinct) + len(search.explained)) < NEIGHBOURS * k_scale
        ):
            return unique(matches)
        variants, k_scale = sorted({match.variant for match in distinct}), 4 * k_scale


def all_warped_matches(search: Search, piece: Piece, following: Sequence[Chain]) -> list[LocalMatch]:
    """Align a piece at every offset at which it overlaps a source.

    A dozen offsets at a time are first aligned as one: if that gives nothing, nor can any of them.
    """
    matches, reader = list[LocalMatch](), search.reader
    for source, length in zip(reader.ids.tolist(), reader.lengths.tolist(), strict=True):
        slack = slack_frames(min(piece.rows, length))
        for first in range(slack - piece.rows, length, 12 * slack):
            offsets = range(first, min(first + 12 * slack, length), slack)
            frames = reader.frames("alignment", source, first - slack, offsets[-1] + piece.rows + slack)
            for variant, query in enumerate(piece.variants):
                if align(query, frames, np.array([0, len(frames)]), _MIN_EVIDENCE):
                    matches += align_at(search, piece, variant, ((source, offset) for offset in offsets))
                else:
                    search.count(len(offsets), 0)
    return unique(matches)


def align_at(search: Search, piece: Piece, variant: int, offsets: Iterable[Offset]) -> Iterator[LocalMatch]:
    waiting, size = iter(offsets), piece.rows
    while batch := list(islice(waiting, _BATCH)):
        spans_by_rows: dict[tuple[int, int], list[FrameSpan]] = defaultdict(list)
        for source, offset in batch:
            length = search.reader.length(source)
            slack, rows = slack_frames(min(size, length)), (0, size)
            if length < size:  # A piece can hold this source several times: leave it the rows for one.
                rows = max(-offset - slack, 0), min(length - offset + slack, size)
            if (first := max(offset - slack, 0)) < (end := min(offset + size + slack, length)):
                spans_by_rows[rows].append((source, first, end))
        for rows, spans in spans_by_rows.items():
            yield from _align(search, piece, variant, rows, spans)


def _align(
    search: Search, piece: Piece, variant: int, rows: tuple[int, int], spans: Sequence[FrameSpan]
) -> list[LocalMatch]:
    frames, matches = search.reader.joined("alignment", spans), []
    bounds = bounds_of(spans)
    for alignment in align(piece.variants[variant, rows[0] : rows[1]], frames, bounds, _MIN_EVIDENCE):
        number = alignment.candidate
        region = Region(*spans[number][:2], frames[bounds[number] : bounds[number + 1]])
        if match := measure(
            search.reader, piece, variant, rows, region, alignment, in_stream=search.in_stream
        ):
            matches.append(match)
    search.count(len(spans), len(matches))
    return matches


def bounds_of(spans: Iterable[FrameSpan]) -> Ints:
    """Return the row on which each span starts once they are joined, and the row after the last."""
    return np.array(list(accumulate((end - first for _, first, end in spans), initial=0)))


def _distinct(matches: Iterable[LocalMatch]) -> list[LocalMatch]:
    return [each.best for each in non_max_suppression(map(Chain, matches), attrgetter("source_span"))]


def unique(matches: Iterable[LocalMatch]) -> list[LocalMatch]:
    """Neighbouring offsets and other pitches lead to the same alignment: keep the surest, or the fullest."""
    best: dict[tuple[int, int], LocalMatch] = {}
    for match in sorted(matches, key=lambda match: (min(match.logit, SURE_LOGIT), match.total), reverse=True):
        query_frame, source_frame = match.middle
        best.setdefault((match.source, round((source_frame - query_frame) / SAME_FRAMES)), match)
    return list(best.values())
