"""The list that a search returns."""

from __future__ import annotations

import dataclasses
import html
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from seqindex.base.extras import import_extra
from seqindex.base.text import printable
from seqindex.records import Effort, Match

if TYPE_CHECKING:
    import pandas

NOTEBOOK_ROWS = 50


class Matches(list[Match]):
    """Matches, best first, with the `effort` that finding them took."""

    def __init__(self, matches: Iterable[Match] = (), effort: Effort | None = None) -> None:
        super().__init__(matches)
        self.effort = effort or Effort()

    def to_pandas(self) -> pandas.DataFrame:
        """One row a match. Each key of the sources' metadata is a column, such as `metadata.station`."""
        rows = [
            self._cells(match) | {f"metadata.{key}": value for key, value in match.metadata.items()}
            for match in self
        ]
        columns = dict.fromkeys([*self._columns(), *(column for row in rows for column in row)])
        frame = import_extra("pandas", extra="pandas").DataFrame(rows, columns=list(columns), dtype=object)
        # Sources stay objects: pandas' own string type cannot hold a file name that is not UTF-8.
        return frame.assign(**{name: frame[name].infer_objects() for name in columns if name != "source"})

    def _repr_html_(self) -> str:
        head = "".join(f"<th>{column}</th>" for column in self._columns())
        rows = ("".join(map(_html_cell, self._cells(match).values())) for match in self[:NOTEBOOK_ROWS])
        shown = f"the first {NOTEBOOK_ROWS} of " if len(self) > NOTEBOOK_ROWS else ""
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><thead><tr>{head}</tr></thead><tbody>'
            f"{''.join(f'<tr>{row}</tr>' for row in rows)}</tbody></table>"
            f"<p>{shown}{len(self):,} {'match' if len(self) == 1 else 'matches'}</p>"
        )

    def _columns(self) -> list[str]:
        return list(self._cells(self[0])) if self else _shown_fields(Match)

    def _cells(self, match: Match) -> dict[str, Any]:
        cells = {name: getattr(match, name) for name in _shown_fields(type(match))}
        return cells if match.id is None else cells | {"id": match.id}


def _shown_fields(kind: type[Match]) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if field.repr]


def _html_cell(value: object) -> str:
    text = "" if value is None else f"{value:.3f}" if isinstance(value, float) else printable(value)
    return f"<td>{html.escape(text)}</td>"
