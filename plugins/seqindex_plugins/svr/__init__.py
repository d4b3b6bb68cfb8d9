"""`svr`: cross-prediction by support vector regression (Tavenard, Amsaleg and Gravier, section 3.1).

A sequence is modelled by one SVR a dimension, which predicts each value from its neighbours in time. The
distance is the root mean square error of one sequence's model on the other, on standardised frames.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from seqindex import UsageError, reranker
from seqindex.descriptors.linear import mean_and_deviation
from seqindex.plugin import Candidate, Context, Floats, Frames, Model, Reranker, Scorer
from seqindex_plugins.svr import regression
from seqindex_plugins.svr.regression import Settings

_TUNED = {"default": (8, 0.3), "tavenard": (60, 0.08)}
"""These are the default neighbours and RBF gamma of the feature sets that they were tuned on."""
_NEIGHBOURS = 20
_QUERY_MODEL_FRAMES = 1000  # Fitting is quadratic or worse, so a longer query is modelled in parts.


@dataclass(frozen=True, kw_only=True)
class Svr(Reranker):
    """The error with which support vector regressions of one sequence predict the other (Tavenard et al.)."""

    prefilter: ClassVar[str] = "both"
    version: ClassVar[int | str] = 1

    direction: Literal["candidate-predicts-query", "query-predicts-candidate", "mean", "min"] = (
        "candidate-predicts-query"
    )
    kernel: Literal["rbf", "linear", "poly", "sigmoid"] = "rbf"
    neighbours: int | None = None
    """This is the paper's H, of which half come before the predicted frame. None chooses by the features."""
    gamma: float | None = None
    """This is the scale inside the kernel. None chooses by the features."""
    degree: int = 2
    """The `poly` kernel is `(gamma * x.y + 1) ** degree`."""
    offset: float = -1.0
    """The `sigmoid` kernel is `tanh(gamma * x.y + offset)`."""
    c: float = 2.0
    epsilon: float = 0.5
    tolerance: float = 0.005
    """The paper's second epsilon."""

    def __post_init__(self) -> None:
        for option, valid, expected in [
            ("neighbours", self.neighbours in (None, *range(2, 1001, 2)), "an even number from 2 to 1000"),
            ("gamma", self.gamma is None or 0 < self.gamma < math.inf, "a number above 0"),
            ("degree", 1 <= self.degree <= 8, "1 to 8"),
            ("offset", math.isfinite(self.offset), "a finite number"),
            ("c", 0 < self.c < math.inf, "a number above 0"),
            ("epsilon", 0 <= self.epsilon < math.inf, "0 or more"),
            ("tolerance", 0 < self.tolerance < math.inf, "a number above 0"),
        ]:
            if not valid:
                raise UsageError(f"svr's {option} is {getattr(self, option)}; expected {expected}")

    @property
    def model_key(self) -> str:
        return repr(replace(self, direction="mean"))

    def fit_corpus(self, sample: Sequence[Frames], context: Context) -> Model:
        mean, deviation = mean_and_deviation(np.concatenate(sample))
        return {"mean": mean, "deviation": deviation}

    def fit_chunk(self, frames: Frames, context: Context) -> Model:
        settings = self.settings(context)
        return regression.fit(regression.series(frames, context.model, settings), settings)

    @property
    def proxy(self) -> Reranker:
        return reranker("dtw")

    def prepare(self, query: Frames, context: Context) -> Scorer:
        return _Scorer(query, self.direction, self.settings(context), context.model)

    def settings(self, context: Context) -> Settings:
        """Return the options, with the defaults for these features in place of None."""
        tuned_neighbours, tuned_gamma = _TUNED.get(context.features, (_NEIGHBOURS, 1 / _NEIGHBOURS))
        neighbours = self.neighbours or tuned_neighbours
        is_tuned = self.kernel == "rbf" and neighbours == tuned_neighbours
        gamma = self.gamma or (tuned_gamma if is_tuned else 1 / neighbours)
        offset = self.offset if self.kernel == "sigmoid" else 1.0
        return Settings(
            self.kernel, neighbours, gamma, self.degree, offset, self.c, self.epsilon, self.tolerance
        )


class _Modelled(NamedTuple):
    """A chunk of a candidate, or a part of the query."""

    start_frame: int
    series: Floats
    model: Model


@dataclass
class _Scorer(Scorer):
    query: Frames
    direction: str
    settings: Settings
    scaling: Model

    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        return np.array([self._distance(candidate, limit) for candidate in candidates])

    def _distance(self, candidate: Candidate, limit: float) -> float:
        if self.direction == "candidate-predicts-query":
            return self._query_error(candidate, limit)
        if self.direction == "query-predicts-candidate":
            return self._candidate_error(candidate, limit)
        if self.direction == "min":
            error = self._query_error(candidate, limit)
            return min(error, self._candidate_error(candidate, min(error, limit)))
        error = self._query_error(candidate, 2 * limit)
        return error if error == math.inf else (error + self._candidate_error(candidate, 2 * limit)) / 2

    def _query_error(self, candidate: Candidate, limit: float) -> float:
        parts = [
            _Modelled(chunk.start_frame, self._series(chunk.frames), chunk.model)
            for chunk in candidate.chunks()
        ]
        return self._error(parts, len(candidate.frames), self._query_series, limit)

    def _candidate_error(self, candidate: Candidate, limit: float) -> float:
        return self._error(self._query_parts, len(self.query), self._series(candidate.frames), limit)

    def _error(self, parts: Sequence[_Modelled], modelled_frames: int, target: Floats, limit: float) -> float:
        """Lay the target evenly over the modelled sequence, and let each part predict what falls on it.

        A target under half as long could lie anywhere in it, and gets the part that predicts it best.
        """
        dims, frames = len(target), target.shape[1] - self.settings.neighbours
        if len(parts) > 1 and modelled_frames > 2 * frames:
            return min(self._error([part], modelled_frames, target, limit) for part in parts)
        offsets = [0, *(start * frames // modelled_frames for start, _, _ in parts[1:]), frames]
        ceiling, total = limit * limit * dims * frames * (1 + 1e-9), 0.0
        for (_, series, model), start, end in zip(parts, offsets, offsets[1:], strict=False):
            stretch = target[:, start : end + self.settings.neighbours]
            total += regression.squared_error(model, series, stretch, self.settings, ceiling - total)
            if total > ceiling:
                return math.inf
        return math.sqrt(total / (dims * frames))

    def _series(self, frames: Frames) -> Floats:
        return regression.series(frames, self.scaling, self.settings)

    @cached_property
    def _query_series(self) -> Floats:
        return self._series(self.query)

    @cached_property
    def _query_parts(self) -> list[_Modelled]:
        size = math.ceil(len(self.query) / math.ceil(len(self.query) / _QUERY_MODEL_FRAMES))
        parts = {
            start: self._series(self.query[start : start + size]) for start in range(0, len(self.query), size)
        }
        return [
            _Modelled(start, series, regression.fit(series, self.settings)) for start, series in parts.items()
        ]
