"""Rows of text for people, programs and spreadsheets."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import PurePath

from seqindex.base.plain import plain
from seqindex.base.text import clock, printable

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def time_of_day(time: datetime) -> str:
    """Format a time to a tenth of a second, such as 2026-03-29 03:00:15.2+02:00."""
    text = time.isoformat(" ", "milliseconds")
    return text[:21] + text[23:]


def time_format(is_audio: bool) -> Callable[[float], str]:
    """The times of arrays may be frames, so they stay plain numbers."""
    return clock if is_audio else "{:.10g}".format


def short_name(name: str) -> str:
    return printable(PurePath(name).name or name)


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def table_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Align the columns. Nothing is cut or wrapped, so a name can be copied whole."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [table_line(line, widths) for line in lines]


def table_line(cells: Sequence[str], widths: Sequence[int]) -> str:
    return "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()


def json_line(value: object) -> str:
    """Write only ASCII, so that any name survives any locale, and none can reach a terminal as a command."""
    return json.dumps(plain(value))


def csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="").writerow(map(_csv_cell, cells))
    return line.getvalue()


def _csv_cell(value: object) -> object:
    value = plain(value, rounded=not isinstance(value, Mapping))  # The only cell that is a dict is metadata.
    if value is None or isinstance(value, int | float):
        return value
    text = printable(json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
