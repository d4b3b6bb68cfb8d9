"""`find` with a confidence: every place where the query, or a part of it, occurs."""

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from seqindex.archive import Archive
from seqindex.arrays import SAMPLE_RATE, Frames
from seqindex.features.default import FRAME_RATE, DefaultFeatures, Pitched
from seqindex.features.evidence import audible
from seqindex.features.stream import analyse_stream
from seqindex.records import Match
from seqindex.reranking.contract import Aligner
from seqindex.results import Matches
from seqindex.search.proposals import ByHistograms, ByWindows, Propose, by_all, pieces
from seqindex.search.chains import PATIENCE_FRAMES, Chain, Tracker, distinct
from seqindex.search.query import Query
from seqindex.search.runs import Seeker
from seqindex.search.verdict import confidence_of, logit_of, search_cost

PIECE_FRAMES = 150

_SMALL_FRAMES = 10 * 3600 * FRAME_RATE
_HOP_FRAMES = 125
_VAGUE_FRAMES = 5


def occurrences(
    archive: Archive, query: Query, aligner: Aligner, *, min_confidence: float, prefilter: str | None
) -> Matches:
    """Most confident first. With no `prefilter`, everything is scanned."""
    assert isinstance(archive.features, DefaultFeatures)
    seconds = len(query.samples) / SAMPLE_RATE
    cost = search_cost(archive.total_frames, seconds * FRAME_RATE / PIECE_FRAMES)
    blocks = [block["alignment"] for block in analyse_stream(Pitched(archive.features), [query.samples])]
    seeker = Seeker(archive, aligner, logit_of(min_confidence) + cost)
    for propose in _looks(archive, query, prefilter) if prefilter else [None]:
        if found := _search(seeker, propose, blocks):
            break
    return Matches((match_of(archive, chain, cost, seconds) for chain in found), seeker.effort)


def _looks(archive: Archive, query: Query, prefilter: str) -> Iterator[Propose]:
    """How to propose places: at first, and then harder before saying that there is nothing.

    In a larger archive Faiss scans a smaller share, and a true place gets fewer votes.
    """
    size = max(int(archive.lengths.sum()) / _SMALL_FRAMES, 1) ** 0.25
    by_windows = ByWindows(hops=(3, 11, 11), depths=(round(3 * size), round(size - 1), round(size - 1)))
    if prefilter == "embeddings":
        yield by_windows
    else:
        by_histograms = ByHistograms(query.probe("timbre"))
        yield by_all(by_windows, by_histograms) if prefilter == "both" else by_histograms
    if prefilter != "histograms":
        yield ByWindows(hops=(2,), depths=(round(10 * size),), effort=3 * size)


def _search(seeker: Seeker, propose: Propose | None, blocks: list[Frames]) -> list[Chain]:
    """With nothing to `propose` places, all of them are tried."""
    tracker, chains = Tracker(), list[Chain]()
    for piece in pieces(blocks, PIECE_FRAMES, _HOP_FRAMES):
        following = tracker.following(piece.start_frame)
        runs = seeker.runs(piece, propose, following) if propose else seeker.scan(piece)
        chains += tracker.add(runs, piece.start_frame)
    confident = (chain for chain in chains + tracker.open if chain.logit >= seeker.least_logit)
    return sorted(
        distinct(confident, attrgetter("source_span")),
        key=lambda chain: (-chain.logit, chain.source, chain.source_span),
    )


def match_of(archive: Archive, chain: Chain, cost: float, query_seconds: float) -> Match:
    source = archive.source(chain.source)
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


def played_share(archive: Archive, chain: Chain) -> float:
    """How much of its source a chain covers. Silence at either end counts as played."""
    first, end = (round(frame) for frame in chain.source_span)
    length, unplayed = archive.length(chain.source), 0
    for low, high in ((0, first), (end, length)):
        if (
            high - low > PATIENCE_FRAMES
            or audible(archive.frames("alignment", chain.source, low, high)).sum() > _VAGUE_FRAMES
        ):
            unplayed += high - low
    return 1 - unplayed / length
