"""Products of small float32 matrices inside kernels, where BLAS would cost more to call than to run."""

import math

import numpy as np

from seqindex.base.types import Floats
from seqindex.kernels.jit import internal_kernel
from seqindex.kernels.simd import CACHE_LINE_BYTES, LANES, load, reduce_sum, splat, store

COLUMNS = 2 * LANES
"""The width of a product is a multiple of this."""


def pad_columns(weights: Floats) -> Floats:
    """Pad the right side of a product to a multiple of `COLUMNS`, and align it to a cache line."""
    width = weights.shape[-1]
    shape = (*weights.shape[:-1], width + -width % COLUMNS)
    room = np.zeros(math.prod(shape) + CACHE_LINE_BYTES // 4, np.float32)
    result = room[-room.ctypes.data % CACHE_LINE_BYTES // 4 :][: math.prod(shape)].reshape(shape)
    result[..., :width] = weights
    return result


@internal_kernel
def add_product(left: Floats, right: Floats, result: Floats) -> None:
    """Add `left @ right` to `result`, four rows at a time. The last row fills up the last four."""
    last, width = len(result) - 1, result.shape[1]
    for row in range(0, len(result), 4):
        w, x, y, z = row, min(row + 1, last), min(row + 2, last), min(row + 3, last)
        ws, xs, ys, zs = left[w], left[x], left[y], left[z]
        for column in range(0, width, COLUMNS):
            w0, w1 = _pair(result, w * width + column)
            x0, x1 = _pair(result, x * width + column)
            y0, y1 = _pair(result, y * width + column)
            z0, z1 = _pair(result, z * width + column)
            for inner in range(len(right)):
                one, other = _pair(right, inner * width + column)
                w0, w1 = w0 + splat(ws[inner]) * one, w1 + splat(ws[inner]) * other
                x0, x1 = x0 + splat(xs[inner]) * one, x1 + splat(xs[inner]) * other
                y0, y1 = y0 + splat(ys[inner]) * one, y1 + splat(ys[inner]) * other
                z0, z1 = z0 + splat(zs[inner]) * one, z1 + splat(zs[inner]) * other
            _store_pair(result, w * width + column, w0, w1)
            _store_pair(result, x * width + column, x0, x1)
            _store_pair(result, y * width + column, y0, y1)
            _store_pair(result, z * width + column, z0, z1)


@internal_kernel
def _pair(matrix: Floats, index: int) -> tuple[Floats, Floats]:
    return load(matrix, index), load(matrix, index + LANES)


@internal_kernel
def _store_pair(matrix: Floats, index: int, one: Floats, other: Floats) -> None:
    store(matrix, index, one)
    store(matrix, index + LANES, other)


@internal_kernel
def squared_length(matrix: Floats, row: int) -> float:
    """Return the squared length of a row, whose width must be a multiple of `LANES`."""
    squares, width = splat(0), matrix.shape[1]
    for index in range(row * width, (row + 1) * width, LANES):
        squares = squares + load(matrix, index) * load(matrix, index)
    length: float = reduce_sum(squares)
    return length
