"""The rerankers of Tavenard et al. on benchmark B: through `find`, or by the paper's own protocol."""

import argparse
import time
from collections import defaultdict

import numpy as np

import seqindex
from benchmarks import broadcast, corpus
from benchmarks.broadcast import Broadcast
from benchmarks.systems import pin_to_one_core
from benchmarks.tables import print_table
from seqindex import Index
from seqindex.base.types import SAMPLE_RATE, Floats, Samples
from seqindex_tools.evaluation.scoring import Ranking, judge_spans, mean_average_precision

RANKED = 16
CHUNKS = 720
"""The paper's protocol scores every chunk, so it gets an hour: those that hold a jingle, and random ones."""
DIRECTIONS = {
    "dtw-relaxed": ("candidate-in-query", "query-in-candidate"),
    "svr": ("query-predicts-candidate", "candidate-predicts-query"),
}


def _print_precisions(rankings: dict[str, list[Ranking]], more: dict[str, dict[str, str]]) -> None:
    """Print a column for each measure, whose rankings are labelled with the version of the query."""
    rows = {
        version: {
            measure: f"{mean_average_precision([r for r in each if version in (r.label, 'all')]):.3f}"
            for measure, each in rankings.items()
        }
        for version in (*broadcast.VERSIONS, "all")
    }
    print_table("Mean average precision", rows | more)


def through_find(index: Index, data: Broadcast) -> None:
    started = time.process_time()
    chunks = index.fit("svr")
    print(f"Fitting: {1000 * (time.process_time() - started) / chunks:.0f} ms a chunk\n")
    rankings, times = defaultdict(list), {}
    for name in "dtw-relaxed", "svr":
        index.find(data.jingles[0], reranker=name, k=1)
        started = time.process_time()
        for query in data.queries:
            ranking = judge_spans(index.find(query.path, reranker=name, k=RANKED), query.airings)
            rankings[name].append(Ranking(ranking.hits, ranking.relevant, query.version))
        times[name] = f"{1000 * (time.process_time() - started) / len(data.queries):.0f}"
    _print_precisions(rankings, {"ms a query": times})


def by_the_paper(index: Index, data: Broadcast, seed: int) -> None:
    """Print table 3 and F(q). A chunk that holds half of an airing is right, and one with less is ignored."""
    vectors = index.vectors()
    held = np.zeros((broadcast.JINGLES, len(vectors.ids)))
    for airing in data.airings:
        shared = np.minimum(vectors.ends, airing.end) - np.maximum(vectors.starts, airing.start)
        held[airing.jingle] += (
            shared.clip(0) * np.equal(vectors.sources, airing.source) / broadcast.JINGLE_SECONDS
        )
    chosen = np.argsort(np.random.default_rng(seed).random(len(vectors.ids)) - held.any(axis=0))[:CHUNKS]
    ids, held = vectors.ids[chosen].tolist(), held[:, chosen]

    def measures(samples: Samples) -> dict[str, Floats]:
        distances: dict[str, Floats] = {}
        for name, directions in DIRECTIONS.items():
            both = np.empty((2, len(ids)))
            for row, direction in zip(both, directions, strict=True):
                reranker = seqindex.reranker(name, direction=direction)
                found = {
                    m.id: m.distance for m in index.rerank(samples, ids, rate=SAMPLE_RATE, reranker=reranker)
                }
                row[:] = [found[id] for id in ids]
            fused = {"S1": both[0], "S2": both[1], "Savg": both.mean(axis=0), "Smin": both.min(axis=0)}
            distances |= {f"{name} {measure}": values for measure, values in fused.items()}
        return distances

    rankings, present = defaultdict(list), defaultdict(list)
    for query in data.queries:
        for measure, distances in measures(corpus.read(query.path)).items():
            shares = held[query.jingle, np.argsort(distances)]
            right = shares[(shares == 0) | (shares >= 0.5)] > 0
            rankings[measure].append(Ranking(tuple(right.tolist()), int(right.sum()), query.version))
            present[measure].append(distances.min())
    absent = [measures(samples) for samples in _absent_clips(seed)]
    ratios = {m: np.mean([each[m].min() for each in absent]) / np.mean(best) for m, best in present.items()}
    _print_precisions(rankings, {"F(q)": {measure: f"{ratio:.2f}" for measure, ratio in ratios.items()}})


def _absent_clips(seed: int) -> list[Samples]:
    generator, seconds = np.random.default_rng(seed), broadcast.JINGLE_SECONDS
    _, left_out = corpus.leave_out(corpus.recordings(), generator)
    tracks = [recording.path for recording in left_out if not recording.is_speech][: broadcast.JINGLES]
    return [corpus.read(track, corpus.audible_start(track, seconds, generator), seconds) for track in tracks]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", choices=["find", "paper"])
    parser.add_argument("--features", default="default")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    data = broadcast.build(arguments.seed)
    pin_to_one_core()
    with corpus.scratch_index(arguments.features) as index:
        index.add(data.hours)
        if arguments.protocol == "find":
            through_find(index, data)
        else:
            by_the_paper(index, data, arguments.seed)


if __name__ == "__main__":
    main()
