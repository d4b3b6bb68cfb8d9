"""Recordings as sessions. With a clock, the files of one station that follow one another are one session."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from seqindex.base.times import MAX_GAP_SECONDS, SEAM_SECONDS, Start
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.broadcast.clock import Clock
from seqindex.broadcast.session import Position, Report, Session
from seqindex.broadcast.sources import Decode
from seqindex.broadcast.splicing import Tail, gap
from seqindex.errors import InputError
from seqindex.results import Occurrence, StreamEvent

_MAX_OVERLAP_SECONDS = 120
"""Files that overlap by more are two recordings of the same time."""


class Recording(NamedTuple):
    name: str
    path: str
    start: Start | None


class _Part(NamedTuple):
    """A recording, where in the session it comes in, and the seconds left out of its head."""

    recording: Recording
    heard_from: float
    skipped: float


def in_order(
    paths: Mapping[str, str], clock: Clock | None
) -> tuple[list[deque[Recording]], dict[str, InputError]]:
    """Return each station's recordings in time order, and the errors of names that do not fit the clock."""
    if not clock:
        return [deque([Recording(name, path, None)]) for name, path in paths.items()], {}
    clock, errors = clock.for_files(paths.values()), {}
    stations: dict[str, list[tuple[Start, str]]] = defaultdict(list)
    for name, path in paths.items():
        try:
            start = clock.start_of(path)
        except InputError as error:
            errors[name] = error
        else:
            stations[start.timeline].append((start, name))
    ordered = (sorted(files) for files in stations.values())
    return [deque(Recording(name, paths[name], start) for start, name in files) for files in ordered], errors


class Timeline(Session):
    """Takes recordings from `waiting` for as long as each begins where the one before it ends."""

    live = False

    def __init__(self, waiting: deque[Recording], decode: Decode, report: Report) -> None:
        self._waiting, self._decode, self._report = waiting, decode, report
        self._parts: list[_Part] = []
        self._samples = 0
        self._tail = Tail()
        self.ends: list[Position] = []
        """Where each recording that has been read to its end ended."""

    @property
    def path(self) -> str:
        """The file that was opened last."""
        return self._parts[-1].recording.path

    @property
    def position(self) -> Position:
        return self.locate(self._samples / SAMPLE_RATE)

    def blocks(self) -> Iterator[Samples]:
        for block in self._joined():
            self._samples += len(block)
            self._tail.hear(block)
            yield block

    def locate(self, seconds: float) -> Position:
        recording, heard_from, skipped = self._parts[self._part_at(seconds)]
        within = seconds - heard_from + skipped
        return Position(recording.name, within, recording.start.after(within) if recording.start else None)

    def continuation(self, start: float, end: float) -> tuple[Occurrence, ...]:
        parts = self._parts[self._part_at(start) + 1 : self._part_at(end) + 1]
        ends = [*(part.heard_from for part in parts[1:]), end]
        return tuple(
            Occurrence(recording.name, skipped, skipped + until - heard_from)
            for (recording, heard_from, skipped), until in zip(parts, ends, strict=False)
            if until > heard_from
        )

    def _part_at(self, seconds: float) -> int:
        return max(bisect_right(self._parts, seconds, key=lambda part: part.heard_from) - 1, 0)

    def _joined(self) -> Iterator[Samples]:
        yield from self._next_file(overlap=0)
        while self._waiting and (following := self._waiting[0].start):
            end = self.position
            assert end.time
            missing = following.timestamp - end.time.timestamp()
            if missing > SEAM_SECONDS:
                for duration in (None, missing):
                    self._report(StreamEvent(*end, "outage", duration, "no recording"))
            if not -_MAX_OVERLAP_SECONDS <= missing <= MAX_GAP_SECONDS:
                return
            if missing > SEAM_SECONDS:
                yield gap(missing)
            yield from self._next_file(overlap=-missing)

    def _next_file(self, *, overlap: float) -> Iterator[Samples]:
        """Names only hint at an overlap, since a sound card's clock drifts. The sound itself must repeat."""
        recording = self._waiting.popleft()
        self._parts.append(part := _Part(recording, self._samples / SAMPLE_RATE, 0))
        blocks = self._decode(recording.path)
        if overlap > SEAM_SECONDS:
            held, wanted = [], (overlap + SEAM_SECONDS) * SAMPLE_RATE
            for block in blocks:
                held.append(block)
                if (wanted := wanted - len(block)) <= 0:
                    break
            head = np.concatenate(held)
            repeated = self._tail.repeated(head[: len(head) + min(round(wanted), 0)])
            self._parts[-1] = part._replace(skipped=repeated / SAMPLE_RATE)
            blocks = chain([head[repeated:]], blocks)
        yield from blocks
        self.ends.append(self.position)
