"""The prefilter: Faiss windows propose pairs of frames that may be the same moment of the same sound."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqindex.base.types import Floats, Ints
from seqindex.features.default.evidence import audible_mask
from seqindex.prefilter.window_embedding import HOP_FRAMES, SPAN_FRAMES, Windows
from seqindex.search.repeats.spans import EDGE_FRAMES, Span
from seqindex.search.repeats.tracks import Tracks

BLOCK_FRAMES = 7500
"""No more than these are read at once."""

_HOPS = (5, 7, 11)  # These share no factor with the stored hop, so successive windows meet it at every phase.
_SCAN_NEIGHBOURS = 10
_PROBES = 32
_CHANCE_SIMILARITY = 0.5
_MIN_SUPPORT = 0.12
_STRETCH_OFFSETS, _STRETCH_FRAMES = 8, 32
_WIDE_NEIGHBOURS = 256
"""A search for more neighbours than these probes more of the index."""


class Seed(NamedTuple):
    source: int
    frame: int
    other: int
    other_frame: int


def scan_seeds(tracks: Tracks, span: Span, wanted: Ints, min_frames: float) -> Iterator[Seed]:
    """Search with windows all along a span, wherever their middle frame is among the `wanted`."""
    hop = max((each for each in _HOPS if each * HOP_FRAMES <= min_frames), default=_HOPS[0])
    starts = wanted[wanted % hop == 0] - SPAN_FRAMES // 2
    return _seeds(tracks, span.source, *_windows(tracks, span, starts), _SCAN_NEIGHBOURS)


class Probes:
    """A few windows that stand for a span of any length."""

    def __init__(self, tracks: Tracks, span: Span) -> None:
        self._tracks, self._source = tracks, span.source
        room = max(span.frames - SPAN_FRAMES, HOP_FRAMES)
        # They come in pairs half a stored hop apart, of which one is close to the phase of a stored window.
        firsts = np.arange(0, room, max(_HOPS[0], -(-2 * room // _PROBES)))
        starts = span.start + np.add.outer(firsts, [0, HOP_FRAMES // 2]).ravel()
        parts = np.split(starts, np.flatnonzero(np.diff((starts - span.start) // BLOCK_FRAMES)) + 1)
        found = [
            _windows(tracks, tracks.clipped(span.source, each[0], each[-1] + SPAN_FRAMES), each)
            for each in parts
        ]
        self._starts, self._vectors = map(np.concatenate, zip(*found, strict=True))

    def seeds(self, k: int) -> Iterator[Seed]:
        return _seeds(self._tracks, self._source, self._starts, self._vectors, k)


def _windows(tracks: Tracks, span: Span, starts: Ints) -> tuple[Ints, Floats]:
    """Return the starts and vectors of those windows that are not mostly silent."""
    frames, windows = tracks.read(span).frames, tracks.reader.embeddings[Windows.name]
    assert isinstance(windows, Windows)
    heard = span.start + np.flatnonzero(audible_mask(frames))
    starts = starts[heard.searchsorted(starts + SPAN_FRAMES) - heard.searchsorted(starts) >= SPAN_FRAMES // 4]
    return starts, windows.at(frames, starts - span.start)


def _seeds(tracks: Tracks, source: int, starts: Ints, vectors: Floats, k: int) -> Iterator[Seed]:
    """Yield the neighbours whose diagonal has enough support, those of the best diagonal first."""
    if not len(starts):
        return
    found = tracks.reader.neighbours(Windows.name, vectors, k, nprobe_scale=max(1, k / _WIDE_NEIGHBOURS))
    weights, offsets = 1 - found.distances / 2 - _CHANCE_SIMILARITY, found.start_frames - starts[:, None]
    kept = (weights > 0) & (found.sources >= 0) & ((found.sources != source) | (abs(offsets) > EDGE_FRAMES))
    frames = starts[kept.nonzero()[0]] + SPAN_FRAMES // 2
    others, offsets, weights = found.sources[kept].astype(np.int64), offsets[kept], weights[kept]
    diagonals = (others << 33) + offsets
    support = _sums_nearby(diagonals, weights)
    order = np.lexsort((-weights, -support.round(3)))
    order = order[support[order] >= _MIN_SUPPORT]
    # The best neighbour in each stretch of a diagonal speaks for the others.
    stretches = (diagonals // _STRETCH_OFFSETS << 10) + frames // _STRETCH_FRAMES % 1024
    order = order[np.sort(np.unique(stretches[order], return_index=True)[1])]
    for other, frame, offset in np.column_stack([others, frames, offsets])[order].tolist():
        yield Seed(source, frame, other, frame + offset)


def _sums_nearby(diagonals: Ints, weights: Floats) -> Floats:
    """Sum the weights within a stored hop of each diagonal."""
    order = diagonals.argsort()
    ordered, totals = diagonals[order], np.append(0, weights[order].cumsum(dtype=np.float64))
    first, end = ordered.searchsorted([diagonals - HOP_FRAMES, diagonals + HOP_FRAMES + 1])
    return np.asarray(totals[end] - totals[first])
