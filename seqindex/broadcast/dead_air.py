"""Noticing that a stream goes on, but carries only silence."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.broadcast.session import Report, Session
from seqindex.broadcast.splicing import SILENCE_RMS, Gap
from seqindex.results import StreamEvent

_STEP_SAMPLES = SAMPLE_RATE // 10


class DeadAir:
    """Reports each silence once it has lasted `min_seconds`, and again, with its duration, when it ends."""

    def __init__(self, session: Session, min_seconds: float, report: Report) -> None:
        self._session, self._min_samples, self._report = session, min_seconds * SAMPLE_RATE, report
        self._samples = self._silent_from = 0
        self._begun: StreamEvent | None = None

    def listen(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        try:
            for block in blocks:
                if isinstance(block, Gap):
                    self._end_silence(len(block))
                else:
                    self._hear(block)
                yield block
        finally:
            self._end_silence(0)

    def _hear(self, block: Samples) -> None:
        for first in range(0, len(block), _STEP_SAMPLES):
            step = block[first : first + _STEP_SAMPLES]
            # The variance ignores a constant offset, which the input of a sound card may have.
            if np.dot(step, step) / len(step) - (step.sum() / len(step)) ** 2 >= SILENCE_RMS**2:
                self._end_silence(len(step))
                continue
            self._samples += len(step)
            if not self._begun and self._samples - self._silent_from >= self._min_samples:
                self._begun = StreamEvent(*self._session.locate(self._silent_from / SAMPLE_RATE), "dead_air")
                self._report(self._begun)

    def _end_silence(self, samples: int) -> None:
        if begun := self._begun:
            self._begun = None
            self._report(replace(begun, duration=(self._samples - self._silent_from) / SAMPLE_RATE))
        self._silent_from = self._samples = self._samples + samples
