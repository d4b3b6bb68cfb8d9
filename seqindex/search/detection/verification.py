"""Searching for one piece of a query: places from the prefilter, aligned by the reranker, then judged."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice
from math import inf
from operator import attrgetter

import numpy as np

from seqindex.base.types import Frames
from seqindex.features.default import DefaultFeatures
from seqindex.reader import FrameSpan, IndexReader
from seqindex.results import Effort
from seqindex.search.detection.candidates import NEIGHBOURS
from seqindex.search.detection.chaining import PLAUSIBLE_LOGIT, Chain, LocalMatch, non_max_suppression
from seqindex.search.detection.confidence import SURE_LOGIT, measure
from seqindex.search.detection.local_alignment import align
from seqindex.search.detection.pieces import CandidateGenerator, CandidateList, Offset, Piece, slack_frames
from seqindex.search.detection.queues import SAME_FRAMES, CandidateQueue, Visited

_MIN_EVIDENCE = 2.5
_BATCH = 256
_NEIGHBOURS_PER_MATCH = 3  # With fewer to each match, others may have been crowded out.


@dataclass
class Verifier:
    reader: IndexReader
    min_logit: float
    """What a run needs to count as found."""
    effort: Effort = field(default_factory=Effort)

    def runs(
        self,
        piece: Piece,
        propose: CandidateGenerator,
        following: Sequence[Chain] = (),
        proposed: Sequence[CandidateList] = (),
    ) -> list[LocalMatch]:
        """All runs, weak ones too. The search goes deeper, then wider, while matches keep turning up.

        `proposed` is the result of `shortlists`, for a caller that has it already.
        """
        visited, runs, matches = Visited(piece), list[LocalMatch](), list[LocalMatch]()
        least, k_scale = max(self.min_logit, PLAUSIBLE_LOGIT), 1
        proposed = proposed or self.shortlists(piece, propose)
        while True:
            for shortlist in proposed:
                queue = CandidateQueue(piece, shortlist, following, visited)
                while places := queue.take():
                    runs += (batch := list(self._align(piece, queue.pitch, places)))
                    if found := [run for run in batch if run.logit >= least]:
                        visited.suppress(matches := _matches(matches + found))
                    queue.report(len(places), len(found))
            if _NEIGHBOURS_PER_MATCH * len(matches) < NEIGHBOURS * k_scale:
                return _unique(runs)
            k_scale *= 4
            proposed = propose(self.reader, piece, sorted({run.pitch for run in matches}), k_scale)

    def shortlists(self, piece: Piece, propose: CandidateGenerator) -> Sequence[CandidateList]:
        return propose(self.reader, piece, range(len(piece.pitch_variants)), 1)

    def scan(self, piece: Piece) -> list[LocalMatch]:
        """The runs at every offset at which the piece overlaps a source.

        A dozen places at a time are first aligned as one: if that gives nothing, nor can any of them.
        """
        runs: list[LocalMatch] = []
        for source, length in zip(self.reader.ids.tolist(), self.reader.lengths.tolist(), strict=True):
            slack = slack_frames(min(piece.frames, length))
            for first in range(slack - piece.frames, length, 12 * slack):
                offsets = range(first, min(first + 12 * slack, length), slack)
                frames = self.reader.frames(
                    "alignment", source, first - slack, offsets[-1] + piece.frames + slack
                )
                for pitch, query in enumerate(piece.pitch_variants):
                    if align(query, frames, np.array([0, len(frames)]), _MIN_EVIDENCE):
                        runs += self._align(piece, pitch, ((source, offset) for offset in offsets))
                    else:
                        self.effort += Effort(len(offsets), len(offsets), 0)
        return _unique(runs)

    def _align(self, piece: Piece, pitch: int, places: Iterable[Offset]) -> Iterator[LocalMatch]:
        waiting, frames = iter(places), piece.frames
        while batch := list(islice(waiting, _BATCH)):
            regions: dict[tuple[int, int], list[FrameSpan]] = defaultdict(list)
            for source, offset in batch:
                length = self.reader.length(source)
                slack, rows = slack_frames(min(frames, length)), (0, frames)
                if length < frames:  # A piece can hold this several times: leave it the frames for one.
                    rows = max(-offset - slack, 0), min(length - offset + slack, frames)
                if (first := max(offset - slack, 0)) < (end := min(offset + frames + slack, length)):
                    regions[rows].append((source, first, end))
            for (top, bottom), each in regions.items():
                yield from self._score(
                    piece.pitch_variants[pitch, top:bottom], piece.start_frame + top, pitch, each
                )

    def _score(
        self, query: Frames, start_frame: int, pitch: int, regions: Sequence[FrameSpan]
    ) -> list[LocalMatch]:
        features, runs = self.reader.features, []
        assert isinstance(features, DefaultFeatures)
        frames = self.reader.joined("alignment", regions)
        borders = list(accumulate((end - first for _, first, end in regions), initial=0))
        for alignment in align(query, frames, np.array(borders), _MIN_EVIDENCE):
            source, first, _ = regions[number := alignment.candidate]
            extent = -first, self.reader.length(source) - first
            measured = measure(
                query, frames[borders[number] : borders[number + 1]], extent, alignment, pitch > 0
            )
            if (logit := measured.logit(features.verdict)) > -inf:
                start, path, evidence, cosine, measures, _ = measured
                path = np.add(path, first, dtype=np.float64)
                runs.append(
                    LocalMatch(source, start_frame + start, path, evidence, cosine, pitch, measures, logit)
                )
        self.effort += Effort(len(regions), len(regions) - len(runs), len(runs))
        return runs


def _matches(found: Iterable[LocalMatch]) -> list[LocalMatch]:
    return [each.best for each in non_max_suppression(map(Chain, found), attrgetter("source_span"))]


def _unique(runs: Iterable[LocalMatch]) -> list[LocalMatch]:
    """Neighbouring places, and other pitches, lead to the same alignment: keep the surest, or the fullest."""
    best: dict[tuple[int, int], LocalMatch] = {}
    for run in sorted(runs, key=lambda run: (min(run.logit, SURE_LOGIT), run.total), reverse=True):
        best.setdefault((run.source, round(run.offset / SAME_FRAMES)), run)
    return list(best.values())
