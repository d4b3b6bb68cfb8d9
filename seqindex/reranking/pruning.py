"""The one search loop: order candidates by their bound, score the promising ones, prune the rest."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from seqindex.base.threads import cores, ordered_map
from seqindex.base.types import Floats, Frames, Ints
from seqindex.base.validation import check_k
from seqindex.errors import UsageError
from seqindex.reranking.contract import Candidate, CandidateSet, Hits, Locator, Scorer
from seqindex.results import Effort

MaxDistance: TypeAlias = float | Literal["auto"] | None
Visit: TypeAlias = Callable[[Ints, list[Candidate], float], float]
"""Scores a batch, given its positions and the limit, and returns the limit from then on."""

_BATCH = 32
_SHARE_VALUES = 1 << 22  # How many values of candidates, times queries, one thread takes at once.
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
    """Return what scoring every candidate would give: the `k` nearest of those within `max_distance`."""
    check_k(k)
    found: list[Hits] = []

    def visit(positions: Ints, batch: list[Candidate], limit: float) -> float:
        nonlocal found
        hits = _best_hits(scorer, batch, limit)
        found.append(hits._replace(candidates=positions[hits.candidates]))
        if k is None or not len(hits.distances):
            return limit
        best = Hits.joined(found).ranked(k)
        found = [best]
        return float(best.distances[-1]) if len(best.distances) == k else limit

    effort = prune(scorer, candidates, distance_limit(scorer, max_distance), visit)
    best = Hits.joined(found).ranked(k)
    return Ranking(
        best.candidates, best.distances, effort, np.column_stack([best.start_frames, best.end_frames])
    )


def nearest_of_many(
    candidates: CandidateSet, queries: Sequence[Frames], count: int, values: int, k: int | None, limit: float
) -> Iterator[tuple[list[tuple[int, float]], Effort]]:
    """Yield for each query the (position, distance) of its `k` nearest, as `nearest` would rank them.

    The set has `count` candidates with `values` in all. Threads share the queries if that is much work.
    """
    step, k = max(1, _SHARE_VALUES // values), int(min(k or count, count))
    shares = [queries[first : first + step] for first in range(0, len(queries), step)]
    score, efforts = partial(candidates.score, k=k, limit=limit), {}
    for distances, scored in ordered_map(score, shares, workers=min(cores(), len(shares)) or 1):
        last = distances.min(axis=1) if k == 1 else np.partition(distances, k - 1, axis=1)[:, k - 1]
        rows, positions = np.nonzero(distances <= np.minimum(last, min(limit, sys.float_info.max))[:, None])
        kept = distances[rows, positions]
        order = np.lexsort((kept, rows))
        ranked = list(zip(positions[order].tolist(), kept[order].tolist(), strict=True))
        offsets = pairwise(np.searchsorted(rows, np.arange(len(scored) + 1)).tolist())
        for (first, end), aligned in zip(offsets, scored.tolist(), strict=True):
            if aligned not in efforts:
                efforts[aligned] = Effort(count, count - aligned, aligned)
            yield ranked[first:end][:k], efforts[aligned]


def _best_hits(scorer: Scorer, batch: Sequence[Candidate], limit: float) -> Hits:
    """Return one hit for each candidate that is within the limit: its best span, or all of it."""
    if isinstance(scorer, Locator):
        hits = scorer.locate(batch, limit)
        best = np.full(len(batch), np.inf)
        np.minimum.at(best, hits.candidates, hits.distances)
        tied = np.flatnonzero(hits.distances == best[hits.candidates])
        return hits.taken(tied[np.unique(hits.candidates[tied], return_index=True)[1]])
    distances = one_each(scorer.score(batch, limit), len(batch), scorer, "score")
    lengths = np.array([len(candidate.frames) for candidate in batch])
    return Hits(np.arange(len(batch)), np.zeros_like(lengths), lengths, distances).within(limit)


def prune(
    scorer: Scorer, candidates: Iterable[Candidate], limit: float, visit: Visit, *, first_batch: int = _BATCH
) -> Effort:
    """Visit, lowest bound first, every candidate whose bound is within the limit as it tightens.

    Batches double from `first_batch`. Long candidates need a small one, since the first has no limit yet.
    """
    fetched = scored = 0
    for block in _blocks(candidates):
        if limit == math.inf and len(block) <= first_batch:
            bounds: Floats = np.zeros(len(block))  # One batch scores them all, whatever their bounds.
        else:
            bounds = one_each(scorer.bound(block), len(block), scorer, "bound")
        order = np.argsort(bounds, kind="stable")
        while len(order):
            size = min(first_batch + scored, _BATCH)
            batch, order = order[:size], order[size:]
            batch = batch[bounds[batch] <= limit]
            if not len(batch):
                break
            limit = visit(fetched + batch, [block[position] for position in batch.tolist()], limit)
            scored += len(batch)
        fetched += len(block)
    return Effort(fetched, fetched - scored, scored)


def distance_limit(scorer: Scorer | None, max_distance: MaxDistance) -> float:
    """Return the number that a `max_distance=` argument stands for."""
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


def one_each(answer: Floats, count: int, scorer: Scorer, method: str) -> Floats:
    """Check that a plugin's `method` gave a number for each of `count` candidates."""
    values = np.asarray(answer, np.float64)
    if values.shape != (count,) or np.isnan(values).any():
        found = "NaN" if values.shape == (count,) else f"shape {values.shape}"
        raise UsageError(
            f"{type(scorer).__name__}.{method} gave {found}; expected one number for each of {count} "
            "candidates: run seqindex.testing.check_reranker on it"
        )
    return values
