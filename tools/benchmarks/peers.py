"""The fingerprinters that seqindex is measured against."""

import argparse
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from benchmarks import corpus
from benchmarks.systems import Answers, Stopwatch, System, cpu_time
from seqindex import Match


class Audfprint(System):
    """It runs inside this process, so starting Python, loading its table and decoding are not counted."""

    def __init__(self, name: str, options: str, min_count: int) -> None:
        """`min_count` is applied to its answers. Its own option also prunes candidates, and finds fewer."""
        self.name, self.options, self.min_count = name, options.split(), min_count

    def _arguments(self, command: str, database: Path, files: Sequence[Path]) -> list[str]:
        return [*self.options, "--dbase", str(database / "table.pklz"), command, *map(str, files)]

    def add(self, database: Path, files: Sequence[Path], stopwatch: Stopwatch) -> None:
        from audfprint2 import cli

        with _decoding_untimed(stopwatch), stopwatch:
            cli.main(self._arguments("new", database, files))

    def find(self, database: Path, queries: Sequence[Path], stopwatch: Stopwatch) -> Answers:
        from audfprint2 import cli
        from audfprint2.core.hash_table import HashTable

        o = cli.parse_args(self._arguments("match", database, queries))
        analyzer = cli.setup_analyzer(
            o.density, True, o.pks_per_frame, o.fanout, o.freq_sd, o.shifts, o.samplerate, False, None
        )
        matcher = cli.setup_matcher(
            o.match_win,
            o.search_depth,
            o.min_count,
            o.max_matches,
            o.exact_count,
            False,
            0,
            False,
            False,
            False,
        )
        table = HashTable(o.dbase)
        with _decoding_untimed(stopwatch), stopwatch:
            results = [matcher.match_file(analyzer, table, str(query))[0] for query in queries]
        hop = analyzer.n_hop / analyzer.target_sr
        return [
            [
                Match(str(table.names[source]), offset * hop, offset * hop + seconds, 0, seconds, -count)
                for source, count, offset, *_ in rows.tolist()
                if count >= self.min_count
            ]
            for rows, seconds in zip(results, map(corpus.seconds_of, queries), strict=True)
        ]


@contextmanager
def _decoding_untimed(stopwatch: Stopwatch) -> Iterator[None]:
    """audfprint starts the ffmpeg program for each file, which takes longer than matching it."""
    from audfprint2.utils import audio

    read = audio.audio_read

    def untimed(*arguments: Any, **options: Any) -> object:
        with (decoding := Stopwatch(stopwatch.clock)):
            samples = read(*arguments, **options)
        stopwatch.seconds -= decoding.seconds
        return samples

    with patch.object(audio, "audio_read", untimed):
        yield


class Olaf(System):
    """This runs Olaf's C core, on raw samples that are written before the stopwatch starts."""

    name = "Olaf"

    def __init__(self, core: Path) -> None:
        self.core = core.absolute()

    def _run(self, command: str, database: Path, pairs: Sequence[tuple[Path, Path]]) -> str:
        arguments = [str(self.core), command, *(str(path) for pair in pairs for path in pair)]
        home = {"HOME": str(database)}
        return subprocess.run(arguments, env=home, check=True, capture_output=True, text=True).stdout

    def add(self, database: Path, files: Sequence[Path], stopwatch: Stopwatch) -> None:
        (database / ".olaf" / "db").mkdir(parents=True)
        with _raw_copies(files) as pairs, stopwatch:
            self._run("store", database, pairs)

    def find(self, database: Path, queries: Sequence[Path], stopwatch: Stopwatch) -> Answers:
        with _raw_copies(queries) as pairs:
            with stopwatch:
                self._run("query", database, pairs)
            # The output of a batch does not say which query a row answers, so ask again one by one.
            outputs = (self._run("query", database, [pair]) for pair in pairs)
            return [sorted(_olaf_matches(each), key=lambda match: match.distance) for each in outputs]


@contextmanager
def _raw_copies(files: Sequence[Path]) -> Iterator[list[tuple[Path, Path]]]:
    with TemporaryDirectory(dir=corpus.CACHE) as scratch:
        pairs = [(Path(scratch) / f"{number}.raw", file) for number, file in enumerate(files)]
        for raw, file in pairs:
            corpus.read(file).tofile(raw)
        yield pairs


def _olaf_matches(output: str) -> Iterator[Match]:
    for line in output.splitlines():
        count, query_start, query_end, source, _, start, end = line.split(", ")
        if int(count):
            yield Match(source, float(start), float(end), float(query_start), float(query_end), -int(count))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-audfprint", action="store_true", help="without --olaf, seqindex runs alone")
    parser.add_argument("--min-count", type=int, default=24, help="the hashes that audfprint must match")
    parser.add_argument("--olaf", type=Path, metavar="CORE", help="the path of Olaf's core binary")
    parser.add_argument(
        "--cpu-time", action="store_true", help="instead of the wall clock, on a busy machine"
    )


def clock(arguments: argparse.Namespace) -> Callable[[], float]:
    return cpu_time if arguments.cpu_time else time.perf_counter


def chosen(arguments: argparse.Namespace, audfprint_options: str = "") -> list[System]:
    # audfprint matches with 4 shifts by default.
    tuned = "--density 100 --fanout 8 --maxtimebits 16 --exact-count --min-count 4"
    peers: list[System] = [Olaf(arguments.olaf)] if arguments.olaf else []
    if not arguments.no_audfprint:
        peers.append(Audfprint("audfprint, tuned", f"{tuned} {audfprint_options}", arguments.min_count))
    return peers
