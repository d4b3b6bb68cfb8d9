"""The likelihood ratio test: section 3.2 of Helén and Lahti, "Query by Example Methods for Audio Signals".

The paper joins the two sounds and calls them similar if n components fit better than 2n. Taken
literally that hardly happens, as the larger model contains the smaller. Nor is a charge for the extra
parameters enough: n components fitted to the pair just share themselves out between two unlike sounds.

So here the n components are fitted to one sound and have to explain both, each sound taking its turn.
The 2n are n for each sound, and pay for the extra ones by minimum description length.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from seqindex import UsageError
from seqindex.descriptors.codebook import subsample
from seqindex.descriptors.scaling import fit_scaling, scaled
from seqindex.plugin import Candidate, Context, Floats, Frames, Model, Reranker, Role, Scorer
from seqindex_plugins.gmm import DIMS, Mixture, fit_mixture

_MAX_COMPONENTS = 64
_MDL_COMPONENTS = range(1, 9)
_MAX_FRAMES = 500


@dataclass(frozen=True, kw_only=True)
class Lrt(Reranker):
    """One Gaussian mixture for both sounds against one for each (Helén and Lahti).

    The distance is the log-likelihood that a second mixture gains, for each frame. Sounds are similar up
    to `penalty` times the cost of describing it. "mdl" chooses the number of `components` on the example.
    """

    components: int | Literal["mdl"] = 4
    penalty: float = 1.0

    reads: ClassVar[Role] = "timbre"
    version: ClassVar[int | str] = 1
    prefilter: ClassVar[str] = "both"

    def __post_init__(self) -> None:
        if self.components != "mdl" and not 1 <= self.components <= _MAX_COMPONENTS:
            raise UsageError(
                f"lrt's components is {self.components}; expected 1 to {_MAX_COMPONENTS}, or mdl"
            )
        if not 0 <= self.penalty < math.inf:
            raise UsageError(f"lrt's penalty is {self.penalty}; expected a number from 0 up")

    @property
    def model_key(self) -> str:
        return "lrt"

    def fit_corpus(self, sample: Sequence[Frames], context: Context) -> Model:
        return fit_scaling(sample, context.has_timbre, context.labels, dims=DIMS)

    def prepare(self, query: Frames, context: Context) -> Scorer:
        [example] = _frames([query], context)
        mixture = (
            shortest_description(example)
            if self.components == "mdl"
            else fit_mixture(example, self.components)
        )
        return _Scorer(example, mixture, mixture.log_likelihood(example), self.penalty, context)


def shortest_description(frames: Frames) -> Mixture:
    """Return the mixture with the minimum description length, counting that of the frames."""
    mixtures = [fit_mixture(frames, components) for components in _MDL_COMPONENTS]
    return min(mixtures, key=lambda mixture: _cost(mixture, len(frames)) - mixture.log_likelihood(frames))


@dataclass(frozen=True)
class _Scorer(Scorer):
    example: Frames
    mixture: Mixture
    log_likelihood: float
    penalty: float
    context: Context

    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        spans = _frames([candidate.frames for candidate in candidates], self.context)
        return np.array([self._gain(span) for span in spans])

    def threshold(self) -> float:
        frames = 2 * len(self.example)
        return self.penalty * _cost(self.mixture, frames) / frames

    def _gain(self, frames: Frames) -> float:
        """Return the mean gain of a frame over both turns. Each sound counts as half, whatever its length."""
        own = fit_mixture(frames, len(self.mixture.weights))
        theirs = (own.log_likelihood(frames) - self.mixture.log_likelihood(frames)) / len(frames)
        ours = (self.log_likelihood - own.log_likelihood(self.example)) / len(self.example)
        return (theirs + ours) / 4


def _frames(spans: Sequence[Frames], context: Context) -> list[Frames]:
    return [subsample(span, _MAX_FRAMES) for span in scaled(spans, context.has_timbre, context.model)]


def _cost(mixture: Mixture, frames: int) -> float:
    """Return the nats that it takes to state a mixture as finely as that many frames can determine it."""
    return (sum(part.size for part in mixture) - 1) / 2 * math.log(frames)
