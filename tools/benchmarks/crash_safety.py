"""Kill a writer at random moments, and verify the index after each: `python -m benchmarks.crash_safety`.

The writer creates an index of a folder, adds the folder again after one file has grown, removes two files
and compacts. Each step is killed once, verified, run again to its end, and verified again.
"""

import argparse
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import numpy as np

import seqindex
from seqindex.audio import save
from seqindex.base.types import SAMPLE_RATE, Frames
from seqindex.prefilter.window_embedding import HOP_FRAMES, SPAN_FRAMES
from seqindex.reader import open_reader
from seqindex.store import writer
from seqindex.store.store import Store

STEPS = ("add", "extend", "remove", "compact")
Contents = dict[str, Frames]


@dataclass
class Outcome:
    kills: int = 0
    steps: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


def run(folder: Path, *, kills: int, seed: int, files: int) -> Outcome:
    rng, outcome = np.random.default_rng(seed), Outcome()
    for number in range(1, files):
        _record(folder, number, int(rng.choice([2, 30, 400], p=[0.5, 0.4, 0.1])))
    states, seconds = [Contents()], {}
    for step in STEPS:
        _prepare(folder, step)
        start = time.perf_counter()
        _write(folder, step)
        seconds[step] = 1.5 * (time.perf_counter() - start)
        states.append(_contents(folder))
    for number, step in cycle(enumerate(STEPS)):
        if outcome.kills == kills:
            break
        _prepare(folder, step)
        committed = _kill_writer(folder, step, rng.uniform(0, seconds[step]))
        faults: list[str] = []
        if committed is not None:
            outcome.kills += 1
            outcome.steps[step] += 1
            faults += _faults(folder, states[number], states[number + 1], committed)
        seconds[step] *= 0.8 if committed is None else 1.05  # Aim so that some kills come near the end.
        _write(folder, step)
        faults += _faults(folder, states[number + 1], states[number + 1], 0)
        outcome.faults += [f"after {outcome.kills} kills, in {step}: {fault}" for fault in faults]
    return outcome


def _record(folder: Path, number: int, seconds: int) -> None:
    (folder / "audio").mkdir(exist_ok=True)
    notes = np.random.default_rng(number).uniform(0.05, 1, (8 * seconds, 1)).astype(np.float32)
    samples = np.sin(notes * np.arange(SAMPLE_RATE // 8, dtype=np.float32)) / 2
    save(folder / "audio" / f"{number:02}.wav", samples.ravel().astype(np.float32))


def _prepare(folder: Path, step: str) -> None:
    if step == "add":
        shutil.rmtree(folder / "index", ignore_errors=True)
    if step in ("add", "extend"):
        _record(folder, 0, 23 if step == "add" else 400)


def _write(folder: Path, step: str) -> None:
    with seqindex.create(folder / "index", exist_ok=True) as index:
        if step == "compact":
            index.compact()
        elif step == "remove":
            index.remove([source.name for source in index.sources() if source.id in (2, 3)])
        else:
            index.add(folder / "audio")


def _write_and_tell(folder: Path, step: str, pipe: int) -> None:
    """Commit as often as possible, so that kills land in commits, and tell the sources after each."""
    commit = writer.Writer.commit

    def commit_and_tell(self: writer.Writer) -> None:
        commit(self)
        os.write(pipe, b"%d " % self.state.sources)

    writer.Writer.commit, writer._GROUP_SECONDS = commit_and_tell, 0  # type: ignore[method-assign]
    _write(folder, step)


def _kill_writer(folder: Path, step: str, delay: float) -> int | None:
    """Return the number of sources in the last reported commit, or None if the kill came too late."""
    heard, pipe = os.pipe()
    process = multiprocessing.get_context("fork").Process(target=_write_and_tell, args=(folder, step, pipe))
    process.start()
    os.close(pipe)
    process.join(delay)
    process.kill()
    process.join()
    with os.fdopen(heard) as told:
        counts = ["0", *told.read().split()]
    if process.exitcode not in (0, -signal.SIGKILL):
        raise RuntimeError(f"the writer failed by itself in {step}")
    return int(counts[-1]) if process.exitcode else None


def _contents(folder: Path) -> Contents:
    with closing(Store.open(folder / "index")) as store, open_reader(store) as reader:
        return {reader.source(id).name: reader.frames("alignment", id) for id in reader.ids.tolist()}


def _faults(folder: Path, before: Contents, after: Contents, committed: int) -> Iterator[str]:
    if not before and not committed and not (folder / "index" / "data.mdb").exists():
        return  # The writer was killed before the index was created.
    if not (report := seqindex.check(folder / "index")).ok or report.rebuilt:
        yield str(report)
        return
    found = _contents(folder)
    if (not before and len(found) < committed) or not before.keys() & after.keys() <= found.keys():
        yield "a committed recording is lost"
    for name, frames in found.items():
        if not any(np.array_equal(frames, state.get(name, ())) for state in (before, after)):
            yield f"{name} is not whole"
    with closing(Store.open(folder / "index")) as store, open_reader(store) as reader:
        for id in reader.ids.tolist():
            start = (reader.length(id) - SPAN_FRAMES) // HOP_FRAMES * HOP_FRAMES
            vectors = reader.embeddings["windows"].embed([reader.frames("alignment", id, start)], {})[:1]
            nearest = reader.neighbours("windows", vectors, 1)
            if (nearest.sources.item(), nearest.start_frames.item()) != (id, start):
                yield f"Faiss does not answer for {reader.source(id).name}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--files", type=int, default=12)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        outcome = run(Path(folder), kills=options.kills, seed=options.seed, files=options.files)
    print(
        *outcome.faults,
        f"{outcome.kills} kills {dict(outcome.steps)}: {len(outcome.faults)} faults",
        sep="\n",
    )
    sys.exit(bool(outcome.faults))


if __name__ == "__main__":
    main()
