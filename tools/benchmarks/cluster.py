"""Two workers against one: `python -m benchmarks.cluster [--hours N] [--rounds N] [PATH...]`.

Each worker is a process with one thread, on this machine, so it needs two idle cores. Times are wall time,
the best of the rounds, once the workers have loaded their kernels. Without paths the sound is synthetic.
"""

import argparse
import os
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np

import seqindex
from benchmarks.ingest import tune
from benchmarks.tables import print_table
from seqindex import audio
from seqindex.base.extras import import_extra
from seqindex.base.types import SAMPLE_RATE

_FILE_SECONDS = 600
_QUERIES = 20


@contextmanager
def _cluster(workers: int, folder: Path) -> Iterator[Any]:
    dask = import_extra("distributed", extra="cluster")
    options = {
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "memory_limit": 0,
        "env": {"SEQINDEX_SHARDS": str(folder / "shards")},
    }
    # These settings are those that docs/cluster.md advises.
    os.environ.update(MALLOC_TRIM_THRESHOLD_="67108864", MALLOC_MMAP_THRESHOLD_="33554432")
    with dask.LocalCluster(n_workers=workers, **options) as cluster, dask.Client(cluster) as client:
        yield client


def _synthetic(folder: Path, files: int) -> Path:
    folder.mkdir()
    for number in range(files):
        audio.save(folder / f"{number}.wav", np.concatenate(list(tune(number, _FILE_SECONDS))))
    return folder


def _query_times(index: seqindex.Searchable) -> dict[str, str]:
    """Time queries that are 5 s clips from the sources."""
    names = [source.name for source in index.sources()]
    clips = [audio.load(names[number % len(names)], end=5) for number in range(_QUERIES)]
    cells = {}
    for name in ("find", "similar"):
        search = getattr(index, name)
        median = statistics.median(
            timeit(partial(search, clip, rate=SAMPLE_RATE), number=1) for clip in clips
        )
        cells[name] = f"{1000 * median:.0f} ms"
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="audio to index")
    parser.add_argument("--hours", type=float, default=20, help="of synthetic sound, 115 MB each")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    rows, best = {}, {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = max(2, round(options.hours * 3600 / _FILE_SECONDS))
        paths = options.paths or [_synthetic(folder / "audio", files)]
        warm_up = _synthetic(folder / "warm-up", 2)
        for workers in (1, 2):
            with _cluster(workers, folder) as client:
                with seqindex.create(folder / f"warm-{workers}", cluster=client) as index:
                    index.add(warm_up)
                times = []
                for turn in range(options.rounds):
                    with seqindex.create(path := folder / f"{workers}-{turn}", cluster=client) as index:
                        times.append(timeit(partial(index.add, paths), number=1))
                best[workers] = min(times)
                with seqindex.open(path, cluster=client) as index:
                    hours = index.info().hours
                    rows[str(workers)] = {
                        f"build of {hours:.1f} h": f"{best[workers]:.1f} s",
                        "real time": f"{hours * 3600 / best[workers]:,.0f}x",
                        "against one": f"{best[1] / best[workers]:.2f}x",
                    } | _query_times(index)
    print_table("workers", rows)


if __name__ == "__main__":
    main()
