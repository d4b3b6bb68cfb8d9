"""A table as a time series: which column is the time, which are the values, and which rows count."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seqindex.base.discovery import TABLE_SUFFIXES
from seqindex.base.row_times import TICKS_PER_UNIT, RowTimes
from seqindex.base.tables.columns import TIME_NAME, Column, ColumnRules, file_columns, frame_columns
from seqindex.base.types import Floats, Frames
from seqindex.base.validation import as_frames
from seqindex.errors import InputError, UsageError

_ROW_NUMBERS = ("", "unnamed: 0", "__index_level_0__")
"""What pandas calls the column in which it saves its index."""


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    columns: Sequence[str] | None = None
    """The columns that hold the values. By default they are all those with numbers, except the time."""
    date_format: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.columns, str) or not all(isinstance(name, str) for name in self.columns or ()):
            raise UsageError(f"columns is {self.columns!r}; expected a list of names")


ALL_COLUMNS = TableOptions()


class Table(NamedTuple):
    frames: Frames
    columns: list[str] | None
    """This is None if the columns have no names, so that they match by position."""
    times: RowTimes | None

    def select(self, names: Sequence[str] | None, label: str) -> "Table":
        """Return the columns of these names, in their order. Case does not count."""
        if not names or not self.columns:
            return self
        positions = {name.casefold(): at for at, name in enumerate(self.columns)}
        if missing := [name for name in names if name.casefold() not in positions]:
            raise InputError(
                f"{label} has no numbers in a column {missing[0]!r}, only in: {', '.join(self.columns)}"
            )
        kept = self.frames.take([positions[name.casefold()] for name in names], axis=1)
        return self._replace(frames=kept, columns=list(names))


def is_table(data: Any) -> bool:
    """Tell a table from an array. A path is known by its suffix, and a seekable stream by its first bytes."""
    if isinstance(data, np.ndarray):
        return False
    if isinstance(data, str | os.PathLike):
        return os.fspath(data).lower().endswith(TABLE_SUFFIXES)
    if hasattr(data, "seek"):
        return not _starts_with(data, np.lib.format.MAGIC_PREFIX)
    return hasattr(data, "to_frame") or (hasattr(data, "columns") and hasattr(data, "to_dict"))


def read_table(data: Any, label: str, options: TableOptions, *, is_query: bool = False) -> Table:
    """Read a path, a stream or a DataFrame. Rows are sorted by their time, if there is a column for it."""
    wanted = {name.casefold() for name in options.columns or ()}
    rules = ColumnRules(
        label, lambda name: not wanted or name.casefold() in wanted, options.date_format, is_query
    )
    columns = _columns(data, rules)
    time = _time(columns)
    values = [each for each in columns if each.values.dtype.kind in "biuf" and not _is_time(each)]
    is_named = any(not (each.name.isdigit() or each.name.casefold() in _ROW_NUMBERS) for each in values)
    if any(each.name for each in values):
        values = [each for each in values if each.name.casefold() not in _ROW_NUMBERS]
    names = [each.name for each in values]
    if not values or not len(values[0].values):
        raise InputError(f"{label} has no column of numbers; expected one for each dimension")
    if is_named and len({name.casefold() for name in names}) < len(names):
        raise InputError(f"{label} has two columns of one name, among: {', '.join(names)}")
    table = Table(np.column_stack([each.values for each in values]), names if is_named else None, None)
    table = table.select(options.columns, label)
    return _timed(table, time, label) if time else _untimed(table, label)


def _columns(data: Any, rules: ColumnRules) -> list[Column]:
    if hasattr(data, "seek"):
        with tempfile.NamedTemporaryFile() as copy:
            is_parquet = _starts_with(data, b"PAR1")
            shutil.copyfileobj(data, copy)
            copy.flush()
            return file_columns(Path(copy.name), rules, is_parquet=is_parquet)
    if not isinstance(data, str | os.PathLike):
        return frame_columns(data, rules)
    if not Path(data).is_file():
        raise InputError(f"{rules.label}: no such file")
    return file_columns(Path(data), rules, is_parquet=Path(data).suffix.lower() == ".parquet")


def _starts_with(stream: Any, prefix: bytes) -> bool:
    start = stream.read(len(prefix))
    stream.seek(0)
    return bool(start == prefix)


def _is_time(column: Column) -> bool:
    """A column named `t` may be a temperature, so it counts only if it rises throughout."""
    if column.name.casefold() == "t":
        return bool((np.diff(column.values) > 0).all())
    return bool(TIME_NAME.fullmatch(column.name))


def _time(columns: list[Column]) -> Column | None:
    """Return the first column of dates plus any of times of day, or else the first that is named as time."""
    date, clock = (next((each for each in columns if each.values.dtype.kind == kind), None) for kind in "Mm")
    if date and clock and not (date.values - date.values.astype("datetime64[D]")).any():
        return date._replace(values=date.values + clock.values)
    return date or next((each for each in columns if _is_time(each)), clock)


def _untimed(table: Table, label: str) -> Table:
    """Blank rows are skipped. A missing value is refused, since dropping its row would shift the others."""
    missing = np.isnan(table.frames)
    blank = np.asarray(missing.all(axis=1))
    if len(holes := np.argwhere(missing & ~blank[:, None])):
        row, column = holes[0].tolist()
        name = table.columns[column] if table.columns else column + 1
        raise InputError(
            f"{label} has no value in row {row + 1} of the column {name!r}: "
            "fill it in, or add a time column so that the row can be left out"
        )
    return table._replace(frames=as_frames(table.frames[~blank], label))


def _timed(table: Table, time: Column, label: str) -> Table:
    """A row in which a value is missing is left out, as if it had not been recorded."""
    rows = np.flatnonzero(~np.isnan(table.frames).any(axis=1))
    if not len(rows):
        raise InputError(f"{label} has no row with all its values: choose some with --column (columns=)")
    if len(untimed := rows[np.isnan(time.values[rows])]):
        raise InputError(
            f"{label} has values but no time in row {untimed[0] + 1}: fill it in, or delete the row"
        )
    rows = rows[np.argsort(time.values[rows], kind="stable")]
    ticks, origin = _ticks(time._replace(values=time.values[rows]))
    if len(repeats := rows[1:][~(np.diff(ticks) > 0)]):
        raise InputError(
            f"{label} has the time {time.values[repeats[0]]} twice, as in row {repeats[0] + 1}; expected one "
            "series, with an offset from UTC if the clocks change"
        )
    return Table(as_frames(table.frames[rows], label), table.columns, RowTimes.of(ticks, origin))


def _ticks(time: Column) -> tuple[Floats, datetime | None]:
    values, nanosecond = time.values, np.timedelta64(1, "ns")
    if values.dtype.kind == "m":
        return values / nanosecond, None
    if values.dtype.kind != "M":
        return np.rint(values.astype(np.float64) * TICKS_PER_UNIT), None
    origin = values[0].astype("datetime64[us]")
    ticks = np.rint((values - origin) / np.timedelta64(1, "us") * 1000)
    return ticks, origin.item().replace(tzinfo=UTC if time.is_utc else None)
