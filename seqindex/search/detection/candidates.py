"""The Faiss prefilters of `find`, which propose offsets at which to align a piece of a query."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple, TypeAlias

import numpy as np

from seqindex.base.types import Frames, Ints
from seqindex.features.default.evidence import audible_mask
from seqindex.prefilter.window_embedding import HOP_FRAMES, SPAN_FRAMES, Windows
from seqindex.reader import IndexReader, Neighbours
from seqindex.search.detection.pieces import Piece, slack_frames
from seqindex.search.detection.voting import Offsets, interleaved, vote
from seqindex.search.query import Query

NEIGHBOURS = 12
"""How many neighbours each window gets, until a search widens."""

_VOTE_RADIUS_FRAMES = 10
_OVERHANG_FRAMES = HOP_FRAMES // 2  # So that a query of one window still meets a stored one.
_FEW_WINDOWS = 32
_FULL_FRAMES = 100
_MAX_WINDOWS = 256
_HISTOGRAM_CHUNKS = 64
_PROMISING = 0.35
"""About five offsets of a piece get this much support, and nine in ten of those that match do."""

Offset: TypeAlias = tuple[int, int]
"""A source, and its frame on which a piece starts."""


class CandidateList(NamedTuple):
    """The offsets at which to align one variant of a piece, most likely first."""

    variant: int
    offsets: Iterable[Offset]
    depth: int
    """How many to try in any case."""
    promising: int = 0
    """How many have so many votes that they are worth trying, for as long as some of them match."""


CandidateGenerator: TypeAlias = Callable[[IndexReader, Piece, Sequence[int], int], Sequence[CandidateList]]
"""It is given the variants that are wanted, and a factor for the number of neighbours."""


@dataclass(frozen=True, kw_only=True)
class WindowCandidates:
    """`hops` and `depths` have a value for each variant that is to be tried."""

    hops: tuple[int, ...]
    depths: tuple[int, ...]
    nprobe_scale: float = 1

    def __call__(
        self, reader: IndexReader, piece: Piece, variants: Sequence[int], k_scale: int
    ) -> list[CandidateList]:
        variants = [variant for variant in variants if variant < len(self.hops)]
        asked = [(piece.variants[variant], self.hops[variant]) for variant in variants]
        return [
            CandidateList(
                variant,
                found.pairs(),
                self.depths[variant],
                int(np.count_nonzero(found.support >= _PROMISING)),
            )
            for variant, found in zip(
                variants, _by_windows(reader, asked, k_scale, self.nprobe_scale), strict=True
            )
        ]


@dataclass(frozen=True)
class HistogramCandidates:
    timbre: Frames
    """The timbre frames of the whole query."""

    def __call__(
        self, reader: IndexReader, piece: Piece, variants: Sequence[int], k_scale: int
    ) -> list[CandidateList]:
        timbre = self.timbre[piece.start_frame : piece.end_frame]
        found = _by_histograms(reader, timbre, _HISTOGRAM_CHUNKS * k_scale, slack_frames(piece.frames))
        return [CandidateList(variant, found.pairs(), len(found.sources)) for variant in variants]


def combined(*generators: CandidateGenerator) -> CandidateGenerator:
    return lambda *arguments: [each for generate in generators for each in generate(*arguments)]


def _by_windows(
    reader: IndexReader,
    variants: Sequence[tuple[Frames, int]],
    k_scale: float,
    nprobe_scale: float,
) -> list[Offsets]:
    """Return the offsets for each (variant of a query, hop of its windows), from one Faiss search."""
    windows, first = reader.embeddings[Windows.name], variants[0][0]
    assert isinstance(windows, Windows)
    heard = audible_starts(first)
    # Where few windows are heard, they are taken closer together.
    starts = [heard[:: max(1, min(hop, hop * len(heard) // _FEW_WINDOWS))].copy() for _, hop in variants]
    vectors = [windows.at(frames, own) for (frames, _), own in zip(variants, starts, strict=True)]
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


def audible_starts(frames: Frames) -> Ints:
    """Windows that are mostly silent have no vote."""
    starts = np.arange(-_OVERHANG_FRAMES, max(len(frames) - SPAN_FRAMES, 0) + _OVERHANG_FRAMES + 1)
    heard = np.flatnonzero(audible_mask(frames))
    return starts[heard.searchsorted(starts + SPAN_FRAMES) - heard.searchsorted(starts) >= SPAN_FRAMES // 4]


def _by_histograms(reader: IndexReader, timbre: Frames, chunks: int, stride_frames: int) -> Offsets:
    """Histograms ignore order, so they only name chunks: every offset centred in one is a candidate."""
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
    """Return about `count` offsets for a whole query, for a reranker that searches around each."""
    frames, found = query.prefilter_frames("alignment"), []
    if prefilter != "histograms":
        hop, k_scale = max(2, len(frames) // _MAX_WINDOWS), max(1, count / 4 / NEIGHBOURS)
        [offsets] = _by_windows(reader, [(frames, hop)], k_scale, k_scale**0.5)
        found.append(offsets.part(0, count))
    if prefilter != "embeddings":
        found.append(_by_histograms(reader, query.prefilter_frames("timbre"), count, len(frames)))
    return interleaved(found)
