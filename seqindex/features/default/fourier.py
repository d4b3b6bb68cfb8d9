"""Power spectra of `LANES` frames at once, one in each SIMD lane, for use inside kernels.

The FFT is written out because in this form, fused with the window and with whatever reads the result, it is
several times as fast as a library FFT followed by array operations.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from seqindex.base.types import Floats, Ints, Samples
from seqindex.kernels.jit import internal_kernel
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
        _put(points, k, 512, _butterfly(_get(points, k), _get(points, k + 512), 2 * k))
    for first in range(0, size * LANES, 512 * _POINT):
        _fft_512(points[first:])
    _real_power(points, plan.bit_reversed, power)


@internal_kernel
def _fft_512(points: Floats) -> None:
    """Transform 512 points in place, by decimation in frequency. The result is in bit-reversed order.

    Eight points go through three stages at a time, in registers.
    """
    eighth = _TURN // 8
    for apart in (64, 8, 1):
        for block in range(0, 512, 8 * apart):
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
def _real_power(points: Floats, order: Ints, power: Floats) -> None:
    """Untangle the transforms of the even and the odd samples into the power of each bin and its mirror."""
    count = len(order)
    step = _TURN // (2 * count)
    for k in range(1, count // 2 + 1):
        cos, sin = splat(_COS[np.uint64(k * step)]), splat(_SIN[np.uint64(k * step)])
        (a, b), (c, d) = _get(points, order[np.uint64(k)]), _get(points, order[np.uint64(count - k)])
        real, imaginary = (b + d) * cos - (c - a) * sin, (b + d) * sin + (c - a) * cos
        store(power, k * LANES, _norm(a + c + real, b - d + imaginary))
        store(power, (count - k) * LANES, _norm(a + c - real, b - d - imaginary))


@internal_kernel
def _norm(real: Floats, imaginary: Floats) -> Floats:
    return real * real + imaginary * imaginary
