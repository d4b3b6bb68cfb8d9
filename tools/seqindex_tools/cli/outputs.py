"""Hands findings to the outputs that were asked for."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from seqindex import InputError, UsageError
from seqindex.base.discovery import discover
from seqindex_tools.cli.terminal import complain, print_lines, say
from seqindex_tools.output import files
from seqindex_tools.output.findings import ResultRow
from seqindex_tools.output.rows import counted, csv_line, json_line, short_name

if TYPE_CHECKING:
    from seqindex import Searchable


@dataclass(kw_only=True)
class Outputs:
    """Rows are printed as they come. Files are written at the end."""

    json: bool
    csv: bool
    report: Path | None
    audacity: Path | None
    extract: Path | None
    _has_failed: bool = False
    _has_found: bool = False
    _kept: list[ResultRow] = field(default_factory=list)

    @property
    def _writes_files(self) -> bool:
        return bool(self.report or self.audacity or self.extract)

    def start(self, index: "Searchable", columns: Sequence[str]) -> None:
        """Refuse now, rather than after a long search, what could not be written."""
        if self.json and self.csv:
            raise UsageError("--json and --csv both print the results; choose one")
        if self.extract and index.features == "raw":
            raise UsageError("--extract saves audio, but this index holds arrays")
        if self.report and (self.report.is_dir() or not self.report.parent.is_dir()):
            raise UsageError(f"--report is {self.report}; expected a file in a folder that exists")
        for folder in filter(None, (self.audacity, self.extract)):
            folder.mkdir(parents=True, exist_ok=True)
        if self.csv:
            self.print([csv_line(columns)])

    def expand(self, index: "Searchable", paths: Sequence[str]) -> list[str]:
        """Each folder gives way to its files. Files stay as they were typed."""
        expanded: list[str] = []
        for path in paths:
            found = list(discover([path], arrays=index.features == "raw")) if Path(path).is_dir() else [path]
            if not found:
                self.fail(InputError(f"{path}: this folder holds no file that can be searched"))
            expanded += map(str, found)
        return expanded

    def send(self, findings: Sequence[ResultRow], table: Callable[[], Sequence[str]]) -> None:
        if self.json:
            self.print([json_line(finding.fields) for finding in findings])
        elif self.csv:
            self.print([csv_line(finding.fields.values()) for finding in findings])
        else:
            self.print(table())
        self._has_found |= bool(findings)
        if self._writes_files:
            self._kept += findings

    def print(self, lines: Sequence[str]) -> None:
        try:
            print_lines(lines)
        except BrokenPipeError:
            if not self._writes_files:
                raise
            # `head` has seen enough, but the files are still wanted.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def fail(self, error: Exception) -> None:
        complain(error)
        self._has_failed = True

    def write_files(self, index: "Searchable", title: str) -> None:
        if self.audacity:
            files.write_labels(self.audacity, self._kept)
        if self.extract or self.report:
            durations = {source.name: source.duration for source in index.sources()}
        if self.extract:
            for error in files.extract(self.extract, self._kept, durations):
                self.fail(error)
        if self.report:
            from seqindex_tools.report import write_report

            write_report(
                self.report, self._kept, title=title, durations=durations, is_audio=index.features != "raw"
            )

    def finish(self, index: "Searchable", title: str, where: Mapping[str, Any] | None) -> None:
        self.write_files(index, title)
        if where and not self._has_found and not index.sources(where=where):
            say("No source has the metadata that --where asks for: `seqindex list` shows what they have.")
        if self._has_failed:
            raise typer.Exit(1)


def named(paths: Sequence[str], noun: str) -> str:
    return short_name(paths[0]) if len(paths) == 1 else counted(len(paths), noun)
