"""The prefilter of `find`: where in the archive a query may lie."""

from collections.abc import Sequence
from itertools import accumulate, pairwise, starmap

import numpy as np

from seqindex.base.types import Frames, Ints
from seqindex.features.default.evidence import audible_mask
from seqindex.prefilter.window_embedding import HOP_FRAMES, SPAN_FRAMES, Windows
from seqindex.reader import IndexReader, Neighbours
from seqindex.search.detection.voting import Offsets, interleaved, vote
from seqindex.search.query import Query

NEIGHBOURS = 12
"""For each window, before a search widens."""

_VOTE_RADIUS_FRAMES = 10
_OVERHANG_FRAMES = HOP_FRAMES // 2  # So that a query of one window still meets a stored one.
_FEW_WINDOWS = 32
_FULL_FRAMES = 100
_MAX_WINDOWS = 256


def by_windows(
    reader: IndexReader,
    pitch_variants: Sequence[tuple[Frames, int]],
    k_scale: float = 1,
    nprobe_scale: float = 1,
) -> list[Offsets]:
    """Places for each (version of a query, hop of its windows), from one Faiss search."""
    windows, first = reader.embeddings[Windows.name], pitch_variants[0][0]
    assert isinstance(windows, Windows)
    heard = _audible_starts(first)
    # Where few windows are heard, they are taken closer together.
    starts = [
        heard[:: max(1, min(hop, hop * len(heard) // _FEW_WINDOWS))].copy() for _, hop in pitch_variants
    ]
    vectors = [windows.at(frames, own) for (frames, _), own in zip(pitch_variants, starts, strict=True)]
    k = min(round(NEIGHBOURS * k_scale), int(reader.lengths.sum()) // HOP_FRAMES + len(reader.ids))
    # A short query has few windows to vote, and can afford to look harder with each.
    nprobe_scale *= max(1, _FULL_FRAMES / len(first)) ** 1.5
    sources, frames, distances = reader.neighbours(
        windows.name, np.concatenate(vectors), k, nprobe_scale=nprobe_scale
    )
    radius = min(_VOTE_RADIUS_FRAMES, len(first) // 4 + 1)
    rows = starmap(slice, pairwise(accumulate(map(len, starts), initial=0)))
    return [
        vote(Neighbours(sources[own], frames[own], distances[own]), start_frames, radius)
        for own, start_frames in zip(rows, starts, strict=True)
    ]


def _audible_starts(frames: Frames) -> Ints:
    """Windows that are mostly silent have no vote."""
    starts = np.arange(-_OVERHANG_FRAMES, max(len(frames) - SPAN_FRAMES, 0) + _OVERHANG_FRAMES + 1)
    heard = np.flatnonzero(audible_mask(frames))
    return starts[heard.searchsorted(starts + SPAN_FRAMES) - heard.searchsorted(starts) >= SPAN_FRAMES // 4]


def by_histograms(reader: IndexReader, timbre: Frames, chunks: int, stride_frames: int) -> Offsets:
    """Histograms ignore order, so they only name chunks: every offset that is centred in one is a place."""
    embedding, size = reader.embeddings["histograms"], reader.features.chunk_frames
    vectors = embedding.embed(
        [timbre[: max(size, len(timbre) // size * size)]], reader.embedding_model("histograms")
    )
    found = reader.neighbours(embedding.name, vectors, max(1, chunks // len(vectors)))
    parts, ranks = np.nonzero(found.sources >= 0)
    order = ranks.argsort(kind="stable")
    parts, ranks = parts[order], ranks[order]
    offsets = found.start_frames[parts, ranks] - parts * size - min(size, len(timbre)) // 2
    steps = np.arange(0, size + stride_frames, stride_frames)
    sources = found.sources[parts, ranks].repeat(len(steps))
    return Offsets(sources, np.add.outer(offsets, steps).ravel(), np.zeros(len(sources)))


def candidate_offsets(reader: IndexReader, query: Query, count: int, prefilter: str) -> Offsets:
    """About `count` places for a whole query, for a reranker that searches around each."""
    frames, found = query.prefilter_frames("alignment"), []
    if prefilter != "histograms":
        hop, k_scale = max(2, len(frames) // _MAX_WINDOWS), max(1, count / 4 / NEIGHBOURS)
        [places] = by_windows(reader, [(frames, hop)], k_scale, k_scale**0.5)
        found.append(places.part(0, count))
    if prefilter != "embeddings":
        found.append(by_histograms(reader, query.prefilter_frames("timbre"), count, len(frames)))
    return interleaved(found)
