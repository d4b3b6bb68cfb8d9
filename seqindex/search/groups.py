"""From pairs of spans that match to groups of spans that are all the same sound."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from seqindex.arrays import Floats
from seqindex.search.chains import Chain, overlap

_SAME_SHARE = 0.5  # Spans are the same one when they share this much of what they cover together.
_GRID_FRAMES = 5
_HEARD_EVIDENCE = 0.05  # A frame. Below it, a chain only passes over a span.


class Span(NamedTuple):
    source: int
    start: float
    end: float


def groups_of(source: int, chains: Sequence[Chain], least_frames: float) -> Iterator[list[Span]]:
    """Group the chains of one source's search by the part of that source that they match.

    A longer chain adds to a group too: a jingle inside a programme that was repeated was aired in both.
    """
    long = [
        chain for chain in chains if chain.query_span[1] - chain.query_span[0] >= _SAME_SHARE * least_frames
    ]
    for cluster in _overlapping(long):
        spans = np.array([chain.query_span for chain in cluster], np.float64)
        left = np.ones(len(cluster), bool)
        while left.any():
            choices, counts = np.unique(
                spans[left] // _GRID_FRAMES * _GRID_FRAMES, axis=0, return_counts=True
            )
            likeness = _likeness(choices[:, None], choices)
            chosen = choices[(np.where(likeness >= _SAME_SHARE, likeness, 0) @ counts).argmax()]
            likeness = np.where(left, _likeness(spans, chosen), -1)
            members = likeness >= min(_SAME_SHARE, likeness.max())
            left &= ~members
            start, end = np.quantile(spans[members, 0], 0.25), np.quantile(spans[members, 1], 0.75)
            if end - start >= least_frames:
                around = np.flatnonzero(
                    ~members & (_shared(spans, np.array([start, end])) > 0.9 * (end - start))
                )
                heard = [each for each in around if _evidence(cluster[each], start, end) > _HEARD_EVIDENCE]
                others = (
                    _projected(cluster[each], start, end) for each in [*np.flatnonzero(members), *heard]
                )
                yield [Span(source, start, end), *others]


def _evidence(chain: Chain, start: float, end: float) -> float:
    """For each frame of that part of the query."""
    parts = (
        run.evidence[max(int(start) - run.query_start, 0) : max(int(end) - run.query_start, 0)]
        for run in chain.runs
    )
    return sum(float(part.sum()) for part in parts) / (end - start)


def _overlapping(chains: Iterable[Chain]) -> Iterator[list[Chain]]:
    cluster: list[Chain] = []
    reached = 0
    for chain in sorted(chains, key=lambda chain: chain.query_span):
        if cluster and chain.query_span[0] >= reached:
            yield cluster
            cluster = []
        cluster.append(chain)
        reached = max(reached, chain.query_span[1])
    if cluster:
        yield cluster


def _projected(chain: Chain, start: float, end: float) -> Span:
    query_frames, source_frames = chain.path().T
    first, last = np.array([start, end - 1]) + np.interp(
        [start, end - 1], query_frames, source_frames - query_frames
    )
    return Span(chain.source, float(first), float(last) + 1)


def _shared(one: Floats, other: Floats) -> Floats:
    shared: Floats = np.minimum(one[..., 1], other[..., 1]) - np.maximum(one[..., 0], other[..., 0])
    return shared


def _likeness(one: Floats, other: Floats) -> Floats:
    covered = np.maximum(one[..., 1], other[..., 1]) - np.minimum(one[..., 0], other[..., 0])
    likeness: Floats = _shared(one, other) / np.maximum(covered, 1)
    return likeness


def merged(groups: Iterable[list[Span]]) -> list[list[Span]]:
    """Join each group to a longer one that has half of its occurrences, and count no sound twice."""
    kept: list[list[Span]] = []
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


def _owners(seen: list[tuple[float, float, int]], span: Span) -> set[int]:
    """The groups that have this span."""
    first, last = (bisect_left(seen, (span.start + side * (span.end - span.start),)) for side in (-1, 1))
    return {
        number
        for start, end, number in seen[first:last]
        if _likeness(np.array([start, end]), np.array(span[1:])) >= _SAME_SHARE
    }


def _apart(spans: Iterable[Span]) -> list[Span]:
    kept: list[Span] = []
    for span in sorted(spans):
        if not kept or kept[-1].source != span.source or not overlap(kept[-1][1:], span[1:]):
            kept.append(span)
    return kept
