"""How `monitor` shows its airings, its events and its summary."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from seqindex.base.text import clock, printable
from seqindex_tools.output.replacing import FileKind
from seqindex_tools.output.rows import csv_line, table_line, table_lines, time_of_day

if TYPE_CHECKING:
    from seqindex import Airing, ClipSummary, StreamEvent

SUMMARY = FileKind("a summary", rb'"clip","airings","complete",')

_SUMMARY_FIELDS = ("clip", "airings", "complete", "incomplete", "first", "last", "times", "incomplete_times")
_VERDICT = {"played": 6, "complete": 8, "confidence": 10}
_FILE_COLUMNS = {"start": 11, "end": 11, **_VERDICT, "clip": 0}
_MAX_STREAM_WIDTH = 40


class FileTables:
    """A table for each file, in which airings are placed by their seconds."""

    def __init__(self) -> None:
        self._streams: set[str | None] = set()

    def airing(self, airing: Airing) -> list[str]:
        rows = [
            [clock(airing.query_start), clock(airing.query_end), *_verdict(airing), printable(airing.source)]
        ]
        heading = [] if airing.stream in self._streams else [f"{printable(airing.stream)}:"]
        self._streams.add(airing.stream)
        rows = [list(_FILE_COLUMNS), *rows] if heading else rows
        return heading + [f"  {table_line(row, list(_FILE_COLUMNS.values()))}" for row in rows]

    def ended(self, stream: str) -> list[str]:
        return [] if stream in self._streams else [f"{printable(stream)}: no airing"]


class LogTable:
    """One table for all streams, in which airings are placed by their time of day where it is known."""

    def __init__(self, streams: Collection[str]) -> None:
        width = min(max(len(printable(name)) for name in ("stream", *streams)), _MAX_STREAM_WIDTH)
        self._columns = {"time": 27, "length": 6, **_VERDICT, "stream": width, "clip": 0}
        self._header = [list(self._columns)]

    def airing(self, airing: Airing) -> list[str]:
        began = time_of_day(airing.time) if airing.time else clock(airing.query_start)
        length = f"{airing.query_end - airing.query_start:.1f}"
        row = [began, length, *_verdict(airing), printable(airing.stream), printable(airing.source)]
        rows, self._header = [*self._header, row], []
        return [table_line(row, list(self._columns.values())) for row in rows]

    def ended(self, _: str) -> list[str]:
        return []


def _verdict(airing: Airing) -> list[str]:
    return [f"{airing.share:.0%}", "yes" if airing.complete else "no", f"{airing.confidence:.3f}"]


def event_fields(event: StreamEvent) -> dict[str, Any]:
    fields = {name: getattr(event, name) for name in ("time", "position", "duration", "cause")}
    return {"event": event.kind, "query": event.stream, **fields}


def event_line(event: StreamEvent) -> str:
    moment = time_of_day(event.time) if event.time else clock(event.position)
    lasted = "" if event.duration is None else f" lasted {event.duration:.1f} s"
    cause = f": {event.cause}" if event.cause else ""
    return f"{event.stream}: {event.kind.replace('_', ' ')} at {moment}{lasted}{cause}"


def summary_fields(clip: ClipSummary) -> dict[str, Any]:
    times = [_when(airing) for airing in clip.airings]
    incomplete = [_when(airing) for airing in clip.airings if not airing.complete]
    first, last = (times[0], times[-1]) if times else (None, None)
    values = (clip.source, len(times), clip.complete, clip.incomplete, first, last, times, incomplete)
    return dict(zip(_SUMMARY_FIELDS, values, strict=True))


def summary_csv(clips: Sequence[ClipSummary]) -> list[str]:
    return [csv_line(_SUMMARY_FIELDS), *(csv_line(summary_fields(clip).values()) for clip in clips)]


def summary_table(clips: Sequence[ClipSummary]) -> list[str]:
    header = ("airings", "complete", "incomplete", "first", "last", "clip")
    shown = (
        summary_fields(clip) | ({} if clip.airings else {"first": "never", "last": ""}) for clip in clips
    )
    return table_lines(header, ([fields[name] for name in header] for fields in shown))


def _when(airing: Airing) -> str:
    """An airing that has no time of day is placed in its stream instead."""
    if airing.time:
        return airing.time.isoformat(timespec="seconds")
    return f"{airing.stream} at {clock(airing.query_start)}"
