"""What benchmarks A and B ask of seqindex and of its peers, and how they time it."""

import os
import resource
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from threadpoolctl import threadpool_limits

import seqindex
from benchmarks import corpus
from seqindex import Match

Answers = Sequence[Sequence[Match]]


class Stopwatch:
    """Adds up the time spent inside `with`."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.clock = clock
        self.seconds = 0.0

    def __enter__(self) -> None:
        self.seconds -= self.clock()

    def __exit__(self, *_: object) -> None:
        self.seconds += self.clock()


def cpu_time() -> float:
    """Of this process and its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class System:
    """Each step starts the stopwatch itself, to leave out converting files, loading and compiling."""

    name: str

    def add(self, database: Path, files: Sequence[Path], stopwatch: Stopwatch) -> None:
        raise NotImplementedError

    def find(self, database: Path, queries: Sequence[Path], stopwatch: Stopwatch) -> Answers:
        raise NotImplementedError


class Seqindex(System):
    def __init__(self, name: str = "seqindex", *, batch: bool = False, **options: Any) -> None:
        self.name, self.batch, self.options = name, batch, options

    def add(self, database: Path, files: Sequence[Path], stopwatch: Stopwatch) -> None:
        with TemporaryDirectory() as scratch, seqindex.create(Path(scratch) / "warm-up") as index:
            index.add(min(files, key=corpus.seconds_of))
        with stopwatch, seqindex.create(database / "index") as index:
            index.add(files)

    def find(self, database: Path, queries: Sequence[Path], stopwatch: Stopwatch) -> Answers:
        with seqindex.open(database / "index") as index:
            index.find_many(queries[:: max(1, len(queries) // 10)], **self.options)
            with stopwatch:
                if self.batch:
                    return index.find_many(queries, **self.options)
                return [index.find(query, **self.options) for query in queries]


@dataclass(frozen=True)
class Run:
    answers: Answers
    times_real_time: float
    ms_a_query: float
    mb_an_hour: float

    def costs(self) -> dict[str, str]:
        return {
            "Indexing, x real time": f"{self.times_real_time:,.0f}",
            "ms a query": f"{self.ms_a_query:.1f}",
            "MB an hour": f"{self.mb_an_hour:.1f}",
        }


def run(system: System, files: Sequence[Path], queries: Sequence[Path], clock: Callable[[], float]) -> Run:
    for file in [*files, *queries]:
        file.read_bytes()  # Every system starts with the audio in the page cache.
    seconds = sum(map(corpus.seconds_of, files))
    adding, finding = Stopwatch(clock), Stopwatch(clock)
    with TemporaryDirectory(dir=corpus.CACHE) as scratch:
        database = Path(scratch)
        system.add(database, files, adding)
        size = sum(512 * file.stat().st_blocks for file in database.rglob("*"))
        answers = system.find(database, queries, finding)
    return Run(
        answers,
        seconds / adding.seconds,
        1000 * finding.seconds / len(queries),
        size / 1e6 / (seconds / 3600),
    )


def pin_to_one_core() -> None:
    """This process, and the programs that it starts."""
    core = {max(os.sched_getaffinity(0))}
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), core)
    threadpool_limits(1)
