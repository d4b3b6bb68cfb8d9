"""The stored tracks of an index, read through a cache because the same places are compared many times."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import Frames
from seqindex.features.default.peaks import PEAKS_PER_FRAME, STRENGTH_BITS
from seqindex.features.default.timbre import LEVEL, LEVEL_STEP_DB
from seqindex.reader import IndexReader
from seqindex.search.repeats.spans import Span

_BLOCK_FRAMES = 500
_CACHED_BLOCKS = 512  # These take 41 MB.


class Excerpt(NamedTuple):
    frames: Frames
    bins: NDArray[np.uint16]
    """The bins of each frame's spectral peaks, with 0 for none."""


class Tracks:
    def __init__(self, reader: IndexReader) -> None:
        self.reader = reader
        self.lengths: dict[int, int] = dict(zip(reader.ids.tolist(), reader.lengths.tolist(), strict=True))
        self._has_peaks = cache(reader.has_peaks)
        self._block = lru_cache(_CACHED_BLOCKS)(self._read_block)

    def clipped(self, source: int, start: int, end: int) -> Span:
        return Span(source, max(start, 0), min(end, self.lengths[source]))

    def read(self, span: Span) -> Excerpt:
        """Return a span that lies inside its source and is not empty."""
        parts = []
        for first in range(span.start - span.start % _BLOCK_FRAMES, span.end, _BLOCK_FRAMES):
            frames, bins = self._block(span.source, first)
            rows = slice(max(span.start - first, 0), span.end - first)
            parts.append(Excerpt(frames[rows], bins[rows]))
        return parts[0] if len(parts) == 1 else Excerpt(*map(np.concatenate, zip(*parts, strict=True)))

    def sounding(self, span: Span, decibels: float) -> NDArray[np.bool_]:
        """Tell which frames are within `decibels` of the loud parts of the span.

        Alignment frames cannot tell this, because they ignore the level.
        """
        size = 32 * _BLOCK_FRAMES
        levels = np.concatenate(
            [
                self.reader.frames("timbre", span.source, start, min(start + size, span.end))[:, LEVEL]
                * LEVEL_STEP_DB
                for start in range(span.start, span.end, size)
            ]
        )
        loudest = np.sort(levels)[-_BLOCK_FRAMES // 20 :]
        return np.asarray(levels >= loudest[len(loudest) // 2] - decibels)

    def trimmed(self, span: Span, decibels: float) -> Span:
        """Cut the silence off both ends."""
        frames = span.start + np.flatnonzero(self.sounding(span, decibels))
        return Span(span.source, int(frames[0]), int(frames[-1]) + 1)

    def _read_block(self, source: int, start: int) -> Excerpt:
        span = self.clipped(source, start, start + _BLOCK_FRAMES)
        none = np.zeros((span.frames, PEAKS_PER_FRAME), np.uint16)
        bins = self.reader.peaks([span]) >> STRENGTH_BITS if self._has_peaks(source) else none
        return Excerpt(self.reader.joined("alignment", [span]), bins.astype(np.uint16))
