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
from seqindex.records import Effort
from seqindex.reranking.contract import Aligner
from seqindex.reranking.registry import resolve
from seqindex.search.candidates import NEIGHBOURS
from seqindex.search.chains import PLAUSIBLE_LOGIT, Chain, Run, distinct
from seqindex.search.proposals import Piece, Place, Propose, Shortlist, slack_frames
from seqindex.search.queues import SAME_FRAMES, Queue, Visited
from seqindex.search.verdict import SURE_LOGIT, measure

_LEAST_EVIDENCE = 2.5
_BATCH = 256
_NEIGHBOURS_A_MATCH = 3  # With fewer to each match, others may have been crowded out.


def default_aligner() -> Aligner:
    aligner = resolve("dtw")
    assert isinstance(aligner, Aligner)
    return aligner


@dataclass
class Seeker:
    reader: IndexReader
    aligner: Aligner
    least_logit: float
    """What a run needs to count as found."""
    effort: Effort = field(default_factory=Effort)

    def runs(
        self,
        piece: Piece,
        propose: Propose,
        following: Sequence[Chain] = (),
        proposed: Sequence[Shortlist] = (),
    ) -> list[Run]:
        """All runs, weak ones too. The search goes deeper, then wider, while matches keep turning up.

        `proposed` is the result of `shortlists`, for a caller that has it already.
        """
        visited, runs, matches = Visited(piece), list[Run](), list[Run]()
        least, breadth = max(self.least_logit, PLAUSIBLE_LOGIT), 1
        proposed = proposed or self.shortlists(piece, propose)
        while True:
            for shortlist in proposed:
                queue = Queue(piece, shortlist, following, visited)
                while places := queue.take():
                    runs += (batch := list(self._align(piece, queue.pitch, places)))
                    if found := [run for run in batch if run.logit >= least]:
                        visited.settle(matches := _matches(matches + found))
                    queue.report(len(places), len(found))
            if _NEIGHBOURS_A_MATCH * len(matches) < NEIGHBOURS * breadth:
                return _unique(runs)
            breadth *= 4
            proposed = propose(self.reader, piece, sorted({run.pitch for run in matches}), breadth)

    def shortlists(self, piece: Piece, propose: Propose) -> Sequence[Shortlist]:
        return propose(self.reader, piece, range(len(piece.versions)), 1)

    def scan(self, piece: Piece) -> list[Run]:
        """The runs at every offset at which the piece overlaps a source.

        A dozen places at a time are first aligned as one: if that gives nothing, nor can any of them.
        """
        runs: list[Run] = []
        for source, length in zip(self.reader.ids.tolist(), self.reader.lengths.tolist(), strict=True):
            slack = slack_frames(min(piece.frames, length))
            for first in range(slack - piece.frames, length, 12 * slack):
                offsets = range(first, min(first + 12 * slack, length), slack)
                frames = self.reader.frames(
                    "alignment", source, first - slack, offsets[-1] + piece.frames + slack
                )
                for pitch, query in enumerate(piece.versions):
                    if self.aligner.align(query, frames, np.array([0, len(frames)]), _LEAST_EVIDENCE):
                        runs += self._align(piece, pitch, ((source, offset) for offset in offsets))
                    else:
                        self.effort += Effort(len(offsets), len(offsets), 0)
        return _unique(runs)

    def _align(self, piece: Piece, pitch: int, places: Iterable[Place]) -> Iterator[Run]:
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
                yield from self._judge(
                    piece.versions[pitch, top:bottom], piece.start_frame + top, pitch, each
                )

    def _judge(self, query: Frames, start_frame: int, pitch: int, regions: Sequence[FrameSpan]) -> list[Run]:
        features, runs = self.reader.features, []
        assert isinstance(features, DefaultFeatures)
        frames = self.reader.joined("alignment", regions)
        borders = list(accumulate((end - first for _, first, end in regions), initial=0))
        for alignment in self.aligner.align(query, frames, np.array(borders), _LEAST_EVIDENCE):
            source, first, _ = regions[number := alignment.candidate]
            extent = -first, self.reader.length(source) - first
            measured = measure(
                query, frames[borders[number] : borders[number + 1]], extent, alignment, pitch > 0
            )
            if (logit := measured.logit(features.verdict)) > -inf:
                start, path, evidence, cosine, measures, _ = measured
                path = np.add(path, first, dtype=np.float64)
                runs.append(Run(source, start_frame + start, path, evidence, cosine, pitch, measures, logit))
        self.effort += Effort(len(regions), len(regions) - len(runs), len(runs))
        return runs


def _matches(found: Iterable[Run]) -> list[Run]:
    return [each.best for each in distinct(map(Chain, found), attrgetter("source_span"))]


def _unique(runs: Iterable[Run]) -> list[Run]:
    """Neighbouring places, and other pitches, lead to the same alignment: keep the surest, or the fullest."""
    best: dict[tuple[int, int], Run] = {}
    for run in sorted(runs, key=lambda run: (min(run.logit, SURE_LOGIT), run.total), reverse=True):
        best.setdefault((run.source, round(run.offset / SAME_FRAMES)), run)
    return list(best.values())
