"""How much of the exact top 10 the prefilter of an index of arrays keeps, and how much time it saves."""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import seqindex
from benchmarks import broadcast, corpus
from benchmarks.tables import print_table
from seqindex import Index, Matches
from seqindex.base.types import Frames
from seqindex.features.tavenard import TavenardFeatures

AEON_SETS = ("BasicMotions", "JapaneseVowels", "OSULeaf", "ItalyPowerDemand")
QUERIES = 10
SERIES_FRAMES = 1_000_000


@contextmanager
def raw_index(arrays: Sequence[Frames]) -> Iterator[Index]:
    with tempfile.TemporaryDirectory() as folder, seqindex.create(folder, features="raw") as index:
        index.add_arrays(dict(enumerate(arrays)))
        yield index


def compare(search: Callable[..., Matches], queries: Sequence[Frames]) -> dict[str, str]:
    """A match is kept if the prefiltered search has one that is as near at the same place."""
    search(queries[0])
    kept, seconds, fetched = [], np.zeros(2), np.zeros(2)
    for query in queries:
        answers = []
        for exact in False, True:
            started = time.process_time()
            answers.append(search(query, k=10, exact=exact))
            seconds[int(exact)] += time.process_time() - started
            fetched[int(exact)] += answers[-1].effort.fetched
        kept += [match in answers[0] for match in answers[1]]
    times = seconds / len(queries) * 1000
    return {
        "Kept": f"{np.mean(kept):.1%}",
        "Candidates": f"{fetched[0] / len(queries):,.0f}",
        "ms": f"{times[0]:.0f}",
        "Exact, ms": f"{times[1]:.0f}",
    }


def read_aeon(folder: Path, *parts: str) -> list[Frames]:
    """Return the cases in these parts of a data set in aeon's `.ts` format."""
    files = [folder / f"{folder.name}_{part}.ts" for part in parts]
    cases = [line for file in files for line in file.read_text().partition("@data")[2].split()]
    return [np.array([dim.split(",") for dim in case.split(":")[:-1]], float).T.copy() for case in cases]


def music_mfcc() -> Frames:
    """The first two hours of benchmark B, standardised."""
    hours = broadcast.build().hours[:2]
    frames = np.concatenate([TavenardFeatures().analyse(corpus.read(hour))["mfcc"] for hour in hours])
    standardised: Frames = (frames - frames.mean(axis=0)) / frames.std(axis=0)
    return standardised


def collections(
    random: np.random.Generator, aeon: Path | None, mfcc: Frames
) -> Iterator[tuple[str, list[Frames]]]:
    for name in AEON_SETS if aeon else ():
        yield name, read_aeon(Path(aeon or "", name), "TRAIN", "TEST")
    yield "MFCC of music and speech", list(mfcc.reshape(-1, 100, 12))
    yield "Random walks", list(random.normal(size=(5_010, 200, 6)).cumsum(axis=1))
    yield "Smoothed noise", list(gaussian_filter1d(random.normal(size=(5_010, 120, 3)), 6, axis=1))


def series(random: np.random.Generator, mfcc: Frames) -> Iterator[tuple[str, Frames]]:
    def noise(dims: int) -> Frames:
        return random.normal(size=(SERIES_FRAMES, dims))

    yield "MFCC of music and speech", mfcc
    yield "Random walk", noise(6).cumsum(axis=0)
    yield "Autoregressive", lfilter([1], [1, -0.95], noise(6), axis=0)
    yield "Smoothed noise", gaussian_filter1d(noise(3), 8, axis=0) * 5 + noise(3) / 10
    pitch, level = (np.exp(10 * gaussian_filter1d(noise(3), 200, axis=0)) for _ in range(2))
    yield "Drifting oscillators", level * np.sin(0.15 * pitch.cumsum(axis=0)) + noise(3) / 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aeon", type=Path, help="the folder aeon/datasets/data of the package aeon")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    random, mfcc = np.random.default_rng(arguments.seed), music_mfcc()

    rows = {}
    for name, arrays in collections(random, arguments.aeon, mfcc):
        shuffled = [arrays[at] for at in random.permutation(len(arrays))]
        with raw_index(shuffled[QUERIES:]) as index:
            for band in None, len(arrays[0]) // 10:
                search = partial(index.similar, reranker=seqindex.reranker("dtw-whole", band=band))
                label = f"{name}, {len(arrays) - QUERIES:,} x {arrays[0].shape[1]}-D, band {band}"
                rows[label] = compare(search, shuffled[:QUERIES])
    print_table("`similar`", rows)

    rows = {}
    for name, frames in series(random, mfcc):
        # Each query is cut out of the series, so that the index holds no copy of it.
        parts = np.array_split(frames, QUERIES)
        with raw_index([part[400:] for part in parts]) as index:
            for length in 40, 150, 400:
                label = f"{name}, {frames.shape[1]}-D, query of {length}"
                rows[label] = compare(index.find, [part[:length] for part in parts])
    print_table("`find`", rows)


if __name__ == "__main__":
    main()
