"""What the DTW rerankers do to frames before they compare them."""

import numpy as np

from seqindex.kernels.jit import internal_kernel, kernel
from seqindex.plugin import Floats, Frames, Ints

_FLAT = 1e-15
"""A deviation that is this small a share of the level is rounding, so the values count as constant."""


def unit_frames(frames: Frames) -> Frames:
    """Scale each frame to length 1, so that half the squared distance of two is their cosine distance.

    A frame of zeros has no direction, and gets one of its own in an extra dimension.
    """
    lengths = np.sqrt(np.einsum("fd,fd->f", frames, frames, dtype=np.float64))[:, None]
    return np.hstack([frames / np.where(lengths, lengths, 1), lengths == 0])


def z_scores(frames: Frames, offsets: Ints | None = None) -> Frames:
    """Give each dimension mean 0 and deviation 1, in each of the sequences that `offsets` delimit."""
    return _z_scores(np.array(frames, np.float64), np.array([0, len(frames)]) if offsets is None else offsets)


@kernel
def _z_scores(frames: Frames, offsets: Ints) -> Frames:
    for sequence in range(len(offsets) - 1):
        for dim in range(frames.shape[1]):
            values = frames[offsets[sequence] : offsets[sequence + 1], dim]
            origin, total, squares = values[0], 0.0, 0.0
            for value in values:
                total += value - origin
                squares += (value - origin) ** 2
            mean, gain = _mean_and_gain(origin, total, squares, len(values))
            for at in range(len(values)):
                values[at] = (values[at] - mean) * gain
    return frames


@kernel
def window_statistics(columns: Floats, length: int) -> tuple[Floats, Floats]:
    """Return the mean and the inverse deviation of every window in each row of `(dims, frames)`.

    A running sum would lose the precision of every window after a spike. Here each window is the end of one
    block and the start of the next, and only its own values are summed, relative to one of them.
    """
    dims, windows = len(columns), columns.shape[1] - length + 1
    means, gains = np.empty((dims, windows)), np.empty((dims, windows))
    # Indices that are unsigned cannot count from the end, which makes them quicker.
    size, count, one = np.uint64(length), np.uint64(windows), np.uint64(1)
    for dim in range(dims):
        values, totals, squares = columns[dim], means[dim], gains[dim]
        for first in range(np.uint64(0), count, size):
            last, end = first + size - one, min(first + size, count)
            origin, total, square = values[last], 0.0, 0.0
            for back in range(size):
                value = values[last - back] - origin
                total, square = total + value, square + value * value
                if last - back < end:
                    totals[last - back], squares[last - back] = total, square
            total = square = 0.0
            for start in range(first + one, end):
                value = values[start + size - one] - origin
                total, square = total + value, square + value * value
                totals[start] += total
                squares[start] += square
            for start in range(first, end):
                totals[start], squares[start] = _mean_and_gain(origin, totals[start], squares[start], length)
    return means, gains


@internal_kernel
def _mean_and_gain(origin: float, total: float, squares: float, count: int) -> tuple[float, float]:
    """Constant values get a gain of 0, which puts them as far from any query as STUMPY does."""
    mean = total / count
    variance = squares / count - mean * mean
    gain = 1 / np.sqrt(variance)
    return origin + mean, gain if variance > (_FLAT * origin) ** 2 else 0.0
