"""Every command, public call and reranker, on six minutes of audio and on a hundred times as much."""

import argparse
import contextlib
import itertools
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import seqindex
from benchmarks import corpus, distractors
from benchmarks.systems import pin_to_one_core
from benchmarks.tables import print_table
from seqindex.base.types import SAMPLE_RATE

_FILE_SECONDS = 120
_SIZES = {"6 minutes": 3, "10 hours": 300}
# The peak is read in the command's own process: a child's `ru_maxrss` starts from that of its parent.
_PROGRAM = """
import sys
from seqindex_tools.cli import main
try:
    main()
finally:
    print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line), file=sys.stderr)
"""
_COMMANDS = (
    "--help",
    "add a.idx audio",
    "add a.idx audio --meta again=1",
    "find a.idx clip.wav",
    "find a.idx clip.wav --report page.html",
    "similar a.idx clip.wav",
    "monitor a.idx audio/0.wav",
    "repeats a.idx",
    "repeats a.idx --whole",
    "list a.idx",
    "info a.idx",
    "check a.idx",
    "merge b.idx a.idx",
    "remove b.idx audio/1.wav",
    "compact b.idx",
    "fit a.idx hmm",
    "rerankers",
)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    pin_to_one_core()
    commands: dict[str, dict[str, str]] = {}
    calls: dict[str, dict[str, str]] = {}
    for size, files in {"warm-up": 2, **_SIZES}.items():
        with TemporaryDirectory(dir=corpus.CACHE) as scratch, contextlib.chdir(scratch):
            _write_audio(files)
            for line in _COMMANDS:
                seconds, megabytes = _run(line)
                cells = {f"{size}, s": f"{seconds:.2f}", f"{size}, MB": f"{megabytes:.0f}"}
                commands.setdefault(f"`{line}`", {}).update(cells if size in _SIZES else {})
            with seqindex.open("a.idx") as index:
                for name, call in _calls(index) if size in _SIZES else ():
                    calls.setdefault(name, {})[f"{size}, ms"] = f"{1000 * _warm_seconds(call):,.1f}"
    print_table("Command, in a new process", commands)
    print_table("Call, warm", calls)


def _write_audio(files: int) -> None:
    """Write files of distractors, which nothing was tuned on."""
    Path("audio").mkdir()
    parts = (part for hour in distractors.hours() for part in hour.reshape(-1, _FILE_SECONDS * SAMPLE_RATE))
    for number, samples in enumerate(itertools.islice(parts, files)):
        corpus.write(Path(f"audio/{number}.wav"), samples)
    corpus.write(Path("clip.wav"), corpus.read(Path("audio/0.wav"), 40, 5))


def _run(line: str) -> tuple[float, float]:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _PROGRAM, *line.split()], capture_output=True, check=True)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1000


def _calls(index: seqindex.Index) -> Iterator[tuple[str, Callable[[], object]]]:
    yield "`open`, `info`, `close`", _open_and_close
    yield "`sources`", index.sources
    yield "`find`, a 2-minute query", lambda: index.find("audio/0.wav")
    yield "`find`, `exact`", lambda: index.find("clip.wav", exact=True)
    yield "`similar`, `exact`", lambda: index.similar("clip.wav", exact=True)
    for info in seqindex.rerankers():
        search = index.similar if seqindex.reranker(info.name).reads == "timbre" else index.find
        yield f"`{search.__name__}` with `{info.name}`", partial(search, "clip.wav", reranker=info.name)
    yield "`vectors`", index.vectors
    yield "`embed`", lambda: index.embed("clip.wav")
    ids = index.vectors().ids[:50].tolist()
    yield "`rerank` of 50 ids", lambda: index.rerank("clip.wav", ids)


def _open_and_close() -> None:
    with seqindex.open("b.idx") as index:
        index.info()


def _warm_seconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=1, repeat=3))


if __name__ == "__main__":
    main()
