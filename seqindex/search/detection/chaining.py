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
"""A run above this is worth following into the next piece."""

_SAME_FRAMES = 3  # Paths this close are the same alignment.
_EDIT_EVIDENCE = 5.0  # How much more a chain must gain to jump than to go straight on.
_DRIFT = 0.02  # How far a path may stray from its line, for each frame that is not heard.
_OVERRUN_FRAMES = 50  # At an edit, the runs on both sides can warp this far into it.
_OVERLAP_FRAMES = 8  # The ends of an alignment are this vague.


@dataclass(frozen=True)
class LocalMatch:
    """A stretch of one piece of the query, aligned with a source."""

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
        """Of the evidence."""
        return float(np.add.reduce(self.evidence))

    @property
    def middle(self) -> tuple[int, float]:
        """The query's frame in the middle of the match, and the source's frame for it."""
        return self.query_start + len(self.path) // 2, self.path.item(len(self.path) // 2)


class Chain:
    """Runs in order, which continue one another."""

    def __init__(self, run: LocalMatch) -> None:
        self.source, self.runs, self.best = run.source, [run], run
        self.evidence = run.total
        self.cosine = run.cosine
        """The mean of the runs', each weighted by the evidence that it added."""

    def gain(self, run: LocalMatch) -> float:
        """The evidence that a run has beyond the end of the chain."""
        return float(run.evidence[max(self.runs[-1].query_end - run.query_start, 0) :].sum())

    def append(self, run: LocalMatch) -> None:
        gain = max(self.gain(run), 0)
        self.evidence += gain
        self.cosine += (run.cosine - self.cosine) * gain / max(self.evidence, 1)
        self.runs.append(run)
        self.best = max(self.best, run, key=lambda each: each.logit)

    @property
    def logit(self) -> float:
        """That of the best run, raised by as much as the others add to its evidence."""
        if len(self.runs) == 1:
            return self.best.logit
        return self.best.logit + math.log(max(1, self.evidence / max(self.best.total, 1)))

    @property
    def is_plausible(self) -> bool:
        return self.best.logit > PLAUSIBLE_LOGIT

    @property
    def query_span(self) -> tuple[int, int]:
        return self.runs[0].query_start, self.runs[-1].query_end

    @property
    def source_span(self) -> tuple[float, float]:
        return float(self.runs[0].path[0]), float(self.runs[-1].path[-1]) + 1

    @property
    def tempo(self) -> float:
        return sum(run.tempo * len(run.path) for run in self.runs) / sum(len(run.path) for run in self.runs)

    def silence(self, query_frame: int) -> int:
        """For how many frames nothing has been heard of it."""
        return query_frame - self.runs[-1].query_end

    def expected_frame(self, query_frame: int) -> float:
        """Where the source would be at that frame, if the chain went on at its pace."""
        last = self.runs[-1]
        if 0 <= query_frame - last.query_start < len(last.path):
            return float(last.path[query_frame - last.query_start])
        slope = (last.path[-1] - last.path[0]) / max(len(last.path) - 1, 1)
        return float(last.path[-1] + slope * (query_frame - last.query_end + 1))

    def path(self) -> Floats:
        """Rows of (query frame, source frame). Where runs overlap, each keeps its half."""
        rows, first = [], 0
        for run, following in zip(self.runs, [*self.runs[1:], None], strict=True):
            end = (
                min(run.query_end, (run.query_end + following.query_start) // 2)
                if following
                else run.query_end
            )
            frames = np.arange(max(first, run.query_start), end)
            rows.append(np.column_stack([frames, run.path[frames - run.query_start]]))
            first = max(first, end)
        path = np.concatenate(rows, dtype=np.float64)
        path[:, 1] = np.maximum.accumulate(path[:, 1])
        return path


@dataclass
class ChainTracker:
    """The chains that later pieces may still continue."""

    patience_frames: float = PATIENCE_FRAMES
    open: list[Chain] = field(default_factory=list)

    def following(self, start_frame: int) -> list[Chain]:
        """Those worth looking for in a piece, whatever the prefilter says."""
        return [
            chain for chain in self.open if chain.is_plausible and chain.silence(start_frame) <= EDIT_FRAMES
        ]

    def add(self, runs: Sequence[LocalMatch], start_frame: int) -> list[Chain]:
        """Take the runs of the piece that starts there, and return the chains that it leaves behind."""
        ended = self.close(
            lambda chain: chain.silence(start_frame) > (self.patience_frames if chain.is_plausible else 0)
        )
        self.open += _extend(self.open, runs)
        return [chain for chain in ended if chain.is_plausible]

    def close(self, is_over: Callable[[Chain], bool]) -> list[Chain]:
        chains, self.open, closed = self.open, [], list[Chain]()
        for chain in chains:
            (closed if is_over(chain) else self.open).append(chain)
        return closed


def _extend(chains: Sequence[Chain], runs: Sequence[LocalMatch]) -> list[Chain]:
    """Add each run of the next piece to the chain that it continues. The others start the chains returned."""
    if not chains:
        return [Chain(run) for run in runs]
    frame = min((run.query_start for run in runs), default=0)
    ordered = sorted(chains, key=lambda chain: (chain.source, chain.expected_frame(frame)))
    keys = [(chain.source, chain.expected_frame(frame)) for chain in ordered]
    links = []
    for number, run in enumerate(runs):
        at = run.path[0] - (run.query_start - frame)
        first, end = (bisect_left(keys, (run.source, at + side * 2 * EDIT_FRAMES)) for side in (-1, 1))
        for place in range(first, end):
            if (edits := _edits(ordered[place], run)) is not None:
                # What a run adds counts most. Of two that add as much, the fuller is the better.
                added = ordered[place].gain(run) + run.total / 8
                worth = ordered[place].evidence + added - _EDIT_EVIDENCE * edits
                links.append((-worth, place, number))
    linked_chains, linked_runs = set(), set()
    for _, place, number in sorted(links):
        if place not in linked_chains and number not in linked_runs:
            if runs[number].query_end > ordered[place].runs[-1].query_end:
                ordered[place].append(runs[number])
            else:
                ordered[place].best = max(ordered[place].best, runs[number], key=lambda run: run.logit)
            linked_chains.add(place)
            linked_runs.add(number)
    return [Chain(run) for number, run in enumerate(runs) if number not in linked_runs]


def _edits(chain: Chain, run: LocalMatch) -> int | None:
    """0 if the run goes straight on from the chain, 1 if it does after a cut or an insertion, else None."""
    last = chain.runs[-1]
    gap = run.query_start - last.query_end
    first, end = max(last.query_start, run.query_start), min(last.query_end, run.query_end)
    if first < end:
        ours, theirs = (each.path[first - each.query_start : end - each.query_start] for each in (last, run))
        if np.abs(ours - theirs).min() <= _SAME_FRAMES:
            return 0
    plausible = chain.is_plausible and run.logit > PLAUSIBLE_LOGIT
    drift = abs(run.path[0] - chain.expected_frame(run.query_start))
    if gap >= 0 and drift <= _SAME_FRAMES + _DRIFT * gap and (plausible or gap <= _OVERLAP_FRAMES):
        return 0
    gaps = gap, run.path[0] - last.path[-1]
    overrun = min(_OVERRUN_FRAMES, len(last.path) // 2, len(run.path) // 2)  # More would be a second airing.
    return 1 if plausible and all(-overrun <= each <= EDIT_FRAMES for each in gaps) else None


def non_max_suppression(chains: Iterable[Chain], span: Callable[[Chain], tuple[float, float]]) -> list[Chain]:
    """Drop each chain that overlaps a stronger one of its source: rhythm matches itself a bar away."""
    taken: dict[int, list[tuple[float, float]]] = defaultdict(list)
    kept = []
    for chain in sorted(chains, key=lambda chain: -chain.evidence):
        spans, (start, end) = taken[chain.source], span(chain)
        place = bisect_left(spans, (start, end))
        if not any(overlap((start, end), other) for other in spans[max(place - 1, 0) : place + 1]):
            spans.insert(place, (start, end))
            kept.append(chain)
    return kept


def overlap(one: tuple[float, float], other: tuple[float, float]) -> bool:
    """Whether two spans share more than their vague ends."""
    shorter = min(one[1] - one[0], other[1] - other[0])
    return min(one[1], other[1]) - max(one[0], other[0]) > min(_OVERLAP_FRAMES, shorter / 3)
