"""What a union of local indexes and a sharded index share: asking every part, and merging the answers."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from seqindex.base.threads import serial_blas
from seqindex.index.searchable import Searchable
from seqindex.index.union.duplicates import Duplicates
from seqindex.index.union.global_reader import GlobalReader, Member, SourceGoneError
from seqindex.index.union.merging import merge_matches
from seqindex.index.union.part_reader import GlobalStats, PartStats, open_part_reader
from seqindex.reader import IndexReader, listing
from seqindex.reports import Info, Source
from seqindex.reranking.contract import Reranker
from seqindex.reranking.pruning import MaxDistance
from seqindex.results import Match, Matches
from seqindex.search.fanout import Answer, ReaderTask
from seqindex.store.metadata import Metadata
from seqindex.store.store import Store

StoreTask: TypeAlias = Callable[[Store], Answer]


class PartitionedIndex(Searchable):
    """An index whose sources lie in several ordinary indexes, which are called its parts."""

    _global_reader: GlobalReader | None = None

    @abstractmethod
    def _part_stats(self) -> dict[str, PartStats]:
        """Return the statistics of every part by its name. This fails if one cannot be reached."""

    @abstractmethod
    def _run(self, jobs: Mapping[str, StoreTask[Answer]]) -> dict[str, Answer]:
        """Run each job on the store of the part that it is keyed by, on the machine that holds it."""

    @abstractmethod
    def _ids(self, members: list[Member]) -> list[int]:
        """Return the ids that sources have across all parts. They ascend in the order of adding."""

    def sources(self, *, where: Metadata | None = None) -> list[Source]:
        return self._renumbered(self._sources_by_part(self._part_stats(), where))

    def _duplicates(self, part_stats: Mapping[str, PartStats], where: Metadata | None = None) -> Duplicates:
        """Return the sources that more than one part holds. Shards never overlap."""
        return Duplicates()

    def _sources_by_part(
        self, part_stats: Mapping[str, PartStats], where: Metadata | None = None
    ) -> dict[str, list[Source]]:
        found = self._run(dict.fromkeys(part_stats, partial(listing.sources, where=where)))
        hidden = self._duplicates(part_stats, where)
        return {part: [each for each in own if each.id not in hidden.of(part)] for part, own in found.items()}

    def _total_frames(self, part_stats: Mapping[str, PartStats]) -> int:
        return sum(stats.frames for stats in part_stats.values()) - self._duplicates(part_stats).frames

    def _renumbered(self, sources: Mapping[str, list[Source]]) -> list[Source]:
        return [replace(member.source, id=id) for id, member in self._ordered(sources)]

    def _summed(self, blank: Info, path: str, noun: str) -> Info:
        """Add up the parts' `info`. `blank` gives the settings when there is no part."""
        part_stats = self._part_stats()
        infos, twice = self._run(dict.fromkeys(part_stats, listing.info)), self._duplicates(part_stats)
        largest = max(infos.values(), key=lambda info: info.frames, default=blank)
        settings = {key: value for key, value in largest.settings.items() if key not in ("fit", "segments")}
        parts = {
            name: {"path": info.path, "sources": info.sources, "bytes": info.bytes}
            for name, info in infos.items()
        }
        return replace(
            largest,
            path=path,
            sources=sum(info.sources for info in infos.values()) - twice.sources,
            hours=sum(info.hours for info in infos.values()) - twice.hours,
            frames=sum(info.frames for info in infos.values()) - twice.frames,
            bytes=sum(info.bytes for info in infos.values()),
            settings=settings | {noun: parts},
        )

    def _ask(
        self,
        task: ReaderTask[Answer],
        where: Metadata | None,
        reranker: Reranker | None = None,
        labels: str | None = None,
    ) -> dict[str, Answer]:
        while True:
            with suppress(SourceGoneError):
                part_stats = self._part_stats()
                global_stats = self._global_stats(part_stats, reranker, labels)
                break
        return self._fan_out(part_stats, global_stats, task, where)

    def _global_stats(
        self, part_stats: dict[str, PartStats], reranker: Reranker | None, labels: str | None
    ) -> GlobalStats:
        unfitted = GlobalStats(self._total_frames(part_stats))
        standardised = any(track.standardised for track in self._features.tracks.values())
        if not (standardised or labels is not None or (reranker and reranker.fits_corpus)):
            return unfitted
        reader = self._global_reader
        if reader is None or reader.part_stats != part_stats:
            self._global_reader = reader = self._reader_of(part_stats)
        with serial_blas():
            return reader.global_stats(reranker, labels)

    @contextmanager
    def _reader(self, where: Metadata | None = None) -> Iterator[IndexReader]:
        yield self._reader_of(self._part_stats(), where)

    def _reader_of(self, part_stats: Mapping[str, PartStats], where: Metadata | None = None) -> GlobalReader:
        unfitted = GlobalStats(self._total_frames(part_stats))
        members = [member for _, member in self._ordered(self._sources_by_part(part_stats, where))]
        fan_out = partial(self._fan_out, part_stats, unfitted, where=where)
        return GlobalReader(self._features, part_stats, members, fan_out, unfitted.total_frames)

    def _ranks(self, matches: Sequence[Match]) -> list[int]:
        """Return numbers that break ties as one index would, in favour of the source added first."""
        return [0] * len(matches)

    def _merged(self, answers: Sequence[Matches], k: int | None, max_distance: MaxDistance) -> Matches:
        return merge_matches(answers, self._ranks, k, max_distance)

    def _fan_out(
        self,
        parts: Mapping[str, PartStats],
        stats: GlobalStats,
        task: ReaderTask[Answer],
        where: Metadata | None = None,
    ) -> dict[str, Answer]:
        hidden = self._duplicates(parts, where)
        return self._run(
            {part: partial(_in_part, task, part, where, stats, hidden.of(part)) for part in parts}
        )

    def _ordered(self, sources: Mapping[str, list[Source]]) -> list[tuple[int, Member]]:
        members = [Member(part, source) for part, own in sources.items() for source in own]
        return sorted(zip(self._ids(members), members, strict=True), key=lambda pair: pair[0])


def _in_part(
    task: ReaderTask[Answer],
    part: str,
    where: Metadata | None,
    stats: GlobalStats,
    hidden: frozenset[int],
    store: Store,
) -> Answer:
    with open_part_reader(store, where, stats, hidden) as reader:
        return task(part, reader)
