"""A third of the indexed excerpts of benchmark A, with each prefilter of `find`."""

import argparse
import time

from benchmarks import corpus, excerpts
from benchmarks.recognition import scores
from benchmarks.systems import pin_to_one_core
from benchmarks.tables import print_table
from seqindex.base.validation import PREFILTERS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    data = excerpts.build(parser.parse_args().seed)
    pin_to_one_core()
    queries = [query for query in data.queries if query.indexed][::3]
    clean = queries[0].distortion
    rows = {}
    with corpus.scratch_index() as index:
        index.add(data.archive)
        for prefilter in PREFILTERS:
            index.find(queries[0].path, prefilter=prefilter)
            start = time.process_time()
            answers = [index.find(query.path, prefilter=prefilter) for query in queries]
            spent = time.process_time() - start
            rows[prefilter] = {
                "Found": scores(queries, answers)["Found"],
                f"Found, {clean}": scores(queries, answers, clean)["Found"],
                "ms a query": f"{1000 * spent / len(answers):.1f}",
            }
    print_table("Prefilter", rows)


if __name__ == "__main__":
    main()
