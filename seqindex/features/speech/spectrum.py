"""The input of the speech network: log mel bands of the telephone range, relative to the level nearby."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seqindex.base.types import SAMPLE_RATE, Floats, Samples

HOP_SAMPLES = 160
BANDS = 32
LEVEL_RADIUS = 24
"""A spectrum is measured against the loudest within this many hops, which even one short word has."""
HERTZ = np.arange(160) * SAMPLE_RATE / 512
"""The frequency of each bin that `power_spectra` keeps."""

_WINDOW = (np.hanning(402)[1:-1] / 100).astype(np.float32)
_SILENT_POWER = 1e-8  # This is just above the noise of 16-bit samples.
_FLOOR = 1e-5


def power_spectra(samples: Samples) -> Floats:
    """Return the spectra of 25 ms every 10 ms, two for each started 20 ms."""
    margin = (len(_WINDOW) - HOP_SAMPLES) // 2
    padded = np.pad(samples, (margin, margin + -len(samples) % (2 * HOP_SAMPLES)))
    windows = sliding_window_view(padded, len(_WINDOW))[::HOP_SAMPLES]
    centred = windows - windows.mean(axis=1, keepdims=True)
    return np.square(np.abs(np.fft.rfft(centred * _WINDOW, 512)[:, : len(HERTZ)]))


def mel_filters(warp: float = 1) -> Floats:
    """Return `(bins, BANDS)` triangles from 100 to 3,800 Hz, for frequencies multiplied by `warp`."""
    edges = np.geomspace(100 + 700, 3800 + 700, BANDS + 2) - 700
    triangles = [np.interp(HERTZ * warp, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return np.column_stack(triangles).astype(np.float32)


def relative_levels(bands: Floats) -> Floats:
    """Turn `(..., spectra, BANDS)` of power into values from -1, for 50 dB under the level, to about 1."""
    edges = [(0, 0)] * (bands.ndim - 2) + [(LEVEL_RADIUS, LEVEL_RADIUS)]
    loudest = sliding_window_view(np.pad(bands.sum(axis=-1), edges), 2 * LEVEL_RADIUS + 1, axis=-1).max(
        axis=-1
    )
    levels: Floats = np.log10(bands / (loudest[..., None] + _SILENT_POWER) + _FLOOR) / 2.5 + 1
    return levels
