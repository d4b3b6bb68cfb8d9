"""`find` with a confidence: every place where the query, or a part of it, occurs."""

from collections.abc import Iterator, Sequence
from itertools import islice
from operator import attrgetter

import numpy as np

from seqindex.base.types import SAMPLE_RATE
from seqindex.features.default import FRAME_RATE, DefaultFeatures, PitchShiftedFeatures
from seqindex.features.stream import analyse_stream
from seqindex.reader import IndexReader
from seqindex.results import Match, Matches
from seqindex.search.detection.chaining import Chain, ChainTracker, non_max_suppression
from seqindex.search.detection.confidence import confidence_of, logit_of, multiple_testing_penalty
from seqindex.search.detection.pieces import (
    CandidateGenerator,
    CandidateList,
    HistogramCandidates,
    Piece,
    WindowCandidates,
    by_all,
    pieces,
)
from seqindex.search.detection.verification import Verifier
from seqindex.search.query import Query

PIECE_FRAMES = 150

_SMALL_FRAMES = 10 * 3600 * FRAME_RATE
_BATCH = 16
_HOP_FRAMES = 125


def occurrences(
    reader: IndexReader,
    queries: Sequence[Query],
    *,
    min_confidence: float,
    prefilter: str | None,
) -> list[Matches]:
    """For each query, most confident first. With no `prefilter`, everything is scanned."""
    searches = [_Search(reader, query, min_confidence, prefilter) for query in queries]
    while going := [search for search in searches if search.next_pass()]:
        steps = ((search, piece) for search in going for piece in search.pieces())
        # Faiss empties the processor's cache, so it is quicker to let it do many pieces in a row.
        while batch := [(search, piece, search.shortlists(piece)) for search, piece in islice(steps, _BATCH)]:
            for search, piece, shortlists in batch:
                search.advance(piece, shortlists)
    return [search.matches() for search in searches]


class _Search:
    """For one query."""

    def __init__(
        self,
        reader: IndexReader,
        query: Query,
        min_confidence: float,
        prefilter: str | None,
    ) -> None:
        assert isinstance(reader.features, DefaultFeatures)
        self._seconds = len(query.samples) / SAMPLE_RATE
        self._cost = multiple_testing_penalty(reader.total_frames, self._seconds * FRAME_RATE / PIECE_FRAMES)
        self._verifier = Verifier(reader, logit_of(min_confidence) + self._cost)
        self._blocks = [
            each["alignment"]
            for each in analyse_stream(PitchShiftedFeatures(reader.features), [query.samples])
        ]
        self._passes: list[CandidateGenerator | None] = (
            list(_passes(reader, query, prefilter)) if prefilter else [None]
        )
        self._propose: CandidateGenerator | None = None
        """None while all places are scanned."""
        self._tracker, self._ended = ChainTracker(), list[Chain]()

    def next_pass(self) -> bool:
        """Start the next look, if there is one and nothing has been found."""
        if any(self._confident()) or not self._passes:
            return False
        self._propose, self._tracker, self._ended = self._passes.pop(0), ChainTracker(), []
        return True

    def pieces(self) -> Iterator[Piece]:
        return pieces(self._blocks, PIECE_FRAMES, _HOP_FRAMES)

    def shortlists(self, piece: Piece) -> Sequence[CandidateList]:
        return self._verifier.shortlists(piece, self._propose) if self._propose else ()

    def advance(self, piece: Piece, shortlists: Sequence[CandidateList]) -> None:
        if self._propose:
            following = self._tracker.following(piece.start_frame)
            runs = self._verifier.runs(piece, self._propose, following, shortlists)
        else:
            runs = self._verifier.scan(piece)
        self._ended += self._tracker.add(runs, piece.start_frame)

    def matches(self) -> Matches:
        chains = non_max_suppression(self._confident(), attrgetter("source_span"))
        chains.sort(key=lambda chain: (-chain.logit, chain.source, chain.source_span))
        found = (match_of(self._verifier.reader, chain, self._cost, self._seconds) for chain in chains)
        return Matches(found, self._verifier.effort)

    def _confident(self) -> Iterator[Chain]:
        return (each for each in self._ended + self._tracker.open if each.logit >= self._verifier.min_logit)


def _passes(reader: IndexReader, query: Query, prefilter: str) -> Iterator[CandidateGenerator]:
    """How to propose places: at first, and then harder before saying that there is nothing.

    In a larger archive Faiss scans a smaller share, and a true place gets fewer votes.
    """
    size = max(int(reader.lengths.sum()) / _SMALL_FRAMES, 1) ** 0.25
    by_windows = WindowCandidates(
        hops=(3, 11, 11), depths=(round(3 * size), round(size - 1), round(size - 1))
    )
    if prefilter == "embeddings":
        yield by_windows
    else:
        by_histograms = HistogramCandidates(query.prefilter_frames("timbre"))
        yield by_all(by_windows, by_histograms) if prefilter == "both" else by_histograms
    if prefilter != "histograms":
        yield WindowCandidates(hops=(2,), depths=(round(10 * size),), nprobe_scale=3 * size)


def match_of(reader: IndexReader, chain: Chain, cost: float, query_seconds: float) -> Match:
    source = reader.source(chain.source)
    (start, end), (query_start, query_end) = chain.source_span, chain.query_span
    return Match(
        source.name,
        max(start / FRAME_RATE, 0.0),
        min(end / FRAME_RATE, source.duration),
        query_start / FRAME_RATE,
        min(query_end / FRAME_RATE, query_seconds),
        1 - chain.cosine,
        confidence_of(chain.logit - cost),
        source.metadata,
        np.maximum(chain.path(), 0) / FRAME_RATE,
    )
