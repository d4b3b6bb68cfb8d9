"""What a union of local indexes and a sharded index share: asking every part, and adding up."""

import heapq
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from typing import TypeAlias

from seqindex.base.threads import serial_blas
from seqindex.index.searchable import Searchable
from seqindex.index.union.global_reader import GlobalReader, Member, SourceGoneError
from seqindex.index.union.part_reader import GlobalStats, PartStats, open_part_reader
from seqindex.ingest import maintenance
from seqindex.reader import IndexReader
from seqindex.reports import Info, Source
from seqindex.reranking.contract import Reranker
from seqindex.reranking.pruning import MaxDistance
from seqindex.results import Effort, Match, Matches
from seqindex.search.fanout import Answer, ReaderTask
from seqindex.search.nearest.matches import wanted
from seqindex.store.metadata import Metadata
from seqindex.store.store import Store

StoreTask: TypeAlias = Callable[[Store], Answer]


class PartitionedIndex(Searchable):
    """Sources that lie in several ordinary indexes, the parts."""

    _global_reader: GlobalReader | None = None

    @abstractmethod
    def _part_stats(self) -> dict[str, PartStats]:
        """Of every part, by name. This fails if one cannot be reached."""

    @abstractmethod
    def _run(self, jobs: Mapping[str, StoreTask[Answer]]) -> dict[str, Answer]:
        """Give each named part its job, where it lies."""

    @abstractmethod
    def _ids(self, members: list[Member]) -> list[int]:
        """The ids that sources have in the whole, which ascend in the order of adding."""

    def sources(self, *, where: Metadata | None = None) -> list[Source]:
        found = self._run(dict.fromkeys(self._part_stats(), partial(maintenance.sources, where=where)))
        return self._renumbered(found)

    def _renumbered(self, sources: Mapping[str, list[Source]]) -> list[Source]:
        return [replace(member.source, id=id) for id, member in self._ordered(sources)]

    def _summed(self, blank: Info, path: str, noun: str) -> Info:
        """`blank` stands in for the settings when there is no part."""
        infos = self._run(dict.fromkeys(self._part_stats(), maintenance.info))
        largest = max(infos.values(), key=lambda info: info.frames, default=blank)
        settings = {key: value for key, value in largest.settings.items() if key not in ("fit", "segments")}
        parts = {
            name: {"path": info.path, "sources": info.sources, "bytes": info.bytes}
            for name, info in infos.items()
        }
        return replace(
            largest,
            path=path,
            sources=sum(info.sources for info in infos.values()),
            hours=sum(info.hours for info in infos.values()),
            frames=sum(info.frames for info in infos.values()),
            bytes=sum(info.bytes for info in infos.values()),
            settings=settings | {noun: parts},
        )

    def _ask(
        self,
        question: ReaderTask[Answer],
        where: Metadata | None,
        reranker: Reranker | None = None,
        labels: str | None = None,
    ) -> dict[str, Answer]:
        while True:
            with suppress(SourceGoneError):
                part_stats = self._part_stats()
                global_stats = self._global_stats(part_stats, reranker, labels)
                break
        return self._look({part: partial(question, part) for part in part_stats}, global_stats, where)

    def _global_stats(
        self, part_stats: dict[str, PartStats], reranker: Reranker | None, labels: str | None
    ) -> GlobalStats:
        standardised = any(track.standardised for track in self._features.tracks.values())
        if not (standardised or labels is not None or (reranker and reranker.fits_corpus)):
            return GlobalStats(sum(stats.frames for stats in part_stats.values()))
        whole = self._global_reader
        if whole is None or whole.part_stats != part_stats:
            found = self._run(dict.fromkeys(part_stats, maintenance.sources))
            members = [member for _, member in self._ordered(found)]
            self._global_reader = whole = GlobalReader(self._features, part_stats, members, self._look)
        with serial_blas():
            return whole.global_stats(reranker, labels)

    def _ranks(self, matches: Sequence[Match]) -> list[int]:
        """These break a tie as one index would, for the source added first. Then the first part wins."""
        return [0] * len(matches)

    def _merged(self, answers: Sequence[Matches], k: int | None, max_distance: MaxDistance) -> Matches:
        if len(answers) == 1:
            return answers[0]

        calibrated = any(found and found[0].confidence is not None for found in answers)
        ranked = (zip(found, self._ranks(found), strict=True) for found in answers)
        ordered = heapq.merge(
            *ranked, key=lambda pair: (-(pair[0].confidence or 0), pair[0].distance, pair[1])
        )
        best = islice(_once(match for match, _ in ordered), k if calibrated else wanted(k, max_distance))
        return Matches(best, sum((found.effort for found in answers), Effort()))

    def _look(
        self,
        jobs: Mapping[str, Callable[[IndexReader], Answer]],
        global_stats: GlobalStats,
        where: Metadata | None = None,
    ) -> dict[str, Answer]:
        return self._run({part: partial(_in_part, job, where, global_stats) for part, job in jobs.items()})

    def _ordered(self, sources: Mapping[str, list[Source]]) -> list[tuple[int, Member]]:
        members = [Member(part, source) for part, own in sources.items() for source in own]
        return sorted(zip(self._ids(members), members, strict=True), key=lambda pair: pair[0])


def _in_part(
    job: Callable[[IndexReader], Answer], where: Metadata | None, global_stats: GlobalStats, store: Store
) -> Answer:
    with open_part_reader(store, where, global_stats) as reader:
        return job(reader)


def _once(matches: Iterable[Match]) -> Iterator[Match]:
    """Indexes that overlap hold some sources twice, and equal matches come one after the other."""
    return (match for match, _ in groupby(matches))
