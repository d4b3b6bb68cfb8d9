"""Hidden Markov models with Gaussian mixtures: trained by hmmlearn, kept as arrays, and scored in batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from hmmlearn.base import ConvergenceMonitor
from hmmlearn.hmm import GMMHMM

from seqindex.arrays import Floats, Frames, Ints, Model
from seqindex.jit import kernel
from seqindex_plugins.mixtures import VARIANCE_FLOOR, fit_mixture

PARAMETERS = ("startprob_", "transmat_", "weights_", "means_", "covars_")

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
    """A model of standardised frames. The priors keep it finite, however few or constant they are."""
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
    return {name: getattr(model, name) for name in PARAMETERS}


def log_likelihoods(model: Model, sequences: Sequence[Frames]) -> Floats:
    """What hmmlearn's `score` gives for each sequence, without its cost for each call."""
    frames = np.concatenate(sequences, dtype=np.float64)
    means, variances = (model[name].reshape(-1, frames.shape[1]) for name in ("means_", "covars_"))
    constants = (
        np.log(model["weights_"].ravel()) - (np.log(2 * np.pi * variances) + means**2 / variances).sum(1) / 2
    )
    logs = (means / variances) @ frames.T - (0.5 / variances) @ (frames**2).T + constants[:, None]
    peaks = logs.max(0)
    emissions = np.exp(logs - peaks).reshape(*model["weights_"].shape, -1).sum(1)
    borders = np.cumsum([0, *map(len, sequences)])
    scales = _forward(model["startprob_"].copy(), model["transmat_"].copy(), emissions, borders)
    totals: Floats = np.add.reduceat(np.log(scales) + peaks, borders[:-1])
    return totals


@kernel
def _forward(starts: Floats, transitions: Floats, emissions: Floats, borders: Ints) -> Floats:
    """The likelihood of each frame, given those before it. The priors keep every transition above 0."""
    scales = np.zeros(emissions.shape[1])
    expected, seen = np.zeros(len(starts)), np.zeros(len(starts))
    for sequence in range(len(borders) - 1):
        for t in range(borders[sequence], borders[sequence + 1]):
            for state in range(len(starts)):
                seen[state] = (starts if t == borders[sequence] else expected)[state] * emissions[state, t]
                scales[t] += seen[state]
            for state in range(len(starts)):
                expected[state] = 0
                for before in range(len(starts)):
                    expected[state] += seen[before] / scales[t] * transitions[before, state]
    return scales
