"""Searching for one piece of a query: places from the prefilter, aligned by the reranker, then judged."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from math import inf
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from seqindex.archive import Archive
from seqindex.arrays import Frames
from seqindex.features.default import DefaultFeatures
from seqindex.records import Effort
from seqindex.reranking.contract import Aligner, Context, Reranker
from seqindex.search.candidates import NEIGHBOURS
from seqindex.search.chains import PLAUSIBLE_LOGIT, Chain, Run, distinct
from seqindex.search.proposals import Piece, Propose, Shortlist, slack_frames
from seqindex.search.verdict import measure

_LEAST_EVIDENCE = 2.5
_SAME_FRAMES = 4
_BATCH = 256
_NEIGHBOURS_A_MATCH = 3  # With fewer to each match, others may have been crowded out.

Place = tuple[int, int]
"""A source, and its frame on which the piece starts."""
_Region = tuple[int, int, int]


@dataclass
class Seeker:
    archive: Archive
    reranker: Reranker
    propose: Propose
    least_logit: float
    """What a run needs to count as found."""
    effort: Effort = field(default_factory=Effort)

    def runs(self, piece: Piece, following: Sequence[Chain] = ()) -> list[Run]:
        """All runs, weak ones too. The search goes deeper, then wider, while matches keep turning up."""
        visited, runs, found, breadth = _Visited(piece.frames), list[Run](), 0, 1
        while True:
            queues = [
                _queue(piece, each, following, visited) for each in self.propose(self.archive, piece, breadth)
            ]
            gained = 0
            while True:
                for queue in queues:
                    runs += self._align(piece, queue.pitch, queue.take(2 * gained))
                matches = self._matches(runs)
                gained, found = len(matches) - found, len(matches)
                if gained <= 0 or found == 1:
                    break
                visited.settle(piece, matches)
            if _NEIGHBOURS_A_MATCH * found < NEIGHBOURS * breadth or queues[0].depth is None:
                return _unique(runs)
            breadth *= 4

    def _matches(self, runs: Iterable[Run]) -> list[Run]:
        found = (Chain(run) for run in runs if run.logit >= max(self.least_logit, PLAUSIBLE_LOGIT))
        return [each.best for each in distinct(found, attrgetter("source_span"))]

    def _align(self, piece: Piece, pitch: int, places: Iterable[Place]) -> Iterator[Run]:
        waiting = iter(places)
        while batch := list(islice(waiting, _BATCH)):
            regions: dict[tuple[int, int], list[_Region]] = defaultdict(list)
            for source, offset in batch:
                length = self.archive.length(source)
                slack = slack_frames(min(piece.frames, length))
                first, end = max(offset - slack, 0), min(offset + piece.frames + slack, length)
                # A piece can hold a short source several times: leave it only the frames for this place.
                rows = max(-offset - slack, 0), min(length - offset + slack, piece.frames)
                if first < end:
                    regions[rows if length < piece.frames else (0, piece.frames)].append((source, first, end))
            for (top, bottom), each in regions.items():
                yield from self._judge(
                    piece.versions[pitch, top:bottom], piece.start_frame + top, pitch, each
                )

    def _judge(self, query: Frames, start_frame: int, pitch: int, regions: Sequence[_Region]) -> list[Run]:
        features, runs = self.archive.features, []
        aligner = self.reranker.prepare(query, Context(features=features.name))
        assert isinstance(features, DefaultFeatures) and isinstance(aligner, Aligner)
        fetched = [self.archive.candidate(self.reranker, *region) for region in regions]
        for number, parts in groupby(aligner.fragments(fetched, _LEAST_EVIDENCE), attrgetter("candidate")):
            source, first, _ = regions[number]
            extent = -first, self.archive.length(source) - first
            measured = measure(query, fetched[number].frames, extent, list(parts), pitch > 0)
            if (logit := measured.logit(features.verdict)) > -inf:
                start, path, evidence, cosine, measures, _ = measured
                path = np.add(path, first, dtype=np.float64)
                runs.append(Run(source, start_frame + start, path, evidence, cosine, pitch, measures, logit))
        self.effort += Effort(len(fetched), len(fetched) - len(runs), len(runs))
        return runs


class _Visited:
    """The places that need no further look."""

    def __init__(self, piece_frames: int) -> None:
        self._frames = piece_frames
        self._tried: set[tuple[int, int, int]] = set()
        self._settled: dict[tuple[int, int], int] = {}

    def sift(self, pitch: int, places: Iterable[Place]) -> Iterator[Place]:
        for source, offset in places:
            if (key := (pitch, source, offset // _SAME_FRAMES)) not in self._tried and not self._is_settled(
                source, offset
            ):
                self._tried.add(key)
                yield source, offset

    def settle(self, piece: Piece, matches: Iterable[Run]) -> None:
        """A match of most of the piece settles its surroundings, where it could only be matched again."""
        for run in matches:
            if len(run.path) > 0.6 * self._frames:
                offset = round(run.path[0]) - (run.query_start - piece.start_frame)
                self._settled[run.source, offset // self._frames] = offset

    def _is_settled(self, source: int, offset: int) -> bool:
        near = (self._settled.get((source, offset // self._frames + side), inf) for side in (-1, 0, 1))
        return bool(self._settled) and any(abs(other - offset) < 0.75 * self._frames for other in near)


class _Queue(NamedTuple):
    """A shortlist that is being worked through."""

    pitch: int
    places: Iterator[Place]
    depth: int | None
    expected: int = 0

    def take(self, more: int) -> Iterator[Place]:
        return islice(self.places, None if self.depth is None else self.depth + (more or self.expected))


def _queue(piece: Piece, shortlist: Shortlist, following: Sequence[Chain], visited: _Visited) -> _Queue:
    """The places where chains should go on come first. A full scan needs neither those nor any sifting."""
    pitch, places, depth = shortlist
    if depth is None:
        return _Queue(pitch, iter(places), None)
    expected = [_expected(piece, each) for each in following if each.best.pitch == pitch]
    return _Queue(pitch, visited.sift(pitch, chain(expected, places)), depth, len(expected))


def _expected(piece: Piece, following: Chain) -> Place:
    middle = piece.frames // 2
    return following.source, round(following.expected_frame(piece.start_frame + middle)) - middle


def _unique(runs: Iterable[Run]) -> list[Run]:
    """Neighbouring places, and other pitches, lead to the same alignment: keep the best of each."""
    best: dict[tuple[int, int], Run] = {}
    for run in sorted(runs, key=attrgetter("logit"), reverse=True):
        middle = len(run.path) // 2
        offset = (run.path[middle] - middle - run.query_start) / _SAME_FRAMES
        best.setdefault((run.source, round(offset)), run)
    return list(best.values())
