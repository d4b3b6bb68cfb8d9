"""Keeping pgvector, Qdrant and LanceDB in step with a growing index, and searching through them."""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import fmean, median
from tempfile import TemporaryDirectory
from timeit import timeit

import lancedb
import numpy as np
import psycopg
from qdrant_client import QdrantClient
from scipy.ndimage import gaussian_filter1d

from benchmarks.arrays import raw_index
from benchmarks.tables import print_table
from seqindex import Index
from seqindex.base.types import Frames
from seqindex.databases import LanceDB, Pgvector, Qdrant, VectorDatabase

FIRST, LAST, STEP = 100, 2950, 114
QUERIES = 20


def collections(random: np.random.Generator) -> Iterator[tuple[str, list[Frames]]]:
    count = LAST + 2 * QUERIES
    yield "Random walks, 6-D", list(random.normal(size=(count, 200, 6)).cumsum(axis=1))
    yield "Smoothed noise, 3-D", list(gaussian_filter1d(random.normal(size=(count, 120, 3)), 6, axis=1))


def milliseconds(work: Callable[[], object]) -> float:
    """Return the CPU time of this process, which leaves out that of a server."""
    return 1000 * timeit(work, timer=time.process_time, number=1)


def grow(index: Index, tables: Sequence[VectorDatabase], arrays: list[Frames]) -> list[dict[str, str]]:
    """Grow the index with a `sync` after each step, and then measure each table."""
    written = [table.sync(rebuild=True).written for table in tables]
    for first in range(FIRST, LAST, STEP):
        index.add_arrays(dict(enumerate(arrays[first : first + STEP], first)))
        written = [count + table.sync().written for count, table in zip(written, tables, strict=True)]
    syncs = []
    for number, frames in enumerate(arrays[LAST:-QUERIES], LAST):
        index.add_array(number, frames)
        syncs.append([milliseconds(table.sync) for table in tables])
    queries = arrays[-QUERIES:]
    exact = [index.similar(query, exact=True) for query in queries]
    rows = []
    for table, count, times in zip(tables, written, np.transpose(syncs), strict=True):
        found = [{match.source for match in table.search(query)} for query in queries]
        kept = [match.source in own for own, best in zip(found, exact, strict=True) for match in best]
        searches = [milliseconds(partial(table.search, query)) for query in queries]
        rows.append(
            {
                "Rows written": f"{count:,}",
                "Top 10 kept": f"{fmean(kept):.0%}",
                "`sync` of one, ms": f"{median(times):.0f}",
                "`search`, ms": f"{median(searches):.0f}",
            }
        )
    return rows


def export_times(random: np.random.Generator) -> None:
    rows = {}
    for count in 3000, 30_000:
        with raw_index(list(random.normal(size=(count, 200, 6)))) as index:
            everything, cursor, changes = milliseconds(index.vectors), index.vectors().cursor, []
            for number in range(count, count + 5):
                index.add_array(number, random.normal(size=(200, 6)))
                changes.append(milliseconds(partial(index.vectors, since=cursor)))
                cursor = index.vectors(since=cursor).cursor
            rows[f"{count:,}"] = {
                "All, ms": f"{everything:,.0f}",
                "One new source, ms": f"{median(changes):.1f}",
            }
    print_table("`vectors`, sources", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--postgres", metavar="CONNINFO", help="a server to make the table seqindex_benchmark in"
    )
    parser.add_argument("--qdrant", metavar="URL", default=":memory:", help="the same, for Qdrant")
    arguments = parser.parse_args()
    random, rows = np.random.default_rng(0), {}
    for name, arrays in collections(random):
        with raw_index(arrays[:FIRST]) as index, TemporaryDirectory() as folder:
            clients = {LanceDB: lancedb.connect(folder), Qdrant: QdrantClient(arguments.qdrant)}
            if arguments.postgres:
                clients[Pgvector] = psycopg.connect(arguments.postgres)
            tables = [
                kind(index, client, "seqindex_benchmark", whole=True) for kind, client in clients.items()
            ]
            for table, cells in zip(tables, grow(index, tables, arrays), strict=True):
                rows[f"{name}, {type(table).__name__}"] = cells
                with table.transaction():
                    table.drop()
    print_table("Sequences", rows)
    export_times(random)


if __name__ == "__main__":
    main()
