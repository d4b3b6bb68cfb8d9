"""Vector quantisation by the algorithm of Linde, Buzo and Gray, and histograms over its codebook."""

from collections.abc import Sequence

import numpy as np

from seqindex.base.types import Floats, Frames
from seqindex.kernels.kmeans import assign, cell_sums, kmeans

_TRAINING_FRAMES = 8192
_ROUNDS = 8


def train_codebook(frames: Frames, levels: int) -> Floats:
    """Return `(levels, dims)` codewords. From the mean on, it splits the worst cells and runs k-means."""
    frames = subsample(frames, _TRAINING_FRAMES)
    codebook: Floats = frames.mean(0, keepdims=True)
    while len(codebook) < levels:
        cells = assign(frames, codebook)
        errors = cell_sums(cells, (frames - codebook[cells]) ** 2, len(codebook))
        worst = np.argsort(-errors.sum(1), kind="stable")[: levels - len(codebook)]
        nudges = 0.01 * np.sqrt(errors[worst] / len(frames), dtype=codebook.dtype)
        codebook = np.concatenate([codebook, codebook[worst] + nudges])
        codebook[worst] -= nudges
        codebook = kmeans(frames, codebook, _ROUNDS)
    return codebook


def histograms(spans: Sequence[Frames], codebook: Floats) -> Floats:
    """Return, for each span, the share of its frames that is nearest to each codeword."""
    lengths, levels = np.array([len(span) for span in spans]), len(codebook)
    bins = assign(np.concatenate(spans), codebook) + levels * np.arange(len(spans)).repeat(lengths)
    shares: Floats = np.bincount(bins, minlength=levels * len(spans)).reshape(-1, levels) / lengths[:, None]
    return shares


def subsample(frames: Frames, max_frames: int) -> Frames:
    """Return at most `max_frames` frames, evenly spaced."""
    return np.ascontiguousarray(frames[:: -(-len(frames) // max_frames)])
