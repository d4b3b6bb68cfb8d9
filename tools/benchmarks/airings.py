"""Benchmark B: is every airing of a jingle found, and nothing else?"""

import argparse
from collections.abc import Sequence

from benchmarks import broadcast, corpus, peers
from benchmarks.broadcast import Query
from benchmarks.shared_audio import shares_audio
from benchmarks.systems import Answers, Seqindex, System, pin_to_one_core, run
from benchmarks.tables import print_table
from seqindex import Match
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


def _is_planted(query: Query, match: Match) -> bool:
    return any(
        match.source == each.source and match.start < each.end and each.start < match.end
        for each in query.airings
    )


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
    runs = {system.name: run(system, data.hours, [paths], peers.clock(arguments)) for system in systems}

    sharing = {
        query.jingle
        for each in runs.values()
        for query, matches in zip(data.queries, each.answers, strict=True)
        for match in matches
        if not _is_planted(query, match) and shares_audio(corpus.read(data.jingles[query.jingle]), match)
    }
    kept = [number for number, query in enumerate(data.queries) if query.jingle not in sharing]
    rows = {}
    for name, each in runs.items():
        apart = scores([data.queries[number] for number in kept], [each.answers[number] for number in kept])
        column = f"Precision without the {len(sharing)} jingles whose audio the programmes share"
        rows[name] = scores(data.queries, each.answers) | {column: apart["Precision"]} | each.costs()
    print_table("", rows)
    ours = runs["seqindex"].answers
    print_table("Query", {version: scores(data.queries, ours, version) for version in broadcast.VERSIONS})


if __name__ == "__main__":
    main()
