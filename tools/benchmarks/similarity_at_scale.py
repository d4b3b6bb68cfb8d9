"""Benchmark C among 7 and 100 hours of other sound: accuracy, time, and what each prefilter keeps."""

import argparse
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, median
from timeit import timeit

import numpy as np

from benchmarks import corpus, distractors
from benchmarks.similarity import METHODS, clips_index, read_esc10
from benchmarks.systems import pin_to_one_core
from benchmarks.tables import print_table
from seqindex import Index, Matches, audio
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.base.validation import PREFILTERS
from seqindex_tools.evaluation import scoring
from seqindex_tools.evaluation.classes import Clip, Judge

EXACT_QUERIES = 10


def timings(index: Index, clips: Sequence[Clip], sounds: Sequence[Samples], methods: Sequence[str]) -> None:
    """The clip's own recording is among the results, so 20 are asked for to judge the first 10 others."""
    judge, rows = Judge(clips), {}
    music = [corpus.read(recording.path, 20, 5) for recording in corpus.recordings(speech=())[::3]]
    for method in methods:
        step = 1 if method == "texture" else 4
        answers = [index.similar(sound, rate=SAMPLE_RATE, reranker=method, k=20) for sound in sounds[::step]]
        rankings = list(map(judge, clips[::step], answers))
        rows[method] = {
            "First right": f"{scoring.precision_at(rankings, 1):.0%}",
            "Precision at 10": f"{scoring.precision_at(rankings, 10):.0%}",
            "ms, ESC-10 query": _milliseconds(index, sounds[::4], method),
            "ms, music query": _milliseconds(index, music, method),
        }
    print_table(f"Among {index.info().hours:.0f} hours (ms: median / 95th percentile)", rows)


def _milliseconds(index: Index, sounds: Sequence[Samples], method: str) -> str:
    searches = (partial(index.similar, sound, rate=SAMPLE_RATE, reranker=method) for sound in sounds)
    spent = [1000 * timeit(search, timer=time.process_time, number=1) for search in searches]
    return f"{median(spent):.1f} / {np.percentile(spent, 95):.1f}"


def recalls(index: Index, sounds: Sequence[Samples], methods: Sequence[str]) -> None:
    queries, rows = sounds[:: len(sounds) // EXACT_QUERIES], {}
    for method in methods:
        exact = [index.similar(sound, rate=SAMPLE_RATE, reranker=method, exact=True) for sound in queries]
        cells = {}
        for prefilter in PREFILTERS:
            found = [
                index.similar(sound, rate=SAMPLE_RATE, reranker=method, prefilter=prefilter)
                for sound in queries
            ]
            cells[prefilter] = f"{fmean(map(_share_kept, exact, found)):.0%}"
        rows[method] = cells
    print_table("Of the exact top 10", rows)


def _share_kept(exact: Matches, found: Matches) -> float:
    return sum(match.distance <= exact[-1].distance + 1e-6 for match in found) / len(exact)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("esc10", type=Path, help="a folder for each class")
    parser.add_argument("--hours", type=int, default=100)
    parser.add_argument("--keep", type=Path, metavar="INDEX", help="keep the index here, or go on with it")
    parser.add_argument(
        "--recall", nargs="*", default=["texture"], metavar="RERANKER", help="compare with a full scan"
    )
    arguments = parser.parse_args()
    clips = read_esc10(arguments.esc10)
    sounds = [audio.load(clip.path) for clip in clips]
    pin_to_one_core()
    with clips_index(clips) as index:
        index.add([recording.path for recording in corpus.recordings(speech=())])
        timings(index, clips, sounds, ["texture"])
        recalls(index, sounds, METHODS)
    with corpus.scratch_index(keep=arguments.keep) as index:
        index.add([clip.path for clip in clips])
        distractors.fill(index, arguments.hours)
        timings(index, clips, sounds, METHODS)
        recalls(index, sounds, arguments.recall)


if __name__ == "__main__":
    main()
