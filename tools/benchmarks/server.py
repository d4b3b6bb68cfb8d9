"""`seqindex serve` under 32 clients on loopback, beside `find_many` on the same queries and the same cores.

The queries are drawn as in benchmark A. The two take turns, and the clients' work counts against the server.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks import corpus, excerpts
from benchmarks.tables import print_table

_CLIENTS = 32
_ROUNDS = 10
_LIBRARY_QUERIES = 1000
"""A round uses at most this many different queries."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    per_round = parser.parse_args().requests // _ROUNDS
    data = excerpts.build(present=20, absent=5)
    order = np.random.default_rng(0).permutation(len(data.queries))[: min(per_round, _LIBRARY_QUERIES)]
    bodies = [data.queries[at].path.read_bytes() for at in order]
    rows, latencies, ratios = {}, [], []
    with corpus.scratch_index() as index:
        index.add(data.archive)
        counts = [len(matches) for matches in index.find_many(bodies)]
        with serving(index.path) as (server, port):
            asyncio.run(_load(port, bodies, counts, len(bodies)))
            for number in range(1, _ROUNDS + 1):
                start, cpu = time.perf_counter(), time.process_time()
                index.find_many(bodies)
                rate, cost = len(bodies) / (time.perf_counter() - start), time.process_time() - cpu
                start, cpu = time.perf_counter(), _cpu_seconds(server)
                seconds = asyncio.run(_load(port, bodies, counts, per_round))
                served = per_round / (time.perf_counter() - start)
                rows[f"{number * per_round:,}"] = {
                    "`find_many`, a second": f"{rate:.0f}",
                    "Server, a second": f"{served:.0f}",
                    "`find_many`, CPU ms": f"{1000 * cost / len(bodies):.2f}",
                    "Server, CPU ms": f"{1000 * (_cpu_seconds(server) - cpu) / per_round:.2f}",
                    "MB of each process": ", ".join(
                        f"{p.memory_info().rss / 1e6:.0f}" for p in _tree(server)
                    ),
                }
                latencies += seconds
                ratios.append(served / rate)
    print_table("Requests", rows)
    median, slow = 1000 * np.percentile(latencies, [50, 99])
    print(f"The server's rate is {np.median(ratios):.0%} of find_many's, in the median round.")
    print(
        f"The median request takes {median:.0f} ms, and the 99th percentile {slow / median:.1f} times that."
    )


@contextmanager
def serving(index: Path, *options: str) -> Iterator[tuple[psutil.Process, int]]:
    command = [sys.executable, "-m", "seqindex_tools.cli", "serve", str(index), "--port", "0", "--token", ""]
    with subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            yield psutil.Process(server.pid), int(server.stderr.readline().rpartition(":")[2])
        finally:
            server.terminate()


def _tree(server: psutil.Process) -> list[psutil.Process]:
    return [server, *server.children()]


def _cpu_seconds(server: psutil.Process) -> float:
    return float(sum(sum(process.cpu_times()[:2]) for process in _tree(server)))


async def _load(port: int, bodies: Sequence[bytes], counts: Sequence[int], requests: int) -> list[float]:
    """Return the seconds that each request took. Each must get as many matches as the library gave."""
    waiting, seconds = islice(cycle(zip(bodies, counts, strict=True)), requests), []

    async def client() -> None:
        # An HTTP library would take as much of the two cores as the server's own handling does.
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for body, count in waiting:
            start = time.perf_counter()
            writer.write(b"POST /find HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body))
            writer.write(body)
            [length] = re.findall(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            answer = json.loads(await reader.readexactly(int(length)))
            seconds.append(time.perf_counter() - start)
            assert len(answer["matches"]) == count, answer
        writer.close()

    await asyncio.gather(*(client() for _ in range(_CLIENTS)))
    return seconds


if __name__ == "__main__":
    main()
