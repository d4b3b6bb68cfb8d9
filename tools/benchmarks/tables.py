"""Results in the form that the docs quote."""

from collections.abc import Mapping


def print_table(corner: str, rows: Mapping[str, Mapping[str, str]]) -> None:
    """Print a Markdown table, from each row's cells by column."""
    columns = list(dict.fromkeys(column for cells in rows.values() for column in cells))
    lines = [[corner, *columns], ["---"] * (1 + len(columns))]
    lines += [[name, *(cells.get(column, "") for column in columns)] for name, cells in rows.items()]
    print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)
