"""Power spectra of `LANES` frames at once, one in each SIMD lane, for use inside kernels.

The FFT is written out because in this form, fused with the window and with whatever reads the result, it is
several times as fast as a library FFT followed by array operations.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from seqindex.base.types import Floats, Ints, Samples
from seqindex.kernels.jit import inlined_kernel, internal_kernel
from seqindex.kernels.simd import LANES, load, splat, store, transpose

_TURN = 2048
"""Angles are counted in this many steps to a full turn."""
_ANGLES = -2 * np.pi * np.arange(_TURN) / _TURN
_COS, _SIN = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
_IMAGINARY = LANES  # A point is a vector of real parts, then one of imaginary parts.
_POINT = 2 * LANES

_Complex: TypeAlias = tuple[Floats, Floats]


class Plan(NamedTuple):
    window: Floats
    bit_reversed: Ints


def hann_plan(window_samples: int) -> Plan:
    """Plan transforms of 1,024 or 2,048 samples, in which a sine's bin has its amplitude squared."""
    points = window_samples // 2  # A real transform is a complex one of half the length.
    window = np.hanning(window_samples + 1)[:-1] * 2 / window_samples
    order = [int(f"{point:0{points.bit_length() - 1}b}"[::-1], 2) for point in range(points)]
    return Plan(window.astype(np.float32), np.array(order))


@internal_kernel
def power_spectra(samples: Samples, start: int, hop: int, plan: Plan, points: Floats, power: Floats) -> None:
    """Write a vector of `power` for each bin. The frames begin at `start`, and are `hop` apart.

    There is silence beyond the ends of `samples`. `points` is scratch space, of a vector for each sample.
    """
    size, reach = len(plan.window), (LANES - 1) * hop + len(plan.window)
    if not 0 <= start <= len(samples) - reach:
        padded = np.zeros(reach, np.float32)
        for n in range(max(-start, 0), min(reach, len(samples) - start)):
            padded[np.uint64(n)] = samples[np.uint64(start + n)]
        samples, start = padded, 0
    for group in range(0, size, LANES):
        transpose(samples, start + group, hop, points, group * LANES, LANES)
        for n in range(group, group + LANES):
            store(points, n * LANES, load(points, n * LANES) * splat(plan.window[np.uint64(n)]))
    for k in range(size // 2 - 512):  # One more stage splits 1,024 points into two transforms of 512.
        total, difference = _butterfly(_get(points, k), _get(points, k + 512))
        _put(points, k, total)
        _put(points, k + 512, _turned(difference, 2 * k))
    for first in range(0, size * LANES, 512 * _POINT):
        _fft_512(points[first:])
    _real_power(points, plan.bit_reversed, power)


@internal_kernel
def _fft_512(points: Floats) -> None:
    """Transform 512 points in place, by radix-8 decimation in frequency, into bit-reversed order."""
    for k in range(64):
        _radix_8(points, k, 64, k * _TURN // 512)
    for block in range(0, 512, 64):  # Each of these blocks fits in the first cache.
        for k in range(8):
            _radix_8(points, block + k, 8, k * _TURN // 64)
        for k in range(8):
            _radix_8(points, block + 8 * k, 1, 0)


@inlined_kernel
def _radix_8(points: Floats, at: int, apart: int, turn: int) -> None:
    a, e = _butterfly(_get(points, at), _get(points, at + 4 * apart))
    b, f = _butterfly(_get(points, at + apart), _get(points, at + 5 * apart))
    c, g = _butterfly(_get(points, at + 2 * apart), _get(points, at + 6 * apart))
    d, h = _butterfly(_get(points, at + 3 * apart), _get(points, at + 7 * apart))
    f, g, h = _eighth(f), _quarter(g), _quarter(_eighth(h))
    _put_four(points, at, apart, (a, b, c, d), False, turn)
    _put_four(points, at + 4 * apart, apart, (e, f, g, h), True, turn)


@inlined_kernel
def _put_four(points: Floats, at: int, apart: int, four: tuple[_Complex, ...], odd: bool, turn: int) -> None:
    """Finish the even or the odd frequencies of eight points, and turn frequency `k` by `k * turn`."""
    (a, c), (b, d) = _butterfly(four[0], four[2]), _butterfly(four[1], four[3])
    (a, b), (c, d) = _butterfly(a, b), _butterfly(c, _quarter(d))
    if apart > 1:
        a = _turned(a, turn) if odd else a
        b, c, d = _turned(b, (odd + 4) * turn), _turned(c, (odd + 2) * turn), _turned(d, (odd + 6) * turn)
    _put(points, at, a)
    _put(points, at + apart, b)
    _put(points, at + 2 * apart, c)
    _put(points, at + 3 * apart, d)


@internal_kernel
def _butterfly(upper: _Complex, lower: _Complex) -> tuple[_Complex, _Complex]:
    (a, b), (c, d) = upper, lower
    return (a + c, b + d), (a - c, b - d)


@internal_kernel
def _turned(point: _Complex, turn: int) -> _Complex:
    (a, b), cos, sin = point, splat(_COS[np.uint64(turn)]), splat(_SIN[np.uint64(turn)])
    return a * cos - b * sin, a * sin + b * cos


@internal_kernel
def _quarter(point: _Complex) -> _Complex:
    """Turn a point by a quarter, clockwise like all turns here."""
    return point[1], point[0] * splat(-1)


@internal_kernel
def _eighth(point: _Complex) -> _Complex:
    return (point[1] + point[0]) * splat(0.5**0.5), (point[1] - point[0]) * splat(0.5**0.5)


@internal_kernel
def _get(points: Floats, point: int) -> _Complex:
    return load(points, point * _POINT), load(points, point * _POINT + _IMAGINARY)


@internal_kernel
def _put(points: Floats, point: int, value: _Complex) -> None:
    store(points, point * _POINT, value[0])
    store(points, point * _POINT + _IMAGINARY, value[1])


@internal_kernel
def _real_power(points: Floats, order: Ints, power: Floats) -> None:
    """Untangle the transforms of the even and the odd samples into the power of each bin and its mirror."""
    count = len(order)
    step = _TURN // (2 * count)
    for k in range(1, count // 2 + 1):
        (a, b), (c, d) = _get(points, order[np.uint64(k)]), _get(points, order[np.uint64(count - k)])
        real, imaginary = _turned((b + d, c - a), k * step)
        store(power, k * LANES, _norm(a + c + real, b - d + imaginary))
        store(power, (count - k) * LANES, _norm(a + c - real, b - d - imaginary))


@internal_kernel
def _norm(real: Floats, imaginary: Floats) -> Floats:
    return real * real + imaginary * imaginary
