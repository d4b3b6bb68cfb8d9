"""Times of day: when a recording began, and the range of dates that a search is limited to.

Times are handed out with a fixed offset from UTC. Python compares and subtracts two times of one `ZoneInfo`
by their wall clocks, which is wrong across a change of daylight saving.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from datetime import timezone as FixedOffset
from typing import NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

from seqindex.base import limits
from seqindex.errors import UsageError

DateLike: TypeAlias = str | date

SEAM_SECONDS = 1.5
"""Files follow one another if one ends this near the start of the next. Names give whole seconds at best."""
MAX_GAP_SECONDS = 30
"""A longer gap between two files ends their timeline."""

_NEAR_SECONDS = limits.QUERY_SECONDS + 3600  # The longest match, and a change of daylight saving.


class Start(NamedTuple):
    """When a recording began. This is stored with the source, as an array of these fields."""

    timestamp: float
    """Seconds since 1970 in UTC."""
    utc_offset: int
    """Seconds by which the local time was ahead of UTC."""
    timezone: str | None
    """The IANA zone, which gives the offset later in the recording."""
    timeline: str
    """The file's path without its time. Files that share it come from one station."""

    def after(self, seconds: float) -> datetime:
        """Return the time of day at this many seconds into the recording."""
        if self.timezone:
            return time_of_day(self.timestamp + seconds, ZoneInfo(self.timezone))
        return time_of_day(self.timestamp + seconds, FixedOffset(timedelta(seconds=self.utc_offset)))


def time_of_day(timestamp: float, zone: ZoneInfo | FixedOffset | None) -> datetime:
    """Return a time to the millisecond, with the offset that the zone had then. None is the local zone."""
    local = datetime.fromtimestamp(round(timestamp, 3), UTC).astimezone(zone)
    return local.astimezone(FixedOffset(local.utcoffset() or timedelta()))


def check_timezone(name: str | None) -> ZoneInfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):
        raise UsageError(f"the timezone is {name!r}; expected an IANA name such as Europe/Paris") from None


@dataclass(frozen=True)
class Period:
    """A half-open range of times. A bound that has no offset is in each recording's own local time."""

    since: datetime | None
    until: datetime | None

    @classmethod
    def parse(cls, since: DateLike | None, until: DateLike | None) -> "Period | None":
        """A date stands for its whole day, so `until` includes it."""
        first, last = _bound("since", since, days=0), _bound("until", until, days=1)
        if first and last and (first.tzinfo is None) == (last.tzinfo is None) and last <= first:
            raise UsageError(f"since is {since} and until is {until}; expected since to come first")
        return cls(first, last) if first or last else None

    def __contains__(self, moment: datetime | None) -> bool:
        if moment is None:
            return False
        is_early = self.since and _comparable(moment, self.since) < self.since
        return not (is_early or (self.until and _comparable(moment, self.until) >= self.until))

    def is_near(self, start: Start, duration: float) -> bool:
        """Tell whether a recording could hold a part of a match that begins in the period."""

        def seconds_in(bound: datetime) -> float:
            local = bound.tzinfo or FixedOffset(timedelta(seconds=start.utc_offset))
            return bound.replace(tzinfo=local).timestamp() - start.timestamp

        is_early = self.since and seconds_in(self.since) > duration + _NEAR_SECONDS
        return not (is_early or (self.until and seconds_in(self.until) < -_NEAR_SECONDS))


def _bound(name: str, value: DateLike | None, *, days: int) -> datetime | None:
    if value is None or isinstance(value, datetime):
        return value
    with suppress(ValueError, TypeError, OverflowError):
        day = value if isinstance(value, date) else date.fromisoformat(value)
        return datetime.combine(day, time()) + timedelta(days)
    try:
        return datetime.fromisoformat(str(value))
    except ValueError:
        raise UsageError(
            f"{name} is {value!r}; expected a date such as 2026-03-29 or 2026-03-29T18:00"
        ) from None


def _comparable(moment: datetime, bound: datetime) -> datetime:
    """If either has no offset, as a table's dates may not, they are compared by their wall clocks."""
    return moment if moment.tzinfo and bound.tzinfo else moment.replace(tzinfo=bound.tzinfo)
