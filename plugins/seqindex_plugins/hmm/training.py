"""Training a hidden Markov model with hmmlearn, which takes a second to import."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from hmmlearn.base import ConvergenceMonitor
from hmmlearn.hmm import GMMHMM

from seqindex.plugin import Frames, Model
from seqindex_plugins.gmm import VARIANCE_FLOOR, fit_mixture

_PARAMETERS = ("startprob_", "transmat_", "weights_", "means_", "covars_")

_ROUNDS = 4


class _Started(GMMHMM):  # type: ignore[misc]
    """Trains from the parameters that it was given. hmmlearn's own start is slow and cannot be repeated."""

    def _init(self, *_: Any) -> None:
        pass


class _Quiet(ConvergenceMonitor):  # type: ignore[misc]
    """With priors the likelihood may fall in a round, which hmmlearn would log as a fault."""

    converged = False

    def report(self, _: float) -> None:
        pass


def train(sequences: Sequence[Frames], states: int, densities: int) -> Model:
    """Fit a model to standardised frames. The priors keep it finite, however few or constant they are."""
    frames = np.concatenate(sequences, dtype=np.float64)
    model = _Started(
        states,
        densities,
        covariance_type="diag",
        n_iter=_ROUNDS,
        startprob_prior=2,
        transmat_prior=1.1,
        weights_prior=2,
        means_prior=frames.mean(0),
        means_weight=0.01,
        covars_prior=-1,
        covars_weight=0.5,
    )
    model.monitor_ = _Quiet(0, _ROUNDS, verbose=False)
    mixture = fit_mixture(frames, states * densities)
    model.n_features = frames.shape[1]
    model.startprob_ = np.full(states, 1 / states)
    model.transmat_ = (np.eye(states) + 1 / states) / 2
    model.weights_ = np.full((states, densities), 1 / densities)
    model.means_ = mixture.means.reshape(states, densities, -1)
    model.covars_ = mixture.variances.reshape(states, densities, -1)
    model.fit(frames, [len(sequence) for sequence in sequences])
    model.covars_ += VARIANCE_FLOOR
    return {name: getattr(model, name) for name in _PARAMETERS}
