"""Tones that start, stop or beat match one another closely, but in few directions and at few moments."""

from seqindex.base.types import Floats, Frames
from seqindex.kernels.jit import internal_kernel, kernel
from seqindex.kernels.matmul import add_product
from seqindex.kernels.simd import LANES, load, reduce_sum, splat, store, zeros

_MIN_VARIETY, _MIN_MOMENTS = 2.5, 4.0


@kernel
def variety_of(asked: Frames, frames: Frames, path: Floats) -> tuple[float, bool]:
    """Return over how many directions the match along a path is spread, and whether it is mere tones."""
    dims = asked.shape[1]
    found, turned, agreement = zeros(len(asked), dims), zeros(dims, len(asked)), zeros(dims, dims)
    for row in range(len(asked)):
        column = min(max(int(path[row] + 0.5), 0), len(frames) - 1)
        for first in range(0, dims, LANES):
            store(found, row * dims + first, load(frames, column * dims + first))
        for dim in range(dims):
            turned[dim, row] = asked[row, dim]
    add_product(turned, found, agreement)
    trace = 0.0
    for dim in range(dims):
        trace += agreement[dim, dim]
    variety = trace**2 / (_dot(agreement, agreement) + 1e-9)
    return variety, variety < _MIN_VARIETY and _moments(_changes(asked), _changes(found)) < _MIN_MOMENTS


@internal_kernel
def _moments(asked: Frames, found: Frames) -> float:
    """Count the frames in which the two change alike, and divide by the lags at which they also would."""
    match = by_frame = by_lag = 0.0
    for row in range(len(asked)):
        dot = _dot(asked[row : row + 1], found[row : row + 1])
        match, by_frame = match + dot, by_frame + dot**2
        by_lag += _dot(asked[row:], found) ** 2 + (_dot(found[row:], asked) ** 2 if row else 0)
    return match**4 / (by_frame * by_lag + 1e-9)


@internal_kernel
def _changes(frames: Frames) -> Frames:
    """Return the change in each frame since the one before last."""
    changes = zeros(max(len(frames) - 2, 0), frames.shape[1])
    for at in range(0, changes.size, LANES):
        store(changes, at, load(frames, at + 2 * frames.shape[1]) - load(frames, at))
    return changes


@internal_kernel
def _dot(shorter: Floats, longer: Floats) -> float:
    products = splat(0)
    for at in range(0, shorter.size, LANES):
        products = products + load(shorter, at) * load(longer, at)
    return float(reduce_sum(products))
