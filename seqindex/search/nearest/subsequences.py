"""`find` by distance alone: with any reranker, on any features, through the prefilter or exactly."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seqindex.base.types import Frames, Ints
from seqindex.errors import UsageError
from seqindex.features.default.evidence import audible_mask
from seqindex.reader import IndexReader
from seqindex.reranking.contract import Hits, Locator, Reranker, Scorer
from seqindex.reranking.hits import joined, taken
from seqindex.reranking.pruning import MaxDistance, distance_limit, nearest
from seqindex.reranking.registry import resolve
from seqindex.results import Effort, Matches
from seqindex.search.detection.candidates import candidate_offsets
from seqindex.search.nearest.coarse_dtw import MAX_VALUES, coarse_dtw_candidates
from seqindex.search.nearest.matches import matches_of, prepared, wanted
from seqindex.search.nearest.scan import ScanRanges, locate
from seqindex.search.nearest.shape_candidates import SHORTEST_QUERY_FRAMES, is_long_enough, like_places
from seqindex.search.query import Query

_MIN_SPANS = 24
_MIN_PLACES = 64
_SHORT_ARRAYS = 2048  # An outline says little about an array that is a small part of the query.
_LOOSER = 4
"""How many more places it takes when they come from histograms, or when matches need not be copies."""


def best_spans(
    reader: IndexReader,
    query: Query,
    reranker: Reranker,
    *,
    k: int | None,
    max_distance: MaxDistance,
    exact: bool,
    prefilter: str,
) -> Matches:
    """The best spans that do not overlap. A reranker that locates none scores those that `dtw` finds."""
    k = wanted(k, max_distance)
    if reader.features.name == "raw" and prefilter != "embeddings":
        raise UsageError(f"prefilter is {prefilter!r}; an index of arrays has only 'embeddings'")
    if not len(reader.ids):
        return Matches()
    scorer = prepared(reader, query, reranker)
    limit = distance_limit(scorer, max_distance)
    search = _Search(reader, query, prefilter, exact)
    if isinstance(scorer, Locator):
        hits, effort = search.located(reranker, scorer, k, limit)
    else:
        hits, effort = search.rescored(reranker, scorer, k, limit)
    return Matches(matches_of(reader, query, reranker, scorer, hits), effort)


@dataclass(frozen=True)
class _Search:
    reader: IndexReader
    query: Query
    prefilter: str
    exact: bool

    @cached_property
    def frames(self) -> Frames:
        return self.query.prefilter_frames("alignment")

    def located(
        self, reranker: Reranker, locator: Locator, k: int | None, limit: float
    ) -> tuple[Hits, Effort]:
        """Search around a shortlist of places, which grows until a longer one would add little."""
        reader, length, effort = self.reader, len(self.frames), Effort()
        is_raw, radius = reader.features.name == "raw", 3 * length // 4
        count = max(_MIN_PLACES * (_LOOSER if is_raw or self.prefilter == "histograms" else 1), 2 * (k or 0))
        # Each place takes about four lengths of the query, so a long shortlist costs as much as a scan.
        while (
            not self.exact and length >= SHORTEST_QUERY_FRAMES and 4 * count * length < reader.lengths.sum()
        ):
            sources, offsets = self._places(count)
            stretches = ScanRanges.around(reader, sources, offsets + length, radius)
            hits, spent = locate(reader, reranker, locator, stretches, k=k, limit=limit)
            effort += spent
            found = len(hits.distances)
            is_complete = found == k or (limit < math.inf and 4 * found <= count)
            if is_complete and (
                not is_raw or is_long_enough(_ranks(hits, sources, offsets + length, radius), count // 2)
            ):
                return hits, effort
            count *= 4
        hits, spent = locate(reader, reranker, locator, ScanRanges.everywhere(reader), k=k, limit=limit)
        return hits, effort + spent

    def rescored(
        self, reranker: Reranker, scorer: Scorer, k: int | None, limit: float
    ) -> tuple[Hits, Effort]:
        """Score the best spans of `dtw`, and the whole of each source that is too short to hold one."""
        reader, dtw, effort = self.reader, resolve("dtw"), Effort()
        locator = prepared(reader, self.query, dtw)
        assert isinstance(locator, Locator)
        count = None if self.exact else max(_MIN_SPANS, 2 * (k or 0))
        while True:
            located, _ = self.located(dtw, locator, count, math.inf)
            spans = self._audible(reranker, joined([located, self._short_sources(count)]))
            rows = zip(*(column.tolist() for column in spans[:3]), strict=True)
            candidates = (reader.candidate(reranker, *row) for row in rows)
            ranking = nearest(scorer, candidates, k=k, max_distance=limit)
            effort += ranking.effort
            if count is None or len(located.distances) < count or 2 * len(ranking.positions) <= count:
                return taken(spans, ranking.positions)._replace(distances=ranking.distances), effort
            count *= 4

    def _audible(self, reranker: Reranker, spans: Hits) -> Hits:
        """Default alignment frames are zero in silence, which would match any pause of the query exactly."""
        if self.reader.features.name != "default" or reranker.reads != "alignment":
            return spans
        rows = zip(*(column.tolist() for column in spans[:3]), strict=True)
        heard = [audible_mask(self.reader.frames("alignment", *row)).any() for row in rows]
        return taken(spans, np.flatnonzero(heard))

    def _short_sources(self, count: int | None) -> Hits:
        """Those under half the query's length: all of them, or if they are many those on a shortlist."""
        ids, lengths = self.reader.ids, self.reader.lengths
        short = 2 * lengths < len(self.frames)
        if count is not None and len(self.frames) >= SHORTEST_QUERY_FRAMES:
            most = max(count, _SHORT_ARRAYS) if self.reader.features.name == "raw" else count
            if short.sum() > most:
                short &= np.isin(ids, self._places(most)[0])
        return Hits(ids[short], np.zeros_like(ids[short]), lengths[short], np.zeros(short.sum()))

    def _places(self, count: int) -> tuple[Ints, Ints]:
        """Sources, and the frames in them on which the query may start, best first."""
        reader = self.reader
        if reader.features.name == "default" or self.prefilter == "histograms":
            return candidate_offsets(reader, self.query, count, self.prefilter)[:2]
        if reader.features.name == "raw" and reader.total_frames * self.frames.shape[1] <= MAX_VALUES:
            return coarse_dtw_candidates(reader, self.frames, count)
        sources, offsets = like_places(reader, self.frames, count)
        if self.prefilter == "both":
            more = candidate_offsets(reader, self.query, count, "histograms")
            return np.append(sources, more.sources), np.append(offsets, more.offsets)
        return sources, offsets


def _ranks(hits: Hits, sources: Ints, end_frames: Ints, radius: int) -> Ints:
    """For each hit, the first place that is near it, or the last of all if it lay between places."""
    ranks = []
    for source, end in zip(hits.candidates.tolist(), hits.end_frames.tolist(), strict=True):
        near = (sources == source) & (np.abs(end_frames - end) <= radius + 1)
        ranks.append(near.argmax() if near.any() else len(sources))
    return np.array(ranks, np.int64)
