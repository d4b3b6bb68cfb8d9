"""Reaching shards through Dask. Only this module talks to the scheduler."""

import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from seqindex.base.extras import import_extra
from seqindex.errors import SeqindexError, StoreError, UsageError
from seqindex.features.extracted import supplied_extractor
from seqindex.index.cluster import worker
from seqindex.index.cluster.manifest import Manifest
from seqindex.index.union.base import StoreTask
from seqindex.index.union.part_reader import PartStats
from seqindex.search.fanout import Answer
from seqindex.store.database import Put

_POLL_SECONDS = 0.5
_TRANSFER_SECONDS = 60
_ATTEMPTS = 4


@dataclass(frozen=True)
class ClusterState:
    """Where the shards are now. Addresses change with every restart, so none is ever stored."""

    workers: list[str] = field(default_factory=list)
    holders: dict[str, list[str]] = field(default_factory=dict)
    """The workers that hold each shard. Those that share a disk hold the same ones."""
    part_stats: dict[str, PartStats] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    """This says why a shard, or a worker that is up, cannot be used."""


class Shards:
    def __init__(self, client: Any, manifest: Manifest) -> None:
        self._client, self._manifest = client, manifest
        self._dask = import_extra("distributed", extra="cluster")
        self._last = ClusterState()

    def survey(self) -> ClusterState:
        known = self._manifest.shards()
        with _explained(self._client):
            replies = self._client.run(worker.survey, list(known), on_error="return")
        survey, holders = ClusterState(), defaultdict(list)
        for address, reply in sorted(replies.items()):
            if isinstance(reply, BaseException):
                survey.faults[address] = f"{address} answers {reply!r}"
                continue
            survey.workers.append(address)
            for shard, stats in reply.items():
                if isinstance(stats, str):
                    survey.faults[shard] = stats
                elif stats.changes < known[shard]:
                    survey.faults[shard] = f"the copy on {address} is out of date"
                else:
                    holders[shard].append(address)
                    survey.part_stats[shard] = stats
        survey.holders.update({shard: holders[shard] for shard in known if shard in holders})
        self._last = survey
        return survey

    def wait_for_workers(self) -> ClusterState:
        """Return a survey with at least one worker in it."""
        self.survey()
        self._holders(None, waits=True)
        return self._last

    def part_stats(self) -> dict[str, PartStats]:
        known, survey = self._manifest.shards(), self.survey()
        if missing := [shard for shard in known if shard not in survey.part_stats]:
            raise StoreError("; ".join(map(self._why_missing, missing)))
        return {shard: survey.part_stats[shard] for shard in known}

    def create(self, address: str) -> str:
        """Make a shard on a worker. Its name is random, so what a kill leaves behind clashes with none."""
        shard = f"shard-{secrets.token_hex(6)}"
        with self._manifest.template.snapshot() as snapshot:
            records = [Put(*item) for item in snapshot.transaction.scan(b"")]
        with _explained(self._client):
            self._client.run(partial(worker.create_shard, shard, records), workers=[address])
        self._manifest.record(shard, 0)
        return shard

    def run(self, jobs: Mapping[str, StoreTask[Answer]], *, waits: bool = False) -> dict[str, Answer]:
        """Run jobs, which must be safe to run twice. With `waits`, wait for a worker that is restarting."""
        extractor = supplied_extractor(self._manifest.template.features)
        tasks = {shard: partial(worker.in_shard, shard, job, extractor) for shard, job in jobs.items()}
        with _explained(self._client):
            started = {shard: self._submit(shard, task, waits) for shard, task in tasks.items()}
            return {shard: self._finish(shard, task, waits, started[shard]) for shard, task in tasks.items()}

    def run_anywhere(self, task: Callable[[], Answer]) -> Answer:
        with _explained(self._client):
            return self._finish(None, task, True, self._submit(None, task, True))

    def _submit(self, shard: str | None, task: Callable[[], Answer], waits: bool) -> tuple[Any, list[str]]:
        holders = self._holders(shard, waits)
        key = f"seqindex-{secrets.token_hex(16)}"
        return self._client.submit(partial(worker.attempt, task), key=key, workers=holders), holders

    def _finish(
        self, shard: str | None, task: Callable[[], Answer], waits: bool, started: tuple[Any, list[str]]
    ) -> Answer:
        """Dask moves a task between the holders that it was given, but cannot know of one that came since."""
        attempts = 1
        while not (outcome := self._outcome(*started)):
            if attempts == _ATTEMPTS:
                raise StoreError(
                    f"{shard or 'a task'} lost its worker {attempts} times: see the workers' logs"
                )
            self.survey()
            started, attempts = self._submit(shard, task, waits), attempts + 1
        if isinstance(outcome.answer, SeqindexError):
            raise outcome.answer
        answer: Answer = outcome.answer
        return answer

    def _outcome(self, future: Any, holders: list[str]) -> worker.Outcome[Any] | None:
        """Wait for a result. Return None once the holders are gone, since Dask would wait for ever."""
        while True:
            try:
                outcome: worker.Outcome[Any] = future.result(
                    _TRANSFER_SECONDS if future.done() else _POLL_SECONDS
                )
                return outcome
            except self._dask.KilledWorker:
                return None
            except TimeoutError:
                if future.status == "error" and isinstance(future.exception(), TimeoutError):
                    raise  # The task itself timed out, and not our wait for it.
                if not self._client.nthreads(holders):
                    future.cancel()
                    return None

    def _holders(self, shard: str | None, waits: bool) -> list[str]:
        deadline, survey, fresh = time.monotonic() + (_patience() if waits else 0), self._last, False
        while not (holders := survey.holders.get(shard) if shard else survey.workers):
            if fresh and time.monotonic() >= deadline:
                raise StoreError(self._why_missing(shard))
            time.sleep(_POLL_SECONDS if fresh else 0)
            survey, fresh = self.survey(), True
        return holders

    def _why_missing(self, shard: str | None) -> str:
        faults = self._last.faults
        unfit = "".join(f" ({fault})" for name, fault in faults.items() if "://" in name)
        if shard is None:
            return f"the cluster has no worker that runs seqindex: start one with `dask worker`{unfit}"
        cause = faults.get(shard) or f"no worker has it; start the one whose disk holds it{unfit}"
        return f"{shard} of {self._manifest.path} cannot be reached: {cause}"


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """Yield the caller's `Client` as it is, or connect one of our own to an address."""
    dask = import_extra("distributed", extra="cluster")
    if isinstance(cluster, dask.Client):
        yield cluster
        return
    if not isinstance(cluster, str) or not cluster:
        raise UsageError(
            f"cluster is {cluster!r}; expected a Dask Client, or an address such as tcp://host:8786"
        )
    try:
        client = dask.Client(cluster, set_as_default=False)
    except (ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"cannot use the cluster {cluster!r}: {_one_line(error)}") from error
    except OSError as error:
        raise StoreError(
            f"no Dask scheduler answers at {cluster}: start one, or check the address"
        ) from error
    with client:
        yield client


@contextmanager
def _explained(client: Any) -> Iterator[None]:
    if client.status != "running":
        raise StoreError(f"the Dask client is {client.status}: open the index again with one that is running")
    try:
        yield
    except (OSError, CancelledError) as error:
        raise StoreError(f"the connection to the cluster failed: {_one_line(error)}") from error


def _patience() -> float:
    """Return how many seconds Dask itself waits for a connection."""
    setting = import_extra("dask.config", extra="cluster").get("distributed.comm.timeouts.connect")
    return float(import_extra("dask.utils", extra="cluster").parse_timedelta(setting))


def _one_line(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__
