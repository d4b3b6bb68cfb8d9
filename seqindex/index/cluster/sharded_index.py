"""The `ShardedIndex`: an index whose sources lie on the workers of a Dask cluster."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from seqindex.base.discovery import source_name
from seqindex.base.tables import TableOptions
from seqindex.broadcast.clock import Clock
from seqindex.errors import UsageError
from seqindex.index.cluster import worker
from seqindex.index.cluster.add import Build
from seqindex.index.cluster.dask_client import Shards
from seqindex.index.cluster.manifest import Manifest
from seqindex.index.cluster.moves import Mover
from seqindex.index.single import PathLike, as_list
from seqindex.index.union.base import PartitionedIndex, StoreTask
from seqindex.index.union.global_reader import Member
from seqindex.index.union.part_reader import PartStats
from seqindex.ingest import maintenance
from seqindex.ingest.add import add_arrays, array_name, keys_by_name, warn_if_no_files
from seqindex.ingest.upgrade import upgrade
from seqindex.reader import listing
from seqindex.reports import AddReport, Info, OnProgress, Progress, Source, raise_if_failed
from seqindex.results import Match
from seqindex.search.fanout import Answer
from seqindex.store.metadata import Metadata, check_metadata
from seqindex.store.store import Store


class ShardedIndex(PartitionedIndex):
    """Get it from `create` or `open`, with `cluster=`. An operation that needs a shard fails without it."""

    def __init__(self, manifest: Manifest, client: Any, opened: ExitStack) -> None:
        self._manifest, self._shards, self._opened = manifest, Shards(client, manifest), opened
        self._features = manifest.template.features

    def __repr__(self) -> str:
        return f"<seqindex.ShardedIndex {str(self.path)!r}>"

    def close(self) -> None:
        """A `Client` that the caller gave stays open."""
        self._manifest.template.close()
        self._opened.close()

    @property
    def path(self) -> Path:
        return self._manifest.path

    def add(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        metadata: Metadata | None = None,
        replace: bool = False,
        rate: float | None = None,
        track: int | None = None,
        clock: str | None = None,
        timezone: str | None = None,
        columns: Sequence[str] | None = None,
        date_format: str | None = None,
        progress: OnProgress | None = None,
    ) -> AddReport:
        """As `Index.add`. The workers read the files, so the paths are those that they all see."""
        tables = TableOptions(columns=columns, date_format=date_format)
        options: dict[str, Any] = {
            "metadata": metadata,
            "replace": replace,
            "rate": rate,
            "track": track,
            "tables": tables,
        }
        check_metadata(metadata)
        named = list(map(source_name, as_list(paths)))
        files = self._shards.run_anywhere(partial(worker.list_files, named, arrays=not self.is_audio))
        warn_if_no_files(files, named, arrays=not self.is_audio)
        if reading := Clock.of(clock, timezone):  # The files of a repeated hour may go to different shards.
            options["clock"] = self._shards.run_anywhere(partial(reading.for_files, [f.name for f in files]))
        with self._manifest.writing():
            build = Build(
                self._manifest,
                self._shards,
                lambda names: partial(worker.add_named, options, names),
                progress,
            )
            return build.run_with_moves(files, partial(worker.analyse_named, options), replace=replace)

    def add_array(self, name: str | int, data: Any, **options: Any) -> AddReport:
        """As `Index.add_array`. The array is sent to a worker whole."""
        return self.add_arrays({array_name(name): data}, **options)

    def add_arrays(
        self,
        arrays: Mapping[Any, Any],
        *,
        rate: float | None = None,
        metadata: Metadata | Callable[[Any], Metadata] | None = None,
        replace: bool = False,
        columns: Sequence[str] | None = None,
        date_format: str | None = None,
    ) -> AddReport:
        """As `Index.add_arrays`. Each worker is sent its own arrays."""
        keys, tables = keys_by_name(arrays), TableOptions(columns=columns, date_format=date_format)
        if any(isinstance(data, Iterator) for data in arrays.values()):
            raise UsageError("an iterator cannot be sent to a worker: pass one array, or add a file")
        check_metadata(None if callable(metadata) else metadata)

        def add(names: Sequence[str]) -> StoreTask[AddReport]:
            own = {keys[name]: arrays[keys[name]] for name in names}
            return partial(
                add_arrays, arrays=own, rate=rate, metadata=metadata, replace=replace, tables=tables
            )

        with self._manifest.writing():
            return Build(self._manifest, self._shards, add, None).run(list(map(worker.File, keys)))

    def remove(self, names: PathLike | Iterable[PathLike]) -> list[Source]:
        """As `Index.remove`. Only the shards that own the sources are needed."""
        names = as_list(names)
        with self._manifest.writing():
            Mover(self._manifest, self._shards).finish_pending()
            claims = self._manifest.claims()
            owners = {claims[each].shard for name in names for each in maintenance.named(claims, name)}
            held = self._run(dict.fromkeys(owners, _names))
            present = {name: shard for shard, own in held.items() for name in own}
            doomed = defaultdict(list)
            for each in dict.fromkeys(each for name in names for each in maintenance.named(present, name)):
                doomed[present[each]].append(each)
            removed = self._shards.run({s: partial(_remove, own) for s, own in doomed.items()}, waits=True)
            sources = self._renumbered({shard: gone for shard, (gone, _) in removed.items()})
            for shard, (_, stats) in removed.items():
                self._manifest.record(shard, stats.changes)
                self._manifest.release(doomed[shard])
        return sources

    def upgrade(self, *, progress: OnProgress | None = None) -> AddReport:
        """As `Index.upgrade`. Each worker reads the files of its own shards."""
        with self._manifest.writing():
            shards = self._manifest.shards()
            outcomes = self._shards.run(
                dict.fromkeys(shards, partial(worker.adding, upgrade, {})), waits=True
            )
            for done, (shard, (_, stats)) in enumerate(outcomes.items(), 1):
                self._manifest.record(shard, stats.changes)
                if progress:
                    progress(Progress(done, len(shards), shard))
        reports = [report for report, _ in outcomes.values()]
        report = AddReport(
            upgraded=tuple(name for each in reports for name in each.upgraded),
            failed=tuple(failure for each in reports for failure in each.failed),
            seconds=sum(each.seconds for each in reports),
        )
        return raise_if_failed(report)

    def forget(self, shard: str) -> list[str]:
        """Give up a shard whose disk is lost. Returns the names that it owned, to be added again."""
        with self._manifest.writing():
            if shard not in (known := self._manifest.shards()):
                raise UsageError(f"{self.path} has no shard {shard!r}; it has: {', '.join(known) or 'none'}")
            if shard in self._shards.survey().part_stats:
                raise UsageError(f"{shard} can be reached, so it is not lost: remove its sources instead")
            names = [name for name, claim in self._manifest.claims().items() if claim.shard == shard]
            self._manifest.forget(shard)
        return names

    def delete_if_empty(self) -> bool:
        """As `Index.delete_if_empty`, with the shards. It deletes nothing unless all can be reached."""
        with self._manifest.writing():
            shards = self._manifest.shards()
            reached = self._shards.survey().part_stats if shards else {}
            if reached.keys() != shards.keys() or any(stats.changes for stats in reached.values()):
                return False
            for shard in shards:
                if not self._run({shard: worker.delete_empty_shard})[shard]:
                    return False
                self._manifest.forget(shard)
            self._manifest.delete()
        return True

    def info(self) -> Info:
        return self._summed(listing.info(self._manifest.template), str(self.path), "shards")

    def _part_stats(self) -> dict[str, PartStats]:
        return self._shards.part_stats()

    def _run(self, jobs: Mapping[str, StoreTask[Answer]]) -> dict[str, Answer]:
        return self._shards.run(jobs)

    def _ids(self, members: list[Member]) -> list[int]:
        return self._manifest.ids(member.source.name for member in members)

    def _ranks(self, matches: Sequence[Match]) -> list[int]:
        return self._manifest.ids(match.source for match in matches)


def _names(store: Store) -> list[str]:
    with store.snapshot() as snapshot:
        return [*snapshot.table.by_name, *snapshot.unreadable().values()]


def _remove(names: Sequence[str], store: Store) -> tuple[list[Source], PartStats]:
    """Remove sources, passing over those that an earlier attempt removed."""
    held = set(_names(store))
    return maintenance.remove(store, [name for name in names if name in held]), PartStats.of(store)
