"""`similar` on arrays: the nearest whole sequences."""

import numpy as np

from seqindex.base.types import Ints
from seqindex.reader import IndexReader
from seqindex.reranking.contract import Hits, Reranker
from seqindex.reranking.hits import NO_HITS, joined, ranked
from seqindex.reranking.pruning import MaxDistance, distance_limit, nearest
from seqindex.results import Effort, Matches
from seqindex.search.nearest.matches import matches_of, prepared, wanted
from seqindex.search.nearest.shape_candidates import is_long_enough, like_sources
from seqindex.search.query import Query

_MIN_SHORTLIST = 512
_MAX_SHORTLIST = 4096
"""Of the first try. A shortlist doubles while good matches come from beyond its first quarter."""


def nearest_sequences(
    reader: IndexReader,
    query: Query,
    reranker: Reranker,
    *,
    k: int | None = None,
    max_distance: MaxDistance = None,
    exact: bool = False,
) -> Matches:
    """One match for each of the nearest sources. Ties go to the one that was added first."""
    k = wanted(k, max_distance)
    if not len(reader.ids):
        return Matches()
    scorer = prepared(reader, query, reranker)
    limit = distance_limit(scorer, max_distance)
    best, effort, seen = NO_HITS, Effort(), np.empty(0, np.int64)

    def score(sources: Ints) -> None:
        nonlocal best, effort, seen
        ids = np.setdiff1d(sources, seen)
        candidates = (reader.candidate(reranker, id, 0, reader.length(id)) for id in ids.tolist())
        ceiling = float(best.distances[-1]) if len(best.distances) == k else limit
        ranking = nearest(scorer, candidates, k=k, max_distance=ceiling)
        hits = Hits(ids[ranking.positions], ranking.spans[:, 0], ranking.spans[:, 1], ranking.distances)
        best, effort, seen = ranked(joined([best, hits]), k), effort + ranking.effort, np.union1d(seen, ids)

    count = max(_MIN_SHORTLIST, min(len(reader.ids) // 32, _MAX_SHORTLIST), 16 * (k or 0))
    while not exact and 2 * count < len(reader.ids):
        shortlist = like_sources(reader, query.frames("alignment"), count)
        score(shortlist)
        ranks = np.flatnonzero(np.isin(shortlist, best.candidates))
        if is_long_enough(ranks, len(shortlist) // 4) and (max_distance is not None or len(ranks) == k):
            break
        count *= 2
    else:
        score(reader.ids)
    return Matches(matches_of(reader, query, reranker, scorer, best), effort)
