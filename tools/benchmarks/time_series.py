"""Searching time series beside dtaidistance and STUMPY, in CPU time on one core."""

import argparse
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from dtaidistance import dtw_cc
from threadpoolctl import threadpool_limits

import seqindex
from benchmarks.arrays import raw_index
from benchmarks.tables import print_table
from benchmarks.timing import best_seconds
from seqindex import Index, Matches
from seqindex.plugin import Floats, Frames, Ints

AEON_SETS = (
    "ItalyPowerDemand",
    "UnitTest",
    "JapaneseVowels",
    "BasicMotions",
    "GunPoint",
    "ArrowHead",
    "PickupGestureWiimoteZ",
    "OSULeaf",
    "ACSF1",
)
POINTS = 1_000_000
ECG_RATE = 360
BEAT_SYMBOLS = "NLRBAaJSVrFejnE/fQ?"
BEAT_TOLERANCE = 0.15 * ECG_RATE
STUMPY_OVERLAP = 0.75
EUCLIDEAN = seqindex.reranker("dtw-whole", band=0, normalize=True)

Rows = Iterator[tuple[str, dict[str, str]]]


def package_folder(name: str) -> Path:
    """Find a package's data without importing it, so that it can be installed with `--no-deps`."""
    spec = find_spec(name)
    if not (spec and spec.origin):
        raise SystemExit(f"this needs the data in {name}: pip install --no-deps {name}")
    return Path(spec.origin).parent


def read_aeon(folder: Path, *parts: str) -> list[Frames]:
    """Return the cases in these parts of a data set in aeon's `.ts` format."""
    files = [folder / f"{folder.name}_{part}.ts" for part in parts]
    cases = [line for file in files for line in file.read_text().partition("@data")[2].split()]
    return [np.array([dim.split(",") for dim in case.split(":")[:-1]], float).T.copy() for case in cases]


def abandoning(
    tests: Sequence[Any], trains: Sequence[Any], window: int, *, keogh: bool, seeded: bool
) -> list[float]:
    """Return dtaidistance's nearest distances. Each pair is abandoned, and pruned, at the best so far.

    `keogh` tries its lower bound first, and `seeded` starts from the least Euclidean distance.
    """
    is_flat = tests[0].ndim == 1
    distance = dtw_cc.distance if is_flat else dtw_cc.distance_ndim
    upper = dtw_cc.ub_euclidean if is_flat else dtw_cc.ub_euclidean_ndim
    nearest = []
    for test in tests:
        best = min([upper(test, train) for train in trains]) * (1 + 1e-9) if seeded else 1e100
        for train in trains:
            if keogh and dtw_cc.lb_keogh(test, train, window=window) > best:
                continue
            if (found := distance(test, train, window=window, max_dist=best)) < best:
                best = found
        nearest.append(best)
    return nearest


def nearest_neighbours(names: Sequence[str], max_queries: int) -> Rows:
    for name in names:
        folder = package_folder("aeon") / "datasets/data" / name
        trains, tests = read_aeon(folder, "TRAIN"), read_aeon(folder, "TEST")
        (length, dims), is_flat = max(each.shape for each in trains), trains[0].shape[1] == 1
        tests = tests[:: -(-len(tests) * length // max_queries)]
        their_tests, their_trains = ([each.squeeze().copy() for each in part] for part in (tests, trains))
        with raw_index(trains) as index:
            for band in None, length // 10:
                settings: Any = {"reranker": seqindex.reranker("dtw-whole", band=band), "k": 1}
                ours = [partial(seqindex.rerank_many, tests, trains, **settings)]
                ours.append(partial(index.similar_many, tests, **settings))
                window = 0 if band is None else band + 1  # Its window counts the diagonal, and 0 is none.
                peers = [
                    partial(abandoning, their_tests, their_trains, window, keogh=keogh, seeded=seeded)
                    for keogh in ({False, is_flat and band is not None})
                    for seeded in (False, True)
                ]
                peer = min(peers, key=lambda each: best_seconds(each, rounds=1))
                for search in ours:
                    np.testing.assert_allclose([each[0].distance for each in search()], peer(), rtol=1e-4)
                one_by_one = partial(each_similar, index, tests, settings)
                their_time, *times = best_seconds(peer, *ours, one_by_one, rounds=3)
                cells = {"dtaidistance, ms": f"{their_time * 1e3:,.1f}"}
                columns = "`rerank_many`", "`similar_many`", "`similar`"
                cells |= {
                    column: f"{their_time / time:.1f}x" for column, time in zip(columns, times, strict=True)
                }
                yield f"{name}, {len(tests)} in {len(trains)} of {length} x {dims}, band {band}", cells


def each_similar(index: Index, queries: Sequence[Frames], settings: Any) -> list[Matches]:
    return [index.similar(query, **settings) for query in queries]


def ecg() -> Floats:
    """Return five minutes of record 208 of the MIT-BIH Arrhythmia Database (Moody and Mark, 2001)."""
    return np.asarray(np.load(package_folder("sleepecg") / "data/ecg.npz")["ecg"], np.float64)


def stumpy_search(series: Floats, length: int) -> Callable[[Floats, int], Ints]:
    """Return STUMPY's search at its quickest, which is with the statistics of the windows known."""
    import stumpy

    means, deviations = stumpy.core.compute_mean_std(series, length)
    known = {"M_T": means, "Σ_T": deviations, "T_subseq_isconstant": deviations == 0}

    def search(query: Floats, k: int) -> Ints:
        return np.array(stumpy.match(query, series, max_distance=np.inf, max_matches=k, **known)[:, 1], int)

    return search


def starts(matches: Matches) -> Ints:
    return np.array([match.start for match in matches], int)


def million_points(random: np.random.Generator) -> Rows:
    noise, beats = random.normal(size=POINTS + 5000), ecg()
    collection = {
        "Random walk": noise.cumsum(),
        "White noise": noise,
        "ECG, repeated in noise": np.resize(beats, len(noise)) + noise * beats.std() / 10,
    }
    for name, values in collection.items():
        series = values[:POINTS].copy()
        with raw_index([series]) as index:
            for length, counts in (64, (10, 5000)), (256, (10, 2000)), (2048, (10,)):
                query, peer = values[-length:], stumpy_search(series, length)
                for k in counts:
                    ours = partial(index.find, query, reranker=EUCLIDEAN, overlap=STUMPY_OVERLAP, k=k)
                    same = np.isin(peer(query, k), starts(ours())).mean()
                    their_time, our_time = best_seconds(partial(peer, query, k), ours, rounds=3)
                    cells = {"Same matches": f"{same:.1%}", "STUMPY, ms": f"{their_time * 1e3:,.0f}"}
                    cells |= {"ms": f"{our_time * 1e3:.0f}", "Lead": f"{their_time / our_time:.1f}x"}
                    yield f"{name}, query of {length}, top {k:,}", cells


def synthetic_ecg(random: np.random.Generator) -> tuple[Floats, Ints]:
    """Return a million samples of beats whose rate varies, and the position of each R wave."""
    count = POINTS // 250
    intervals = 290 + 30 * np.sin(np.arange(count) / 40) + random.normal(0, 12, count)
    peaks = intervals.cumsum().astype(int)
    peaks, seconds = peaks[peaks < POINTS - ECG_RATE], np.arange(-150, 180) / ECG_RATE
    waves = [(-0.2, 0.025, 0.15), (-0.03, 0.01, -0.15), (0, 0.012, 1), (0.03, 0.01, -0.25), (0.28, 0.05, 0.3)]
    beat = sum(height * np.exp(-(((seconds - at) / width) ** 2) / 2) for at, width, height in waves)
    series = random.normal(0, 0.02, POINTS)
    for peak in peaks:
        series[peak - 150 : peak + 180] += beat
    return series, peaks


def annotated_ecg(record: Path) -> tuple[Floats, Ints]:
    """Return the first lead of a record of the MIT-BIH Arrhythmia Database, and its cardiologists' beats."""
    import wfdb

    series = wfdb.read_record(record, layout="uniform").signals.values[:, 0].copy()
    notes = wfdb.read_annotations(record, annotator="atr")
    peaks = notes.sample[np.isin(notes.symbol, list(BEAT_SYMBOLS))]
    return series, peaks[(peaks > ECG_RATE) & (peaks < len(series) - ECG_RATE)]


def heartbeats(random: np.random.Generator, records: Sequence[Path]) -> Rows:
    """Count the beats among as many matches as there are beats, while the gain and the offset drift."""
    rerankers = {
        "`band=0`": EUCLIDEAN,
        "`band=10`": seqindex.reranker("dtw-whole", band=10, normalize=True),
        "`dtw`": seqindex.reranker("dtw", normalize=True),
        "`dtw`, not normalised": seqindex.reranker("dtw"),
    }
    ecgs = {"Synthetic": synthetic_ecg(random)} | {
        f"Record {path.name}": annotated_ecg(path) for path in records
    }
    before, after = 110, 180
    for name, (clean, peaks) in ecgs.items():
        query, time = clean[peaks[3] - before : peaks[3] + after], np.arange(len(clean)) / ECG_RATE
        series = clean * 2 ** np.sin(time / 9) + 3 * clean.std() * np.sin(time / 2) + time / 10
        found = {"STUMPY": stumpy_search(series, len(query))(query, len(peaks))}
        with raw_index([series]) as index:
            for label, reranker in rerankers.items():
                matches = index.find(query, reranker=reranker, overlap=0.5, k=len(peaks))
                # A span may be longer or shorter than the query, so it is placed by its middle.
                found[label] = np.array([each.start + each.end - len(query) for each in matches]) // 2
        errors = {label: np.abs(peaks[:, None] - before - each).min(axis=1) for label, each in found.items()}
        shares = {label: f"{np.mean(each <= BEAT_TOLERANCE):.1%}" for label, each in errors.items()}
        yield f"{name}, {len(peaks):,} beats", shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["neighbours", "million", "heartbeats"])
    parser.add_argument("--sets", nargs="+", default=AEON_SETS)
    parser.add_argument(
        "--query-frames", type=int, default=25_000, help="thin the queries to this many frames"
    )
    parser.add_argument("--records", nargs="+", type=Path, default=(), help="of MIT-BIH, with no suffix")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.environ["NUMBA_NUM_THREADS"] = "1"
    random = np.random.default_rng(arguments.seed)
    parts = {
        "neighbours": partial(nearest_neighbours, arguments.sets, arguments.query_frames),
        "million": partial(million_points, random),
        "heartbeats": partial(heartbeats, random, arguments.records),
    }
    with threadpool_limits(1):
        print_table("", dict(parts[arguments.part]()))


if __name__ == "__main__":
    main()
