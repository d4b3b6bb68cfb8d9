"""Benchmarks A and D as their archive grows to 10, 100 and 1,000 hours."""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean, median

import seqindex
from benchmarks import corpus, distractors, excerpts, field_data
from benchmarks.excerpts import Excerpts
from benchmarks.recognition import is_found, scores
from benchmarks.systems import Stopwatch, pin_to_one_core
from benchmarks.tables import print_table
from seqindex.base.types import SAMPLE_RATE

_COLD_QUERY = """
import sys, seqindex
with seqindex.open(sys.argv[1]) as index:
    assert index.find(sys.argv[2])
    print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("RssAnon")))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--hours", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--keep", type=Path, metavar="INDEX", help="keep the index here, or go on with it")
    parser.add_argument("--esc10", type=Path, metavar="FOLDER", help="the noises that benchmark D needs")
    arguments = parser.parse_args()
    damaged = field_data.build(arguments.esc10, arguments.seed).queries if arguments.esc10 else []
    data, adding = excerpts.build(arguments.seed), list[float]()
    filler = distractors.hours(reversed_only=True)
    pin_to_one_core()
    with corpus.scratch_index(keep=arguments.keep) as index:
        index.add(data.archive)
        index.add(data.archive[::10], metadata={"chosen": True})
        for size in arguments.hours:
            for _ in range(size - round(index.info().hours)):
                samples, stopwatch = next(filler), Stopwatch(time.perf_counter)
                with stopwatch:
                    index.add_array(f"distractor {len(adding)}", samples, rate=SAMPLE_RATE)
                adding.append(stopwatch.seconds)
            recent = adding[-100:]
            rate = {"Last hours added, x real time": f"{3600 / fmean(recent):,.0f}" if recent else "-"}
            found = [is_found(query, index.find(query.path)) for query in damaged]
            in_the_field = {"D found": f"{fmean(found):.1%}"} if found else {}
            print_table("Hours", {f"{size:,}": _measure(index, data) | in_the_field | rate})


def _measure(index: seqindex.Index, data: Excerpts) -> dict[str, str]:
    paths = [query.path for query in data.queries]
    cold, adding, *findings = (Stopwatch(time.perf_counter) for _ in range(2 + len(paths)))
    index.find_many(paths[::10])
    answers, times = [], {"present": list[float](), "absent": list[float]()}
    for query, finding in zip(data.queries, findings, strict=True):
        with finding:
            answers.append(index.find(query.path))
        times["present" if query.indexed else "absent"].append(1000 * finding.seconds)
    command = [sys.executable, "-c", _COLD_QUERY, str(index.path), str(paths[0])]
    subprocess.check_output(command)  # Whatever is compiled on first use is now cached.
    with cold:
        kilobytes = int(subprocess.check_output(command))
    chosen = [
        q
        for q, found in zip(data.queries, answers, strict=True)
        if q.source in data.archive[::10] and is_found(q, found)
    ]
    lost = sum(not is_found(query, index.find(query.path, where={"chosen": True})) for query in chosen)
    info = index.info()
    kept = sum(source.duration for source in index.sources(where={"chosen": True})) / 3600 / info.hours
    with adding:
        index.add(data.left_out[0])
    index.remove(data.left_out[0])
    return scores(data.queries, answers) | {
        **{f"ms, {kind}: mean, median": f"{fmean(ms):.1f}, {median(ms):.1f}" for kind, ms in times.items()},
        "Cold process, s": f"{cold.seconds:.2f}",
        "Private MB": f"{kilobytes / 1000:.0f}",
        "Lost by a filter": f"{lost} of {len(chosen)}, keeping {kept:.2%}",
        f"Adding a {corpus.seconds_of(data.left_out[0]):.0f} s file, s": f"{adding.seconds:.2f}",
        "MB an hour": f"{info.bytes / 1e6 / info.hours:.1f}",
    }


if __name__ == "__main__":
    main()
