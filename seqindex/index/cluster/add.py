"""Adding to shards: claim every name in the manifest, then let all shards work through their batches."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import fields
from functools import partial
from itertools import chain
from typing import Any

from seqindex.audio.notices import Notice, log_notice
from seqindex.errors import StoreError
from seqindex.index.cluster import placement
from seqindex.index.cluster.dask_client import Shards
from seqindex.index.cluster.manifest import UNSETTLED, Claim, Manifest
from seqindex.index.cluster.moves import AnalyseInShard, Mover
from seqindex.index.cluster.worker import File, adding
from seqindex.index.union.part_reader import PartStats
from seqindex.reports import AddReport, Failure, OnProgress, Progress, raise_if_failed
from seqindex.store.store import Store

Add = Callable[[Sequence[str]], Callable[[Store], AddReport]]
"""Given some names, this makes the task that adds them to a shard."""


class Build:
    """Adds the sources of one call. The caller holds the manifest's lock."""

    def __init__(self, manifest: Manifest, shards: Shards, add: Add, progress: OnProgress | None) -> None:
        self._manifest, self._shards, self._add, self._progress = manifest, shards, add, progress
        self._mover = Mover(manifest, shards)
        self._mover.finish_pending()
        self._claimed = manifest.claims()
        self._moved: set[str] = set()
        self._reports: list[AddReport] = []
        self._errors: dict[str, StoreError] = {}
        self._dims: Mapping[str, int] = {}
        self._done = self._total = 0

    def run(self, files: Sequence[File]) -> AddReport:
        """Add sources. A shard that fails holds up no other, and its error follows at the end."""
        self._total = len(files)
        self._add_all(files)
        return self._report(files)

    def run_with_moves(self, files: Sequence[File], analyse: AnalyseInShard, *, replace: bool) -> AddReport:
        """Add files in the order that one index would: those whose names hold other bytes come last."""
        self._total, claims = len(files), self._claimed
        changed = {
            file.name
            for file in files
            if (claim := claims.get(file.name)) and claim.trace.removesuffix(UNSETTLED) != file.trace
        }
        traces = {claim.trace.removesuffix(UNSETTLED) for claim in claims.values()}
        renamed = [file.name for file in files if file.name not in claims and file.trace in traces]
        self._moved = self._mover.follow_renamed(renamed)
        unknown = [file.name for file in files if file.name in changed or file.trace not in traces]
        grown = self._mover.find_grown(unknown, analyse) if unknown and claims else {}
        last = changed.union(grown)
        self._add_or_move([file for file in files if file.name not in last])
        self._moved |= self._mover.follow_rotated(last, grown, analyse, replace=replace).difference(grown)
        self._add_or_move([file for file in files if file.name in last])
        self._settle(files)
        return self._report(files)

    def _add_or_move(self, files: Sequence[File]) -> None:
        """Add files, and then re-link those whose content shows that they were moved."""
        self._add_all(files)
        if files and self._claimed:
            claims = self._manifest.claims()
            copied = self._mover.follow_copied(
                [each.name for each in files if claims[each.name].trace.endswith(UNSETTLED)]
            )
            self._moved |= copied
            self._done -= len(copied)
            self._add_all([file for file in files if file.name in copied])  # They take this call's metadata.

    def _add_all(self, files: Sequence[File]) -> None:
        if not files:
            return
        claims = self._manifest.claims()
        owners = self._assign_owners(files, claims)
        new = (file for file in files if file.name not in claims)
        self._manifest.claim((file.name, Claim(owners[file.name], file.trace + UNSETTLED)) for file in new)
        waiting = iter(files)
        # The first array settles the dimensions for all shards, so it goes in alone.
        while not self._manifest.template.features.is_audio and not (self._dims or self._errors):
            if (first := next(waiting, None)) is None:
                break
            self._work({owners[first.name]: iter([[first.name]])})
        shares = defaultdict(list)
        for file in waiting:
            shares[owners[file.name]].append(file)
        if self._dims or not self._errors:
            self._work({shard: placement.batches(share) for shard, share in shares.items()})
        if self._errors:
            causes = "; ".join(map(str, self._errors.values()))
            raise StoreError(f"{causes}. What was added is kept: run the same add again to finish")

    def _settle(self, files: Sequence[File]) -> None:
        """Record the traces of the files that are in. New ones stay unsettled while a shard is missing."""
        claims = self._manifest.claims()
        failed = {each.name for report in self._reports for each in report.failed}
        all_asked = self._shards.survey().part_stats.keys() == self._manifest.shards().keys()
        self._manifest.set_traces(
            (file.name, file.trace)
            for file in files
            if (claim := claims.get(file.name)) and claim.trace != file.trace and file.name not in failed
            if all_asked or not claim.trace.endswith(UNSETTLED)
        )

    def _assign_owners(self, files: Sequence[File], claims: Mapping[str, Claim]) -> dict[str, str]:
        owners, survey = placement.owners_of(files, claims), self._shards.wait_for_workers()
        new = [file for file in files if file.name not in owners]
        self._dims = next((stats.dims for stats in survey.part_stats.values() if stats.dims), {})
        frames = {shard: stats.frames for shard, stats in survey.part_stats.items()}
        filling = placement.pair_off(survey.workers, survey.holders, frames)
        made, failure = [], None
        for address in [each for each in survey.workers if each not in filling][: len(new)]:
            try:
                made.append(self._shards.create(address))
            except StoreError as error:  # The other workers can take its share.
                logging.getLogger("seqindex").warning("%s takes no files: %s", address, error)
                failure = error
        if failure and not (made or filling):
            raise failure
        return owners | placement.share_out(new, [*made, *filling.values()])

    def _work(self, queues: Mapping[str, Iterator[list[str]]]) -> None:
        """A shard has one writer, so each is given its next batch when it has finished the last."""
        pool = ThreadPoolExecutor(max(len(queues), 1))
        running: dict[Future[dict[str, tuple[AddReport, PartStats]]], tuple[str, list[str]]] = {}

        def start(shard: str) -> None:
            if batch := next(queues[shard], None):
                job = partial(adding, self._add(batch), self._dims)
                running[pool.submit(self._shards.run, {shard: job}, waits=True)] = shard, batch

        try:
            for shard in queues:
                start(shard)
            while running:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    shard, batch = running.pop(future)
                    try:
                        report, stats = future.result()[shard]
                    except StoreError as error:
                        self._errors[shard] = error
                        continue
                    self._manifest.record(shard, stats.changes)
                    self._dims = stats.dims or self._dims
                    start(shard)
                    self._note(report, batch)
        finally:
            pool.shutdown(wait=False)

    def _note(self, report: AddReport, batch: list[str]) -> None:
        self._reports.append(report)
        for failure in (*report.incomplete, *report.warnings):  # The worker has only told its own log.
            log_notice(Notice(failure.message, is_loss=failure in report.incomplete))
        self._done += len(batch)
        if self._progress:
            seconds = sum(each.seconds for each in self._reports)
            self._progress(Progress(self._done, self._total, batch[-1], seconds))

    def _report(self, files: Sequence[File]) -> AddReport:
        """Join the reports of the batches in the order of the files, and raise if any file failed."""
        positions = {file.name: position for position, file in enumerate(files)}
        lists: dict[str, list[Any]] = {
            field.name: list(chain.from_iterable(getattr(report, field.name) for report in self._reports))
            for field in fields(AddReport)
            if field.name != "seconds"
        }
        for outcome in ("added", "unchanged", "too_short"):
            lists[outcome] = [name for name in lists[outcome] if name not in self._moved]
        lists["moved"] = list(self._moved)
        # A batch that ran again finds what its first run had stored.
        lists["added"] += [name for name in lists["unchanged"] if name not in self._claimed]
        lists["unchanged"] = [name for name in lists["unchanged"] if name in self._claimed]

        def position(item: str | Failure) -> int:
            return positions[item if isinstance(item, str) else item.name]

        ordered = {outcome: tuple(sorted(items, key=position)) for outcome, items in lists.items()}
        report = AddReport(**ordered, seconds=sum(report.seconds for report in self._reports))
        return raise_if_failed(report)
