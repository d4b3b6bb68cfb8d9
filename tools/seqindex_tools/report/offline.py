"""Describes a search as the data of a report. `static/results.js` gives the shape of that data."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from seqindex import InputError, Searchable, audio
from seqindex.base.plain import plain
from seqindex.base.types import SAMPLE_RATE
from seqindex_tools.output.replacing import FileKind
from seqindex_tools.output.results import ResultRow, Search, Span
from seqindex_tools.output.sound import can_read_again
from seqindex_tools.report.document import offline_page
from seqindex_tools.report.excerpts import Sounds, excerpts_of, read_sounds, within_budget

REPORT = FileKind("a report", rb"<!doctype html>.{0,1000}<title>seqindex</title>")

_MAX_POINTS = 16
_VERDICT_FIELDS = ("confidence", "distance", "share", "missing", "complete", "time", "tempo", "pitch")


def write_report(path: Path, index: Searchable, search: Search) -> list[str]:
    """Write the page, and return a message for each indexed file whose sound could not go into it."""
    report = _Report(index, search)
    REPORT.write(path, offline_page(report.data()))
    return [problem for (_, is_indexed), problem in report.sounds.problems.items() if is_indexed]


class _Report:
    def __init__(self, index: Searchable, search: Search) -> None:
        self._index, self._search, self._is_audio = index, search, index.is_audio
        self._sources = {source.name: source for source in index.sources(where=search.settings.get("where"))}
        self._rows = _without_the_queries(search) if search.command == "similar" else search.rows
        self._inputs = _searched_inputs(search)
        self._durations = {name: self._duration_of(name) for name in self._inputs}
        self._files: dict[tuple[str, bool], int] = {}
        self._excerpts = [excerpts_of(row, self._example_seconds(row)) for row in self._rows]
        self.sounds = Sounds()
        if self._is_audio:
            chosen = within_budget(self._rows, self._excerpts)
            every = (span for pair in self._excerpts for span in pair)
            self.sounds = read_sounds(index, chosen, every, self._durations, search.track)
        self._sound_numbers = {span: number for number, span in enumerate(self.sounds.encoded)}

    def data(self) -> dict[str, Any]:
        search, groups = self._search, self._groups()
        numbers = {key: number for number, key in enumerate(groups)}
        matches = [
            self._match(row, *excerpts) | {"group": numbers[self._group_key(row)]}
            for row, excerpts in zip(self._rows, self._excerpts, strict=True)
        ]
        streams = [self._file(name, False) for name in self._inputs if search.command == "monitor"]
        failed = {failure.name for failure in search.failures}
        return {
            "command": search.command,
            "isAudio": self._is_audio,
            "index": self._index.info().path,
            "sources": len(self._sources),
            "seconds": sum(source.duration for source in self._sources.values()),
            "settings": plain(search.settings),
            "failures": [failure.message for failure in search.failures],
            "unfinished": [name for name in self._inputs if name not in search.finished | failed],
            "selfMatches": len(search.rows) - len(self._rows),
            "groups": list(groups.values()),
            "streams": streams,
            "matches": matches,
            "files": [self._describe_file(*key) for key in self._files],
            "sounds": list(self.sounds.encoded.values()),
        }

    def _duration_of(self, name: str) -> float:
        """Return the seconds of an input, or 0 if they cannot be known."""
        seconds = self._search.durations.get(name, 0)
        if not seconds and self._is_audio and can_read_again(name):
            with suppress(InputError):
                blocks = audio.decode(name, track=self._search.track, on_notice=audio.ignore_notice)
                seconds = sum(map(len, blocks)) / SAMPLE_RATE
        return seconds

    def _example_seconds(self, row: ResultRow) -> float | None:
        """Return the length of the clip that was looked for. `repeats` has no clip."""
        if self._search.command == "monitor":
            return source.duration if (source := self._sources.get(row.example.name)) else None
        return None if row.example.is_indexed else self._durations.get(row.example.name)

    def _group_key(self, row: ResultRow) -> str:
        return row.label if self._search.command == "repeats" else row.example.name

    def _groups(self) -> dict[str, dict[str, Any]]:
        """Describe each clip or group of repeats, whether or not it has a match."""
        if self._search.command == "repeats":
            return {row.label: {"nested": row.fields.get("nested")} for row in self._rows}
        are_indexed = self._search.command == "monitor"
        names = [*(self._sources if are_indexed else self._inputs), *map(self._group_key, self._rows)]
        return {name: {"file": self._file(name, are_indexed)} for name in names}

    def _match(self, row: ResultRow, example: Span, found: Span) -> dict[str, Any]:
        verdict = {name: row.fields[name] for name in _VERDICT_FIELDS if row.fields.get(name) is not None}
        sides = {"example": self._side(row.example, example), "found": self._side(row.found, found)}
        return verdict | sides | {"alignment": _thinned_alignment(row)}

    def _side(self, span: Span, excerpt: Span) -> dict[str, Any]:
        times = {"start": span.start, "end": span.end, "from": excerpt.start, "to": excerpt.end}
        return {name: round(float(time), 3) for name, time in times.items()} | {
            "file": self._file(span.name, span.is_indexed),
            "sound": self._sound_numbers.get(excerpt),
        }

    def _file(self, name: str, is_indexed: bool) -> int:
        return self._files.setdefault((name, is_indexed), len(self._files))

    def _describe_file(self, name: str, is_indexed: bool) -> dict[str, Any]:
        if source := self._sources.get(name) if is_indexed else None:
            fields = source.to_dict()
        else:
            time = self._search.start_times.get(name)
            fields = {"source": name, "duration": self._durations.get(name), "time": plain(time)}
        problem = self.sounds.problems.get((name, is_indexed), "").removeprefix(f"{name}: ")
        track = source.track if source else self._search.track  # A browser would not play that one.
        is_playable = self._is_audio and not (problem or track) and can_read_again(name)
        return {**fields, "problem": problem, "url": Path(name).absolute().as_uri() if is_playable else None}


def _searched_inputs(search: Search) -> list[str]:
    """List the inputs that have an answer, which may be a part of one."""
    with_rows = {span.name for row in search.rows for span in (row.example, row.found) if not span.is_indexed}
    unanswered = {failure.name for failure in search.failures} - with_rows
    inputs = search.inputs[:1] if search.settings.get("together") else search.inputs
    return [name for name in dict.fromkeys(inputs) if name not in unanswered]


def _without_the_queries(search: Search) -> list[ResultRow]:
    """Drop each row that found the clip itself, as `similar` does when the clip is in the index."""

    def real(names: Iterable[str]) -> set[str]:
        return {os.path.realpath(name) for name in names if can_read_again(name)}

    together = real(search.inputs) if search.settings.get("together") else None
    return [row for row in search.rows if not real([row.found.name]) & (together or real([row.example.name]))]


def _thinned_alignment(row: ResultRow) -> Any:
    if (rows := row.alignment) is None or not len(rows):
        return None
    kept = np.linspace(0, len(rows) - 1, min(len(rows), _MAX_POINTS)).round().astype(int)
    return rows[kept].astype(float).round(2).tolist()
