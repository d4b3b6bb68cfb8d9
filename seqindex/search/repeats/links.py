"""Links: pairs of spans that are the same sound, found by following seeds outward."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqindex.prefilter.window_embedding import HOP_FRAMES, SPAN_FRAMES
from seqindex.search.repeats.extension import anchor, extend
from seqindex.search.repeats.seeds import BLOCK_FRAMES, Seed, scan_seeds
from seqindex.search.repeats.spans import EDGE_FRAMES, Span, SpanTable
from seqindex.search.repeats.tracks import Tracks

STRICT, LENIENT = -0.025, 0.025
"""What is added to the evidence of each frame: to discover a repeat, and to recognise one under damage."""

_MIN_ANCHOR_SCORE = 2.0
_MIN_SCORE, _MIN_SCORE_PER_FRAME = 5.0, 0.06
_EDGE_SHARE, _BLURRED_FRAMES = 0.35, 5
_FIRST_REACH_FRAMES = 128
_LINKS_PER_FRAME = 3
"""A frame with this many links gets no more, which keeps the work linear however often a sound occurs."""


class Link(NamedTuple):
    one: Span
    other: Span
    score: float = 0

    @property
    def is_sure(self) -> bool:
        return self.score >= _MIN_SCORE + _MIN_SCORE_PER_FRAME * self.one.frames

    @property
    def swapped(self) -> "Link":
        return Link(self.other, self.one, self.score)

    def projected(self, frame: int) -> int:
        """Return the frame on the other side that corresponds to this one, at a steady tempo."""
        return self.other.start + round((frame - self.one.start) * self.other.frames / self.one.frames)

    def seed(self, frame: int) -> Seed:
        return Seed(self.one.source, frame, self.other.source, self.projected(frame))

    def part(self, start: int, end: int) -> "Link":
        other = Span(self.other.source, self.projected(start), self.projected(end))
        return Link(Span(self.one.source, start, end), other)

    def passes(self, frame: int, other: int, other_frame: int) -> bool:
        return other == self.other.source and abs(self.projected(frame) - other_frame) <= EDGE_FRAMES


def scan(tracks: Tracks, min_frames: float) -> Iterator[Link]:
    """Yield links that between them cover all that repeats, though not every pair of occurrences."""
    counts = {source: np.zeros(length, np.uint8) for source, length in tracks.lengths.items()}
    for source, own in counts.items():
        followed = SpanTable[Link]()
        for start in range(0, len(own), BLOCK_FRAMES):
            wanted = start + np.flatnonzero(own[start : start + BLOCK_FRAMES] < _LINKS_PER_FRAME)
            block = tracks.clipped(source, start - SPAN_FRAMES, start + BLOCK_FRAMES + SPAN_FRAMES)
            for seed in scan_seeds(tracks, block, wanted, min_frames):
                if own[seed.frame] >= _LINKS_PER_FRAME:
                    continue
                if any(link.passes(*seed[1:]) for link in followed.at(source, seed.frame)):
                    continue
                if not (link := follow(tracks, seed, Span(source, 0, len(own)), STRICT)):
                    continue
                is_repeat = link.is_sure and link.one.frames >= min_frames
                for side in (link, link.swapped):
                    if side.one.source == source:
                        followed.add(side.one, side)
                    if is_repeat:
                        covered = counts[side.one.source][side.one.start : side.one.end]
                        covered += covered < _LINKS_PER_FRAME
                if is_repeat:
                    yield link


def follow(tracks: Tracks, seed: Seed, bounds: Span, bias: float) -> Link | None:
    """Follow a seed both ways, within `bounds` on its own side. Return None if it is no match at all."""
    score, seed = _anchored(tracks, seed, bounds)
    if score < _MIN_ANCHOR_SCORE:
        return None
    (first, before), (last, after) = (_extended(tracks, seed, bounds, step, bias) for step in (-1, 1))
    if _is_trivial(first) or _is_trivial(last):
        return None
    one = Span(seed.source, first.frame, last.frame + 1)
    return Link(one, Span(seed.other, first.other_frame, last.other_frame + 1), before + after)


def tightened(tracks: Tracks, link: Link) -> Span:
    """Return the first side of a link, without the frames just outside the sound that it may have taken in.

    Those agree a little, because each frame is measured against its surroundings, but less than those inside.
    """
    edges, blurred = [], min(_BLURRED_FRAMES, link.one.frames // 4)
    for step, frame in ((-1, link.one.start + blurred), (1, link.one.end - 1 - blurred)):
        inside = link.one.shared(Span(link.one.source, *sorted([frame, frame - step * SPAN_FRAMES])))
        score, _ = _anchored(tracks, link.seed((inside.start + inside.end) // 2), inside)
        bias = -_EDGE_SHARE * max(score, 0) / inside.frames
        edges.append(_extended(tracks, link.seed(frame), link.one, step, bias)[0].frame)
    return Span(link.one.source, edges[0], edges[1] + 1)


def _anchored(tracks: Tracks, seed: Seed, bounds: Span) -> tuple[float, Seed]:
    """Score the window around a seed on the best diagonal nearby, and move the seed to its best pair."""
    half, radius = SPAN_FRAMES // 2, HOP_FRAMES // 2
    one = bounds.shared(Span(seed.source, seed.frame - half, seed.frame + half))
    other = tracks.clipped(seed.other, seed.other_frame - half - radius, seed.other_frame + half + radius)
    if min(one.frames, other.frames) <= 0:
        return 0, seed
    offset = seed.other_frame - other.start - (seed.frame - one.start)
    score, row, column = anchor(tracks.read(one), tracks.read(other), offset, radius)
    return score, Seed(seed.source, one.start + row, seed.other, other.start + column)


def _extended(tracks: Tracks, seed: Seed, bounds: Span, step: int, bias: float) -> tuple[Seed, float]:
    """Move a seed to one end of its match, reading further each time, and return the score on the way."""
    total, reach = 0.0, _FIRST_REACH_FRAMES
    while not _is_trivial(seed):
        before, after = (reach, 1) if step < 0 else (0, reach)
        one = bounds.shared(Span(seed.source, seed.frame - before, seed.frame + after))
        other = tracks.clipped(seed.other, seed.other_frame - before, seed.other_frame + after)
        score, rows, columns, ran_out = extend(tracks.read(one), tracks.read(other), step, bias)
        seed = Seed(seed.source, seed.frame + step * rows, seed.other, seed.other_frame + step * columns)
        total += score
        if not ran_out or min(one.frames, other.frames) < reach or (reach == BLOCK_FRAMES and not rows):
            break
        reach = min(4 * reach, BLOCK_FRAMES)
    return seed, total


def _is_trivial(seed: Seed) -> bool:
    """Tell whether a path has drifted to where a source matches itself."""
    return seed.source == seed.other and abs(seed.frame - seed.other_frame) < EDGE_FRAMES
