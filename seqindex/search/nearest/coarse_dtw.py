"""The prefilter of `find` on arrays: DTW on a piecewise aggregate approximation (PAA) of everything.

The best matches in an index of arrays are often not copies of the query, but the least bad of many warpings.
Windows compared rigidly miss those, and a coarse alignment does not.
"""

from typing import NamedTuple

import numpy as np

from seqindex.base.types import Frames, Ints, Model
from seqindex.prefilter.shape_embedding import principal
from seqindex.reader import IndexReader
from seqindex.reranking.contract import Candidate, Context, Locator, Reranker

MAX_VALUES = 1 << 27
"""The largest index, in frames times dimensions, whose PAA is kept in memory at 1 or 2 bytes a value."""

_STEP_FRAMES = 4
_QUERY_STEPS = 32
_BLOCK_STEPS = 1 << 14


class _Paa(NamedTuple):
    """All sources end to end, each step the mean of a few frames."""

    steps: Frames
    ids: Ints
    first_steps: Ints


def coarse_dtw_candidates(
    reader: IndexReader, query: Frames, proxy: Reranker, axes: Model | None, count: int
) -> tuple[Ints, Ints]:
    """Return the sources and first frames of the `count` spans whose PAA `proxy` aligns best, best first.

    `axes` shrinks the frames to their principal components, which keep only Euclidean distances.
    """
    paa = reader.cached(("paa", reader.fit, axes is None), lambda: _paa(reader.unfiltered, axes))
    coarser = max(1, len(query) // (_STEP_FRAMES * _QUERY_STEPS))
    sketch = _means(_steps(query, axes), coarser)
    locator = proxy.prepare(sketch, Context())
    assert isinstance(locator, Locator)
    in_scope, cell = np.isin(paa.ids, reader.ids), coarser * max(1, len(sketch) // 2)
    best = np.full(len(paa.steps) // cell + 1, np.inf)
    last_steps = np.zeros(len(best), np.int64)
    limit, size = np.inf, coarser * max(_BLOCK_STEPS, 8 * locator.reach_frames)
    for first in range(0, len(paa.steps), size):
        start = max(0, first - coarser * locator.reach_frames)
        hits = locator.locate([Candidate(_means(paa.steps[start : first + size], coarser))], limit)
        steps = start + (hits.end_frames - 1) * coarser
        wanted = in_scope[paa.first_steps.searchsorted(steps, "right") - 1]
        steps, distances = steps[wanted], hits.distances[wanted]
        np.minimum.at(best, steps // cell, distances)
        winners = steps[distances == best[steps // cell]]
        last_steps[winners // cell] = winners
        if len(found := best[best < np.inf]) >= count:
            limit = float(np.partition(found, count - 1)[count - 1])
            best[best > limit] = np.inf
    cells = np.flatnonzero(best < np.inf)
    steps = last_steps[cells[np.argsort(best[cells], kind="stable")[:count]]]
    owners = paa.first_steps.searchsorted(steps, "right") - 1
    return paa.ids[owners], (steps - paa.first_steps[owners] + coarser) * _STEP_FRAMES - len(query)


def _paa(reader: IndexReader, axes: Model | None) -> _Paa:
    size = _BLOCK_STEPS * _STEP_FRAMES
    blocks = [
        _steps(reader.frames("alignment", id, start, start + size), axes)
        for id, length in zip(reader.ids.tolist(), reader.lengths.tolist(), strict=True)
        for start in range(0, length, size)
    ]
    counts = -(-reader.lengths // _STEP_FRAMES)
    return _Paa(np.concatenate(blocks), reader.ids, counts.cumsum() - counts)


def _steps(frames: Frames, axes: Model | None) -> Frames:
    means = _means(frames.astype(np.float64, copy=False), _STEP_FRAMES)
    return means if axes is None else principal(means, axes).astype(np.float32)


def _means(frames: Frames, size: int) -> Frames:
    """Return the mean of each `size` frames. The last frame fills up the last group."""
    if size == 1:
        return frames
    filled = np.concatenate([frames, frames[-1:].repeat(-len(frames) % size, axis=0)])
    means: Frames = np.einsum("gfd->gd", filled.reshape(-1, size, frames.shape[1])) / size
    return means
