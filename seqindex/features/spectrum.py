"""The one transform behind the default features: samples to power in mel bands.

The FFT is written out because it runs on many frames at once, one to a SIMD lane, and is fused with
the window and the filters. That is several times as fast as a library FFT followed by a product.
"""

from functools import lru_cache

import numpy as np

from seqindex.arrays import SAMPLE_RATE, Floats, Ints, Samples
from seqindex.jit import kernel
from seqindex.simd import LANES, load, splat, store

WINDOW_SAMPLES = 1024
HOP_SAMPLES = 320
ALIGNMENT_BANDS = slice(3, 99)
"""The 96 bands from 100 to 4,000 Hz, which is what survives a telephone or a small loudspeaker."""

_POINTS = WINDOW_SAMPLES // 2  # A real transform is a complex one of half the length.
_IMAGINARY = LANES  # A point is a vector of real parts, then one of imaginary parts.
_POINT = 2 * LANES


def _edges_hz() -> Floats:
    mels = np.linspace(np.log1p(100 / 700), np.log1p(4000 / 700), 98)
    return np.concatenate([[15, 45, 75], 700 * np.expm1(mels), np.geomspace(4000, 7800, 14)[1:]])


EDGES_HZ = _edges_hz()
"""Band `b` is a triangle over `EDGES_HZ[b : b + 3]`."""
BANDS = len(EDGES_HZ) - 2

_WINDOW = (np.hanning(WINDOW_SAMPLES + 1)[:-1] * 2 / WINDOW_SAMPLES).astype(np.float32)
_ANGLES = -2 * np.pi * np.arange(WINDOW_SAMPLES) / WINDOW_SAMPLES
_COS, _SIN = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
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
    _transform(padded, starts, *_filters(speed), power)
    return power


@lru_cache(maxsize=32)
def _filters(speed: float) -> tuple[Ints, Floats]:
    """Each band's half-open range of FFT bins, and its weight for every bin."""
    hertz = np.arange(_POINTS) * speed * SAMPLE_RATE / WINDOW_SAMPLES
    weights = np.array([np.interp(hertz, EDGES_HZ[b : b + 3], [0, 1, 0]) for b in range(BANDS)], np.float32)
    used = weights > 0
    return np.column_stack([used.argmax(1), _POINTS - used[:, ::-1].argmax(1)]), weights


@kernel
def _transform(padded: Samples, starts: Ints, bins: Ints, weights: Floats, power: Floats) -> None:
    memory = np.zeros((WINDOW_SAMPLES + _POINTS + 1) * LANES, np.float32)
    points = memory[-memory.ctypes.data // 4 % LANES :]  # Aligned to the cache's lines.
    spectrum = points[WINDOW_SAMPLES * LANES :]
    for first in range(0, len(starts), LANES):
        lanes = min(LANES, len(starts) - first)
        for group in range(0, WINDOW_SAMPLES, 32):  # A group of rows stays in the cache while it is filled.
            for lane in range(lanes):
                source, target = np.uint64(starts[first + lane] + group), np.uint64(group * LANES + lane)
                for n in range(32):
                    points[target + np.uint64(n * LANES)] = padded[source + np.uint64(n)]
        for n in range(WINDOW_SAMPLES):
            store(points, n * LANES, load(points, n * LANES) * splat(_WINDOW[n]))
        _fft(points)
        _real_power(points, spectrum)
        for band in range(BANDS):
            total = splat(0)
            for k in range(bins[band, 0], bins[band, 1]):
                total = total + splat(weights[band, k]) * load(spectrum, k * LANES)
            store(points, band * LANES, total)
        for lane in range(lanes):
            for band in range(BANDS):
                power[first + lane, band] = points[band * LANES + lane]


@kernel
def _fft(points: Floats) -> None:
    """Radix 2, decimating in frequency, in place: the result is in bit-reversed order."""
    half = _POINTS // 2
    while half:
        stride = _POINTS // half
        for block in range(0, _POINTS, 2 * half):
            for k in range(half):
                cos, sin = splat(_COS[k * stride]), splat(_SIN[k * stride])
                upper, lower = (block + k) * _POINT, (block + k + half) * _POINT
                a, b = load(points, upper), load(points, upper + _IMAGINARY)
                c, d = load(points, lower), load(points, lower + _IMAGINARY)
                store(points, upper, a + c)
                store(points, upper + _IMAGINARY, b + d)
                store(points, lower, (a - c) * cos - (b - d) * sin)
                store(points, lower + _IMAGINARY, (a - c) * sin + (b - d) * cos)
        half //= 2


@kernel
def _real_power(points: Floats, spectrum: Floats) -> None:
    """Untangle the transforms of the even and the odd samples into the power of each bin."""
    for k in range(1, _POINTS):
        cos, sin = splat(_COS[k]), splat(_SIN[k])
        point, mirror = _REVERSED[k] * _POINT, _REVERSED[_POINTS - k] * _POINT
        a, b = load(points, point), load(points, point + _IMAGINARY)
        c, d = load(points, mirror), load(points, mirror + _IMAGINARY)
        real = a + c + (b + d) * cos - (c - a) * sin
        imaginary = b - d + (b + d) * sin + (c - a) * cos
        store(spectrum, k * LANES, real * real + imaginary * imaginary)
