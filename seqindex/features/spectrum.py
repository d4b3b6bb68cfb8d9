"""The one transform behind the default features: samples to power in mel bands.

The FFT is written out because it runs on many frames at once, one to a SIMD lane, and is fused with
the window and the filters. That is several times as fast as a library FFT followed by a product.
"""

from functools import lru_cache

import numpy as np

from seqindex.arrays import SAMPLE_RATE, Floats, Ints, Samples
from seqindex.jit import kernel
from seqindex.simd import LANES, aligned, load, splat, store

WINDOW_SAMPLES = 1024
HOP_SAMPLES = 320
ALIGNMENT_BANDS = slice(3, 99)
"""The 96 bands from 100 to 4,000 Hz, which is what survives a telephone or a small loudspeaker."""

_POINTS = WINDOW_SAMPLES // 2  # A real transform is a complex one of half the length.
_IMAGINARY = LANES  # A point is a vector of real parts, then one of imaginary parts.
_POINT = 2 * LANES
_GROUP = 32  # This many rows stay in the cache while they are filled.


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


def band_power(samples: Samples) -> Floats:
    """Power as `(frames, BANDS)`, two frames for each started 40 ms, each centred on its 20 ms."""
    power: Floats = pitched_power(samples, (1.0,))[0]
    return power


def pitched_power(samples: Samples, pitches: tuple[float, ...], hop_samples: float = HOP_SAMPLES) -> Floats:
    """`band_power` once for each pitch, as if every frequency were that many times higher."""
    frames = 2 * int(np.ceil(len(samples) / (2 * hop_samples)))
    starts = ((np.arange(frames) + 0.5) * hop_samples).astype(np.int64) - _POINTS
    power = np.empty((len(pitches), frames, BANDS), np.float32)
    _transform(np.require(samples, np.float32, ["C", "W"]), starts, *_filters(pitches), power)
    return power


@lru_cache(maxsize=32)
def _filters(pitches: tuple[float, ...]) -> tuple[Ints, Floats]:
    """For each pitch and band, the half-open range of its FFT bins, and its weight for every bin."""
    hertz = np.multiply.outer(pitches, np.arange(_POINTS) * SAMPLE_RATE / WINDOW_SAMPLES)[:, None]
    low, peak, high = EDGES_HZ[:-2, None], EDGES_HZ[1:-1, None], EDGES_HZ[2:, None]
    weights = np.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)).clip(0)
    first, count = (weights > 0).argmax(2), (weights > 0).sum(2)
    return np.stack([first, first + count], axis=2), weights.astype(np.float32)


@kernel
def _transform(samples: Samples, starts: Ints, bins: Ints, weights: Floats, power: Floats) -> None:
    points, spectrum = aligned(WINDOW_SAMPLES * LANES), aligned(_POINTS * LANES)
    for first in range(0, len(starts), LANES):
        lanes = min(LANES, len(starts) - first)
        _gather(samples, starts[first : first + lanes], points)
        _fft(points)
        _real_power(points, spectrum)
        for pitch in range(len(bins)):
            for band in range(BANDS):
                total = splat(0)
                for k in range(bins[pitch, band, 0], bins[pitch, band, 1]):
                    total = total + splat(weights[pitch, band, k]) * load(spectrum, k * LANES)
                store(points, band * LANES, total)
            for lane in range(lanes):
                for band in range(BANDS):
                    power[pitch, first + lane, band] = points[band * LANES + lane]


@kernel
def _gather(samples: Samples, starts: Ints, points: Floats) -> None:
    """Put one windowed frame in each lane, with silence beyond the ends of the sound."""
    for group in range(0, WINDOW_SAMPLES, _GROUP):
        for lane in range(len(starts)):
            source, target = starts[lane] + group, group * LANES + lane
            if 0 <= source <= len(samples) - _GROUP:
                for n in range(_GROUP):  # Unsigned indices spare a test for negative ones.
                    points[np.uint64(target + n * LANES)] = samples[np.uint64(source + n)]
            else:
                for n in range(_GROUP):
                    points[target + n * LANES] = samples[source + n] if 0 <= source + n < len(samples) else 0
        for n in range(group, group + _GROUP):
            store(points, n * LANES, load(points, n * LANES) * splat(_WINDOW[n]))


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
