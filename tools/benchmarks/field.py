"""Benchmark D: is music found under talk, in a crowd, and at another pitch or tempo?"""

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

import seqindex
from benchmarks import corpus, field_data, peers
from benchmarks.excerpts import Excerpt, Excerpts
from benchmarks.systems import Answers, Seqindex, Stopwatch, pin_to_one_core, run
from benchmarks.tables import print_table
from seqindex import Match
from seqindex.base.types import SAMPLE_RATE, Samples

_GAP_SECONDS = 4
_ALL_MATCHES = "--max-matches 20"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("esc10", type=Path, help="a folder with a folder for each class of ESC-10")
    parser.add_argument("--way", choices=["find", "reverse", "monitor"], action="append")
    peers.add_arguments(parser)
    arguments = parser.parse_args()
    data, clock = field_data.build(arguments.esc10, arguments.seed), peers.clock(arguments)
    ways, paths = arguments.way or ["find", "reverse", "monitor"], [query.path for query in data.queries]
    pin_to_one_core()
    columns = {}
    if "find" in ways:
        for system in [Seqindex(), *peers.chosen(arguments)]:
            result = run(system, data.archive, [paths], clock)
            columns[system.name] = _scores(data.queries, result.answers) | result.costs()
    if "reverse" in ways:
        originals = _originals(data.queries, arguments.seed)
        for system in [Seqindex(), *peers.chosen(arguments, _ALL_MATCHES)]:
            columns[f"{system.name}, reversed"] = _reversed_scores(
                data.queries, run(system, paths, [originals], clock).answers
            )
    if "monitor" in ways:
        columns["seqindex monitor"] = _monitor_scores(data)
    rows = dict.fromkeys(row for cells in columns.values() for row in cells)
    print_table("", {row: {name: cells.get(row, "") for name, cells in columns.items()} for row in rows})


def _shares(queries: Sequence[Excerpt], found: Sequence[bool], wrong: Sequence[bool]) -> dict[str, str]:
    cells = {
        row: f"{fmean(f for q, f in zip(queries, found, strict=True) if q.distortion == row):.0%}"
        for row in dict.fromkeys(query.distortion for query in queries)
    }
    return cells | {"Found": f"{fmean(found):.1%}", "Another recording first": f"{fmean(wrong):.1%}"}


def _scores(queries: Sequence[Excerpt], answers: Answers) -> dict[str, str]:
    firsts = [
        (matches[0].source if matches else None, str(query.source))
        for query, matches in zip(queries, answers, strict=True)
    ]
    return _shares(
        queries, [got == own for got, own in firsts], [got not in (None, own) for got, own in firsts]
    )


def _originals(queries: Sequence[Excerpt], seed: int) -> list[Path]:
    """Return each excerpt as it was before the damage."""

    def cut(folder: Path) -> None:
        for query in queries:
            corpus.write(folder / query.path.name, query.original())

    return sorted(corpus.cached(f"d-originals-{seed}", cut).iterdir())


def _reversed_scores(queries: Sequence[Excerpt], answers: Answers) -> dict[str, str]:
    """Other excerpts of the same recording can hold the same music, so they are neither right nor wrong."""
    recording = {str(query.path): query.source for query in queries}
    pairs = list(zip(queries, answers, strict=True))
    found = [any(match.source == str(query.path) for match in matches) for query, matches in pairs]
    wrong = [bool(matches) and recording[matches[0].source] != query.source for query, matches in pairs]
    return _shares(queries, found, wrong)


def _monitor_scores(data: Excerpts) -> dict[str, str]:
    """The stream is all the excerpts, with talk that is not in the archive between them."""
    talk = np.concatenate([corpus.read(path) for path in data.left_out if path.stem.endswith("lines")])
    gaps = np.resize(talk, (len(data.queries), _GAP_SECONDS * SAMPLE_RATE))
    ends = np.cumsum([_GAP_SECONDS + corpus.seconds_of(query.path) for query in data.queries])

    def stream() -> Iterator[Samples]:
        for gap, query in zip(gaps, data.queries, strict=True):
            yield from (gap, corpus.read(query.path))

    stopwatch, answers = Stopwatch(time.process_time), [list[Match]() for _ in data.queries]
    with TemporaryDirectory(dir=corpus.CACHE) as scratch, seqindex.create(Path(scratch) / "index") as index:
        index.add(data.archive)
        corpus.write(recorded := Path(scratch) / "stream.wav", np.concatenate(list(stream())))
        list(index.monitor(data.queries[0].path))
        with stopwatch:
            airings = list(index.monitor(recorded))
    for airing in sorted(airings, key=lambda each: -(each.confidence or 0)):
        answers[int(ends[:-1].searchsorted((airing.query_start + airing.query_end) / 2))].append(airing)
    return _scores(data.queries, answers) | {"x real time": f"{ends[-1] / stopwatch.seconds:,.0f}"}


if __name__ == "__main__":
    main()
