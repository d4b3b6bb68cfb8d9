"""Hidden Markov models: section 3.1 of Helén and Lahti, "Query by Example Methods for Audio Signals"."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from seqindex import UsageError
from seqindex.base.extras import import_extra
from seqindex.descriptors.scaling import fit_scaling, scaled
from seqindex.descriptors.silence import informative
from seqindex.plugin import Candidate, Context, Floats, Frames, Model, Reranker, Role, Scorer
from seqindex_plugins.gmm import DIMS
from seqindex_plugins.hmm.forward import log_likelihoods

_BACKGROUND_CHUNKS = 256
_BACKGROUND_FRAMES = 40
_MAX_OPTION = 32


@dataclass(frozen=True, kw_only=True)
class Hmm(Reranker):
    """A hidden Markov model of the example against one of the whole corpus (Helén and Lahti).

    The distance is the log-likelihood under the background less that under the example, for each frame.
    Sounds are similar up to 0. The example is also trained on `copies` of itself with Gaussian noise,
    whose deviation is `noise` times that of the corpus.
    """

    states: int = 5
    densities: int = 2
    copies: int = 0
    noise: float = 0.5

    reads: ClassVar[Role] = "timbre"
    version: ClassVar[int | str] = 1
    prefilter: ClassVar[str] = "both"

    def __post_init__(self) -> None:
        for option, minimum in ("states", 1), ("densities", 1), ("copies", 0):
            if not minimum <= getattr(self, option) <= _MAX_OPTION:
                raise UsageError(
                    f"hmm's {option} is {getattr(self, option)}; expected {minimum} to {_MAX_OPTION}"
                )
        if not 0 <= self.noise < math.inf:
            raise UsageError(f"hmm's noise is {self.noise}; expected a number from 0 up")

    @property
    def model_key(self) -> str:
        return f"hmm(states={self.states}, densities={self.densities})"

    def fit_corpus(self, sample: Sequence[Frames], context: Context) -> Model:
        scaling = fit_scaling(sample, context.has_timbre, context.labels, dims=DIMS)
        sample, _ = informative(sample, context.has_timbre)
        random, stretches = np.random.default_rng(0), []
        for pick in random.permutation(len(sample))[:_BACKGROUND_CHUNKS]:
            [frames] = scaled([sample[pick]], context.has_timbre, scaling)
            start = random.integers(max(len(frames) - _BACKGROUND_FRAMES, 0) + 1)
            stretches.append(frames[start : start + _BACKGROUND_FRAMES])
        return {**scaling, **self._train(stretches)}

    def prepare(self, query: Frames, context: Context) -> Scorer:
        [example] = scaled([query], context.has_timbre, context.model)
        noises = np.random.default_rng(0).normal(0, self.noise, (self.copies, *example.shape))
        return _Scorer(self._train([example, *(example + noises)]), context)

    def _train(self, sequences: Sequence[Frames]) -> Model:
        import_extra("hmmlearn", extra="hmm")
        from seqindex_plugins.hmm.training import train  # Listing the rerankers does without hmmlearn.

        return train(sequences, self.states, self.densities)


@dataclass(frozen=True)
class _Scorer(Scorer):
    example: Model
    context: Context

    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        background = self.context.model
        spans = scaled([candidate.frames for candidate in candidates], self.context.has_timbre, background)
        ratios = log_likelihoods(background, spans) - log_likelihoods(self.example, spans)
        distances: Floats = ratios / [len(span) for span in spans]
        return distances

    def threshold(self) -> float:
        return 0.0
