"""The conformance suite for rerankers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqindex.base.types import Floats, Frames
from seqindex.reranking.contract import Candidate, Context, Locator, Reranker, Scorer
from seqindex.reranking.in_memory import candidates_of, context_of
from seqindex.reranking.registry import resolve
from seqindex.testing.promises import require, run_checks

_DIMS = 6
_PLANTED = 3


def check_reranker(reranker: str | Reranker) -> None:
    """Raise `AssertionError`, naming the promise, unless the reranker keeps all those of the contract.

    Every array that it is given is read-only.
    """
    trial = _Trial.of(resolve(reranker))
    checks = [
        _finds_a_planted_match,
        _is_deterministic,
        _ignores_batching,
        _abandons_only_past_the_limit,
        _bounds_from_below,
        _locates_its_best_span,
        _slides_as_it_scores,
        _scores_many_queries_as_it_scores_one,
        _has_a_proxy_that_locates_a_planted_match,
        _copes_with_constant_and_short_input,
    ]
    run_checks(trial.reranker, trial, checks)


@dataclass(frozen=True)
class _Trial:
    reranker: Reranker
    context: Context
    query: Frames
    candidates: list[Candidate]
    """Unrelated sequences, a slightly noisy copy of the query at `_PLANTED`, and last an exact copy."""

    @classmethod
    def of(cls, reranker: Reranker) -> "_Trial":
        random = np.random.default_rng(0)
        query, *others = (_sequence(random, length) for length in (100, 100, 80, 120, 100, 64, 111, 100))
        others.insert(_PLANTED, _frozen(query + random.normal(0, 0.02, query.shape)))
        context = context_of(reranker, others)
        return cls(reranker, context, query, candidates_of(reranker, [*others, query], context))

    def scorer(self) -> Scorer:
        return self.reranker.prepare(self.query, self.context)


def _sequence(random: np.random.Generator, length: int) -> Frames:
    """Make noisy waves with their own level, spread and pitch, so that any fair measure tells them apart."""
    phases = np.cumsum(random.uniform(0.1, 1.2, _DIMS) + random.normal(0, 0.3, (length, _DIMS)), axis=0)
    waves = np.sin(phases) * random.uniform(0.5, 2, _DIMS) + random.normal(0, 0.3, (length, _DIMS))
    return _frozen(waves + random.normal(0, 1, _DIMS))


def _frozen(values: Floats, dtype: type = np.float32) -> Frames:
    frames: Frames = values.astype(dtype)
    frames.flags.writeable = False
    return frames


def _distances(scorer: Scorer, candidates: Sequence[Candidate], limit: float = np.inf) -> Floats:
    distances = np.asarray(scorer.score(candidates, limit), np.float64)
    require(
        distances.shape == (len(candidates),), f"{len(candidates)} candidates gave shape {distances.shape}"
    )
    require(not np.isnan(distances).any(), f"a distance is NaN: {distances}")
    return distances


def _finds_a_planted_match(trial: _Trial) -> None:
    distances = _distances(trial.scorer(), trial.candidates[:-1])
    first = (np.delete(distances, _PLANTED) > distances[_PLANTED]).all()
    require(first, f"candidate {_PLANTED} is a copy of the query, but the distances are {distances}")


def _is_deterministic(trial: _Trial) -> None:
    scorer, again = trial.scorer(), _Trial.of(trial.reranker)
    first = _distances(scorer, trial.candidates)
    for second in _distances(scorer, trial.candidates), _distances(again.scorer(), again.candidates):
        require((first == second).all(), f"the distances were {first}, then {second}")


def _ignores_batching(trial: _Trial) -> None:
    scorer = trial.scorer()
    together = _distances(scorer, trial.candidates)
    alone = np.concatenate([_distances(scorer, [candidate]) for candidate in trial.candidates])
    backwards = _distances(scorer, trial.candidates[::-1])[::-1]
    for other in alone, backwards:
        require(np.allclose(together, other, 1e-5, 1e-6), f"one batch gave {together}, others {other}")


def _abandons_only_past_the_limit(trial: _Trial) -> None:
    scorer = trial.scorer()
    full = _distances(scorer, trial.candidates)
    for limit in np.sort(full)[[0, 1, len(full) // 2]]:
        limited = _distances(scorer, trial.candidates, float(limit))
        right = np.where(full <= limit, limited == full, limited > limit)
        require(right.all(), f"a limit of {limit} turned {full} into {limited}")


def _bounds_from_below(trial: _Trial) -> None:
    _check_bounds(trial.scorer(), trial.candidates)


def _check_bounds(scorer: Scorer, candidates: Sequence[Candidate]) -> None:
    bounds, distances = np.asarray(scorer.bound(candidates)), _distances(scorer, candidates)
    holds = bounds.shape == distances.shape and (bounds <= distances).all()
    require(holds, f"the bounds are {bounds}, for distances of {distances}")


def _locates_its_best_span(trial: _Trial) -> None:
    scorer = trial.scorer()
    if not isinstance(scorer, Locator):
        return
    hits = scorer.locate(trial.candidates, np.inf)
    lengths = np.array([len(candidate.frames) for candidate in trial.candidates])
    spans = hits.end_frames - hits.start_frames
    require(
        ((hits.start_frames >= 0) & (hits.end_frames <= lengths[hits.candidates])).all(), "a span is outside"
    )
    require(
        ((spans > 0) & (spans <= scorer.reach_frames)).all(), "a span is empty or longer than reach_frames"
    )
    best = np.full(len(lengths), np.inf)
    np.minimum.at(best, hits.candidates, hits.distances)
    distances = _distances(scorer, trial.candidates)
    require((best == distances).all(), f"the best spans have {best}, but score gave {distances}")


def _slides_as_it_scores(trial: _Trial) -> None:
    scorer, length = trial.scorer(), len(trial.query)
    if type(scorer).slide is Scorer.slide:
        return
    longest = max(trial.candidates, key=lambda candidate: len(candidate.frames))
    own, expected = scorer.slide(longest, length, np.inf), Scorer.slide(scorer, longest, length, np.inf)
    require(np.allclose(own, expected, 1e-5, 1e-6), f"slide gave {own}, but the windows score {expected}")


def _scores_many_queries_as_it_scores_one(trial: _Trial) -> None:
    if prepared := trial.reranker.prepare_candidates([candidate.frames for candidate in trial.candidates]):
        together = prepared.score([trial.query] * 2, len(trial.candidates), np.inf)[0]
        alone = _distances(trial.scorer(), trial.candidates)
        require(np.allclose(together, alone, 1e-5, 1e-6), f"the set gave {together}, but score gave {alone}")


def _has_a_proxy_that_locates_a_planted_match(trial: _Trial) -> None:
    if proxy := trial.reranker.proxy:
        scorer = proxy.prepare(trial.query, Context())
        require(isinstance(scorer, Locator), f"{proxy!r} does not locate spans")
        require(_distances(scorer, trial.candidates[:-1]).argmin() == _PLANTED, f"{proxy!r} prefers another")


def _copes_with_constant_and_short_input(trial: _Trial) -> None:
    odd = [_frozen(np.zeros((50, _DIMS))), _frozen(np.full((50, _DIMS), 3.0), np.float64)]
    odd += [trial.query[:1], trial.query[:2], _frozen(trial.query[:7], np.float64), trial.query]
    for context in trial.context, context_of(trial.reranker, odd[:1]):
        candidates = candidates_of(trial.reranker, odd, context)
        for query in odd:
            _check_bounds(trial.reranker.prepare(query, context), candidates)
