"""`find` in one index: a calibrated search for copies where the features allow, and else a ranking."""

from collections.abc import Sequence
from dataclasses import dataclass

from seqindex.base.validation import check_confidence, check_k, check_overlap, check_prefilter
from seqindex.errors import UsageError
from seqindex.reader import StoreReader
from seqindex.reranking.contract import Reranker
from seqindex.reranking.pruning import MaxDistance, distance_limit
from seqindex.results import Matches
from seqindex.search.detection.occurrences import occurrences
from seqindex.search.nearest.subsequences import best_spans
from seqindex.search.query import LoadedQuery


@dataclass(frozen=True, kw_only=True)
class FindOptions:
    """The options of `Searchable.find`, checked once before any index is asked."""

    reranker: Reranker | None
    """None asks for the calibrated search."""
    k: int | None
    min_confidence: float | None
    max_distance: MaxDistance
    overlap: float | None
    exact: bool
    prefilter: str | None

    def __post_init__(self) -> None:
        check_k(self.k)
        check_prefilter(self.prefilter)
        check_confidence(self.min_confidence)
        if check_overlap(self.overlap) and not self.reranker:
            raise UsageError("overlap is for a search by distance: name a reranker other than the default")
        if self.reranker and self.min_confidence is not None:
            raise UsageError(
                "min_confidence needs the default features and the dtw reranker: use k or max_distance"
            )


def find(clips: Sequence[LoadedQuery], options: FindOptions, reader: StoreReader) -> list[Matches]:
    """Return the matches of each clip, best first."""
    queries, prefilter = [clip.against(reader) for clip in clips], check_prefilter(options.prefilter)
    for query in queries:
        query.require_findable(is_calibrated=not options.reranker)
    if options.reranker:
        return [
            best_spans(
                reader,
                query,
                options.reranker,
                k=options.k,
                max_distance=options.max_distance,
                overlap=check_overlap(options.overlap),
                exact=options.exact,
                prefilter=options.prefilter,
            )
            for query in queries
        ]
    limit = distance_limit(None, options.max_distance)
    if not len(reader.ids):
        return [Matches() for _ in queries]
    min_confidence, chosen = check_confidence(options.min_confidence), None if options.exact else prefilter
    found = (occurrences(reader, query, min_confidence=min_confidence, prefilter=chosen) for query in queries)
    return [
        Matches([match for match in each if match.distance <= limit][: options.k], each.effort)
        for each in found
    ]
