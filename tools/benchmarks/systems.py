"""What benchmarks A and B ask of seqindex and of its peers, and how they time it."""

import os
import resource
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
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
    """Return the CPU time of this process and its finished children."""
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
        with stopwatch, seqindex.create(database / "index") as index:
            index.add(files)

    def find(self, database: Path, queries: Sequence[Path], stopwatch: Stopwatch) -> Answers:
        with seqindex.open(database / "index") as index:
            index.find(queries[0], **self.options)  # This maps the index, as the peers load theirs.
            with stopwatch:
                if self.batch:
                    return index.find_many(queries, **self.options)
                return [index.find(query, **self.options) for query in queries]


@dataclass(frozen=True)
class Run:
    answers: Answers
    times_real_time: float
    seconds_by_group: list[float]
    mb_an_hour: float

    def costs(self, *, times: bool = True) -> dict[str, str]:
        cells = {
            "Indexing, x real time": f"{self.times_real_time:,.0f}",
            "MB an hour": f"{self.mb_an_hour:.1f}",
        }
        return cells | (
            {"ms a query": f"{1000 * sum(self.seconds_by_group) / len(self.answers):.1f}"} if times else {}
        )


def run(
    system: System, files: Sequence[Path], groups: Sequence[Sequence[Path]], clock: Callable[[], float]
) -> Run:
    """Index the files, and time each group of queries apart. Every system is warmed up in the same way."""
    for file in chain(files, *groups):
        file.read_bytes()
    seconds = sum(map(corpus.seconds_of, files))
    adding, findings, answers = Stopwatch(clock), [Stopwatch(clock) for _ in groups], list[Sequence[Match]]()
    with TemporaryDirectory(dir=corpus.CACHE) as trial, TemporaryDirectory(dir=corpus.CACHE) as scratch:
        system.add(Path(trial), [min(files, key=corpus.seconds_of)], Stopwatch(clock))
        system.add(database := Path(scratch), files, adding)
        size = sum(512 * file.stat().st_blocks for file in database.rglob("*"))
        for queries, finding in zip(groups, findings, strict=True):
            system.find(database, queries[:: max(1, len(queries) // 10)], Stopwatch(clock))
            answers += system.find(database, queries, finding)
    return Run(
        answers, seconds / adding.seconds, [each.seconds for each in findings], size / 1e6 / (seconds / 3600)
    )


def pin_to_one_core() -> None:
    """Pin this process, and so the programs that it starts, to one core."""
    core = {max(os.sched_getaffinity(0))}
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), core)
    threadpool_limits(1)
