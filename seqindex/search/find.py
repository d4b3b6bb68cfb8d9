"""`find`: checks the options, and chooses between a calibrated search and a ranking by distance."""

from collections.abc import Sequence

from seqindex.base.validation import check_confidence, check_k, check_prefilter
from seqindex.errors import UsageError
from seqindex.features.default import DefaultFeatures
from seqindex.reader import IndexReader
from seqindex.reranking.contract import Aligner, Reranker
from seqindex.reranking.pruning import MaxDistance, distance_limit
from seqindex.results import Matches
from seqindex.search.detection.occurrences import occurrences
from seqindex.search.nearest.subsequences import best_spans
from seqindex.search.query import Query


def find(
    reader: IndexReader,
    queries: Sequence[Query],
    reranker: Reranker,
    *,
    k: int | None,
    min_confidence: float | None,
    max_distance: MaxDistance,
    exact: bool,
    prefilter: str | None,
) -> list[Matches]:
    check_k(k)
    prefilter, least = check_prefilter(prefilter), check_confidence(min_confidence)
    for query in queries:
        query.require_findable()
    if not (isinstance(reader.features, DefaultFeatures) and isinstance(reranker, Aligner)):
        if min_confidence is not None:
            raise UsageError(
                "min_confidence needs the default features and the dtw reranker: use k or max_distance"
            )
        return [
            best_spans(
                reader, query, reranker, k=k, max_distance=max_distance, exact=exact, prefilter=prefilter
            )
            for query in queries
        ]
    limit = distance_limit(None, max_distance)
    if not len(reader.ids):
        return [Matches() for _ in queries]
    found = occurrences(
        reader, queries, reranker, min_confidence=least, prefilter=None if exact else prefilter
    )
    return [Matches([match for match in each if match.distance <= limit][:k], each.effort) for each in found]
