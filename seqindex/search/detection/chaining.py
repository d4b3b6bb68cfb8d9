"""Joining what the pieces of a long query matched into whole occurrences, each counted once."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from seqindex.base.types import Floats

EDIT_FRAMES = 75
"""The most that a copy may have cut out or put in at one place."""
PATIENCE_FRAMES = 750
"""An occurrence that is drowned out for longer than this, 30 s, comes in two parts."""
PLAUSIBLE_LOGIT = -3.0
"""A match above this is worth following into the next piece."""

_SAME_FRAMES = 3  # Paths this close are the same alignment.
_EDIT_EVIDENCE = 5.0  # How much more a chain must gain to jump than to go straight on.
_DRIFT = 0.02  # How far a path may stray from its line, for each frame that is not heard.
_OVERRUN_FRAMES = 50  # At an edit, the matches on both sides can warp this far into it.
_SAME_CLOSENESS = 0.06  # The cosines of two copies differ by this much with where their frames fall.
_OVERLAP_FRAMES = 8  # The ends of an alignment are this vague.


@dataclass(frozen=True)
class LocalMatch:
    """A span of one piece of the query, aligned with a source."""

    source: int
    query_start: int
    path: Floats
    """The source's frame for each query frame."""
    evidence: Floats
    cosine: float
    variant: int
    """Which of the piece's pitches was aligned."""
    pitch: float
    tempo: float
    logit: float
    """The log-odds that this is the same sound, for one piece in an archive of the size calibrated on."""
    features: Floats | None = None
    """What the confidence was computed from, if the peaks had a part in it."""

    @property
    def query_end(self) -> int:
        return self.query_start + len(self.path)

    @cached_property
    def total(self) -> float:
        """The sum of the evidence."""
        return float(np.add.reduce(self.evidence))

    @property
    def middle(self) -> tuple[int, float]:
        """The query's frame in the middle of the match, and the source's frame for it."""
        return self.query_start + len(self.path) // 2, self.path.item(len(self.path) // 2)


class Chain:
    """Local matches that continue one another, in order: one occurrence."""

    def __init__(self, match: LocalMatch) -> None:
        self.source, self.matches, self.best = match.source, [match], match
        self.evidence = match.total
        self.cosine = match.cosine
        """The mean cosine of the matches, each weighted by the evidence that it added."""
        self.shared_logit = -math.inf

    def gain(self, match: LocalMatch) -> float:
        """Return the evidence that a match has beyond the end of the chain."""
        return float(match.evidence[max(self.matches[-1].query_end - match.query_start, 0) :].sum())

    def append(self, match: LocalMatch) -> None:
        gain = max(self.gain(match), 0)
        self.evidence += gain
        self.cosine += (match.cosine - self.cosine) * gain / max(self.evidence, 1)
        self.matches.append(match)
        self.best = max(self.best, match, key=lambda each: each.logit)

    @property
    def logit(self) -> float:
        """The log-odds of the best match, raised by as much as the others add to its evidence."""
        added = math.log(max(1, self.evidence / max(self.best.total, 1)))
        return max(self.best.logit + added, self.shared_logit)

    @property
    def is_plausible(self) -> bool:
        return self.best.logit > PLAUSIBLE_LOGIT

    @property
    def query_span(self) -> tuple[int, int]:
        return self.matches[0].query_start, self.matches[-1].query_end

    @property
    def query_frames(self) -> int:
        return self.matches[-1].query_end - self.matches[0].query_start

    @property
    def source_span(self) -> tuple[float, float]:
        return self.matches[0].path.item(0), self.matches[-1].path.item(-1) + 1

    @property
    def tempo(self) -> float:
        """The mean tempo, which is 1 if the match is too short to tell it from that."""
        frames = sum(len(match.path) for match in self.matches)
        source_frames = sum(match.tempo * len(match.path) for match in self.matches)
        return source_frames / frames if abs(source_frames - frames) > 0.5 else 1.0

    def silence(self, query_frame: int) -> int:
        """Return the number of frames since the chain was last heard."""
        return query_frame - self.matches[-1].query_end

    def expected_frame(self, query_frame: int) -> float:
        """Return where the source would be at that frame, if the chain went on at its tempo."""
        last = self.matches[-1]
        if 0 <= query_frame - last.query_start < len(last.path):
            return float(last.path[query_frame - last.query_start])
        slope = (last.path[-1] - last.path[0]) / max(len(last.path) - 1, 1)
        return float(last.path[-1] + slope * (query_frame - last.query_end + 1))

    def path(self) -> Floats:
        """Return rows of (query frame, source frame). Where matches overlap, each keeps its half."""
        rows, first = [], 0
        for match, following in zip(self.matches, [*self.matches[1:], None], strict=True):
            end = (
                min(match.query_end, (match.query_end + following.query_start) // 2)
                if following
                else match.query_end
            )
            start = min(max(first, match.query_start), end)
            rows.append(np.empty((end - start, 2)))
            rows[-1][:, 0] = np.arange(start, end)
            rows[-1][:, 1] = match.path[start - match.query_start : end - match.query_start]
            first = max(first, end)
        path = np.concatenate(rows)
        path[:, 1] = np.maximum.accumulate(path[:, 1])
        return path


@dataclass
class ChainTracker:
    """The chains that later pieces may still continue."""

    patience_frames: float = PATIENCE_FRAMES
    open: list[Chain] = field(default_factory=list)

    def following(self, start_frame: int) -> list[Chain]:
        """Return the chains that are worth following into a piece, whatever the prefilter says."""
        return [
            chain for chain in self.open if chain.is_plausible and chain.silence(start_frame) <= EDIT_FRAMES
        ]

    def add(self, matches: Sequence[LocalMatch], start_frame: int) -> list[Chain]:
        """Take the matches of the piece that starts there, and return the chains that it leaves behind."""
        ended = self.close(
            lambda chain: chain.silence(start_frame) > (self.patience_frames if chain.is_plausible else 0)
        )
        self.open += _extend(self.open, matches)
        return [chain for chain in ended if chain.is_plausible]

    def close(self, is_over: Callable[[Chain], bool]) -> list[Chain]:
        chains, self.open, closed = self.open, [], list[Chain]()
        for chain in chains:
            (closed if is_over(chain) else self.open).append(chain)
        return closed


def _extend(chains: Sequence[Chain], matches: Sequence[LocalMatch]) -> list[Chain]:
    """Add each match of the next piece to the chain that it continues, and return new chains for the rest."""
    if not chains:
        return [Chain(match) for match in matches]
    frame = min((match.query_start for match in matches), default=0)
    ordered = sorted(chains, key=lambda chain: (chain.source, chain.expected_frame(frame)))
    keys = [(chain.source, chain.expected_frame(frame)) for chain in ordered]
    links = []
    for number, match in enumerate(matches):
        at = match.path[0] - (match.query_start - frame)
        first, end = (bisect_left(keys, (match.source, at + side * 2 * EDIT_FRAMES)) for side in (-1, 1))
        for position in range(first, end):
            if (edits := _edits(ordered[position], match)) is not None:
                # What a match adds counts most. Of two that add as much, the fuller is the better.
                added = ordered[position].gain(match) + match.total / 8
                worth = ordered[position].evidence + added - _EDIT_EVIDENCE * edits
                links.append((-worth, position, number))
    linked_chains, linked_matches = set(), set()
    for _, position, number in sorted(links):
        if position not in linked_chains and number not in linked_matches:
            if matches[number].query_end > ordered[position].matches[-1].query_end:
                ordered[position].append(matches[number])
            else:
                ordered[position].best = max(
                    ordered[position].best, matches[number], key=lambda match: match.logit
                )
            linked_chains.add(position)
            linked_matches.add(number)
    return [Chain(match) for number, match in enumerate(matches) if number not in linked_matches]


def _edits(chain: Chain, match: LocalMatch) -> int | None:
    """Return 0 if the match goes straight on from the chain, 1 if it does after an edit, and else None."""
    last = chain.matches[-1]
    gap = match.query_start - last.query_end
    first, end = max(last.query_start, match.query_start), min(last.query_end, match.query_end)
    if first < end:
        ours, theirs = (
            each.path[first - each.query_start : end - each.query_start] for each in (last, match)
        )
        if np.abs(ours - theirs).min() <= _SAME_FRAMES:
            return 0
    plausible = chain.is_plausible and match.logit > PLAUSIBLE_LOGIT
    drift = abs(match.path[0] - chain.expected_frame(match.query_start))
    if gap >= 0 and drift <= _SAME_FRAMES + _DRIFT * gap and (plausible or gap <= _OVERLAP_FRAMES):
        return 0
    gaps = gap, match.path[0] - last.path[-1]
    overrun = min(
        _OVERRUN_FRAMES, len(last.path) // 2, len(match.path) // 2
    )  # More would be a second airing.
    return 1 if plausible and all(-overrun <= each <= EDIT_FRAMES for each in gaps) else None


def share_confidence(chains: Iterable[Chain]) -> None:
    """Make each likely chain as sure as a poorer match of the same sound in its source.

    Music repeats itself, and the confidence alone cannot tell which of the repeats a query was cut from.
    """
    surest: dict[int, Chain] = {}
    for chain in sorted(chains, key=lambda chain: chain.evidence):
        poorer = surest.setdefault(chain.source, chain)
        if chain.logit >= poorer.logit:
            surest[chain.source] = chain
        elif (
            chain.logit > 0
            and chain.cosine > poorer.cosine - _SAME_CLOSENESS
            and overlap(chain.query_span, poorer.query_span)
        ):
            chain.shared_logit = poorer.logit


def non_max_suppression(chains: Iterable[Chain], span: Callable[[Chain], tuple[float, float]]) -> list[Chain]:
    """Drop each chain that overlaps a stronger one of its source: rhythm matches itself a bar away.

    Of two with about as much evidence, the one that explains more of the query is the stronger.
    """
    taken: dict[int, list[tuple[float, float]]] = defaultdict(list)
    kept = []
    for chain in sorted(chains, key=lambda chain: -chain.evidence * math.sqrt(chain.query_frames)):
        spans, (start, end) = taken[chain.source], span(chain)
        position = bisect_left(spans, (start, end))
        if not any(overlap((start, end), other) for other in spans[max(position - 1, 0) : position + 1]):
            spans.insert(position, (start, end))
            kept.append(chain)
    return kept


def overlap(one: tuple[float, float], other: tuple[float, float]) -> bool:
    """Tell whether two spans share more than their vague ends."""
    shorter = min(one[1] - one[0], other[1] - other[0])
    return min(one[1], other[1]) - max(one[0], other[0]) > min(_OVERLAP_FRAMES, shorter / 3)
