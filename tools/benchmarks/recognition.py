"""Benchmark A: which recording is a distorted excerpt from, and where?"""

import argparse
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from benchmarks import excerpts, peers
from benchmarks.excerpts import Excerpt
from benchmarks.systems import Answers, Run, Seqindex, pin_to_one_core, run
from benchmarks.tables import print_table
from seqindex import Match

PLACED_SECONDS = 0.1


def is_found(excerpt: Excerpt, matches: Sequence[Match]) -> bool:
    return bool(matches) and matches[0].source == str(excerpt.source)


def is_placed(excerpt: Excerpt, match: Match) -> bool:
    return abs(match.start - excerpt.source_time(match.query_start)) <= PLACED_SECONDS


def scores(queries: Sequence[Excerpt], answers: Answers, distortion: str | None = None) -> dict[str, str]:
    """Found, placed and false alarms, for one distortion or for all."""
    pairs = [
        (q, matches)
        for q, matches in zip(queries, answers, strict=True)
        if distortion in (None, q.distortion)
    ]
    shares = {
        "Found": [is_found(q, matches) for q, matches in pairs if q.indexed],
        "Placed": [is_placed(q, matches[0]) for q, matches in pairs if is_found(q, matches)],
        "False alarms": [bool(matches) for q, matches in pairs if not q.indexed],
    }
    return {name: f"{fmean(values):.1%}" if values else "-" for name, values in shares.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    peers.add_arguments(parser)
    arguments = parser.parse_args()
    data = excerpts.build(arguments.seed)
    pin_to_one_core()
    systems = [Seqindex(), Seqindex("seqindex, in a batch", batch=True), *peers.chosen(arguments)]
    paths = [query.path for query in data.queries]
    runs = {system.name: run(system, data.archive, paths, peers.clock(arguments)) for system in systems}

    print_table("", {name: scores(data.queries, r.answers) | r.costs() for name, r in runs.items()})
    del runs["seqindex, in a batch"]
    by_distortion = {}
    for distortion in dict.fromkeys(query.distortion for query in data.queries):
        ours, *theirs = (scores(data.queries, r.answers, distortion) for r in runs.values())
        found = {f"{name}: found": cells["Found"] for name, cells in zip(list(runs)[1:], theirs, strict=True)}
        by_distortion[distortion] = ours | found
    print_table("Distortion", by_distortion)
    print_table("False alarms, by pair of recordings", _false_pairs(data.queries, runs))


def _false_pairs(queries: Sequence[Excerpt], runs: Mapping[str, Run]) -> dict[str, dict[str, str]]:
    """Where several systems agree, the two recordings probably do share audio."""
    rows: dict[str, dict[str, str]] = {}
    for name, each in runs.items():
        pairs = Counter(
            f"{query.source.stem} in {Path(matches[0].source).stem}"
            for query, matches in zip(queries, each.answers, strict=True)
            if matches and not query.indexed
        )
        for pair, count in pairs.items():
            rows.setdefault(pair, {})[name] = str(count)
    return rows


if __name__ == "__main__":
    main()
