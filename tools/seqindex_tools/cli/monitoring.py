"""`seqindex monitor`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from seqindex import Airing, InputError, StreamEvent, UsageError
from seqindex.base.discovery import is_feed
from seqindex.base.text import without_password
from seqindex_tools.cli import options
from seqindex_tools.cli.outputs import Outputs
from seqindex_tools.cli.stopping import stopping_on_signals
from seqindex_tools.cli.terminal import explain_compiling, say
from seqindex_tools.output import airings
from seqindex_tools.output.replacing import Inputs
from seqindex_tools.output.results import AIRING_FIELDS, Search, airing_row
from seqindex_tools.output.rows import json_line
from seqindex_tools.output.sound import can_read_again
from seqindex_tools.settings import given, read_where

if TYPE_CHECKING:
    from seqindex import ClipSummary, Searchable

_PRINTED = Path("-")


def monitor(
    path: options.IndexPath,
    streams: Annotated[
        list[str],
        Argument(
            metavar="STREAM",
            help="Files, folders, pipes, Icecast or HLS addresses, or - for standard input. "
            "NAME=STREAM names a feed.",
        ),
    ],
    clock: options.Clock = None,
    timezone: options.Timezone = None,
    track: options.Track = None,
    dead_air: Annotated[
        float | None, Option(metavar="SECONDS", help="The shortest silence to report. Default: 5.")
    ] = None,
    reopen: Annotated[
        bool, Option("--reopen", help="When a named pipe or a live playlist ends, wait for it to return.")
    ] = False,
    events: Annotated[
        bool, Option("--events", help="With --json, print outages and dead air among the rows.")
    ] = False,
    summary: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write each clip's airings as CSV. - prints them at the end."),
    ] = None,
    where: options.Where = None,
    min_confidence: options.MinConfidence = None,
    also: options.Also = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
    csv: options.Csv = False,
    report: options.Report = None,
    audacity: options.Audacity = None,
    extract: options.Extract = None,
) -> None:
    """Report each airing of the indexed clips in recordings and live feeds."""
    feeds, paths = _read_streams(streams)
    if extract and feeds:
        raise UsageError(
            "--extract reads the stream again, so it needs a file, with no NAME=, and not a feed"
        )
    if report and (taken := next(filter(can_read_again, feeds), None)):
        raise UsageError(f"--report would take the file {taken} for the feed of that name; use another NAME=")
    if events and not json:
        raise UsageError("--events adds rows to --json; without it, events go to standard error")
    settings = given(
        where=read_where(where),
        min_confidence=min_confidence,
        track=track,
        clock=clock,
        timezone=timezone,
        dead_air=dead_air,
        reopen=reopen or None,
    )
    search = Search("monitor", settings)
    outputs = Outputs(search, json=json, csv=csv, report=report, audacity=audacity, extract=extract)
    outputs.has_other_files = summary not in (None, _PRINTED)
    with options.open_index(path, also, cluster) as index, explain_compiling():
        files = {name: name for name in outputs.expand(index, paths)}
        search.inputs += feeds
        inputs = Inputs([*files, *(each for each in feeds.values() if isinstance(each, str))])
        if summary and summary != _PRINTED:
            airings.SUMMARY.check(summary, inputs)
        with index.follow(files | feeds, **settings) as watch, stopping_on_signals(watch.stop) as signals:
            outputs.start(index, AIRING_FIELDS)
            table = airings.LogTable(search.inputs) if feeds or clock else airings.FileTables()
            log = _Log(outputs, table, feeds, signals, prints_events=events)
            heard = []
            try:
                for result in watch:
                    log.show(result)
                    if summary and isinstance(result, Airing):
                        heard.append(replace(result, alignment=None))
            except Exception:  # A week's report should outlast a fault in its last minute.
                with suppress(Exception):
                    _write_summary(index, heard, summary, inputs, outputs)
                    outputs.write_files(index)
                raise
            _write_summary(index, heard, summary, inputs, outputs)
            if signals:
                outputs.write_files(index)
                raise Exit(128 + signals[0])
            outputs.finish(index)


def _read_streams(typed: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """Return the feeds by name, and the paths of recordings. A file's own name may hold an equals sign."""
    feeds: dict[str, Any] = {}
    paths = []
    for text in typed:
        named = None if os.path.lexists(text) else re.fullmatch(r"([^=/]+)=(.+)", text)
        name, stream = named.groups() if named else (without_password(text), text)
        if not (named or is_feed(stream) or stream == options.STANDARD_INPUT):
            paths.append(stream)
        elif name in feeds:
            raise UsageError(f"two feeds are called {name!r}; expected a different NAME= for each")
        elif stream in feeds.values() and "://" not in stream:
            raise UsageError(f"{stream} is given twice, but it can only be read once")
        elif Path(stream).is_dir():
            raise UsageError(f"{stream} is a folder, whose files go by their own names: leave out {name}=")
        else:
            feeds[name] = stream
    return {name: _opened(stream) for name, stream in feeds.items()}, paths


def _opened(stream: str) -> Any:
    """Standard input is taken without its buffer, so that it can be polled and a stop need not wait."""
    return getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if stream == options.STANDARD_INPUT else stream


class _Log:
    """Hands each result of a watch to the outputs."""

    def __init__(
        self,
        outputs: Outputs,
        table: airings.LogTable | airings.FileTables,
        feeds: Mapping[str, object],
        signals: Sequence[int],
        *,
        prints_events: bool,
    ) -> None:
        self._outputs, self._table, self._feeds = outputs, table, feeds
        self._signals, self._prints_events = signals, prints_events

    def show(self, result: Airing | StreamEvent) -> None:
        name = str(result.stream)
        if isinstance(result, Airing):
            self._outputs.send([airing_row(name, result)], partial(self._table.airing, result))
            return
        if self._prints_events:
            self._outputs.print([json_line(airings.event_fields(result))])
        if result.kind == "failed":
            self._outputs.fail(name, InputError(f"{name}: {result.cause}"))
        elif result.kind == "ended":
            self._end(name, result)
        elif not self._prints_events:
            say(airings.event_line(result))

    def _end(self, name: str, end: StreamEvent) -> None:
        began = end.time - timedelta(seconds=end.position) if end.time and name not in self._feeds else None
        self._outputs.searched(name, duration=end.position, time=began, to_the_end=not self._signals)
        self._outputs.send([], partial(self._table.ended, name))
        if name in self._feeds and len(self._feeds) > 1 and not (self._signals or self._prints_events):
            say(airings.event_line(end))


def _write_summary(
    index: Searchable, heard: Sequence[Airing], path: Path | None, inputs: Inputs, outputs: Outputs
) -> None:
    if path is None:
        return
    clips = index.summary(heard, where=outputs.search.settings.get("where"))
    if path == _PRINTED:
        outputs.print(_printed_summary(clips, outputs))
    elif heard or outputs.search.durations:
        airings.SUMMARY.write(
            path, "".join(f"{line}\n" for line in airings.summary_csv(clips)).encode(), inputs
        )
    else:
        say(f"Nothing could be monitored, so {path} is not written.")


def _printed_summary(clips: Sequence[ClipSummary], outputs: Outputs) -> list[str]:
    if outputs.json:
        return [json_line(airings.summary_fields(clip)) for clip in clips]
    return ["", *(airings.summary_csv(clips) if outputs.csv else airings.summary_table(clips))]
