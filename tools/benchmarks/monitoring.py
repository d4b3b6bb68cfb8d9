"""`monitor` on the broadcast of benchmark B."""

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import seqindex
from benchmarks import broadcast, corpus
from benchmarks.broadcast import Broadcast
from benchmarks.systems import Stopwatch, pin_to_one_core
from benchmarks.tables import print_table
from seqindex import Airing, Occurrence
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex_tools.evaluation.scoring import judge_spans, recall
from training import material

_CLIP_SECONDS = 20
_LIVE_BLOCK = SAMPLE_RATE // 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    data = broadcast.build(arguments.seed)
    pin_to_one_core()
    with corpus.scratch_index() as index:
        _monitor(index, data)


def _monitor(index: seqindex.Index, data: Broadcast) -> None:
    """The other clips are all the training audio in 20 s parts. None of it is in the broadcast."""
    index.add(data.jingles)
    for recording in material.recordings():
        for start in range(0, int(recording.seconds) - _CLIP_SECONDS, _CLIP_SECONDS):
            clip = corpus.read(recording.path, start, _CLIP_SECONDS)
            index.add_array(f"{recording.path.name} {start}", clip, rate=SAMPLE_RATE)
    list(index.monitor(data.jingles[0]))
    seconds, rows = sum(map(corpus.seconds_of, data.hours)), {}
    for name in ("Files", "Live, in 0.2 s blocks"):
        stopwatch = Stopwatch(time.perf_counter)
        with stopwatch:
            heard = [
                (airing, Occurrence(str(hour), airing.query_start, airing.query_end))
                for hour in data.hours
                for airing in index.monitor(hour if name == "Files" else _feed(hour), rate=SAMPLE_RATE)
            ]
        complete = [(airing, span) for airing, span in heard if airing.complete]
        right, right_and_complete = _count_right(heard, data), _count_right(complete, data)
        rows[name] = {
            "Recall": f"{right / len(data.airings):.1%}",
            "Recall as complete": f"{right_and_complete / len(data.airings):.1%}",
            "Precision": f"{right / len(heard):.1%}",
            f"False alarms in {seconds / 3600:.1f} hours": f"{len(heard) - right}",
            "Of those, complete": f"{len(complete) - right_and_complete}",
            "Of those, other clips": f"{sum(Path(airing.source) not in data.jingles for airing, _ in heard)}",
            "x real time": f"{seconds / stopwatch.seconds:,.0f}",
        }
    print_table(f"{index.info().sources:,} clips", rows)


def _count_right(heard: Sequence[tuple[Airing, Occurrence]], data: Broadcast) -> int:
    rankings = [
        judge_spans([span for airing, span in heard if airing.source == str(jingle)], _airings(data, number))
        for number, jingle in enumerate(data.jingles)
    ]
    return round(recall(rankings) * len(data.airings))


def _feed(path: Path) -> Iterator[Samples]:
    samples = corpus.read(path)
    return (samples[start : start + _LIVE_BLOCK] for start in range(0, len(samples), _LIVE_BLOCK))


def _airings(data: Broadcast, jingle: int) -> list[broadcast.Airing]:
    return [airing for airing in data.airings if airing.jingle == jingle]


if __name__ == "__main__":
    main()
