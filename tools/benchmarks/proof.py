"""Benchmark E: does each airing of an advert get one true row?"""

import argparse
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean

from benchmarks import corpus, station_data
from benchmarks.station_data import CLOCK, Aired
from benchmarks.systems import Stopwatch, pin_to_one_core
from benchmarks.tables import print_table
from seqindex import Airing

_TIME_SECONDS = 0.5
_SHARE_ERROR = 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    data, stopwatch = station_data.build(parser.parse_args().seed), Stopwatch(time.process_time)
    pin_to_one_core()
    rows = dict[Aired, list[tuple[float, Airing]]]({aired: [] for aired in data.aired})
    strays = list[Airing]()
    with corpus.scratch_index() as index:
        index.add(data.adverts)
        list(index.monitor(data.adverts[0]))
        for station, files in data.files.items():
            with stopwatch:
                airings = list(index.monitor(files, clock=CLOCK, timezone="UTC"))
            began = datetime.strptime(files[0].stem, CLOCK).replace(tzinfo=UTC)
            for airing in airings:
                assert airing.time
                start = (airing.time - began).total_seconds()
                middle = start + (airing.query_end - airing.query_start) / 2
                own = [
                    each
                    for each in rows
                    if each.station == station and 0 <= middle - each.start < each.seconds
                ]
                rows[own[0]].append((start, airing)) if own else strays.append(airing)

    fates = dict.fromkeys(aired.fate for aired in data.aired)
    print_table(
        "Airings", {fate: _cells([pair for pair in rows.items() if pair[0].fate == fate]) for fate in fates}
    )
    complete = [_is_right(aired, *row) for aired, own in rows.items() for row in own if row[1].complete]
    complete += [False for airing in strays if airing.complete]
    whole = [len(own) == 1 and _is_right(aired, *own[0]) for aired, own in rows.items() if aired.complete]
    hours = sum(map(len, data.files.values()))
    summary = {
        "Complete airings with exactly one right row": f"{fmean(whole):.1%} of {len(whole)}",
        "Complete rows that are wrong": f"{1 - fmean(complete):.1%} of {len(complete)}",
        "Rows where nothing aired": str(len(strays)),
        "x real time, with decoding": f"{3600 * hours / stopwatch.seconds:,.0f}",
    }
    print_table("", {"seqindex": summary})


def _is_right(aired: Aired, start: float, row: Airing) -> bool:
    in_time = abs(start - aired.start) <= _TIME_SECONDS
    return aired.complete and row.complete and Path(row.source).name == aired.advert and in_time


def _cells(pairs: Sequence[tuple[Aired, list[tuple[float, Airing]]]]) -> dict[str, str]:
    """Siblings can be the same in all that was left of an incomplete airing, so its version is not judged."""
    single = [(aired, own[0][1]) for aired, own in pairs if len(own) == 1]
    return {
        "Number": str(len(pairs)),
        "With one row": str(len(single)),
        "`complete` is right": str(sum(row.complete == aired.complete for aired, row in single)),
        "`share` within 0.05": str(
            sum(abs(row.share - aired.share) <= _SHARE_ERROR for aired, row in single)
        ),
    }


if __name__ == "__main__":
    main()
