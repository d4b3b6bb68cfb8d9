"""Merging the matches that several parts found for one query."""

import heapq
from collections.abc import Callable, Sequence
from itertools import islice

from seqindex.reranking.pruning import MaxDistance
from seqindex.results import Effort, Match, Matches
from seqindex.search.nearest.matches import wanted


def merge_matches(
    answers: Sequence[Matches],
    ranks: Callable[[Sequence[Match]], list[int]],
    k: int | None,
    max_distance: MaxDistance,
) -> Matches:
    """Return the best matches of all parts. A tie goes to the lower of `ranks`, then to the earlier part."""
    if len(answers) == 1:
        return answers[0]
    calibrated = any(found and found[0].confidence is not None for found in answers)
    ranked = (zip(found, ranks(found), strict=True) for found in answers)
    ordered = heapq.merge(*ranked, key=lambda pair: (-(pair[0].confidence or 0), pair[0].distance, pair[1]))
    best = islice((match for match, _ in ordered), k if calibrated else wanted(k, max_distance))
    return Matches(best, sum((found.effort for found in answers), Effort()))
