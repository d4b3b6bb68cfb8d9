"""`find`: checks the options, and chooses between a calibrated search and a ranking by distance."""

from numbers import Real

import numpy as np

from seqindex.archive import Archive
from seqindex.errors import UsageError
from seqindex.features.default import DefaultFeatures
from seqindex.features.network import DIMS
from seqindex.reranking.contract import Aligner, Context, Reranker
from seqindex.reranking.loop import MaxDistance, check_k
from seqindex.results import Matches
from seqindex.search.candidates import checked_prefilter
from seqindex.search.distance.spans import best_spans
from seqindex.search.occurrences import occurrences
from seqindex.search.query import Query
from seqindex.search.verdict import checked_confidence

_BLANK = np.zeros((25, DIMS), np.float32)


def find(
    archive: Archive,
    query: Query,
    reranker: Reranker,
    *,
    k: int | None,
    min_confidence: float | None,
    max_distance: MaxDistance,
    exact: bool,
    prefilter: str | None,
) -> Matches:
    check_k(k)
    prefilter, least = checked_prefilter(prefilter), checked_confidence(min_confidence)
    query.require_findable()
    if not _is_calibrated(archive, reranker):
        if min_confidence is not None:
            raise UsageError(
                "min_confidence needs the default features and the dtw reranker: use k or max_distance"
            )
        return best_spans(
            archive, query, reranker, k=k, max_distance=max_distance, exact=exact, prefilter=prefilter
        )
    if not (max_distance in (None, "auto") or (isinstance(max_distance, Real) and max_distance >= 0)):
        raise UsageError(f"max_distance is {max_distance!r}; expected a number from 0 up")
    if not len(archive.ids):
        return Matches()
    found = occurrences(
        archive, query, reranker, min_confidence=least, prefilter=None if exact else prefilter
    )
    near = [match for match in found if not isinstance(max_distance, Real) or match.distance <= max_distance]
    return Matches(near[:k], found.effort)


def _is_calibrated(archive: Archive, reranker: Reranker) -> bool:
    """Whether the reranker aligns parts of alignment frames, which only its scorer can show."""
    if not isinstance(archive.features, DefaultFeatures) or reranker.reads != "alignment":
        return False
    if reranker.fits_corpus or reranker.fits_chunks:
        return False
    return isinstance(reranker.prepare(_BLANK, Context(features=archive.features.name)), Aligner)
