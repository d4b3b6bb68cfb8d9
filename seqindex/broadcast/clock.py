"""Reading when a recording began from the name of its file."""

import logging
import os
import re
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import copy
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from seqindex import audio
from seqindex.base.discovery import source_name
from seqindex.base.times import Start, check_timezone
from seqindex.base.types import SAMPLE_RATE
from seqindex.errors import InputError, UsageError

# `strptime` alone would read 2026032902 as two minutes past midnight under %Y%m%d%H%M.
_FIELDS = {
    **dict.fromkeys("mdHIMSyUWV", r"\d\d|(?<!\d)\d(?!\d)"),
    **dict.fromkeys("aAbBpZ", r"[^\W\d_]+"),
    **dict.fromkeys("YG", r"\d{4}"),
    **dict.fromkeys("uw", r"\d"),
    "j": r"\d{3}",
    "f": r"\d{1,6}",
    "z": r"Z|[+-]\d\d:?\d\d",
}
_ANY_TEXT = r"[^/]*?(?!(?<=\d)\d)"
_COUNTER = re.compile(r"(?:[ _.~-]\d| ?\(\d\))$")
_TOLERANCE_SECONDS = 90
_DAY_SECONDS = 86_400


class Clock:
    """A `strptime` pattern for the end of a path without its extension. `*` stands for any text."""

    def __init__(self, pattern: str, timezone: str | None) -> None:
        self._pattern, self._timezone, self._zone = pattern, timezone, check_timezone(timezone)
        tokens = re.findall(r"%.?|[^%]", pattern) if isinstance(pattern, str) else []
        self._fields = fields = [token[1:] for token in tokens if token[0] == "%" and token != "%%"]
        if unknown := [field for field in fields if field not in _FIELDS]:
            raise UsageError(f"the clock {pattern!r} has %{unknown[0]}; expected %{' %'.join(_FIELDS)}")
        if not ({*fields} & {*"YyG"} and {*fields} & {*"djuwaA"}):
            raise UsageError(f"the clock is {pattern!r}; expected a whole date in it, as in %Y-%m-%d_%H%M")
        self._regex = re.compile(f"(?:^|/){''.join(map(_regex_of, tokens))}$")
        self._decided: dict[str, Start] = {}

    @classmethod
    def of(cls, pattern: str | None, timezone: str | None) -> "Clock | None":
        """Check the `clock` and `timezone` options of `add`."""
        if pattern is None and timezone is not None:
            raise UsageError("timezone is the zone of the times in the files' names, so it needs clock")
        return None if pattern is None else cls(pattern, timezone)

    def for_files(
        self, paths: Iterable[str], stored: Callable[[str], Start | None] = lambda _: None
    ) -> "Clock":
        """Return a clock that has decided, for each of these files in a repeated hour, which time is meant.

        `stored` gives what was decided before for a file that has not changed, which saves decoding it.
        """
        timelines: dict[str, dict[str, list[Start]]] = defaultdict(dict)
        clock = copy(self)
        clock._decided = decided = dict(self._decided)
        for path in paths:
            with suppress(InputError):
                choices = self._choices(path)
                if len(choices) > 1 and (earlier := decided.get(path) or stored(path)) in choices:
                    choices, decided[path] = [earlier], earlier
                timelines[choices[0].timeline][path] = choices
        for timeline in timelines.values():
            decided |= _resolve_repeated_hour(timeline)
        return clock

    def start_of(self, path: str) -> Start:
        try:
            return self._decided.get(path) or self._choices(path)[0]
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def start_in_name(self, name: str) -> Start:
        """Read a name that is no file's. Nothing is looked up, so a repeated hour is taken as the first."""
        return self._parse(os.path.splitext(name)[0])[0]  # noqa: PTH122 (names are kept as text)

    def _choices(self, path: str) -> list[Start]:
        """Return the one start that a name can mean, or both where the clocks were put back."""
        text, extension = os.path.splitext(source_name(path))  # noqa: PTH122 (names are kept as text)
        # A recorder that finds the name taken, in the repeated hour, adds a counter such as "_1".
        if (original := _COUNTER.sub("", text)) != text and Path(original + extension).exists():
            with suppress(InputError):
                if len(choices := self._parse(original)) > 1:
                    return choices[1:]
        return self._parse(text)

    def _parse(self, text: str) -> list[Start]:
        shown = "/".join(text.split("/")[-1 - self._pattern.count("/") :])
        misfit = f"the name {shown!r} does not fit the clock {self._pattern!r}"
        if not (found := self._regex.search(text)):
            raise InputError(f"{misfit}, in which * stands for any other text")
        values = dict(zip(self._fields, found.groups(), strict=True))
        abbreviation = values.pop("Z", None)
        try:
            wall = datetime.strptime(" ".join(values.values()), " ".join(f"%{field}" for field in values))
            if abbreviation in ("UTC", "GMT"):
                wall = wall.replace(tzinfo=UTC)
            if wall.tzinfo:
                times = [wall.astimezone(self._zone or wall.tzinfo)]
            else:
                times = self._local_times(wall, abbreviation)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{misfit}: {error}") from None
        timeline = _without_time(found, wall)
        return [
            Start(
                each.timestamp(),
                int((each.utcoffset() or timedelta()).total_seconds()),
                self._timezone,
                timeline,
            )
            for each in times
        ]

    def _local_times(self, wall: datetime, abbreviation: str | None) -> list[datetime]:
        timestamps = sorted({wall.replace(tzinfo=self._zone, fold=fold).timestamp() for fold in (0, 1)})
        times = [datetime.fromtimestamp(each, UTC).astimezone(self._zone) for each in timestamps]
        times = [each for each in times if each.replace(tzinfo=None) == wall]
        if not (times := [each for each in times if abbreviation in (None, each.tzname())]):
            moment = f"{wall} {abbreviation}" if abbreviation else wall
            raise ValueError(f"there was no {moment} in {self._timezone or 'the local zone'}")
        return times


def _regex_of(token: str) -> str:
    if token[1:] in _FIELDS:
        return f"({_FIELDS[token[1:]]})"
    return _ANY_TEXT if token == "*" else re.escape(token[0])


def _without_time(found: re.Match[str], wall: datetime) -> str:
    """Return the path without the fields of the clock, and without folders that are named for the date."""
    edges = [
        found.start(),
        *(edge for group in range(found.re.groups) for edge in found.span(group + 1)),
        None,
    ]
    name = "".join(found.string[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    date = rf"(?<!\d){wall.year}(\D?0?{wall.month}(\D?0?{wall.day})?)?(?!\d)"
    return re.sub(date, "", found.string[: found.start()]) + name


def _resolve_repeated_hour(choices: Mapping[str, list[Start]]) -> dict[str, Start]:
    """Choose a start for each file of a timeline that has two, beginning where the evidence is clearest."""
    chosen = {path: starts[0] for path, starts in choices.items() if len(starts) == 1}
    by_time: dict[Start, list[str]] = defaultdict(list)
    for path in sorted(choices.keys() - chosen.keys()):
        by_time[choices[path][0]].append(path)
    for twins in by_time.values():
        if len(twins) == 2:
            chosen |= zip(sorted(twins, key=_modified), choices[twins[0]], strict=True)
    placed, duration = sorted((start.timestamp, path) for path, start in chosen.items()), cache(_duration)

    def evidence(path: str, start: Start) -> int:
        """A recorder last writes a file when it ends, and its files touch without overlapping."""
        begins, ends = start.timestamp, start.timestamp + duration(path)
        at = bisect_right(placed, begins, key=lambda pair: pair[0])
        gaps = [later - ends for later, _ in placed[at : at + 1]]
        gaps += [
            begins - earlier - duration(other)
            for earlier, other in placed[max(at - 1, 0) : at]
            if begins - earlier < _DAY_SECONDS
        ]
        touches = sum(abs(gap) <= _TOLERANCE_SECONDS for gap in gaps)
        overlaps = sum(gap < -_TOLERANCE_SECONDS for gap in gaps)
        return 4 * (abs(_modified(path) - ends) <= _TOLERANCE_SECONDS) + touches - 2 * overlaps

    undecided = [path for paths in by_time.values() for path in paths if path not in chosen]
    while undecided:
        leads = {
            path: evidence(path, choices[path][1]) - evidence(path, choices[path][0]) for path in undecided
        }
        path = max(leads, key=lambda each: abs(leads[each]))
        chosen[path] = start = choices[path][leads[path] > 0]
        if not leads[path]:
            logging.getLogger("seqindex").warning(
                "%s: the clocks went back, so its time came twice, and nothing tells which it is; taking %s",
                path,
                start.after(0).isoformat(),
            )
        insort(placed, (start.timestamp, path))
        undecided.remove(path)
    return {path: chosen[path] for paths in by_time.values() for path in paths}


def _modified(path: str) -> float:
    return Path(path).stat().st_mtime if Path(path).exists() else 0


def _duration(path: str) -> float:
    """Headers can be wrong or absent, so the file is decoded. Whoever reads it next reports any damage."""
    samples = 0
    with suppress(InputError):
        for block in audio.decode(path, on_notice=audio.ignore_notice) if Path(path).is_file() else ():
            samples += len(block)
    return samples / SAMPLE_RATE
