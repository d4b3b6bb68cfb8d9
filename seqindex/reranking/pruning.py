"""The one search loop: order candidates by their bound, score the promising ones, prune the rest."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Real
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from seqindex.base.types import Floats, Ints
from seqindex.base.validation import check_k
from seqindex.errors import UsageError
from seqindex.reranking.contract import Candidate, Hits, Locator, Scorer
from seqindex.reranking.hits import NO_HITS, joined, ranked, taken
from seqindex.results import Effort

MaxDistance: TypeAlias = float | Literal["auto"] | None
Visit: TypeAlias = Callable[[Ints, list[Candidate], float], float]
"""Scores a batch, given its positions and the limit, and returns the limit from then on."""

_BATCH = 32
_BLOCK_VALUES = 1 << 23  # How much of a stream of candidates is held at once.


class Ranking(NamedTuple):
    """Positions among the candidates, nearest first, and ties in the order given."""

    positions: Ints
    distances: Floats
    effort: Effort
    spans: Ints
    """The start and end frame of what matched in each: all of it, unless the scorer is a `Locator`."""


def nearest(
    scorer: Scorer, candidates: Iterable[Candidate], *, k: int | None = None, max_distance: MaxDistance = None
) -> Ranking:
    """What scoring every candidate would give: the `k` nearest of those within `max_distance`."""
    check_k(k)
    found = [NO_HITS]

    def visit(positions: Ints, batch: list[Candidate], limit: float) -> float:
        nonlocal found
        hits = _best_hits(scorer, batch, limit)
        found.append(hits._replace(candidates=positions[hits.candidates]))
        if k is None or not len(hits.distances):
            return limit
        best = ranked(joined(found), k)
        found = [best]
        return float(best.distances[-1]) if len(best.distances) == k else limit

    effort = prune(scorer, candidates, distance_limit(scorer, max_distance), visit)
    best = ranked(joined(found), k)
    return Ranking(
        best.candidates, best.distances, effort, np.column_stack([best.start_frames, best.end_frames])
    )


def _best_hits(scorer: Scorer, batch: Sequence[Candidate], limit: float) -> Hits:
    """One hit for each candidate that is within the limit: its best span, or all of it."""
    if isinstance(scorer, Locator):
        hits = scorer.locate(batch, limit)
        best = np.full(len(batch), np.inf)
        np.minimum.at(best, hits.candidates, hits.distances)
        tied = np.flatnonzero(hits.distances == best[hits.candidates])
        return taken(hits, tied[np.unique(hits.candidates[tied], return_index=True)[1]])
    distances = _one_each(scorer.score(batch, limit), batch, scorer, "score")
    lengths = np.array([len(candidate.frames) for candidate in batch])
    hits = Hits(np.arange(len(batch)), np.zeros_like(lengths), lengths, distances)
    return taken(hits, np.flatnonzero((distances <= limit) & (distances < np.inf)))


def prune(scorer: Scorer, candidates: Iterable[Candidate], limit: float, visit: Visit) -> Effort:
    """Visit, lowest bound first, every candidate whose bound is within the limit as it tightens."""
    fetched = scored = 0
    for block in _blocks(candidates):
        if limit == math.inf and len(block) <= _BATCH:
            bounds: Floats = np.zeros(len(block))  # One batch scores them all, whatever their bounds.
        else:
            bounds = _one_each(scorer.bound(block), block, scorer, "bound")
        order = np.argsort(bounds, kind="stable")
        for first in range(0, len(order), _BATCH):
            batch = order[first : first + _BATCH]
            batch = batch[bounds[batch] <= limit]
            if not len(batch):
                break
            limit = visit(fetched + batch, [block[position] for position in batch.tolist()], limit)
            scored += len(batch)
        fetched += len(block)
    return Effort(fetched, fetched - scored, scored)


def distance_limit(scorer: Scorer | None, max_distance: MaxDistance) -> float:
    """The number that a `max_distance=` argument stands for."""
    if max_distance is None:
        return math.inf
    if max_distance == "auto":
        threshold = scorer.threshold() if scorer else None
        if threshold is None:
            raise UsageError("max_distance is 'auto', but this reranker has no threshold; give a number")
        return threshold
    if not isinstance(max_distance, Real) or math.isnan(max_distance):
        raise UsageError(f"max_distance is {max_distance!r}; expected a number or 'auto'")
    return float(max_distance)


def _blocks(candidates: Iterable[Candidate]) -> Iterator[Sequence[Candidate]]:
    if isinstance(candidates, Sequence):
        yield from [candidates] if candidates else []
        return
    block, values = [], 0
    for candidate in candidates:
        block.append(candidate)
        values += candidate.frames.size + 64  # The objects around the frames take room too.
        if values >= _BLOCK_VALUES:
            yield block
            block, values = [], 0
    if block:
        yield block


def _one_each(answer: Floats, batch: Sequence[Candidate], scorer: Scorer, method: str) -> Floats:
    values = np.asarray(answer, np.float64)
    if values.shape != (len(batch),) or np.isnan(values).any():
        found = "NaN" if values.shape == (len(batch),) else f"shape {values.shape}"
        raise UsageError(
            f"{type(scorer).__name__}.{method} gave {found}; expected one number for each of {len(batch)} "
            "candidates: run seqindex.testing.check_reranker on it"
        )
    return values
