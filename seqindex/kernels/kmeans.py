"""The two steps of k-means, for codebooks and for the lists of a segment."""

import numpy as np

from seqindex.base.types import Floats, Ints
from seqindex.kernels.jit import kernel
from seqindex.kernels.matmul import add_product, pad_columns
from seqindex.kernels.simd import LANES, if_less, load, minimum, reduce_min, splat, store, zeros

_GROUP = 8
_NUMBERS = np.arange(LANES, dtype=np.float32)


def assign(points: Floats, centroids: Floats) -> Ints:
    """Return the nearest centroid of each point. A tie goes to the first."""
    columns = pad_columns(-2 * centroids.T)
    squares = np.full(columns.shape[1], np.inf, np.float32)
    squares[: len(centroids)] = np.vecdot(centroids, centroids)
    return _nearest(np.require(points, np.float32, "C"), columns, squares)


def kmeans(points: Floats, centroids: Floats, rounds: int) -> Floats:
    """Move each centroid to the mean of its cell, `rounds` times. One with an empty cell stays."""
    centroids = centroids.copy()
    for _ in range(rounds):
        cells = assign(points, centroids)
        counts = np.bincount(cells, minlength=len(centroids))[:, None]
        np.divide(cell_sums(cells, points, len(centroids)), counts, out=centroids, where=counts > 0)
    return centroids


@kernel
def cell_sums(cells: Ints, values: Floats, count: int) -> Floats:
    sums = np.zeros((count, values.shape[1]))
    for row, cell in enumerate(cells):
        for dim in range(values.shape[1]):
            sums[cell, dim] += values[row, dim]
    return sums


@kernel
def _nearest(points: Floats, columns: Floats, squares: Floats) -> Ints:
    cells, width = np.empty(len(points), np.int64), len(squares)
    distances = zeros(_GROUP, width)
    for first in range(0, len(points), _GROUP):
        rows = min(_GROUP, len(points) - first)
        for row in range(rows):
            for column in range(0, width, LANES):
                store(distances, row * width + column, load(squares, column))
        add_product(points[first:], columns, distances[:rows])
        for row in range(rows):
            best, numbers = splat(np.inf), splat(0)
            for column in range(0, width, LANES):
                distance = load(distances, row * width + column)
                numbers = if_less(distance, best, load(_NUMBERS, 0) + splat(column), numbers)
                best = minimum(distance, best)
            cells[first + row] = reduce_min(if_less(splat(reduce_min(best)), best, splat(width), numbers))
    return cells
