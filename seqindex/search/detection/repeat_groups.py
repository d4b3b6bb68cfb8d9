"""From pairs of spans that match to groups of spans that are all the same sound."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from seqindex.base.types import Floats
from seqindex.search.detection.chaining import overlap

_SAME_SHARE = 0.5  # Spans are the same one when they share this much of what they cover together.
_GRID_FRAMES = 5


class RepeatSpan(NamedTuple):
    source: int
    start: float
    end: float


class Link(NamedTuple):
    """Frames of the source that was searched for, and where they occur again."""

    start: int
    other: int
    path: Floats
    """The other source's frame for each of them."""

    @property
    def end(self) -> int:
        return self.start + len(self.path)

    def projected(self, start: float, end: float) -> RepeatSpan:
        ends = np.array([start, end - 1])
        inside = (ends - self.start).clip(0, len(self.path) - 1).astype(int)
        first, last = (self.path[inside] + ends - self.start - inside).tolist()
        return RepeatSpan(self.other, first, last + 1)


def groups_of(source: int, links: Iterable[Link], min_frames: float) -> Iterator[list[RepeatSpan]]:
    """Group the links of one source by the part of it that they cover.

    A longer link adds to a group too: a jingle inside a programme that was repeated was aired in both.
    """
    for cluster in _overlapping(link for link in links if len(link.path) >= _SAME_SHARE * min_frames):
        spans = np.array([(link.start, link.end) for link in cluster], np.float64)
        left = np.ones(len(cluster), bool)
        while left.any():
            choices, counts = np.unique(
                spans[left] // _GRID_FRAMES * _GRID_FRAMES, axis=0, return_counts=True
            )
            likeness = _likeness(choices[:, None], choices)
            chosen = choices[(np.where(likeness >= _SAME_SHARE, likeness, 0) @ counts).argmax()]
            likeness = np.where(left, _likeness(spans, chosen), -1)
            members = likeness >= min(_SAME_SHARE, float(likeness.max()))
            left &= ~members
            start, end = (
                float(np.quantile(spans[members, 0], 0.25)),
                float(np.quantile(spans[members, 1], 0.75)),
            )
            if end - start >= min_frames:
                covering = members | (_shared(spans, np.array([start, end])) > 0.9 * (end - start))
                others = (link.projected(start, end) for link in compress(cluster, covering))
                yield [RepeatSpan(source, start, end), *others]


def _overlapping(links: Iterable[Link]) -> Iterator[list[Link]]:
    cluster: list[Link] = []
    reached = 0
    for link in sorted(links, key=lambda link: link.start):
        if cluster and link.start >= reached:
            yield cluster
            cluster = []
        cluster.append(link)
        reached = max(reached, link.end)
    if cluster:
        yield cluster


def _shared(one: Floats, other: Floats) -> Floats:
    shared: Floats = np.minimum(one[..., 1], other[..., 1]) - np.maximum(one[..., 0], other[..., 0])
    return shared


def _likeness(one: Floats, other: Floats) -> Floats:
    covered = np.maximum(one[..., 1], other[..., 1]) - np.minimum(one[..., 0], other[..., 0])
    likeness: Floats = _shared(one, other) / np.maximum(covered, 1)
    return likeness


def merged(groups: Iterable[list[RepeatSpan]]) -> list[list[RepeatSpan]]:
    """Join each group to a longer one that has half of its occurrences, and count no sound twice."""
    kept: list[list[RepeatSpan]] = []
    seen: dict[int, list[tuple[float, float, int]]] = defaultdict(list)
    for group in sorted(map(_apart, groups), key=lambda group: group[0].start - group[0].end):
        owners = [_owners(seen[span.source], span) for span in group]
        [(home, shared)] = Counter(number for each in owners for number in each).most_common(1) or [(0, 0)]
        if 2 * shared < len(group):
            home = len(kept)
            kept.append([])
        for span in (span for span, each in zip(group, owners, strict=True) if home not in each):
            kept[home].append(span)
            insort(seen[span.source], (span.start, span.end, home))
    return [spans for group in kept if len(spans := _apart(group)) > 1]


def _owners(seen: list[tuple[float, float, int]], span: RepeatSpan) -> set[int]:
    """The groups that have this span."""
    first, last = (bisect_left(seen, (span.start + side * (span.end - span.start),)) for side in (-1, 1))
    return {
        number
        for start, end, number in seen[first:last]
        if _likeness(np.array([start, end]), np.array(span[1:])) >= _SAME_SHARE
    }


def _apart(spans: Iterable[RepeatSpan]) -> list[RepeatSpan]:
    kept: list[RepeatSpan] = []
    for span in sorted(spans):
        if not kept or kept[-1].source != span.source or not overlap(kept[-1][1:], span[1:]):
            kept.append(span)
    return kept
