"""`find` by distance alone: with any reranker, on any features, through the prefilter or exactly."""

import math

import numpy as np

from seqindex.archive import Archive
from seqindex.arrays import Ints
from seqindex.errors import UsageError
from seqindex.records import Effort
from seqindex.reranking.contract import Hits, Locator, Reranker, Scorer
from seqindex.reranking.hits import joined, taken
from seqindex.reranking.loop import MaxDistance, distance_limit, nearest
from seqindex.reranking.registry import resolve
from seqindex.results import Matches
from seqindex.search.candidates import candidate_offsets, checked_prefilter
from seqindex.search.query import Query
from seqindex.search.ranked import matches_of, prepared, wanted
from seqindex.search.shortlists import SHORTEST_QUERY_FRAMES, like_places
from seqindex.search.stretches import Stretches, locate

_LEAST_PLACES = 128
_MOST_PLACES = 4096
_PLACES_SHARE = 0.03
"""Of the query-length stretches in an index of arrays, whose best matches are often not copies."""
_LEAST_SPANS = 32


def best_spans(
    archive: Archive,
    query: Query,
    reranker: Reranker,
    *,
    k: int | None = None,
    max_distance: MaxDistance = None,
    exact: bool = False,
    prefilter: str | None = None,
) -> Matches:
    """The best spans that do not overlap. A reranker that locates none scores those that `dtw` finds."""
    k = wanted(k, max_distance)
    prefilter = checked_prefilter(prefilter)
    if archive.features.name == "raw" and prefilter != "embeddings":
        raise UsageError(f"prefilter is {prefilter!r}; an index of arrays has only 'embeddings'")
    if not len(archive.ids):
        return Matches()
    scorer = prepared(archive, query, reranker)
    limit = distance_limit(scorer, max_distance)
    places, effort = max(_first_places(archive, query), 4 * (k or 0)), Effort()
    while True:
        shortlist = None if exact else _shortlist(archive, query, places, prefilter)
        stretches = shortlist or Stretches.everywhere(archive)
        if isinstance(scorer, Locator):
            hits, spent = locate(archive, reranker, scorer, stretches, k=k, limit=limit)
        else:
            count = None if exact else max(_LEAST_SPANS, 3 * k) if k else places
            hits, spent = _rescore(archive, query, reranker, scorer, stretches, count, k, limit)
        effort += spent
        too_few = max_distance is None and len(hits.distances) != k and shortlist is not None
        may_be_more = 4 * len(hits.distances) > places and not (
            shortlist is None and isinstance(scorer, Locator)
        )
        if exact or not (too_few or may_be_more):
            return Matches(matches_of(archive, query, reranker, scorer, hits), effort)
        places *= 4


def _first_places(archive: Archive, query: Query) -> int:
    if archive.features.name != "raw":
        return _LEAST_PLACES
    share = _PLACES_SHARE * archive.lengths.sum() / len(query.frames("alignment"))
    return int(np.clip(share, 2 * _LEAST_PLACES, _MOST_PLACES))


def _shortlist(archive: Archive, query: Query, places: int, prefilter: str) -> Stretches | None:
    """None where a scan of everything costs hardly more, or the query is too short for the prefilter."""
    frames = query.frames("alignment")
    if archive.lengths.sum() <= 4 * places * len(frames) or len(frames) < SHORTEST_QUERY_FRAMES:
        return None
    found: list[tuple[Ints, Ints]]
    if archive.features.name == "default" or prefilter == "histograms":
        found = [candidate_offsets(archive, query, places, prefilter)]
    else:
        found = [like_places(archive, frames, places)]
        found += [candidate_offsets(archive, query, places, "histograms")] if prefilter == "both" else []
    sources, offsets = (np.concatenate(column) for column in zip(*found, strict=True))
    return Stretches.around(archive, sources, offsets + len(frames), 3 * len(frames) // 4)


def _rescore(
    archive: Archive,
    query: Query,
    reranker: Reranker,
    scorer: Scorer,
    stretches: Stretches,
    count: int | None,
    k: int | None,
    limit: float,
) -> tuple[Hits, Effort]:
    """Score the `count` best spans of `dtw`, and sources too short to hold one as they are."""
    dtw = resolve("dtw")
    locator = prepared(archive, query, dtw)
    assert isinstance(locator, Locator)
    spans, _ = locate(archive, dtw, locator, stretches, k=count, limit=math.inf)
    too_short = np.isin(archive.ids, stretches.sources) & (2 * archive.lengths < len(query.frames(dtw.reads)))
    ids, lengths = archive.ids[too_short], archive.lengths[too_short]
    spans = joined([spans, Hits(ids, np.zeros_like(ids), lengths, np.zeros(len(ids)))])
    rows = zip(*(column.tolist() for column in spans[:3]), strict=True)
    ranking = nearest(scorer, (archive.candidate(reranker, *row) for row in rows), k=k, max_distance=limit)
    return taken(spans, ranking.positions)._replace(distances=ranking.distances), ranking.effort
