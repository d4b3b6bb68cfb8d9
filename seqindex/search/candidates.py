"""The prefilter of `find`: where in the archive a query may lie."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from seqindex.archive import Archive, Neighbours
from seqindex.arrays import Frames, Ints
from seqindex.errors import UsageError
from seqindex.features.evidence import audible
from seqindex.prefilter.windows import HOP_FRAMES, SPAN_FRAMES, Windows
from seqindex.search.query import Query
from seqindex.search.votes import Places, interleaved, tally

PREFILTERS = ("embeddings", "histograms", "both")
NEIGHBOURS = 16
"""For each window, before a search widens."""

_VOTE_RADIUS_FRAMES = 10
_OVERHANG_FRAMES = HOP_FRAMES // 2  # So that a query of one window still meets a stored one.
_FEW_WINDOWS = 32
_FULL_FRAMES = 100
_MOST_WINDOWS = 256


def checked_prefilter(prefilter: str | None) -> str:
    if prefilter not in (None, *PREFILTERS):
        raise UsageError(f"prefilter is {prefilter!r}; expected one of {', '.join(PREFILTERS)}")
    return prefilter or "embeddings"


def by_windows(
    archive: Archive, versions: Sequence[Frames], hops: Sequence[int], breadth: float = 1, effort: float = 1
) -> list[Places]:
    """Places for each version of a query, from its windows at that version's hop, in one Faiss search."""
    windows = archive.embeddings[Windows.name]
    assert isinstance(windows, Windows)
    starts = [_window_starts(frames, hop) for frames, hop in zip(versions, hops, strict=True)]
    vectors = np.concatenate([windows.at(*pair) for pair in zip(versions, starts, strict=True)])
    stored = int(archive.lengths.sum()) // windows.hop_frames + len(archive.ids)
    # A short query has few windows to vote, and can afford to look harder with each.
    effort *= max(1, _FULL_FRAMES / len(versions[0])) ** 1.5 * breadth**0.5
    found = archive.neighbours(windows.name, vectors, min(round(NEIGHBOURS * breadth), stored), effort=effort)
    radius = min(_VOTE_RADIUS_FRAMES, len(versions[0]) // 4 + 1)
    rows = map(slice, accumulate(map(len, starts), initial=0), accumulate(map(len, starts)))
    return [
        tally(
            Neighbours(found.sources[own], found.start_frames[own], found.distances[own]),
            start_frames,
            radius,
        )
        for own, start_frames in zip(rows, starts, strict=True)
    ]


def _window_starts(frames: Frames, hop: int) -> Ints:
    """Windows that are mostly silent have no vote. Where few are left, they are taken closer together."""
    starts = np.arange(-_OVERHANG_FRAMES, max(len(frames) - SPAN_FRAMES, 0) + _OVERHANG_FRAMES + 1)
    heard = np.flatnonzero(audible(frames))
    starts = starts[heard.searchsorted(starts + SPAN_FRAMES) - heard.searchsorted(starts) >= SPAN_FRAMES // 4]
    return starts[:: max(1, min(hop, hop * len(starts) // _FEW_WINDOWS))]


def by_histograms(archive: Archive, timbre: Frames, chunks: int, stride_frames: int) -> Places:
    """Histograms ignore order, so they only name chunks: every offset that is centred in one is a place."""
    embedding, size = archive.embeddings["histograms"], archive.features.chunk_frames
    vectors = embedding.embed(
        timbre[: max(size, len(timbre) // size * size)], archive.embedding_model("histograms")
    )
    found = archive.neighbours(embedding.name, vectors, max(1, chunks // len(vectors)))
    parts, ranks = np.nonzero(found.sources >= 0)
    order = ranks.argsort(kind="stable")
    parts, ranks = parts[order], ranks[order]
    offsets = found.start_frames[parts, ranks] - parts * size - min(size, len(timbre)) // 2
    steps = np.arange(0, size + stride_frames, stride_frames)
    return Places(found.sources[parts, ranks].repeat(len(steps)), np.add.outer(offsets, steps).ravel())


def candidate_offsets(archive: Archive, query: Query, count: int, prefilter: str | None) -> Places:
    """About `count` places for a whole query, for a reranker that searches around each."""
    prefilter, found = checked_prefilter(prefilter), []
    frames = query.probe("alignment")
    if prefilter != "histograms":
        hop = max(2, len(frames) // _MOST_WINDOWS)
        [places] = by_windows(archive, [frames], [hop], max(1, count / 4 / NEIGHBOURS))
        found.append(places.part(0, count))
    if prefilter != "embeddings":
        found.append(by_histograms(archive, query.probe("timbre"), count, len(frames)))
    return interleaved(found)
