"""The z-normalised Euclidean distance of every window, through the FFT, as in Mueen's MASS."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seqindex.kernels.jit import kernel
from seqindex.plugin import Floats, Frames

MIN_FRAMES = 100
"""For a shorter query it is quicker to sum the distances directly."""

_FFT_ERROR = 1e-15
"""The most that a product through the FFT is out, as a share of the product of the two norms."""
_TOLERANCE = 1e-8


class Mass:
    def __init__(self, query: Frames) -> None:
        """`query` is z-normalised."""
        self._columns = np.ascontiguousarray(query.T)
        self._size = 1 << (3 * len(query)).bit_length()
        self._spectra = np.fft.rfft(self._columns, self._size).conj()[:, None]

    def distances(self, columns: Floats, means: Floats, gains: Floats) -> Floats:
        """`columns` is `(dims, frames)`, and the others are its `window_statistics`."""
        (dims, windows), step = means.shape, self._size - self._columns.shape[1] + 1
        centres = columns.mean(axis=1)
        padded = np.zeros((dims, (windows - 1) // step * step + self._size))
        np.subtract(columns, centres[:, None], out=padded[:, : columns.shape[1]])
        spectra = np.fft.rfft(sliding_window_view(padded, self._size, axis=1)[:, ::step])
        spectra *= self._spectra
        errors = _FFT_ERROR * np.sqrt(np.vecdot(padded, padded) * self._columns.shape[1])
        return _distances(self._columns, columns, means, gains, np.fft.irfft(spectra), centres, errors)


@kernel
def _distances(
    query: Floats,
    columns: Floats,
    means: Floats,
    gains: Floats,
    products: Floats,
    centres: Floats,
    errors: Floats,
) -> Floats:
    """A distance that the FFT's rounding could spoil, as in a copy or beside a spike, is summed directly."""
    (dims, rows), windows = query.shape, means.shape[1]
    squares, doubts, step = np.zeros(windows), np.zeros(windows), products.shape[2] - rows + 1
    for dim in range(dims):
        total = energy = 0.0
        for value in query[dim]:
            total, energy = total + value, energy + value * value
        centre, error = centres[dim], errors[dim]
        for block in range(products.shape[1]):
            first = np.uint64(block * step)
            for at in range(np.uint64(min(step, windows - block * step))):
                gain = gains[dim, first + at]
                product = products[dim, block, at] - (means[dim, first + at] - centre) * total
                squares[first + at] += energy + (rows if gain else 0) - 2 * gain * product
                doubts[first + at] += 2 * gain * error
    for start in range(windows):
        if doubts[start] > _TOLERANCE * squares[start]:
            square = 0.0
            for dim in range(dims):
                for row in range(rows):
                    value = (columns[dim, np.uint64(start + row)] - means[dim, start]) * gains[dim, start]
                    square += (value - query[dim, row]) ** 2
            squares[start] = square
    for start in range(windows):
        squares[start] = np.sqrt(squares[start])
    return squares
