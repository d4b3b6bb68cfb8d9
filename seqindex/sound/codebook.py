"""Vector quantisation by the algorithm of Linde, Buzo and Gray, and histograms over its codebook."""

from collections.abc import Sequence

import numpy as np

from seqindex.arrays import Floats, Frames, Ints

_TRAINING_FRAMES = 8192
_ROUNDS = 8


def train_codebook(frames: Frames, levels: int) -> Floats:
    """`(levels, dims)` codewords: from the mean, split the worst cells in two and settle, until enough."""
    frames = thinned(frames, _TRAINING_FRAMES)
    codebook: Floats = frames.mean(0, keepdims=True)
    while len(codebook) < levels:
        cells = quantise(frames, codebook)
        errors = _sums(cells, (frames - codebook[cells]) ** 2, len(codebook))
        worst = np.argsort(-errors.sum(1), kind="stable")[: levels - len(codebook)]
        nudges = 0.01 * np.sqrt(errors[worst] / len(frames))
        codebook = np.concatenate([codebook, codebook[worst] + nudges])
        codebook[worst] -= nudges
        for _ in range(_ROUNDS):
            cells = quantise(frames, codebook)
            counts = np.bincount(cells, minlength=len(codebook))[:, None]
            np.divide(_sums(cells, frames, len(codebook)), counts, out=codebook, where=counts > 0)
    return codebook


def quantise(frames: Frames, codebook: Floats) -> Ints:
    """The nearest codeword of each frame."""
    nearness = frames @ codebook.T
    nearness -= (codebook**2).sum(1) / 2
    cells: Ints = nearness.argmax(1)
    return cells


def histograms(spans: Sequence[Frames], codebook: Floats) -> Floats:
    """For each span, the share of its frames that is nearest to each codeword."""
    counts = [np.bincount(quantise(span, codebook), minlength=len(codebook)) for span in spans]
    shares: Floats = np.divide(counts, [[len(span)] for span in spans])
    return shares


def thinned(frames: Frames, most: int) -> Frames:
    """At most `most` frames, evenly spaced."""
    return np.ascontiguousarray(frames[:: -(-len(frames) // most)])


def _sums(cells: Ints, values: Floats, levels: int) -> Floats:
    sums: Floats = np.eye(levels, dtype=values.dtype)[cells].T @ values
    return sums
