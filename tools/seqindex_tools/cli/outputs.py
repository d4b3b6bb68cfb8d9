"""Hands the results of a search to the outputs that were asked for."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from seqindex import Failure, InputError, UsageError
from seqindex.base.discovery import discover
from seqindex_tools.cli.terminal import complain, logged_errors, print_lines, say
from seqindex_tools.output.files import Folders
from seqindex_tools.output.replacing import Inputs
from seqindex_tools.output.results import ResultRow, Search
from seqindex_tools.output.rows import csv_line, json_line

if TYPE_CHECKING:
    from seqindex import Searchable


@dataclass
class Outputs:
    """Prints rows as they come, and writes files at the end."""

    search: Search
    _: KW_ONLY
    json: bool
    csv: bool
    report: Path | None
    audacity: Path | None
    extract: Path | None
    has_other_files: bool = False
    """Whether the command itself writes a file at the end."""
    _columns: Sequence[str] = ()
    _has_failed: bool = False
    _has_found: bool = False

    @property
    def _writes_files(self) -> bool:
        return bool(self.report or self.audacity or self.extract)

    def expand(self, index: "Searchable", paths: Sequence[str]) -> list[str]:
        """Return the inputs of the search: files as they were typed, and the files in each folder."""
        for path in paths:
            found = list(discover([path], arrays=not index.is_audio)) if Path(path).is_dir() else [path]
            if not found:
                self.fail(path, InputError(f"{path}: this folder holds no file that can be searched"))
            self.search.inputs += map(str, found)
        return self.search.inputs

    def start(self, index: "Searchable", columns: Sequence[str]) -> None:
        """Refuse now, rather than after a long search, what could not be written."""
        if self.json and self.csv:
            raise UsageError("--json and --csv both print the results; choose one")
        if self.extract and not index.is_audio:
            raise UsageError("--extract saves audio, but this index holds arrays")
        if self.report:
            from seqindex_tools.report.offline import REPORT

            REPORT.check(self.report, Inputs(self.search.inputs))
        for folder in filter(None, (self.audacity, self.extract)):
            folder.mkdir(parents=True, exist_ok=True)
        self._columns = columns
        if self.csv:
            self.print([csv_line(columns)])

    def send(self, rows: Sequence[ResultRow], table: Callable[[], Sequence[str]]) -> None:
        if self.json:
            self.print([json_line(row.fields) for row in rows])
        elif self.csv:
            self.print([csv_line(row.fields[name] for name in self._columns) for row in rows])
        else:
            self.print(table())
        self._has_found |= bool(rows)
        if self._writes_files:
            self.search.rows += rows

    def print(self, lines: Sequence[str]) -> None:
        try:
            print_lines(lines)
        except BrokenPipeError:
            if not (self._writes_files or self.has_other_files):
                raise
            # `head` has seen enough, but the files are still wanted.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def searched(
        self, name: str, *, duration: float = 0, time: datetime | None = None, to_the_end: bool = True
    ) -> None:
        """Note that an input has been searched, with its seconds and its start if they are known."""
        self.search.durations[name] = duration
        if time:
            self.search.start_times[name] = time
        if to_the_end:
            self.search.finished.add(name)

    def fail(self, name: str, error: Exception) -> None:
        """Report an input that could not be searched, here and on the page."""
        self.search.failures.append(Failure(name, str(error)))
        self._complain(error)

    def write_files(self, index: "Searchable") -> None:
        search = self.search
        if self.audacity or self.extract:
            sources = [source.name for source in index.sources()]
            recordings = search.inputs if search.command == "monitor" else sources
            folders = Folders(search.rows, recordings, Inputs([*search.inputs, *sources]))
            for error in folders.write_labels(self.audacity) if self.audacity else ():
                self._complain(error)
            for error in (
                folders.extract(self.extract, index, search.durations, search.track) if self.extract else ()
            ):
                self._complain(error)
        if self.report:
            self._write_report(self.report, index)

    def finish(self, index: "Searchable") -> None:
        self.write_files(index)
        where = self.search.settings.get("where")
        if where and not self._has_found and not index.sources(where=where):
            say("No source has the metadata that --where asks for: `seqindex list` shows what they have.")
        is_dated = self.search.settings.keys() & {"since", "until"}
        if is_dated and not self._has_found and not any(each.time for each in index.sources(where=where)):
            say("No source has a time of day: add the files again with --clock.")
        if self._has_failed:
            raise typer.Exit(1)

    def _write_report(self, path: Path, index: "Searchable") -> None:
        from seqindex_tools.report.offline import write_report

        search = self.search
        has_answer = search.rows or search.durations or search.command == "repeats"
        if not has_answer and path.exists() and path.stat().st_size:
            say(f"Nothing could be searched, so {path} is left as it was.")
            return
        search.failures += [Failure("", message) for message in dict.fromkeys(logged_errors())]
        for problem in write_report(path, index, search):
            say(f"The report has no sound from {problem}")

    def _complain(self, error: Exception) -> None:
        complain(error)
        self._has_failed = True
