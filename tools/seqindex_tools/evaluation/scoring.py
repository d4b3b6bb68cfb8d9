"""Recall, precision and mean average precision, computed from ranked answers and the truth."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Protocol

import numpy as np


class Located(Protocol):
    """A span of a source, such as an `Occurrence` or a `Match`."""

    @property
    def source(self) -> str: ...

    @property
    def start(self) -> float: ...

    @property
    def end(self) -> float: ...


@dataclass(frozen=True)
class Ranking:
    """The results of one query, each marked as right or wrong."""

    hits: tuple[bool, ...]
    """Whether each result is right, best result first."""
    relevant: int
    """How many right results there are to find."""
    label: str = ""
    """The class of the query."""

    @property
    def precisions(self) -> list[float]:
        """Return the precision of the list down to each right result."""
        ranks = [rank for rank, hit in enumerate(self.hits, 1) if hit]
        return [found / rank for found, rank in enumerate(ranks, 1)]


def judge_spans(matches: Iterable[Located], truths: Sequence[Located], *, overlap: float = 0.5) -> Ranking:
    """Pair matches, best first, with true spans one to one: a second match for a span is wrong.

    A match takes the free span that it overlaps most, if they share `overlap` of the shorter of the two.
    """
    free = defaultdict(list)
    for truth in truths:
        free[truth.source].append(truth)
    hits = []
    for match in matches:
        spans = free[match.source]
        shares = [_shared(match, span) for span in spans]
        hits.append(max(shares, default=0) >= overlap)
        if hits[-1]:
            del spans[shares.index(max(shares))]
    return Ranking(tuple(hits), len(truths))


def _shared(one: Located, other: Located) -> float:
    common = min(one.end, other.end) - max(one.start, other.start)
    return common / min(one.end - one.start, other.end - other.start) if common > 0 else 0.0


def recall(rankings: Sequence[Ranking]) -> float:
    """Return the share of all right results that were found, or 1 if there were none to find."""
    relevant = sum(ranking.relevant for ranking in rankings)
    return sum(sum(ranking.hits) for ranking in rankings) / relevant if relevant else 1.0


def precision(rankings: Sequence[Ranking]) -> float:
    """Return the share of all results that are right, or 0 if there were no results."""
    returned = sum(len(ranking.hits) for ranking in rankings)
    return sum(sum(ranking.hits) for ranking in rankings) / returned if returned else 0.0


def mean_average_precision(rankings: Sequence[Ranking]) -> float:
    """Average over the queries that have something to find. A missed result has a precision of 0."""
    return _mean([sum(ranking.precisions) / ranking.relevant for ranking in rankings if ranking.relevant])


def precision_at(rankings: Sequence[Ranking], k: int) -> float:
    """Return the share of the first `k` results that are right, over the queries with something to find."""
    return _mean([sum(ranking.hits[:k]) / k for ranking in rankings if ranking.relevant])


def class_scores(rankings: Sequence[Ranking]) -> dict[str, tuple[float, float]]:
    """Return recall and precision by the class of the query, as in equations 2 and 3 of Helén and Lahti.

    A class with nothing to find, such as one of a single clip, has neither.
    """
    classes = defaultdict(list)
    for ranking in rankings:
        classes[ranking.label].append(ranking)
    return {
        label: (recall(members), precision(members))
        for label, members in sorted(classes.items())
        if any(member.relevant for member in members)
    }


def precision_curve(rankings: Sequence[Ranking], recalls: Iterable[float]) -> list[float]:
    """For each recall, return the best precision at that recall or above, averaged over the queries."""
    wanted, curves = list(recalls), []
    for ranking in rankings:
        if ranking.relevant:
            best_from = np.maximum.accumulate([0.0, *reversed(ranking.precisions)])[::-1]
            reached = np.arange(1, len(best_from)) / ranking.relevant
            curves.append(best_from[np.searchsorted(reached, wanted)])
    return list(map(float, np.mean(curves or [np.zeros(len(wanted))], axis=0)))


def _mean(values: Sequence[float]) -> float:
    return fmean(values) if values else 0.0
