"""Whether adding is steady and small: `python -m benchmarks.ingest long|many|hours|cores|mp3 [--size N]`.

Except for MP3 the sound is synthetic, as only time and memory are measured. Times are CPU time on one worker.
"""

import argparse
import resource
import shutil
import tempfile
import time
import wave
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import seqindex
from benchmarks import decoding
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.reports import Progress

_ROUNDS = 7
_NOTES_PER_SECOND = 8
_TIME = np.arange(SAMPLE_RATE // _NOTES_PER_SECOND) / SAMPLE_RATE
_NOTES = (np.sin(2 * np.pi * np.geomspace(150, 3500, 400)[:, None] * _TIME) * np.exp(-12 * _TIME) / 4).astype(
    np.float32
)


def tune(seed: int, seconds: int) -> Iterator[Samples]:
    """Yield random chords, a minute at a time."""
    generator = np.random.default_rng(seed)
    for start in range(0, seconds, 60):
        low, high = generator.integers(len(_NOTES), size=(2, min(60, seconds - start) * _NOTES_PER_SECOND))
        yield (_NOTES[low] + _NOTES[high]).ravel()


def _write(path: Path, blocks: Iterable[Samples]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for block in blocks:
            file.writeframes((block * 2**15).astype("<i2").tobytes())
    return path


def _timed(label: str, job: Callable[[], object]) -> None:
    start = time.process_time()
    job()
    print(f"{label}: {time.process_time() - start:.3f} s", flush=True)


def _add_in_fifths(index: seqindex.Index, path: Path, seconds: int) -> None:
    marks = [time.process_time()]

    def mark(progress: Progress) -> None:
        if len(marks) < 5 and progress.seconds >= len(marks) * seconds / 5:
            marks.append(time.process_time())

    index.add(path, progress=mark, workers=1)
    marks.append(time.process_time())
    print("each fifth, s:", *(f"{end - start:.1f}" for start, end in pairwise(marks)))


def long_file(index: seqindex.Index, folder: Path, hours: int) -> None:
    _add_in_fifths(index, _write(folder / "long.wav", tune(1, hours * 3600)), hours * 3600)


def many_files(index: seqindex.Index, folder: Path, files: int) -> None:
    for number in range(files):
        _write(folder / "many" / str(number // 1000) / f"{number}.wav", tune(number + 1, 1))
    _add_in_fifths(index, folder / "many", files)
    _timed("the same again", lambda: index.add(folder / "many", workers=1))


def many_hours(index: seqindex.Index, folder: Path, hours: int) -> None:
    """Add one hour with each call, as a logger would."""
    seconds = []
    for hour in range(hours):
        start = time.process_time()
        index.add_array(hour, tune(hour + 1, 3600), rate=SAMPLE_RATE)
        seconds.append(time.process_time() - start)
    print("each tenth, s:", *(f"{part.sum():.1f}" for part in np.array_split(seconds, 10)))
    print(f"one hour: median {np.median(seconds):.2f} s, slowest {max(seconds):.2f} s")


def two_cores(index: seqindex.Index, folder: Path, hours: int) -> None:
    _compare_workers(
        [_write(folder / f"{number}.wav", tune(number + 1, 300)) for number in range(12 * hours)], hours
    )


def two_cores_on_mp3(index: seqindex.Index, folder: Path, hours: int) -> None:
    names = (folder / f"{number}.mp3" for number in range(3600 * hours // decoding.SECONDS))
    _compare_workers([Path(shutil.copy(decoding.encoded() / "a.mp3", name)) for name in names], hours)


def _compare_workers(files: list[Path], hours: int) -> None:
    """Time each in turn by the wall clock. Two processes that share nothing show the most that cores give."""
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        ways: dict[str, Callable[[], float]] = {
            "One worker": lambda: _rate(files, hours, 1),
            "Two workers": lambda: _rate(files, hours, 2),
            "Two processes": lambda: sum(pool.map(_rate, [files] * 2, [hours] * 2, [1, 1])),
        }
        rates = np.array([[way() for way in ways.values()] for _ in range(1 + _ROUNDS)])[1:]
    for name, own in zip(ways, rates.T, strict=True):
        low, ratio, high = np.quantile(own / rates[:, 0], [0.25, 0.5, 0.75])
        print(f"{name}: {np.median(own):,.0f}x real time, {ratio:.2f}x (quartiles {low:.2f} and {high:.2f})")


def _rate(files: list[Path], hours: int, workers: int) -> float:
    with tempfile.TemporaryDirectory(dir=files[0].parent) as scratch, seqindex.create(scratch) as index:
        start = time.perf_counter()
        index.add(files, workers=workers)
        return 3600 * hours / (time.perf_counter() - start)


JOBS = {
    "long": (long_file, 24),
    "many": (many_files, 100_000),
    "hours": (many_hours, 100),
    "cores": (two_cores, 10),
    "mp3": (two_cores_on_mp3, 2),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--size", type=int, help="hours, or files")
    options = parser.parse_args()
    job, size = JOBS[options.job]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        first = _write(folder / "first.wav", tune(0, 5))
        with seqindex.create(folder / "index") as index:
            index.add(first)  # Kernels load before the clock starts.
            index.find(first)
            job(index, folder, options.size or size)
            info = index.info()
        print(f"{info.sources:,} sources, {info.hours:.1f} h, {info.bytes / info.hours / 1e6:.2f} MB an hour")
        print(f"peak resident memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
        _timed("open and find", lambda: seqindex.open(folder / "index").find(first))
        last = _write(folder / "last.wav", tune(2**31, 5))
        _timed("open and add 5 s", lambda: seqindex.open(folder / "index").add(last))


if __name__ == "__main__":
    main()
