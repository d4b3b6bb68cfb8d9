"""`find` by distance alone: with any reranker, on any features, through a prefilter or by a full scan."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from seqindex.base.types import Frames, Ints
from seqindex.base.validation import check_array_prefilter
from seqindex.features.default.evidence import audible_mask
from seqindex.prefilter.shape_embedding import WINDOWS
from seqindex.reader import IndexReader
from seqindex.reranking.contract import Hits, Locator, Reranker, Scorer
from seqindex.reranking.pruning import MaxDistance, distance_limit, nearest
from seqindex.results import Matches
from seqindex.search.detection.candidates import candidate_offsets
from seqindex.search.nearest.coarse_dtw import MAX_VALUES, coarse_dtw_candidates
from seqindex.search.nearest.matches import matches_of, own_reranker, prepared, proxy_of, spans_of, wanted
from seqindex.search.nearest.scan import ScanRanges, Wanted, scan
from seqindex.search.nearest.shape_candidates import SHORTEST_QUERY_FRAMES, similar_offsets
from seqindex.search.nearest.shortlist import MIN_WITNESSES, Attempt, is_long_enough, widen
from seqindex.search.nearest.sliding import SlidingWindow
from seqindex.search.query import Query

_MIN_SPANS = 24
_MIN_OFFSETS = 64
_SHORT_ARRAYS = 2048  # The PAA says little about an array that is a small part of the query.
_SCANNED_CELLS = 1 << 25  # Below this many frames times values of the query, a scan is the quicker.
_CELLS_PER_SOURCE = 1 << 14  # Reading a source takes about as long as this many.
_FUZZY_FACTOR = 4
"""A shortlist is this many times longer if it comes from histograms, or if matches need not be copies."""


def best_spans(
    reader: IndexReader,
    query: Query,
    reranker: Reranker,
    *,
    k: int | None,
    max_distance: MaxDistance,
    overlap: float,
    exact: bool,
    prefilter: str | None,
) -> Matches:
    """Return the best spans, no two of which share more than `overlap`."""
    k = wanted(k, max_distance)
    if not reader.features.is_audio:
        check_array_prefilter(prefilter)
    if not len(reader.ids):
        return Matches()
    scorer = prepared(reader, query, reranker)
    goal = Wanted(k, distance_limit(scorer, max_distance), overlap)
    search = _Search(reader, query, proxy_of(reader, reranker, prefilter), prefilter or "embeddings", exact)
    hits, effort, _ = search.best(reranker, scorer, goal)
    return Matches(matches_of(reader, query, reranker, scorer, hits), effort)


@dataclass(frozen=True)
class _Search:
    reader: IndexReader
    query: Query
    proxy: Reranker | None
    prefilter: str
    exact: bool

    def best(self, reranker: Reranker, scorer: Scorer, goal: Wanted) -> Attempt:
        """Where scoring every window is slow and there is a proxy, score the spans that the proxy locates.

        Those can have any length, so a full scan scores them as well as the windows.
        """
        if isinstance(scorer, Locator):
            return self._located(reranker, scorer, goal)
        audible = audible_mask if self._has_silence(reranker) else None
        windows = SlidingWindow(scorer, len(self.query.frames(reranker.reads)), audible)
        if self.proxy is None or type(scorer).slide is not Scorer.slide:
            return self._located(reranker, windows, goal)
        if not self.exact:
            size = max(_MIN_SPANS, 2 * (goal.k or 0))
            return widen(partial(self._rescored, reranker, scorer, goal), size, math.inf)
        spans, spent, _ = self._rescored(reranker, scorer, goal._replace(k=None), None)
        hits, effort, _ = scan(
            self.reader, reranker, windows, ScanRanges.everywhere(self.reader), goal, [spans]
        )
        return Attempt(hits, effort + spent)

    def _located(self, reranker: Reranker, locator: Locator, goal: Wanted) -> Attempt:
        """Scan around a shortlist of offsets, or else everything."""
        reader, length, k = self.reader, len(self._frames), goal.k
        # Where the best matches need not be copies, the prefilter ranks them less surely.
        is_fuzzy = "paa" in reader.features.embeddings or not self._uses_vectors
        witnessed = goal._replace(k=k and max(k, MIN_WITNESSES)) if is_fuzzy else goal
        radius = 3 * length // 4

        def search(size: int | None) -> Attempt:
            if size is None:
                return scan(reader, reranker, locator, ScanRanges.everywhere(reader), goal)
            sources, offsets = self._offsets(size)
            ranges = ScanRanges.around(reader, sources, offsets + length, radius)
            hits, effort, _ = scan(reader, reranker, locator, ranges, witnessed)
            found = len(hits.distances)
            is_enough = found == witnessed.k or (goal.limit < math.inf and 4 * found <= size)
            if is_enough and is_fuzzy:
                is_enough = is_long_enough(_ranks(hits, sources, offsets + length, radius), size // 2)
            return Attempt(hits.taken(slice(k)), effort, is_enough)

        size = max(
            _MIN_OFFSETS * (_FUZZY_FACTOR if is_fuzzy or self.prefilter == "histograms" else 1), 2 * (k or 0)
        )
        # Each offset takes about four lengths of the query, so a long shortlist costs as much as a scan.
        return widen(search, size, reader.lengths.sum() / (4 * length) if self._can_shortlist else 0)

    def _rescored(self, reranker: Reranker, scorer: Scorer, goal: Wanted, size: int | None) -> Attempt:
        """Score the proxy's best spans, and the whole of each source that is too short to hold one."""
        assert self.proxy
        reader, locator = self.reader, prepared(self.reader, self.query, self.proxy)
        assert isinstance(locator, Locator)
        located = self._located(self.proxy, locator, Wanted(size, overlap=goal.overlap)).hits
        spans = Hits.joined([located, self._short_sources(size)])
        if self._has_silence(reranker):
            frames = (reader.frames("alignment", *row) for row in spans_of(spans))
            spans = spans.taken(np.flatnonzero([audible_mask(each).any() for each in frames]))
        candidates = (reader.candidate(reranker, *row) for row in spans_of(spans))
        ranking = nearest(scorer, candidates, k=goal.k, max_distance=goal.limit)
        is_enough = size is None or len(located.distances) < size or 2 * len(ranking.positions) <= size
        return Attempt(
            spans.taken(ranking.positions)._replace(distances=ranking.distances), ranking.effort, is_enough
        )

    def _has_silence(self, reranker: Reranker) -> bool:
        """Default alignment frames are zero in silence, which would match any pause of the query exactly."""
        return self.reader.features.detects_copies and reranker.reads == "alignment"

    def _short_sources(self, size: int | None) -> Hits:
        """Return the sources under half the query's length, or if they are many, those on a shortlist."""
        ids, lengths = self.reader.ids, self.reader.lengths
        short = 2 * lengths < len(self._frames)
        if size is not None and self._can_shortlist:
            count = size if self.reader.features.is_audio else max(size, _SHORT_ARRAYS)
            if short.sum() > count:
                short &= np.isin(ids, self._offsets(count)[0])
        return Hits(ids[short], np.zeros_like(ids[short]), lengths[short], np.zeros(short.sum()))

    def _offsets(self, count: int) -> tuple[Ints, Ints]:
        """Return sources, and the frames in them on which the query may start, best first."""
        reader = self.reader
        assert self.proxy
        if not self._uses_vectors:
            axes = reader.embedding_model(WINDOWS[0].name) if self._suits_vectors else None
            return coarse_dtw_candidates(reader, self.query.frames("alignment"), self.proxy, axes, count)
        if "shapes" not in reader.features.embeddings or self.prefilter == "histograms":
            return candidate_offsets(reader, self.query, count, self.prefilter)[:2]
        sources, offsets = similar_offsets(reader, self._frames, count)
        if self.prefilter == "both":
            more = candidate_offsets(reader, self.query, count, "histograms")
            return np.append(sources, more.sources), np.append(offsets, more.offsets)
        return sources, offsets

    @cached_property
    def _frames(self) -> Frames:
        return self.query.prefilter_frames("alignment")

    @property
    def _can_shortlist(self) -> bool:
        has_prefilter = self.proxy is not None and (self._suits_vectors or self._has_paa)
        cells = self.reader.total_frames * self._frames.size + len(self.reader.ids) * _CELLS_PER_SOURCE
        is_small = "paa" in self.reader.features.embeddings and cells < _SCANNED_CELLS
        return has_prefilter and not (self.exact or is_small) and len(self._frames) >= SHORTEST_QUERY_FRAMES

    @property
    def _has_paa(self) -> bool:
        return self.reader.total_frames * int(self._frames.shape[1]) <= MAX_VALUES

    @cached_property
    def _suits_vectors(self) -> bool:
        """The stored vectors were made for the features' own reranker, and can defeat any other proxy."""
        return self.proxy == own_reranker(self.reader)

    @property
    def _uses_vectors(self) -> bool:
        return self._suits_vectors and not ("paa" in self.reader.features.embeddings and self._has_paa)


def _ranks(hits: Hits, sources: Ints, end_frames: Ints, radius: int) -> Ints:
    """Return for each hit the rank of the first offset near it, or the last rank if it lay between two."""
    ranks = []
    for source, end in zip(hits.candidates.tolist(), hits.end_frames.tolist(), strict=True):
        near = (sources == source) & (np.abs(end_frames - end) <= radius + 1)
        ranks.append(near.argmax() if near.any() else len(sources))
    return np.array(ranks, np.int64)
