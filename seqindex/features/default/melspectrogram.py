"""The one transform behind the default features: samples to power in mel bands.

The FFT is written out because it runs on many frames at once, one to a SIMD lane, and is fused with
the window and the filters. That is several times as fast as a library FFT followed by a product.
"""

from functools import lru_cache
from typing import TypeAlias

import numpy as np

from seqindex.base.types import SAMPLE_RATE, Floats, Ints, Samples
from seqindex.kernels.jit import internal_kernel, kernel
from seqindex.kernels.simd import LANES, aligned, load, splat, store, transpose

WINDOW_SAMPLES = 1024
HOP_SAMPLES = 320
ALIGNMENT_BANDS = slice(3, 99)
"""The 96 bands from 100 to 4,000 Hz, which is what survives a telephone or a small loudspeaker."""

_POINTS = WINDOW_SAMPLES // 2  # A real transform is a complex one of half the length.
_IMAGINARY = LANES  # A point is a vector of real parts, then one of imaginary parts.
_POINT = 2 * LANES

_Complex: TypeAlias = tuple[Floats, Floats]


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
    power = np.empty((len(pitches), frames + -frames % LANES, BANDS), np.float32)
    _transform(np.require(samples, np.float32, ["C", "W"]), float(hop_samples), *_filters(pitches), power)
    return power[:, :frames]


@lru_cache(maxsize=32)
def _filters(pitches: tuple[float, ...]) -> tuple[Ints, Floats]:
    """For each pitch and band, the half-open range of its FFT bins, and its weight for every bin."""
    hertz = np.multiply.outer(pitches, np.arange(_POINTS) * SAMPLE_RATE / WINDOW_SAMPLES)[:, None]
    low, peak, high = EDGES_HZ[:-2, None], EDGES_HZ[1:-1, None], EDGES_HZ[2:, None]
    weights = np.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)).clip(0)
    first, count = (weights > 0).argmax(2), (weights > 0).sum(2)
    return np.stack([first, first + count], axis=2), weights.astype(np.float32)


@kernel
def _transform(samples: Samples, hop: float, bins: Ints, weights: Floats, power: Floats) -> None:
    points, spectrum = aligned(WINDOW_SAMPLES * LANES), aligned(_POINTS * LANES)
    edge = aligned((LANES - 1) * round(hop) + WINDOW_SAMPLES)
    for first in range(0, power.shape[1], LANES):
        start = int((first + 0.5) * hop) - _POINTS
        if 0 <= start <= len(samples) - len(edge):
            _gather(samples[start:], round(hop), points)
        else:
            for n in range(len(edge)):
                edge[n] = samples[start + n] if 0 <= start + n < len(samples) else 0
            _gather(edge, round(hop), points)
        _fft(points)
        _real_power(points, spectrum)
        for pitch in range(len(bins)):
            for band in range(BANDS):
                total = splat(0)
                for k in range(bins[pitch, band, 0], bins[pitch, band, 1]):
                    total = total + splat(weights[pitch, band, np.uint64(k)]) * load(spectrum, k * LANES)
                store(points, band * LANES, total)
            for band in range(0, BANDS, LANES):
                transpose(points, band * LANES, LANES, power[pitch], first * BANDS + band, BANDS)


@internal_kernel
def _gather(samples: Samples, hop: int, points: Floats) -> None:
    """Put one windowed frame in each lane."""
    for group in range(0, WINDOW_SAMPLES, LANES):
        transpose(samples, group, hop, points, group * LANES, LANES)
        for n in range(group, group + LANES):
            store(points, n * LANES, load(points, n * LANES) * splat(_WINDOW[n]))


@internal_kernel
def _fft(points: Floats) -> None:
    """Radix 2, decimating in frequency, in place: the result is in bit-reversed order.

    Eight points go through three stages at a time, in registers.
    """
    eighth = WINDOW_SAMPLES // 8  # Of a turn.
    for apart in (_POINTS // 8, _POINTS // 64, 1):
        for block in range(0, _POINTS, 8 * apart):
            for k in range(apart):
                at, turn = block + k, k * (eighth // apart)
                a, e = _butterfly(_get(points, at), _get(points, at + 4 * apart), turn)
                b, f = _butterfly(_get(points, at + apart), _get(points, at + 5 * apart), turn + eighth)
                c, g = _butterfly(
                    _get(points, at + 2 * apart), _get(points, at + 6 * apart), turn + 2 * eighth
                )
                d, h = _butterfly(
                    _get(points, at + 3 * apart), _get(points, at + 7 * apart), turn + 3 * eighth
                )
                (a, c), (b, d) = _butterfly(a, c, 2 * turn), _butterfly(b, d, 2 * (turn + eighth))
                (e, g), (f, h) = _butterfly(e, g, 2 * turn), _butterfly(f, h, 2 * (turn + eighth))
                _put(points, at, apart, _butterfly(a, b, 4 * turn))
                _put(points, at + 2 * apart, apart, _butterfly(c, d, 4 * turn))
                _put(points, at + 4 * apart, apart, _butterfly(e, f, 4 * turn))
                _put(points, at + 6 * apart, apart, _butterfly(g, h, 4 * turn))


@internal_kernel
def _butterfly(upper: _Complex, lower: _Complex, turn: int) -> tuple[_Complex, _Complex]:
    (a, b), (c, d), cos, sin = upper, lower, splat(_COS[np.uint64(turn)]), splat(_SIN[np.uint64(turn)])
    return (a + c, b + d), ((a - c) * cos - (b - d) * sin, (a - c) * sin + (b - d) * cos)


@internal_kernel
def _get(points: Floats, point: int) -> _Complex:
    return load(points, point * _POINT), load(points, point * _POINT + _IMAGINARY)


@internal_kernel
def _put(points: Floats, point: int, apart: int, pair: tuple[_Complex, _Complex]) -> None:
    (a, b), (c, d) = pair
    store(points, point * _POINT, a)
    store(points, point * _POINT + _IMAGINARY, b)
    store(points, (point + apart) * _POINT, c)
    store(points, (point + apart) * _POINT + _IMAGINARY, d)


@internal_kernel
def _real_power(points: Floats, spectrum: Floats) -> None:
    """Untangle the transforms of the even and the odd samples into the power of each bin and its mirror."""
    for k in range(1, _POINTS // 2 + 1):
        cos, sin = splat(_COS[k]), splat(_SIN[k])
        (a, b), (c, d) = _get(points, _REVERSED[k]), _get(points, _REVERSED[_POINTS - k])
        real, imaginary = (b + d) * cos - (c - a) * sin, (b + d) * sin + (c - a) * cos
        store(spectrum, k * LANES, _norm(a + c + real, b - d + imaginary))
        store(spectrum, (_POINTS - k) * LANES, _norm(a + c - real, b - d - imaginary))


@internal_kernel
def _norm(real: Floats, imaginary: Floats) -> Floats:
    return real * real + imaginary * imaginary
