"""Scoring sequences in batches under a hidden Markov model with Gaussian mixtures."""

from collections.abc import Sequence

import numpy as np

from seqindex.kernels.jit import kernel
from seqindex.plugin import Floats, Frames, Ints, Model


def log_likelihoods(model: Model, sequences: Sequence[Frames]) -> Floats:
    """Return what hmmlearn's `score` gives for each sequence, without its cost for each call."""
    frames = np.concatenate(sequences, dtype=np.float64)
    means, variances = (model[name].reshape(-1, frames.shape[1]) for name in ("means_", "covars_"))
    constants = (
        np.log(model["weights_"].ravel()) - (np.log(2 * np.pi * variances) + means**2 / variances).sum(1) / 2
    )
    logs = (means / variances) @ frames.T - (0.5 / variances) @ (frames**2).T + constants[:, None]
    peaks = logs.max(0)
    emissions = np.exp(logs - peaks).reshape(*model["weights_"].shape, -1).sum(1)
    offsets = np.cumsum([0, *map(len, sequences)])
    scales = _forward(model["startprob_"].copy(), model["transmat_"].copy(), emissions, offsets)
    totals: Floats = np.add.reduceat(np.log(scales) + peaks, offsets[:-1])
    return totals


@kernel
def _forward(starts: Floats, transitions: Floats, emissions: Floats, offsets: Ints) -> Floats:
    """Return each frame's likelihood, given those before it. The priors keep every transition above 0."""
    scales = np.zeros(emissions.shape[1])
    expected, seen = np.zeros(len(starts)), np.zeros(len(starts))
    for sequence in range(len(offsets) - 1):
        for t in range(offsets[sequence], offsets[sequence + 1]):
            for state in range(len(starts)):
                seen[state] = (starts if t == offsets[sequence] else expected)[state] * emissions[state, t]
                scales[t] += seen[state]
            for state in range(len(starts)):
                expected[state] = 0
                for before in range(len(starts)):
                    expected[state] += seen[before] / scales[t] * transitions[before, state]
    return scales
