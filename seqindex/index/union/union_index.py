"""Several indexes on this machine, searched as one."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from seqindex.base.lru import LruCache
from seqindex.errors import UsageError
from seqindex.features.registry import FeaturesLike
from seqindex.index.union.base import PartitionedIndex, StoreTask
from seqindex.index.union.duplicates import Duplicates, find_duplicates
from seqindex.index.union.global_reader import GlobalReader, Member
from seqindex.index.union.part_reader import GlobalStats, PartStats, open_part_reader
from seqindex.ingest.merge import require_alike
from seqindex.reader import IndexReader, listing
from seqindex.reports import Info
from seqindex.search.fanout import Answer, ReaderTask
from seqindex.store.metadata import Metadata, parse_filter
from seqindex.store.store import Store


class UnionIndex(PartitionedIndex):
    """Several indexes that answer as if they had been merged. It writes nothing. Get it from `open`."""

    def __init__(self, paths: Iterable[str | os.PathLike[str]], features: FeaturesLike | None = None) -> None:
        with ExitStack() as stack:
            stores = [stack.enter_context(closing(Store.open(path, features))) for path in paths]
            if not stores:
                raise UsageError("the list of indexes is empty; expected at least one folder")
            for store in stores:
                require_alike(stores[0], store)
            # A folder that is named twice, or through a link, counts once.
            distinct = {store.database: store for store in stores}
            self._stores = {str(store.path): store for store in distinct.values()}
            self._features = stores[0].features
            self._opened = stack.pop_all()
        self._duplicates_cache = LruCache(32)

    def __repr__(self) -> str:
        return f"<seqindex.UnionIndex {list(self._stores)!r}>"

    def close(self) -> None:
        self._opened.close()

    def info(self) -> Info:
        first = next(iter(self._stores.values()))
        return self._summed(listing.info(first), os.pathsep.join(self._stores), "indexes")

    def _part_stats(self) -> dict[str, PartStats]:
        part_stats = self._run(dict.fromkeys(self._stores, PartStats.of))
        widths = {max(stats.dims.values()): path for path, stats in part_stats.items() if stats.dims}
        if len(widths) > 1:
            found = " and ".join(f"{path} has {dims}" for dims, path in widths.items())
            raise UsageError(f"these indexes differ in their dimensions ({found}): search them apart")
        return part_stats

    def _duplicates(self, part_stats: Mapping[str, PartStats], where: Metadata | None = None) -> Duplicates:
        def find() -> Duplicates:
            with ExitStack() as stack:
                parts = {path: stack.enter_context(store.snapshot()) for path, store in self._stores.items()}
                return find_duplicates(parts, wanted)

        wanted, versions = (
            parse_filter(where),
            tuple((each.changes, each.frames) for each in part_stats.values()),
        )
        return self._duplicates_cache.get((wanted, versions), find)

    def _run(self, jobs: Mapping[str, StoreTask[Answer]]) -> dict[str, Answer]:
        return {path: job(self._stores[path]) for path, job in jobs.items()}

    def _ids(self, members: list[Member]) -> list[int]:
        positions = {path: position for position, path in enumerate(self._stores)}
        return [positions[path] << 32 | source.id for path, source in members]

    @contextmanager
    def _reader(self, where: Metadata | None = None) -> Iterator[IndexReader]:
        with ExitStack() as stack:
            part_stats = self._part_stats()
            unfitted, hidden = (
                GlobalStats(self._total_frames(part_stats)),
                self._duplicates(part_stats, where),
            )
            held = {
                path: stack.enter_context(open_part_reader(store, where, unfitted, hidden.of(path)))
                for path, store in self._stores.items()
            }

            def fan_out(task: ReaderTask[Answer]) -> dict[str, Answer]:
                return {path: task(path, reader) for path, reader in held.items()}

            members = [
                Member(path, part.source(id)) for path, part in held.items() for id in part.ids.tolist()
            ]
            yield GlobalReader(self._features, part_stats, members, fan_out, unfitted.total_frames)
