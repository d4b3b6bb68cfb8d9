"""Benchmark B: is every airing of a jingle found, and nothing else?"""

import argparse
from collections.abc import Sequence

from benchmarks import broadcast, peers
from benchmarks.broadcast import Query
from benchmarks.systems import Answers, Seqindex, System, pin_to_one_core, run
from benchmarks.tables import print_table
from seqindex_tools.evaluation.scoring import judge_spans, mean_average_precision, precision, recall

RANKED = 50
"""How many matches to ask of a reranker that has no threshold. Only its average precision means much."""
HOUR_LONG_FILES = "--maxtimebits 18 --max-matches 100"
"""Without these audfprint's times wrap round, and it gives one match."""


def scores(queries: Sequence[Query], answers: Answers, version: str | None = None) -> dict[str, str]:
    rankings = [
        judge_spans(matches, query.airings)
        for query, matches in zip(queries, answers, strict=True)
        if version in (None, query.version)
    ]
    return {
        "Recall": f"{recall(rankings):.1%}",
        "Precision": f"{precision(rankings):.1%}",
        "Mean average precision": f"{mean_average_precision(rankings):.3f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    peers.add_arguments(parser)
    parser.add_argument("--reranker", action="append", default=[], help="one to run beside the default")
    arguments = parser.parse_args()
    data = broadcast.build(arguments.seed)
    pin_to_one_core()
    systems: list[System] = [Seqindex()]
    systems += [Seqindex(f"seqindex, {name}", reranker=name, k=RANKED) for name in arguments.reranker]
    systems += peers.chosen(arguments, HOUR_LONG_FILES)
    paths = [query.path for query in data.queries]
    runs = {system.name: run(system, data.hours, paths, peers.clock(arguments)) for system in systems}

    print_table("", {name: scores(data.queries, r.answers) | r.costs() for name, r in runs.items()})
    ours = runs["seqindex"].answers
    print_table("Query", {version: scores(data.queries, ours, version) for version in broadcast.VERSIONS})


if __name__ == "__main__":
    main()
