"""A real Dask cluster on loopback, whose workers are processes that can be killed and started again."""

import os
import signal
import time
from dataclasses import replace

import pytest
from distributed import Client, LocalCluster, Nanny


class Machines:
    """Workers by name. Each keeps its shards on the `disk` that it was started with."""

    def __init__(self, folder):
        self.folder, self._nannies = folder, {}
        self._cluster = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, processes=True)
        self.address = self._cluster.scheduler_address
        self.client = Client(self.address, set_as_default=False)

    def start(self, name, disk=None):
        async def start():
            return await Nanny(
                self.address,
                name=name,
                host="127.0.0.1",
                nthreads=1,
                memory_limit=0,
                local_directory=self.folder / "scratch",
                env={"SEQINDEX_SHARDS": str(self.folder / (disk or name))},
            )

        self._nannies[name] = self._cluster.sync(start)

    def kill(self, name):
        """Its nanny starts it again, at another address."""
        os.kill(self._nannies[name].pid, signal.SIGKILL)

    def stop(self, name):
        self._cluster.sync(self._nannies.pop(name).close)
        wait_until(lambda: len(self.client.nthreads()) == len(self._nannies))

    def close(self):
        self.client.close()
        for nanny in self._nannies.values():
            self._cluster.sync(nanny.close)
        self._cluster.close()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_same(found, expected):
    """The same spans in the same order. Batches of other sizes round differently."""
    assert expected

    def spans(matches):
        return [(replace(match, distance=0, confidence=0), match.metadata) for match in matches]

    def scores(matches):
        return [score for match in matches for score in (match.distance, match.confidence or 0)]

    assert spans(found) == spans(expected)
    assert scores(found) == pytest.approx(scores(expected), rel=1e-4, abs=1e-6)
