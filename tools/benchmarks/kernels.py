"""The DTW and SVR rerankers beside dtaidistance, tslearn, librosa and scikit-learn, on one core."""

import heapq
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from dtaidistance import dtw_cc
from librosa.sequence import dtw as librosa_dtw
from threadpoolctl import threadpool_limits
from tslearn.metrics import dtw_subsequence_path

from benchmarks.timing import best_seconds
from seqindex import rerank, reranker
from seqindex.plugin import Context, Floats
from seqindex_plugins.svr import Svr, regression

_RANDOM = np.random.default_rng(0)


def walks(*shape: int) -> Floats:
    return _RANDOM.normal(size=shape).cumsum(axis=-2)


def race(
    task: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any], *, same: bool = True
) -> str:
    """Time our call and the peer's, and return their row of the table."""
    difference = f"{np.abs(np.subtract(ours(), theirs())).max():.0e}" if same else "other steps"
    our_time, their_time = best_seconds(ours, theirs)
    times = f"{our_time * 1e3:.1f} | {peer} | {their_time * 1e3:.0f} | {their_time / our_time:.1f}x"
    return f"| {task} | {times} | {difference} |"


def all_distances(offset: int) -> str:
    query, *candidates = walks(201, 400, 12) + offset
    return race(
        f"`dtw-whole`, all of 200 walks of 400 x 12, offset by {offset:,}",
        lambda: [match.distance for match in rerank(query, candidates, reranker="dtw-whole")],
        "dtaidistance",
        lambda: sorted(dtw_cc.distance_ndim(query, frames) for frames in candidates),
    )


def top_ten() -> str:
    query, *candidates = walks(10_001, 200, 6)
    banded = reranker("dtw-whole", band=20)

    def abandoning() -> list[float]:
        negated = [-np.inf] * 10
        for frames in candidates:  # Its window counts the diagonal, and its 0 is no limit.
            limit = -negated[0] if np.isfinite(negated[0]) else 0
            heapq.heappushpop(negated, -dtw_cc.distance_ndim(query, frames, window=21, max_dist=limit))
        return sorted(-value for value in negated)

    return race(
        "`dtw-whole`, top 10 of 10,000 walks of 200 x 6, band 20",
        lambda: [match.distance for match in rerank(query, candidates, reranker=banded, k=10)],
        "dtaidistance, abandoning",
        abandoning,
    )


def subsequence() -> Iterator[str]:
    query, series = _RANDOM.normal(size=(200, 12)), _RANDOM.normal(size=(50_000, 12))
    peers = {
        "tslearn": lambda: dtw_subsequence_path(query, series),
        "librosa": lambda: librosa_dtw(query.T, series.T, subseq=True),
    }
    for peer, theirs in peers.items():
        task = "`dtw`, 200 x 12 in 50,000 frames of noise, with the path"
        yield race(task, lambda: rerank(query, [series], alignments=True), peer, theirs, same=False)


def prediction() -> str:
    svr, smooth = Svr(), np.hanning(7)
    frames = np.array([np.convolve(row, smooth, "same") for row in _RANDOM.normal(size=(12, 1000))]).T
    frames += _RANDOM.normal(0, 0.5, frames.shape)
    context = Context(features="tavenard", model=svr.fit_corpus([frames], Context()))
    settings = svr.settings(context)
    rows, target = (regression.series(half, context.model, settings) for half in np.split(frames, 2))
    model, fitted = regression.fit(rows, settings), regression.regressions(rows, settings)
    windows = [regression.examples(row, settings.neighbours)[0] for row in target]
    return race(
        "`svr`, predicting 500 x 12 from 60 neighbours",
        lambda: regression.predict(model, rows, target, settings),
        "scikit-learn",
        lambda: [regression.predict(rows) for regression, rows in zip(fitted, windows, strict=True)],
    )


def main() -> None:
    print("| Task | ms | Peer | Its ms | Ratio | Largest difference |\n|---|---|---|---|---|---|")
    with threadpool_limits(1):
        print(all_distances(0), all_distances(1000), top_ten(), *subsequence(), prediction(), sep="\n")


if __name__ == "__main__":
    main()
