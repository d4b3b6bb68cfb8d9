"""The time of day in a live feed, worked out from when its sound arrived."""

import math
from bisect import bisect_left
from datetime import datetime
from time import monotonic, time
from zoneinfo import ZoneInfo

from seqindex.base.times import time_of_day

MAX_LEAD_SECONDS = 120
"""A stream that suddenly runs this far ahead of the wall clock is a recording, and its time is unknown."""

_LEAD_WINDOW_SECONDS = 10
_RESOLUTION_SECONDS = 0.02
_MAX_STEPS = 512
_PAUSE_SECONDS = 2
_SETTLED_SECONDS = 1
_MAX_BURST_SECONDS = 5


class WallClock:
    """Sound may arrive late but never early, so the promptest block after a moment dates that moment best.

    That holds through a server's opening burst, a slow reader, lost sound, and the drift of a sound card.
    One thread may note arrivals while another asks for times.
    """

    def __init__(self, zone: ZoneInfo | None) -> None:
        self._zone = zone
        self._seconds = 0.0
        self._steps: tuple[tuple[float, float], ...] = ()
        """Each pair is a position and the smallest lag behind the wall clock from there on. Both rise."""
        self._window_began, self._window_seconds, self._was_ahead = -math.inf, 0.0, False
        self._arrived = self._resumed = self._hurried = -math.inf

    def note(self, seconds: float) -> None:
        """Record that this much more sound has just arrived."""
        now = monotonic()
        if now - self._window_began > _LEAD_WINDOW_SECONDS:
            self._was_ahead = self._lead(now) > MAX_LEAD_SECONDS
            self._window_began, self._window_seconds = now, self._seconds
        if now - self._arrived > _PAUSE_SECONDS:
            self._resumed = self._hurried = now
        elif seconds > 2 * (now - self._arrived):
            self._hurried = now
        self._arrived, self._seconds = now, self._seconds + seconds

        lag, steps = time() - self._seconds, self._steps
        kept = bisect_left(steps, lag - _RESOLUTION_SECONDS, key=lambda step: step[1])
        lag = min(lag, steps[kept][1]) if kept < len(steps) else lag
        self._steps = (*steps[max(kept - _MAX_STEPS, 0) : kept], (self._seconds, lag))

    @property
    def is_catching_up(self) -> bool:
        """Whether a burst of old sound is still arriving. Its age shows only once it is over."""
        settled = min(self._hurried + _SETTLED_SECONDS, self._resumed + _MAX_BURST_SECONDS)
        return not self._is_ahead and monotonic() < settled

    def at(self, seconds: float) -> datetime | None:
        """Return when the sound at this position was broadcast."""
        if self._is_ahead or not (steps := self._steps):
            return None
        _, lag = steps[min(bisect_left(steps, (seconds, math.inf)), len(steps) - 1)]
        return time_of_day(seconds + lag, self._zone)

    @property
    def _is_ahead(self) -> bool:
        return self._was_ahead or self._lead(self._arrived) > MAX_LEAD_SECONDS

    def _lead(self, now: float) -> float:
        return self._seconds - self._window_seconds - (now - self._window_began)
