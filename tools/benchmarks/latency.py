"""Every command, call, reranker and endpoint, on a small input and on one a hundred times as large.

Commands and calls are in CPU time. An endpoint is the best of five by the wall clock, on loopback.
"""

import argparse
import contextlib
import itertools
import shutil
import subprocess
import sys
import timeit
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np

import seqindex
from benchmarks import corpus, distractors
from benchmarks.server import serving
from benchmarks.systems import Stopwatch, cpu_time, pin_to_one_core
from benchmarks.tables import print_table
from seqindex.base.types import SAMPLE_RATE

Calls = Iterator[tuple[str, Callable[[], object]]]

_FILE_SECONDS = 120
_SERIES_PER_FILE = 100
_SIZES = {"Small": 3, "Large": 300}
# The peak is read in the command's own process: a child's `ru_maxrss` starts from that of its parent.
_PROGRAM = """
import sys
from seqindex_tools.cli import main
try:
    status = main()
finally:
    print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line), file=sys.stderr)
sys.exit(status)
"""
_COMMANDS = (
    "--help",
    "demo",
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
    "upgrade a.idx",
    "backup a.idx copy.idx",
    "restore a.idx --from copy.idx",
    "merge b.idx a.idx",
    "remove b.idx audio/1.wav",
    "compact b.idx",
    "fit a.idx hmm",
    "evaluate classes",
    "add speech.idx audio --features speech",
    "find speech.idx word.wav",
    "add series.idx series.csv",
    "find series.idx pattern.npy",
    "rerankers",
    "features",
)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    pin_to_one_core()
    tables: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for size, files in {"warm-up": 2, **_SIZES}.items():
        with TemporaryDirectory(dir=corpus.CACHE) as scratch, contextlib.chdir(scratch):
            _write_inputs(files)
            for table, name, cells in _measure(files) if size in _SIZES else _commands():
                print(size, name, cells, file=sys.stderr)
                if size in _SIZES:
                    tables[table][name] |= {f"{size}, {unit}": cell for unit, cell in cells.items()}
    for corner, rows in tables.items():
        print_table(corner, rows)


def _write_inputs(files: int) -> None:
    """Write files of distractors and of random walks, which nothing was tuned on."""
    for folder in "audio", "classes/0", "classes/1":
        Path(folder).mkdir(parents=True)
    parts = (part for hour in distractors.hours() for part in hour.reshape(-1, _FILE_SECONDS * SAMPLE_RATE))
    for number, samples in enumerate(itertools.islice(parts, files)):
        corpus.write(Path(f"audio/{number}.wav"), samples)
        for label, clip in enumerate(np.split(samples[: 10 * SAMPLE_RATE], 2)):
            corpus.write(Path(f"classes/{label}/{number}.wav"), clip)
    corpus.write(Path("clip.wav"), corpus.read(Path("audio/0.wav"), 40, 5))
    corpus.write(Path("word.wav"), corpus.read(Path("audio/0.wav"), 40, 1))
    series = _walks(files).reshape(-1, 3)
    np.savetxt("series.csv", series, "%.4f", ",", header="x,y,z", comments="")
    np.save("pattern.npy", series[5000:5100])


def _walks(files: int) -> np.ndarray:
    return np.random.default_rng(files).normal(size=(files * _SERIES_PER_FILE, 100, 3)).cumsum(1)


def _measure(files: int) -> Iterator[tuple[str, str, dict[str, str]]]:
    yield from _commands()
    for name, call in itertools.chain(_audio_calls(), _array_calls(files)):
        call()
        seconds = min(timeit.repeat(call, timer=cpu_time, number=1, repeat=2))
        tracemalloc.start()
        call()
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        yield "Call, warm", name, {"ms": f"{1000 * seconds:,.1f}", "MB": f"{megabytes:.0f}"}
    for name, call in _endpoints():
        yield "Endpoint", name, {"ms": f"{1000 * min(timeit.repeat(call, number=1, repeat=5)):,.1f}"}


def _commands() -> Iterator[tuple[str, str, dict[str, str]]]:
    for line in _COMMANDS:
        command = [sys.executable, "-c", _PROGRAM, *line.split()]
        with (stopwatch := Stopwatch(cpu_time)):
            done = subprocess.run(command, capture_output=True, check=True)
        megabytes = int(done.stderr.split()[-1]) / 1000
        yield "Command", f"`{line}`", {"s": f"{stopwatch.seconds:.2f}", "MB": f"{megabytes:.0f}"}


def _audio_calls() -> Calls:
    """Calls that a command only wraps, such as `repeats` and `compact`, are left to that command."""
    yield "`open`, `info`, `close`", _open_and_close
    with seqindex.open("a.idx") as index, seqindex.open(["a.idx", "b.idx"]) as union:
        yield "`sources`", index.sources
        yield "`find`, a 2-minute query", lambda: index.find("audio/0.wav")
        yield "`find`, `exact`", lambda: index.find("clip.wav", exact=True)
        yield "`find`, in two indexes", lambda: union.find("clip.wav")
        yield "`find_many`, 10 clips", lambda: index.find_many(["clip.wav"] * 10)
        yield "`similar`, `exact`", lambda: index.similar("clip.wav", exact=True)
        for info in seqindex.rerankers():
            search = index.similar if seqindex.reranker(info.name).reads == "timbre" else index.find
            yield f"`{search.__name__}` with `{info.name}`", partial(search, "clip.wav", reranker=info.name)
        yield "`follow` and `summary`, 2 minutes", lambda: index.summary(index.follow({"": "audio/0.wav"}))
        source = index.sources()[0].name
        yield "`load_spans`, 5 s", lambda: list(index.load_spans(source, [(40, 45)]))
        yield "`refit_vectors`", index.refit_vectors
        yield "`vectors`", index.vectors
        yield "`embed`", lambda: index.embed("clip.wav")
        ids = index.vectors().ids[:50].tolist()
        yield "`rerank`, 50 ids", lambda: index.rerank("clip.wav", ids)
    with seqindex.open("speech.idx") as index:
        yield "`find`, speech", lambda: index.find("word.wav")


def _open_and_close() -> None:
    with seqindex.open("b.idx") as index:
        index.info()


def _array_calls(files: int) -> Calls:
    arrays, queries = dict(enumerate(_walks(files))), _walks(1)[:10]

    def add() -> None:
        shutil.rmtree("walks.idx", ignore_errors=True)
        with seqindex.create("walks.idx", features="raw") as index:
            index.add_arrays(arrays)

    yield "`add_arrays`", add
    with seqindex.open("walks.idx") as index:
        yield "`similar`, arrays", lambda: index.similar(queries[0])
        yield "`similar_many`, 10 arrays", lambda: index.similar_many(queries)
    with seqindex.open("series.idx") as index:
        for name in "dtw", "dtw:normalize=true", "dtw-whole:band=10":
            yield f"`find`, a series, with `{name}`", partial(index.find, queries[0], reranker=name)
    yield "`seqindex.rerank`", lambda: seqindex.rerank(queries[0], arrays, k=10)
    yield "`seqindex.rerank_many`, 10 arrays", lambda: seqindex.rerank_many(queries, arrays, k=10)


def _endpoints() -> Calls:
    clip, stream = Path("clip.wav").read_bytes(), Path("audio/0.wav").read_bytes()
    span = f"source={quote(str(Path('audio/0.wav').resolve()))}&start=40&end=45"
    opener = build_opener(ProxyHandler({}))
    with serving(Path("a.idx"), "--writable") as (_, port):

        def ask(method: str, path: str, body: bytes | None = None) -> None:
            headers = {"Content-Type": "application/octet-stream"}
            with opener.open(
                Request(f"http://127.0.0.1:{port}{path}", body, headers, method=method)
            ) as answer:
                answer.read()

        def add_and_remove() -> None:
            ask("POST", "/sources?name=new", clip)
            ask("DELETE", "/sources?source=new")

        for path in "/", "/info", "/sources":
            yield f"`GET {path}`", partial(ask, "GET", path)
        yield "`GET /sound`, 5 s", partial(ask, "GET", f"/sound?{span}")
        for path in "/find", "/similar":
            yield f"`POST {path}`", partial(ask, "POST", path, clip)
        yield "`POST /similar`, a span of a source", partial(ask, "POST", f"/similar?{span}")
        yield "`POST /monitor`, 2 minutes", partial(ask, "POST", "/monitor", stream)
        yield "`POST /sources`, then `DELETE`", add_and_remove


if __name__ == "__main__":
    main()
