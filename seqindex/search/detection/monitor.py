"""`monitor`: the index holds the clips, and the query is a stream of any length.

The stream advances in steps of one size, and every decision is made at the end of a step. So a file and a
live feed of the same sound give the same rows: a file is only read further ahead.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from seqindex.base.threads import serial_blas
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.features.default import FRAME_RATE, DefaultFeatures
from seqindex.features.stream import with_margins
from seqindex.prefilter.peak_grid import TABLE_FRAMES
from seqindex.reader import StoreReader
from seqindex.results import Airing, Match
from seqindex.search.detection.candidates import WindowCandidates
from seqindex.search.detection.chaining import (
    PATIENCE_FRAMES,
    Chain,
    ChainTracker,
    LocalMatch,
    non_max_suppression,
)
from seqindex.search.detection.confidence import SAME_COSINE, SURE_LOGIT, logit_of, stream_penalty
from seqindex.search.detection.occurrences import Pass, match_of
from seqindex.search.detection.pieces import Piece
from seqindex.search.detection.presence import Clip, Heard
from seqindex.search.detection.shifts import ShiftedMatches
from seqindex.search.detection.straight_lines import LINE_FRAMES, StraightMatches
from seqindex.search.detection.verdicts import VAGUE_FRAMES, Verdict, judge, winners
from seqindex.search.detection.verification import Search, warped_matches
from seqindex.search.fanout import FanOut

_STEP_FRAMES = 64
"""With the margin of the features, a clip that plays to its end is reported within 3.7 s."""
_FILE_STEPS = 24
_LATE_FRAMES = 15  # A clip that seems to have stopped gets this long past its time to come back.

_WARPED = Pass(
    partial(warped_matches, WindowCandidates(hops=(7, 13, 13), depths=(2, 0, 0))), 2 * _STEP_FRAMES
)
_STRAIGHT = StraightMatches(
    min_score=3.3, batch=16, measured=3, min_line_score=8, scanned_frames=TABLE_FRAMES
)
_SCHEDULE = (
    (_WARPED, Pass(_STRAIGHT, LINE_FRAMES), Pass(ShiftedMatches(probes=3), 2 * _STEP_FRAMES)),
    (
        _WARPED,
        Pass(replace(_STRAIGHT, scanned_frames=2 * _STEP_FRAMES), LINE_FRAMES),
        Pass(ShiftedMatches(probes=0), 2 * _STEP_FRAMES),
    ),
)
"""The passes of the even and of the odd steps."""


def monitor(
    features: DefaultFeatures, ask: FanOut, blocks: Iterable[Samples], *, live: bool, min_confidence: float
) -> Iterator[Airing]:
    """The index is asked as it is now, and is never held while waiting for sound or for the caller."""
    for verdict in stream_verdicts(features, ask, blocks, live=live, min_logit=logit_of(min_confidence)):
        with serial_blas():
            airing = verdict.row()
        if (airing.confidence or 0) >= min_confidence:
            yield airing


def stream_verdicts(
    features: DefaultFeatures, ask: FanOut, blocks: Iterable[Samples], *, live: bool, min_logit: float
) -> Iterator[Verdict]:
    """Yield the verdict on each match that no other explains, before it is tested for shared stems."""
    watch, size = _Watch(min_logit, in_order=not live), _STEP_FRAMES * (1 if live else _FILE_STEPS)
    for samples, start, lead in with_margins(features, blocks, size):
        with serial_blas():
            piece = Piece.of(features, samples, start - lead).part(start, start + size)
            timbre = features.timbre_frames(samples)[lead : lead + size]
        assert piece.sound
        yield from watch.advance(ask, piece, Heard(piece.sound.peaks, piece.sound.contrast, timbre))
    yield from watch.advance(ask, None, None)


class _Ended(NamedTuple):
    chain: Chain
    match: Match
    clip: Clip
    seconds: float


class _Step(NamedTuple):
    """What one step showed in one part of the index."""

    ended: list[_Ended]
    going: list[tuple[int, int]]
    """The spans of the stream that confident chains, which may still go on, have matched so far."""


@dataclass(frozen=True)
class _Steps:
    """The next steps, as a task for each part of the index. A tracker for each pass goes with it."""

    recent: Piece
    ends: Sequence[int | None]
    """The frame on which each step ends. None is the end of the stream, which closes every chain."""
    trackers: Mapping[str, list[ChainTracker]]
    min_logit: float

    def __call__(self, part: str, reader: StoreReader) -> tuple[list[ChainTracker], list[_Step]]:
        trackers = self.trackers.get(part) or [ChainTracker() for _ in _SCHEDULE[0]]
        for tracker in trackers:
            tracker.close(lambda chain: chain.source not in reader.ids)
        return trackers, [self._step(reader, trackers, end) for end in self.ends]

    def _step(self, reader: StoreReader, trackers: list[ChainTracker], end: int | None) -> _Step:
        penalty = stream_penalty(reader.total_frames, (end or self.recent.end_frame) / LINE_FRAMES)
        search, ended = Search(reader, self.min_logit + penalty, in_stream=True), list[Chain]()
        if end is not None and len(reader.ids):
            ended += self._match(search, trackers[: None if reader.peak_frames else 1], end)
        for tracker in trackers:
            ended += tracker.close(lambda chain: end is None or _is_over(reader, chain, end))
        # Once another clip has played whole, one that stopped before it is not coming back.
        whole = [chain for chain in ended if chain.logit >= search.min_logit and _is_whole(reader, chain)]
        cut_off = max((chain.query_span[0] + _LATE_FRAMES for chain in whole), default=0)
        for tracker in trackers:
            ended += tracker.close(lambda chain: chain.query_span[1] < cut_off)
        going = [chain for tracker in trackers for chain in tracker.open if chain.logit >= search.min_logit]
        ended = [chain for chain in ended if chain.logit >= search.min_logit]
        distinct = non_max_suppression(ended + going, attrgetter("query_span"))
        return _Step(
            [self._describe(reader, chain, penalty) for chain in distinct if chain in ended],
            [chain.query_span for chain in going],
        )

    def _match(self, search: Search, trackers: Sequence[ChainTracker], end: int) -> Iterator[Chain]:
        """Run the passes of one step, and yield the chains that they leave behind."""
        fresh, is_explained = end - 2 * _STEP_FRAMES, False
        for each, tracker in zip(_SCHEDULE[end // _STEP_FRAMES % 2], trackers, strict=False):
            piece, match = self.recent.part(end - each.piece_frames, end), each.match
            if is_explained and isinstance(match, ShiftedMatches):
                match = ShiftedMatches(probes=0)
            # What ended before the last two steps has been seen already.
            matches = [
                found for found in match(search, piece, tracker.following(fresh)) if found.query_end > fresh
            ]
            is_explained |= any(_is_plain(found, fresh, end) for found in matches)
            yield from tracker.add(matches, piece.start_frame)

    def _describe(self, reader: StoreReader, chain: Chain, penalty: float) -> _Ended:
        source, span = chain.source, [(chain.source, 0, reader.length(chain.source))]
        peaks = reader.peaks(span) if reader.has_peaks(source) else None
        clip = Clip(reader.joined("alignment", span), reader.joined("timbre", span), peaks)
        return _Ended(chain, match_of(reader, chain, penalty, np.inf), clip, reader.source(source).duration)


def _is_plain(match: LocalMatch, start: int, end: int) -> bool:
    """Tell whether a close match fills a span of the stream, so that nothing else need be sought there."""
    fills = match.query_start <= start + _LATE_FRAMES and match.query_end >= end - _LATE_FRAMES
    return fills and match.cosine > SAME_COSINE and match.logit > SURE_LOGIT


def _is_over(reader: StoreReader, chain: Chain, now: int) -> bool:
    """A chain lasts until its clip should have ended, so that a gap in the middle leaves one airing."""
    left, silence = (reader.length(chain.source) - chain.source_span[1]) / chain.tempo, chain.silence(now)
    return silence >= min(left + _LATE_FRAMES * (left > 8), PATIENCE_FRAMES)


def _is_whole(reader: StoreReader, chain: Chain) -> bool:
    start, end = chain.source_span
    return end - start >= 0.9 * reader.length(chain.source)


@dataclass
class _Watch:
    """The memory of one stream."""

    min_logit: float
    in_order: bool
    _recent: Piece | None = None
    _samples: int = 0
    _history: deque[tuple[int, Heard]] = field(default_factory=deque)
    _trackers: dict[str, list[ChainTracker]] = field(default_factory=dict)
    _undecided: list[Verdict] = field(default_factory=list)
    _reported: list[Verdict] = field(default_factory=list)
    _held: list[Verdict] = field(default_factory=list)

    def advance(self, ask: FanOut, piece: Piece | None, heard: Heard | None) -> list[Verdict]:
        """Return the verdicts that the next sound brings to an end. None means that the stream is over."""
        ends: list[int | None] = [None]
        if piece and piece.sound and heard:
            kept = (
                [self._recent.part(piece.start_frame - LINE_FRAMES, piece.start_frame)]
                if self._recent
                else []
            )
            self._recent, self._samples = (
                Piece.joined([*kept, piece]),
                self._samples + len(piece.sound.samples),
            )
            self._history.append((piece.start_frame, heard))
            ends = [*range(piece.start_frame + _STEP_FRAMES, piece.end_frame, _STEP_FRAMES), piece.end_frame]
        if self._recent is None:
            return []
        answers = ask(_Steps(self._recent, ends, self._trackers, self.min_logit))
        self._trackers = {part: trackers for part, (trackers, _) in answers.items()}
        for number, end in enumerate(ends):
            self._decide([steps[number] for _, steps in answers.values()], end or self._recent.end_frame)
        return self._release(self._recent.end_frame if piece else np.inf)

    def _decide(self, steps: Sequence[_Step], now: int) -> None:
        """Judge the chains that have ended. A verdict waits for each rival that could still beat it."""
        with serial_blas():
            self._undecided += [
                judge(*each, partial(self._heard, now)) for step in steps for each in step.ended
            ]
        going = [span for step in steps for span in step.going]
        waiting = [each for each in self._undecided if any(_may_beat(span, each, now) for span in going)]
        ready = [each for each in self._undecided if each not in waiting]
        for verdict in winners([*ready, *waiting], self._reported) if ready else ():
            if verdict in ready:
                self._held.append(verdict.after(self._reported))
                self._reported.append(verdict)
        self._undecided = waiting

    def _release(self, now: float) -> list[Verdict]:
        """Forget what no chain can reach any more, and return the verdicts that are due."""
        starts = [
            chain.query_span[0] for own in self._trackers.values() for each in own for chain in each.open
        ]
        horizon = min([*starts, now - LINE_FRAMES]) - PATIENCE_FRAMES
        while len(self._history) > 1 and self._history[1][0] <= horizon:
            self._history.popleft()
        self._reported = [each for each in self._reported if each.stream_frames[-1] > horizon]
        due = min([horizon / FRAME_RATE, *(each.airing.query_start for each in self._undecided)])
        ready = [each for each in self._held if not self.in_order or each.airing.query_start <= due]
        self._held = [each for each in self._held if each not in ready]
        seconds = self._samples / SAMPLE_RATE
        return [
            replace(each, airing=replace(each.airing, query_end=min(each.airing.query_end, seconds)))
            for each in sorted(ready, key=attrgetter("airing.query_start", "airing.source"))
        ]

    def _heard(self, now: int, start: int, end: int) -> tuple[int, Heard]:
        start, end = max(start, self._history[0][0]), min(end, now)
        parts = [
            [each[max(start - at, 0) : max(end - at, 0)] for each in heard] for at, heard in self._history
        ]
        return start, Heard(*map(np.concatenate, zip(*parts, strict=True)))


def _may_beat(rival: tuple[int, int], verdict: Verdict, now: int) -> bool:
    """A complete airing need not wait for a rival that was heard no further than itself, and has stopped."""
    (start, end), first, last = rival, verdict.stream_frames[0], verdict.stream_frames[-1]
    if min(end, last) - max(start, first) < (last - first) / 4:
        return False
    return bool(
        not verdict.airing.complete
        or max(first - start, end - last) > _LATE_FRAMES
        or now - last < _LATE_FRAMES
        or now - end < VAGUE_FRAMES
    )
