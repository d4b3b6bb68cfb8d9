"""A live feed. A thread of its own reads it and reconnects, so that sound is dated as it arrives."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from queue import Empty, Full, Queue
from threading import Event, Thread
from time import monotonic, sleep, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from seqindex.base.times import time_of_day
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.broadcast.session import Position, Report, Session
from seqindex.broadcast.sources import FeedSource
from seqindex.broadcast.splicing import Tail, gap
from seqindex.broadcast.wall_clock import MAX_LEAD_SECONDS, WallClock
from seqindex.results import StreamEvent

OUTAGE_SECONDS = 5
"""A feed that sends nothing for this long has an outage."""
BRIDGE_SECONDS = 15
"""An airing stays one row across an outage of up to this length."""
RETRY_SECONDS = (0.5, 0.5, 1, 1, 2)
"""The waits between attempts to reconnect. The last one is repeated for ever."""

_BLOCK_SAMPLES = SAMPLE_RATE // 4
_QUEUED_BLOCKS = 8 * MAX_LEAD_SECONDS
_POLL_SECONDS = 0.2
_STOP_SECONDS = 1
_BURST_SECONDS = 1
_MAX_BURST_SAMPLES = 60 * SAMPLE_RATE


class _Arrival(NamedTuple):
    """A message from the reading thread, which holds either sound or why the connection was lost."""

    moment: float
    block: Samples | None
    cause: str | None = None


class Feed(Session):
    """Each call of `blocks` is a session, which lasts until a long outage or until the feed ends."""

    def __init__(
        self,
        name: str,
        source: FeedSource,
        zone: ZoneInfo | None,
        report: Report,
        stopped: Event,
        closed: Event,
    ) -> None:
        """After `stopped`, the sound that has arrived is still handed out. After `closed` it is not."""
        self._name, self._source, self._zone, self._report = name, source, zone, report
        self.live, self._stopped, self._closed = source.is_live, stopped, closed
        self._queue: Queue[_Arrival | None] = Queue(_QUEUED_BLOCKS)
        self._clock, self._tail = WallClock(zone), Tail()
        self._samples = self._session_start = 0
        self._last_taken = monotonic()
        self._last_sent: float | None = None
        self._outage: StreamEvent | None = None
        self._failure: str | None = None
        self.has_ended = False
        # It is a daemon because a caller's iterator, or a name server, may keep it waiting after a stop.
        self._reader = Thread(target=self._read, name=f"seqindex reader of {name}", daemon=True)
        self._reader.start()

    def blocks(self) -> Iterator[Samples]:
        self._session_start = self._samples
        while arrival := self._take():
            if arrival.block is None:
                self._begin_outage(arrival.cause)
                continue
            self._end_outage(arrival.moment)
            self._last_taken = arrival.moment
            self._samples += len(arrival.block)
            yield arrival.block

    def locate(self, seconds: float) -> Position:
        seconds += self._session_start / SAMPLE_RATE
        while self._clock.is_catching_up and self._reader.is_alive():
            sleep(_POLL_SECONDS / 4)
        return Position(self._name, seconds, self._clock.at(seconds) if self._source.is_live else None)

    def finish(self) -> None:
        """Let the reader close its connection, and report how the feed ended."""
        self._source.interrupt()
        self._reader.join(_STOP_SECONDS)
        self._end_outage(monotonic())
        self._report(StreamEvent(*self._now(), "failed" if self._failure else "ended", cause=self._failure))

    def _take(self) -> _Arrival | None:
        """Return what the reader sends next, or None when the session is over."""
        waited_since_stop = 0.0
        while not self._closed.is_set() and waited_since_stop < _STOP_SECONDS:
            idle = monotonic() - self._last_taken - 2 * self._source.interval
            if self._queue.empty():
                if idle > OUTAGE_SECONDS and self._source.is_live:
                    self._begin_outage(None)
                if idle > BRIDGE_SECONDS and self._samples > self._session_start:
                    return None
            try:
                if arrival := self._queue.get(timeout=_POLL_SECONDS):
                    return arrival
                break
            except Empty:
                if self._stopped.is_set():
                    self._source.interrupt()
                    waited_since_stop += _POLL_SECONDS
        self.has_ended = True
        return None

    def _begin_outage(self, cause: str | None) -> None:
        if self._outage:  # The cause may be learnt later than the silence.
            self._outage = replace(self._outage, cause=cause or self._outage.cause)
            return
        began = self._now(ago=monotonic() - self._last_taken)
        self._outage = StreamEvent(*began, "outage", cause=cause or "no sound is arriving")
        self._report(self._outage)

    def _end_outage(self, moment: float) -> None:
        if outage := self._outage:
            self._outage = None
            self._report(replace(outage, duration=moment - self._last_taken))

    def _now(self, *, ago: float = 0) -> Position:
        return Position(self._name, self._samples / SAMPLE_RATE, time_of_day(time() - ago, self._zone))

    def _read(self) -> None:
        failures = 0
        while not self._stopped.is_set():
            try:
                for block in self._connection():
                    failures = 0
                    self._send(block)
                    if self._stopped.is_set():
                        break
                break
            except Exception as error:  # Whatever goes wrong with one feed, the others go on.
                cause = getattr(error, "strerror", None) or str(error) or repr(error)
                # What is not a fault of the network is a mistake in the address, unless that has worked.
                may_recover = isinstance(error, OSError) or self._last_sent is not None
                if self._stopped.is_set():
                    break
                if not (may_recover and self._source.reconnects and self._source.is_live):
                    self._failure = cause
                    break
                if not failures:
                    self._put(_Arrival(monotonic(), None, cause))
                self._stopped.wait(RETRY_SECONDS[min(failures, len(RETRY_SECONDS) - 1)])
                failures += 1
        self._put(None)

    def _connection(self) -> Iterator[Samples]:
        """Icecast opens with its last seconds. Drop what was heard of them, or fill a short gap."""
        blocks = self._source.connect()
        if self._source.resends and self._last_sent is not None:
            held, deadline = [], None
            try:
                for block in blocks:
                    held.append(block)
                    deadline = deadline or monotonic() + _BURST_SECONDS
                    if monotonic() > deadline or sum(map(len, held)) > _MAX_BURST_SAMPLES:
                        break
            finally:
                if held:
                    self._splice(np.concatenate(held), monotonic() - self._last_sent)
        return blocks

    def _splice(self, head: Samples, elapsed: float) -> None:
        # Time has passed since the connection was lost, so the end of the burst must be new.
        repeated = self._tail.repeated(head[: -SAMPLE_RATE // 2])
        if not repeated and elapsed < BRIDGE_SECONDS:
            self._send(gap(elapsed - len(head) / SAMPLE_RATE))
        self._send(head[repeated:])

    def _send(self, block: Samples) -> None:
        self._clock.note(len(block) / SAMPLE_RATE)
        self._last_sent = monotonic()
        if self._source.resends:
            self._tail.hear(block)
        # Small blocks bound the memory of the queue.
        for first in range(0, len(block), _BLOCK_SAMPLES):
            self._put(_Arrival(monotonic(), block[first : first + _BLOCK_SAMPLES]))

    def _put(self, arrival: _Arrival | None) -> None:
        while not (self._closed.is_set() or self.has_ended):
            with suppress(Full):
                return self._queue.put(arrival, timeout=_POLL_SECONDS)
        return None
