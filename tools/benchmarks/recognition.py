"""Benchmark A: which recording is a distorted excerpt from, and where?"""

import argparse
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from benchmarks import excerpts, peers
from benchmarks.excerpts import Excerpt
from benchmarks.shared_audio import shares_audio
from benchmarks.systems import Answers, Run, Seqindex, pin_to_one_core, run
from benchmarks.tables import print_table
from seqindex import Match

PLACED_SECONDS = 0.1


def is_found(excerpt: Excerpt, matches: Sequence[Match]) -> bool:
    return bool(matches) and matches[0].source == str(excerpt.source)


def is_placed(excerpt: Excerpt, match: Match) -> bool:
    return abs(match.start - excerpt.source_time(match.query_start)) <= PLACED_SECONDS


def scores(queries: Sequence[Excerpt], answers: Answers, distortion: str | None = None) -> dict[str, str]:
    """Return the shares that were found, placed and false alarms, for one distortion or for all."""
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
    data.queries.sort(key=lambda query: not query.indexed)
    pin_to_one_core()
    systems = [Seqindex(), Seqindex("seqindex, in a batch", batch=True), *peers.chosen(arguments)]
    groups = [[query.path for query in data.queries if query.indexed == each] for each in (True, False)]
    runs = {system.name: run(system, data.archive, groups, peers.clock(arguments)) for system in systems}

    sharing = {
        _pair(query, matches[0])
        for each in runs.values()
        for query, matches in zip(data.queries, each.answers, strict=True)
        if matches and not query.indexed and shares_audio(query.original(), matches[0])
    }
    print_table(
        "",
        {
            name: scores(data.queries, r.answers)
            | _unrelated(data.queries, r.answers, sharing)
            | r.costs(times=False)
            | _split_times(data.queries, r)
            for name, r in runs.items()
        },
    )
    del runs["seqindex, in a batch"]
    by_distortion = {}
    for distortion in dict.fromkeys(query.distortion for query in data.queries):
        ours, *theirs = (scores(data.queries, r.answers, distortion) for r in runs.values())
        found = {f"{name}: found": cells["Found"] for name, cells in zip(list(runs)[1:], theirs, strict=True)}
        by_distortion[distortion] = ours | found
    print_table("Distortion", by_distortion)
    print_table("False alarms, by pair of recordings", _false_pairs(data.queries, runs, sharing))


def _pair(query: Excerpt, match: Match) -> str:
    return f"{query.source.stem} in {Path(match.source).stem}"


def _unrelated(queries: Sequence[Excerpt], answers: Answers, sharing: set[str]) -> dict[str, str]:
    absent = [(query, matches) for query, matches in zip(queries, answers, strict=True) if not query.indexed]
    alarms = [bool(matches) and _pair(query, matches[0]) not in sharing for query, matches in absent]
    return {"False alarms in pairs that share no audio": f"{fmean(alarms):.1%}"}


def _split_times(queries: Sequence[Excerpt], result: Run) -> dict[str, str]:
    present = sum(query.indexed for query in queries)
    sizes = {"present": present, "absent": len(queries) - present}
    return {
        f"ms, {name}": f"{1000 * seconds / sizes[name]:.1f}"
        for name, seconds in zip(sizes, result.seconds_by_group, strict=True)
    }


def _false_pairs(
    queries: Sequence[Excerpt], runs: Mapping[str, Run], sharing: set[str]
) -> dict[str, dict[str, str]]:
    rows: dict[str, dict[str, str]] = {}
    for name, each in runs.items():
        pairs = zip(queries, each.answers, strict=True)
        for pair, count in Counter(
            _pair(q, matches[0]) for q, matches in pairs if matches and not q.indexed
        ).items():
            rows.setdefault(pair, {"The waveforms share audio": "yes" if pair in sharing else "no"})[name] = (
                str(count)
            )
    return rows


if __name__ == "__main__":
    main()
