"""What a union of local indexes and a sharded index share: asking every part, and adding up."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from seqindex.base.threads import serial_blas
from seqindex.ingest import maintenance
from seqindex.reader import IndexReader
from seqindex.records import Source
from seqindex.reports import Info
from seqindex.reranking.contract import Reranker
from seqindex.search.fanout import Answer, ReaderTask
from seqindex.searching import Searchable
from seqindex.store.metadata import Metadata
from seqindex.store.store import Store
from seqindex.union.part import Common, Tally, open_part_reader
from seqindex.union.whole import Member, SourceGoneError, Whole

Job: TypeAlias = Callable[[Store], Answer]


class Divided(Searchable):
    """Sources that lie in several ordinary indexes, the parts."""

    _whole: Whole | None = None

    @abstractmethod
    def _tallies(self) -> dict[str, Tally]:
        """Of every part, by name. This fails if one cannot be reached."""

    @abstractmethod
    def _run(self, jobs: Mapping[str, Job[Answer]]) -> dict[str, Answer]:
        """Give each named part its job, where it lies."""

    @abstractmethod
    def _ids(self, members: list[Member]) -> list[int]:
        """The ids that sources have in the whole, which ascend in the order of adding."""

    def sources(self, *, where: Metadata | None = None) -> list[Source]:
        found = self._run(dict.fromkeys(self._tallies(), partial(maintenance.sources, where=where)))
        return self._renumbered(found)

    def _renumbered(self, sources: Mapping[str, list[Source]]) -> list[Source]:
        return [replace(member.source, id=id) for id, member in self._ordered(sources)]

    def _summed(self, blank: Info, path: str, noun: str) -> Info:
        """`blank` stands in for the settings when there is no part."""
        infos = self._run(dict.fromkeys(self._tallies(), maintenance.info))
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
                tallies = self._tallies()
                common = self._common(tallies, reranker, labels)
                break
        return self._look({part: partial(question, part) for part in tallies}, common, where)

    def _common(self, tallies: dict[str, Tally], reranker: Reranker | None, labels: str | None) -> Common:
        standardised = any(track.standardised for track in self._features.tracks.values())
        if not (standardised or labels is not None or (reranker and reranker.fits_corpus)):
            return Common(sum(tally.frames for tally in tallies.values()))
        whole = self._whole
        if whole is None or whole.tallies != tallies:
            found = self._run(dict.fromkeys(tallies, maintenance.sources))
            members = [member for _, member in self._ordered(found)]
            self._whole = whole = Whole(self._features, tallies, members, self._look)
        with serial_blas():
            return whole.common(reranker, labels)

    def _look(
        self,
        jobs: Mapping[str, Callable[[IndexReader], Answer]],
        common: Common,
        where: Metadata | None = None,
    ) -> dict[str, Answer]:
        return self._run({part: partial(_in_part, job, where, common) for part, job in jobs.items()})

    def _ordered(self, sources: Mapping[str, list[Source]]) -> list[tuple[int, Member]]:
        members = [Member(part, source) for part, own in sources.items() for source in own]
        return sorted(zip(self._ids(members), members, strict=True), key=lambda pair: pair[0])


def _in_part(
    job: Callable[[IndexReader], Answer], where: Metadata | None, common: Common, store: Store
) -> Answer:
    with open_part_reader(store, where, common) as reader:
        return job(reader)
