"""How much of the exact top 10 the prefilter of an index of arrays keeps, and how much time it saves."""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import seqindex
from benchmarks import broadcast, corpus
from benchmarks.tables import print_table
from seqindex import Index, Matches
from seqindex.base.types import Frames
from seqindex.features.tavenard import TavenardFeatures

QUERIES = 10
SERIES_FRAMES = 1_000_000


@contextmanager
def raw_index(arrays: Sequence[Frames]) -> Iterator[Index]:
    with corpus.scratch_index("raw") as index:
        index.add_arrays(dict(enumerate(arrays)))
        yield index


def compare(search: Callable[..., Matches], queries: Sequence[Frames]) -> dict[str, str]:
    """A match is kept if the prefiltered search has one with the same span."""
    search(queries[0])
    kept, seconds = [], np.zeros(2)
    for query in queries:
        answers = []
        for exact in False, True:
            started = time.process_time()
            answers.append(search(query, k=10, exact=exact))
            seconds[int(exact)] += time.process_time() - started
        found, best = ([(each.source, each.start, each.end) for each in answer] for answer in answers)
        kept += [span in found for span in best]
    times = seconds / len(queries) * 1000
    return {
        "Kept": f"{np.mean(kept):.1%}",
        "ms": f"{times[0]:.0f}",
        "Exact, ms": f"{times[1]:.0f}",
    }


def music_mfcc() -> Frames:
    """Return the standardised MFCC of the first two hours of benchmark B."""
    hours = broadcast.build().hours[:2]
    frames = np.concatenate([TavenardFeatures().extract(corpus.read(hour)) for hour in hours])
    standardised: Frames = (frames - frames.mean(axis=0)) / frames.std(axis=0)
    return standardised


def collections(random: np.random.Generator, mfcc: Frames) -> Iterator[tuple[str, list[Frames]]]:
    """Each collection is too large to be held in memory, where `similar` would score everything."""
    yield "MFCC of music and speech", list(mfcc.reshape(-1, 100, 12))
    yield "Random walks", list(random.normal(size=(5_010, 200, 6)).cumsum(axis=1))
    yield "Smoothed noise", list(gaussian_filter1d(random.normal(size=(12_010, 120, 3)), 6, axis=1))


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
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    random, mfcc = np.random.default_rng(arguments.seed), music_mfcc()

    rows = {}
    for name, arrays in collections(random, mfcc):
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
            for reranker in "dtw", "dtw:normalize=true":
                search = partial(index.find, reranker=reranker)
                cells = {n: compare(search, [part[:n] for part in parts]) for n in (40, 150, 400)}
                rows[f"{name}, {frames.shape[1]}-D, `{reranker}`"] = {
                    f"{n} frames": f"{each['Kept']} in {each['ms']} ms, of {each['Exact, ms']}"
                    for n, each in cells.items()
                }
    print_table("`find`", rows)


if __name__ == "__main__":
    main()
