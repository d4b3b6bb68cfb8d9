"""CSV files, Parquet files and DataFrames as time series."""

from seqindex.base.tables.table import ALL_COLUMNS, Table, TableOptions, is_table, read_table

__all__ = ["ALL_COLUMNS", "Table", "TableOptions", "is_table", "read_table"]
