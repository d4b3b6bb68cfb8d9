"""The one transform behind the default features: samples to power in mel bands.

The FFT is written out because it runs on many frames at once, one to a SIMD lane, and is fused with
the window and the filters. That is several times as fast as a library FFT followed by a product.
"""

from functools import lru_cache

import numpy as np

from seqindex.arrays import SAMPLE_RATE, Floats, Ints, Samples
from seqindex.jit import kernel

WINDOW_SAMPLES = 1024
HOP_SAMPLES = 320
ALIGNMENT_BANDS = slice(3, 99)
"""The 96 bands from 100 to 4,000 Hz, which is what survives a telephone or a small loudspeaker."""

_POINTS = WINDOW_SAMPLES // 2  # A real transform is a complex one of half the length.
_LANES = 32


def _edges_hz() -> Floats:
    mels = np.linspace(np.log1p(100 / 700), np.log1p(4000 / 700), 98)
    return np.concatenate([[15, 45, 75], 700 * np.expm1(mels), np.geomspace(4000, 7800, 14)[1:]])


EDGES_HZ = _edges_hz()
"""Band `b` is a triangle over `EDGES_HZ[b : b + 3]`."""
BANDS = len(EDGES_HZ) - 2

_WINDOW = (np.hanning(WINDOW_SAMPLES + 1)[:-1] * 2 / WINDOW_SAMPLES).astype(np.float32)
_ANGLES = -2 * np.pi * np.arange(WINDOW_SAMPLES) / WINDOW_SAMPLES
_TWIDDLES = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32)
_REVERSED = np.array([int(f"{point:09b}"[::-1], 2) for point in range(_POINTS)])


def band_power(samples: Samples, *, speed: float = 1.0) -> Floats:
    """Power as `(frames, BANDS)`, two frames for each started 40 ms, each centred on its 20 ms.

    `speed` gives the bands that the audio would have if it were played that much faster.
    """
    hop = HOP_SAMPLES * speed
    frames = 2 * int(np.ceil(len(samples) / (2 * hop)))
    padded = np.zeros(len(samples) + 3 * WINDOW_SAMPLES, np.float32)
    padded[_POINTS : _POINTS + len(samples)] = samples
    starts = ((np.arange(frames) + 0.5) * hop).astype(np.int64)
    power = np.empty((frames, BANDS), np.float32)
    _transform(padded, starts, _WINDOW, _TWIDDLES, _REVERSED, *filters(speed), power)
    return power


@lru_cache(maxsize=32)
def filters(speed: float) -> tuple[Ints, Floats]:
    """Each band's half-open range of FFT bins, and its weight for every bin."""
    hertz = np.arange(_POINTS) * speed * SAMPLE_RATE / WINDOW_SAMPLES
    weights = np.array([np.interp(hertz, EDGES_HZ[b : b + 3], [0, 1, 0]) for b in range(BANDS)], np.float32)
    used = weights > 0
    return np.column_stack([used.argmax(1), _POINTS - used[:, ::-1].argmax(1)]), weights


@kernel
def _transform(
    padded: Samples,
    starts: Ints,
    window: Floats,
    twiddles: Floats,
    reversed_points: Ints,
    bins: Ints,
    weights: Floats,
    power: Floats,
) -> None:
    points = np.zeros((_POINTS, 2 * _LANES), np.float32)  # Real parts, then imaginary parts.
    spectrum = np.zeros((_POINTS, _LANES), np.float32)
    bands = np.zeros((len(bins), _LANES), np.float32)
    for first in range(0, len(starts), _LANES):
        lanes = min(_LANES, len(starts) - first)
        for group in range(0, _POINTS, 32):  # A group of rows stays in the cache while it is filled.
            for lane in range(lanes):
                samples = padded[starts[first + lane] + 2 * group :]
                rows = points[group:]
                for point in range(32):
                    rows[point, lane] = samples[2 * point]
                    rows[point, _LANES + lane] = samples[2 * point + 1]
        for point in range(_POINTS):
            even, odd = window[2 * point], window[2 * point + 1]
            for lane in range(_LANES):
                points[point, lane] *= even
                points[point, _LANES + lane] *= odd
        _fft(points, twiddles)
        _real_power(points, twiddles, reversed_points, spectrum)
        bands[:] = 0
        for band in range(len(bins)):
            total = bands[band]
            for k in range(bins[band, 0], bins[band, 1]):
                weight, row = weights[band, k], spectrum[k]
                for lane in range(_LANES):
                    total[lane] += weight * row[lane]
        for lane in range(lanes):
            out = power[first + lane]
            for band in range(len(bins)):
                out[band] = bands[band, lane]


@kernel
def _fft(points: Floats, twiddles: Floats) -> None:
    """Radix 2, decimating in frequency, in place: the result is in bit-reversed order."""
    half = _POINTS // 2
    while half:
        stride = _POINTS // half
        for block in range(0, _POINTS, 2 * half):
            for k in range(half):
                cos, sin = twiddles[0, k * stride], twiddles[1, k * stride]
                upper, lower = points[block + k], points[block + k + half]
                for lane in range(_LANES):
                    real = upper[lane] - lower[lane]
                    imaginary = upper[_LANES + lane] - lower[_LANES + lane]
                    upper[lane] += lower[lane]
                    upper[_LANES + lane] += lower[_LANES + lane]
                    lower[lane] = real * cos - imaginary * sin
                    lower[_LANES + lane] = real * sin + imaginary * cos
        half //= 2


@kernel
def _real_power(points: Floats, twiddles: Floats, reversed_points: Ints, spectrum: Floats) -> None:
    """Untangle the transforms of the even and the odd samples into the power of each bin."""
    for k in range(1, _POINTS):
        cos, sin = twiddles[0, k], twiddles[1, k]
        point, mirror, out = points[reversed_points[k]], points[reversed_points[_POINTS - k]], spectrum[k]
        for lane in range(_LANES):
            odd_real = point[_LANES + lane] + mirror[_LANES + lane]
            odd_imaginary = mirror[lane] - point[lane]
            real = point[lane] + mirror[lane] + odd_real * cos - odd_imaginary * sin
            imaginary = point[_LANES + lane] - mirror[_LANES + lane] + odd_real * sin + odd_imaginary * cos
            out[lane] = real * real + imaginary * imaginary
