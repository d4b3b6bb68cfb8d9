"""The columns of a file or a DataFrame as arrays. DuckDB reads the files, and turns text into values."""

import glob
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqindex.base.extras import import_extra
from seqindex.errors import InputError

TIME_NAME = re.compile(r"(t|time|timestamp|date|datetime|seconds)[ _]*([(\[]?(s|sec|ms|us|ns)[)\]]?)?", re.I)

_MISSING = ["", "<NA>", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None"]
_TOP_ROWS = 30
_STARTS_LIKE_A_VALUE = re.compile(r"\W*\d|[A-Z][a-z]{2,8} \d\d?,? \d{4}")
_HAS_OFFSET = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)$")
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_DATES = [
    ["%Y-%m", "%Y/%m/%d", "%d.%m.%y", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y"],
    ["%b %d, %Y", "%B %d, %Y", "%b %d %Y"],
    ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y"],
    ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y"],
]
"""The spellings besides ISO 8601. A column must keep to one list, so that days and months never swap."""


class Column(NamedTuple):
    name: str
    """This is empty if the table does not name the column."""
    values: NDArray[Any]
    """Numbers, `datetime64` or `timedelta64`, with NaN or NaT where a value is missing."""
    is_utc: bool = False


class ColumnRules(NamedTuple):
    """How to read the columns of one table. `label` is what errors call it."""

    label: str
    wants: Callable[[str], bool]
    """Whether a column of this name must hold values. In any other, text that is no time is left out."""
    date_format: str | None
    guesses: bool
    """Whether dates that can be read in two ways are read in the first, because only their order matters."""


def file_columns(path: Path, rules: ColumnRules, *, is_parquet: bool) -> list[Column]:
    with _database(rules.label) as database:
        pattern = glob.escape(str(path.absolute()))
        if is_parquet:
            rows = database.read_parquet(pattern, hive_partitioning=False)
            names = rows.columns
        else:
            names, rows = _below_header(database, pattern, rules.label)
        cells = (rows.select(f"#{number} AS cell") for number in range(1, len(names) + 1))
        return [column for each in zip(names, cells, strict=True) if (column := _column(*each, rules))]


def frame_columns(frame: Any, rules: ColumnRules) -> list[Column]:
    """Take the columns of a pandas or Polars DataFrame. A pandas index counts if it has a name or times."""
    if not hasattr(frame, "columns"):
        frame = frame.to_frame()
    found = list(frame.items() if hasattr(frame, "items") else frame.to_dict().items())
    found = [(name if isinstance(name, str) else "", values) for name, values in found]
    if hasattr(frame, "index"):
        index = frame.index.to_timestamp() if hasattr(frame.index, "to_timestamp") else frame.index
        if index.dtype.kind in "Mm" or TIME_NAME.fullmatch(str(index.name)):
            found.insert(0, (str(index.name or "time"), index))
    return [column for name, values in found if (column := _frame_column(name, values, rules))]


def _frame_column(name: str, series: Any, rules: ColumnRules) -> Column | None:
    is_utc = any(getattr(series.dtype, zone, None) for zone in ("tz", "time_zone"))
    values = np.asarray(series, "datetime64[ns]" if is_utc else None)
    if values.dtype.kind in "biufMm":
        return Column(name, values, is_utc)
    cells = np.array([None if str(cell) in _MISSING else str(cell) for cell in values], object)
    with _database(rules.label) as database:
        database.register("cells", {"cell": cells})
        return _column(name, database.sql("SELECT CAST(cell AS VARCHAR) AS cell FROM cells"), rules)


@contextmanager
def _database(label: str) -> Iterator[Any]:
    duckdb = import_extra("duckdb", extra="tables")
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        try:
            yield database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        except duckdb.Error as error:
            cause = " ".join(str(error).partition("\n\n")[0].splitlines()[:4])
            raise InputError(f"{label} cannot be read as a table: {cause:.300}") from None


def _below_header(database: Any, pattern: str, label: str, **skip: int) -> tuple[list[str], Any]:
    """Return a CSV file's names and its rows, as text. A title may come above the names, and units below."""
    rows = database.read_csv(
        pattern,
        header=False,
        all_varchar=True,
        na_values=_MISSING,
        comment="",
        hive_partitioning=False,
        **skip,
    ).select("nullif(trim(COLUMNS(*)), '')")
    top = rows.limit(_TOP_ROWS).fetchall()
    numbers = [sum(bool(cell and _STARTS_LIKE_A_VALUE.match(cell)) for cell in row) for row in top]
    if top and [cell for cell in top[0] if cell] == list(map(str, range(numbers[0]))) and numbers[0] > 1:
        numbers[0] = 0  # pandas writes the positions of columns that have no names.
    first = next((at for at, count in enumerate(numbers) if 2 * count > max(numbers)), 0)
    if not (first or skip):  # What DuckDB skipped as a title may have been the names, and rows after them.
        return _below_header(database, pattern, label, skiprows=0)
    header = max(top[:first], key=lambda row: sum(map(bool, row)), default=[None] * len(rows.columns))
    if len(header) == 1 and any(
        mark in (header[0] or "") and mark in (top[first][0] or "") for mark in ",;\t"
    ):
        raise InputError(f"{label} has rows with different numbers of cells; expected one for each column")
    database.execute(f"CREATE TABLE cells AS {rows.sql_query()} OFFSET {first}")
    return [name or "" for name in header], database.table("cells")


def _column(name: str, cells: Any, rules: ColumnRules) -> Column | None:
    """Convert a relation with the one column `cell`. Return None if it holds labels, or nothing."""
    kind = cells.types[0].id
    if kind == "varchar":
        return _parsed(name, cells, rules)
    if kind.startswith(("date", "timestamp")):
        return Column(name, _fetch(cells, "CAST(cell AS TIMESTAMP)"), kind.endswith("zone"))
    if kind in ("interval", "time"):
        return Column(name, _fetch(cells, "CAST(CAST(cell AS VARCHAR) AS INTERVAL)"))
    if kind.endswith(("int", "integer", "float", "double", "decimal", "boolean")):
        return Column(name, _fetch(cells, "CAST(cell AS DOUBLE)"))
    return None


def _parsed(name: str, cells: Any, rules: ColumnRules) -> Column | None:
    filled = cells.filter("cell IS NOT NULL")
    top = [cell for (cell,) in filled.limit(_TOP_ROWS).fetchall()]
    if 2 * sum(bool(_STARTS_LIKE_A_VALUE.match(cell)) for cell in top) <= len(top):
        return None
    parsers = _parsers(filled, rules.date_format)
    [counts] = filled.limit(_TOP_ROWS).aggregate(", ".join(f"count({each})" for each in parsers)).fetchall()
    likely = [each for each, count in zip(parsers, counts, strict=True) if count == max(counts)]
    misfits = [filled.filter(f"({each}) IS NULL").limit(1).fetchall() for each in likely]
    fitting = [each for each, misfit in zip(likely, misfits, strict=True) if not misfit]
    if not fitting:
        is_time = TIME_NAME.fullmatch(name) or (max(counts) and likely[0] != parsers[0])
        if not (is_time or rules.wants(name)):
            return None
        [(misfit,)] = misfits[0]
        raise InputError(
            f"{rules.label} has {misfit!r:.60} in the column {name!r}; expected plain numbers, or dates of "
            "one spelling: mend it, or give --date-format (date_format=) or --column (columns=)"
        )
    if rules.date_format and parsers[1] in fitting:  # Dates such as 20240311 are numbers too.
        fitting = [parsers[1]]
    values, *others = (_fetch(cells, each) for each in fitting)
    is_ambiguous = any(
        other.dtype == values.dtype and (other != values)[~np.isnan(other)].any() for other in others
    )
    if is_ambiguous and values.dtype.kind == "M" and not rules.guesses:
        raise InputError(
            f"{rules.label} has dates such as {top[0]!r:.60}, where the day or the month may come first: "
            "give --date-format (date_format=), such as %d/%m/%Y"
        )
    return Column(name, values, values.dtype.kind == "M" and bool(_HAS_OFFSET.search(top[0])))


def _parsers(cells: Any, date_format: str | None) -> list[str]:
    """Return SQL for each way in which text may be a value. Each gives NULL for text that does not fit it."""
    # A comma before exactly three digits may mark thousands, so another cell must show that it is decimal.
    decimal = cells.filter(r"regexp_matches(cell, '(,(\d\d?|\d{4,})|^-?0,\d+)$')").limit(1).fetchall()
    number = "TRY_CAST(replace(cell, ',', '.') AS DOUBLE)" if decimal else "TRY_CAST(cell AS DOUBLE)"
    clock = "CASE WHEN cell SIMILAR TO '[0-9]+:[0-9:.]+' THEN TRY_CAST(cell AS INTERVAL) END"
    if date_format:
        return [number, _strptime([date_format]), clock]
    iso = r"CASE WHEN cell SIMILAR TO '\d{4}.*' THEN CAST(TRY_CAST(cell AS TIMESTAMPTZ) AS TIMESTAMP) END"
    return [number, iso, *(_strptime(list(map("".join, product(each, _CLOCKS)))) for each in _DATES), clock]


def _strptime(formats: list[str]) -> str:
    constant = import_extra("duckdb", extra="tables").ConstantExpression
    return f"CAST(try_strptime(cell, [{', '.join(str(constant(each)) for each in formats)}]) AS TIMESTAMP)"


def _fetch(cells: Any, expression: str) -> NDArray[Any]:
    values = cells.select(f"{expression} AS value").fetchnumpy()["value"]
    missing: Any = np.array("nan" if values.dtype.kind == "f" else "NaT", values.dtype)
    return np.asarray(np.ma.filled(values, missing))
