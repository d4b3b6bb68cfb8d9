"""`find` with a confidence: every place where the query, or a part of it, occurs.

A search makes passes over the query, each dearer than the last, until it has a clear answer.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from seqindex.base.types import SAMPLE_RATE
from seqindex.features.default import FRAME_RATE, DefaultFeatures
from seqindex.features.default.evidence import is_steady
from seqindex.reader import StoreReader
from seqindex.results import Match, Matches
from seqindex.search.detection.candidates import (
    CandidateGenerator,
    HistogramCandidates,
    WindowCandidates,
    combined,
)
from seqindex.search.detection.chaining import (
    Chain,
    ChainTracker,
    LocalMatch,
    non_max_suppression,
    overlap,
    share_confidence,
)
from seqindex.search.detection.confidence import SURE_LOGIT, confidence_of, logit_of, multiple_testing_penalty
from seqindex.search.detection.pieces import Piece, analyse
from seqindex.search.detection.scraps import without_scraps
from seqindex.search.detection.shifts import ShiftedMatches
from seqindex.search.detection.straight_lines import LINE_FRAMES, StraightMatches
from seqindex.search.detection.verification import Search, all_warped_matches, warped_matches
from seqindex.search.query import Query

PIECE_FRAMES = 150

_OVERLAP_FRAMES = 25
_SMALL_FRAMES = 10 * 3600 * FRAME_RATE
_QUICKLY_SCANNED_FRAMES = 50 * 3600 * FRAME_RATE
_TRACK_FRAMES, _LIBRARY_FRAMES = 15 * 60 * FRAME_RATE, 3600 * FRAME_RATE
_LOOP_FRAMES, _LOOP_CHAINS = 500, 24
_WHOLE_SHARE = 0.9


class Pass(NamedTuple):
    match: Callable[[Search, Piece, Sequence[Chain]], list[LocalMatch]]
    """It is given each piece in turn, and the chains that the earlier pieces left open."""
    piece_frames: int = PIECE_FRAMES
    optional: bool = True
    """Whether the pass is left out once the answer is clear."""


def occurrences(
    reader: StoreReader, query: Query, *, min_confidence: float, prefilter: str | None
) -> Matches:
    """Return the matches, most confident first. With no `prefilter`, every offset is aligned."""
    assert isinstance(reader.features, DefaultFeatures)
    whole, seconds = analyse(reader.features, query.samples), len(query.samples) / SAMPLE_RATE
    penalty = multiple_testing_penalty(reader.total_frames, whole.frames / PIECE_FRAMES)
    search, chains = Search(reader, logit_of(min_confidence) + penalty), list[Chain]()
    for each in passes(reader, query, prefilter):
        if each.optional and _is_clear(reader, whole, chains):
            break
        share_confidence(found := chains + _run(each, search, whole))
        found = [chain for chain in found if chain.logit >= search.min_logit]
        chains = non_max_suppression(found, attrgetter("source_span"))
        search.explained = [chain.best for chain in chains if _is_whole(reader, whole, chain.best)]
    if not chains and is_steady(whole.variants[0]):
        logging.getLogger("seqindex").warning("%s never changes, so it can match nothing", query.name)
    chains = sorted(
        without_scraps(chains),
        key=lambda chain: (-chain.logit, -chain.evidence, chain.source, chain.source_span),
    )
    return Matches((match_of(reader, chain, penalty, seconds) for chain in chains), search.effort)


def passes(reader: StoreReader, query: Query, prefilter: str | None) -> Iterator[Pass]:
    frames, some_peaks = int(reader.lengths.sum()), reader.peak_frames > 0
    # In a larger archive Faiss scans a smaller share, and a true offset gets fewer votes.
    size = max(frames / _SMALL_FRAMES, 1) ** 0.25
    first: CandidateGenerator = WindowCandidates(
        hops=(3, 11, 11), depths=(round(3 * size), *[round(size - 1)] * 2)
    )
    if prefilter is None:
        yield Pass(all_warped_matches, optional=False)
    elif prefilter != "embeddings":
        histograms = HistogramCandidates(query.prefilter_frames("timbre"))
        first = combined(first, histograms) if prefilter == "both" else histograms
    elif reader.peak_frames == frames <= _QUICKLY_SCANNED_FRAMES:
        yield Pass(StraightMatches(min_score=5, batch=4, measured=1), LINE_FRAMES, optional=False)
        first = WindowCandidates(hops=(9, 11, 11), depths=(0, 0, 0))
    if prefilter:
        yield Pass(partial(warped_matches, first), optional=False)
    if prefilter == "histograms":
        return
    if some_peaks:
        deep = StraightMatches(min_score=3, batch=round(60 * size), measured=round(6 * size))
        yield Pass(deep, LINE_FRAMES, optional=bool(prefilter))
    if prefilter:
        harder = WindowCandidates(hops=(2,), depths=(round(10 * size),), nprobe_scale=3 * size)
        yield Pass(partial(warped_matches, harder))
    if some_peaks:
        # Each shift has so few windows that it cannot spare any, so it scans more of a larger archive.
        yield Pass(ShiftedMatches(probes=round(4 * size), nprobe_scale=size**2), optional=bool(prefilter))


def _run(each: Pass, search: Search, whole: Piece) -> list[Chain]:
    tracker, ended = ChainTracker(), []
    for piece in whole.parts(each.piece_frames, each.piece_frames - _OVERLAP_FRAMES):
        ended += tracker.add(
            each.match(search, piece, tracker.following(piece.start_frame)), piece.start_frame
        )
        if piece.start_frame >= _LOOP_FRAMES and (search.covered or len(tracker.open) > _LOOP_CHAINS):
            tracker.open = _thinned(tracker.open)
            search.covered = sorted(
                (each.source, *each.source_span) for each in tracker.open if each.logit >= SURE_LOGIT
            )
    search.covered = []
    return ended + tracker.open


def _thinned(chains: Iterable[Chain]) -> list[Chain]:
    """Keep one of the chains that overlap: the earliest, which can go on longest, unless another is stronger.

    A loop matches itself at every bar, and following all those chains would take quadratic time.
    """
    kept: list[Chain] = []
    for chain in sorted(chains, key=attrgetter("source", "source_span")):
        if not (
            kept and kept[-1].source == chain.source and overlap(kept[-1].source_span, chain.source_span)
        ):
            kept.append(chain)
        elif chain.evidence > 1.1 * kept[-1].evidence:
            kept[-1] = chain
    return kept


def _is_clear(reader: StoreReader, whole: Piece, chains: Sequence[Chain]) -> bool:
    """Tell whether the query has been identified as a part of one track in a library.

    What occurs in a long or dated recording, or in several, is being aired, perhaps faintly or sped up too.
    """
    if not reader.peak_frames:
        return bool(chains)
    sure = [chain for chain in chains if chain.logit >= SURE_LOGIT]
    sources = {chain.source for chain in sure if chain.query_frames >= 0.6 * whole.frames}
    if len(sources) != 1 or reader.total_frames < _LIBRARY_FRAMES:
        return False
    return reader.length(*sources) <= _TRACK_FRAMES and reader.source(*sources).time is None


def _is_whole(reader: StoreReader, whole: Piece, match: LocalMatch) -> bool:
    before = min(match.query_start, match.path[0])
    after = min(whole.frames - match.query_end, reader.length(match.source) - 1 - match.path[-1])
    return bool(match.logit >= SURE_LOGIT and before + after <= (1 - _WHOLE_SHARE) * len(match.path))


def match_of(reader: StoreReader, chain: Chain, penalty: float, query_seconds: float) -> Match:
    source = reader.source(chain.source)
    (start, end), (query_start, query_end) = chain.source_span, chain.query_span
    return Match(
        source.name,
        max(start / FRAME_RATE, 0.0),
        min(end / FRAME_RATE, source.duration),
        query_start / FRAME_RATE,
        min(query_end / FRAME_RATE, query_seconds),
        1 - chain.cosine,
        confidence_of(chain.logit - penalty),
        source.metadata,
        np.maximum(chain.path(), 0) / FRAME_RATE,
        tempo=chain.tempo,
        pitch=chain.best.pitch,
    )
