"""The searches, written once for one index, for several, and for shards on a cluster."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from io import IOBase
from itertools import chain
from threading import BoundedSemaphore
from typing import Any, Self, cast

from seqindex.base.threads import check_workers, cores, ordered_map, split_for_workers
from seqindex.base.times import DateLike, Period
from seqindex.base.types import Samples
from seqindex.base.validation import check_array_prefilter, check_confidence
from seqindex.broadcast import streams
from seqindex.broadcast.session import Detect
from seqindex.broadcast.streams import Stream, StreamReader
from seqindex.broadcast.summary import summarise
from seqindex.broadcast.watch import Watch
from seqindex.errors import UsageError
from seqindex.features.base import Features
from seqindex.features.default import DefaultFeatures
from seqindex.index.source_file import SourceFile
from seqindex.reader import IndexReader
from seqindex.reports import Info, Source
from seqindex.reranking.contract import Reranker
from seqindex.reranking.pruning import MaxDistance
from seqindex.reranking.registry import resolve
from seqindex.results import Airing, ClipSummary, Matches, Repeat, StreamEvent
from seqindex.search.detection.monitor import monitor
from seqindex.search.fanout import Answer, ReaderTask
from seqindex.search.find import FindOptions
from seqindex.search.nearest.sequences import nearest_sequences
from seqindex.search.query import LoadedQuery, QueryLike, load_batches, load_query
from seqindex.search.repeats import repeats
from seqindex.search.similarity.similar import similar
from seqindex.search.timelines import across_files, dated, during, find_in_part
from seqindex.store.metadata import Metadata, near_period

_BATCH_QUERIES = 32


class Searchable(ABC):
    """The base of every index, whose sources lie in one folder or in many. Threads may share one."""

    _features: Features

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def sources(self, *, where: Metadata | None = None) -> list[Source]:
        """List the sources in the order in which they were added."""

    @abstractmethod
    def info(self) -> Info: ...

    @property
    def features(self) -> str:
        return self._features.name

    @property
    def is_audio(self) -> bool:
        """Whether the sources are sound, and not arrays."""
        return self._features.is_audio

    @property
    def default_rerankers(self) -> Mapping[str, str]:
        """The rerankers that "find" and "similar" use unless they are given one."""
        return dict(self._features.default_rerankers)

    def find(
        self,
        query: QueryLike,
        *,
        rate: float | None = None,
        track: int | None = None,
        k: int | None = None,
        where: Metadata | None = None,
        since: DateLike | None = None,
        until: DateLike | None = None,
        reranker: str | Reranker | None = None,
        min_confidence: float | None = None,
        max_distance: MaxDistance = None,
        overlap: float | None = None,
        exact: bool = False,
        prefilter: str | None = None,
    ) -> Matches:
        """Find where a clip occurs. `query` is a path, samples at `rate`, or `(frames, dims)` for arrays.

        By default this gives every occurrence with a confidence of at least 0.5, and `k` only caps them.
        Other features and other rerankers have no confidence, and give the `k` best spans, of which two
        may share up to `overlap`. `since` and `until` keep the matches that began in a range of dates.
        """
        period = Period.parse(since, until)
        options = FindOptions(
            reranker=self._find_reranker(reranker),
            k=k,
            min_confidence=min_confidence,
            max_distance=max_distance,
            overlap=overlap,
            exact=exact,
            prefilter=prefilter,
        )
        return self._find([load_query(self._features, query, rate, track)], options, where, period)[0]

    def find_many(
        self,
        queries: Iterable[QueryLike],
        *,
        rate: float | None = None,
        track: int | None = None,
        k: int | None = None,
        where: Metadata | None = None,
        since: DateLike | None = None,
        until: DateLike | None = None,
        reranker: str | Reranker | None = None,
        min_confidence: float | None = None,
        max_distance: MaxDistance = None,
        overlap: float | None = None,
        exact: bool = False,
        prefilter: str | None = None,
        workers: int | None = None,
    ) -> list[Matches]:
        """Run `find` for each query, in batches on `workers` threads: by default one for each core."""
        if isinstance(queries, str | os.PathLike | bytes | bytearray | IOBase):
            raise UsageError("find_many takes a list of queries: for one, use find")
        period = Period.parse(since, until)
        options = FindOptions(
            reranker=self._find_reranker(reranker),
            k=k,
            min_confidence=min_confidence,
            max_distance=max_distance,
            overlap=overlap,
            exact=exact,
            prefilter=prefilter,
        )

        def answer(batch: list[QueryLike]) -> list[Matches]:
            loaded = load_batches(self._features, batch, rate, track)
            return [matches for clips in loaded for matches in self._find(clips, options, where, period)]

        batches, workers = split_for_workers(queries, _BATCH_QUERIES, check_workers(workers))
        return list(chain.from_iterable(ordered_map(answer, batches, workers=workers)))

    def similar(
        self,
        query: QueryLike | list[QueryLike],
        *,
        rate: float | None = None,
        track: int | None = None,
        k: int | None = None,
        where: Metadata | None = None,
        reranker: str | Reranker | None = None,
        max_distance: MaxDistance = None,
        exact: bool = False,
        prefilter: str | None = None,
        per_source: int | None = None,
        labels: str | None = None,
    ) -> Matches:
        """Find what sounds like a clip. A list of paths or of arrays holds several examples of one sound.

        This gives the `k` nearest spans (10 by default), or with `max_distance` all within it.
        On an index of arrays it gives the nearest whole sequences.
        """
        if not self.is_audio:
            if per_source or labels or track:
                raise UsageError("per_source, labels and track are for audio, not an index of arrays")
            return self.similar_many(
                [cast(QueryLike, query)],
                rate=rate,
                k=k,
                where=where,
                reranker=reranker,
                max_distance=max_distance,
                exact=exact,
                prefilter=prefilter,
                alignments=True,
            )[0]
        clips = [load_query(self._features, example, rate, track) for example in _examples(query)]
        chosen = resolve(reranker or self._features.default_rerankers["similar"])

        def search(reader: IndexReader) -> Matches:
            return similar(
                reader,
                [clip.against(reader) for clip in clips],
                chosen,
                k=k,
                max_distance=max_distance,
                exact=exact,
                prefilter=prefilter,
                per_source=per_source,
                labels=labels,
            )

        answers = self._ask(lambda _, reader: dated(reader, search(reader)), where, chosen, labels)
        return self._merged(list(answers.values()), k, max_distance)

    def similar_many(
        self,
        queries: Iterable[QueryLike],
        *,
        rate: float | None = None,
        k: int | None = None,
        where: Metadata | None = None,
        reranker: str | Reranker | None = None,
        max_distance: MaxDistance = None,
        exact: bool = False,
        prefilter: str | None = None,
        alignments: bool = False,
    ) -> list[Matches]:
        """Return the nearest whole sequences to each query, in an index of arrays.

        This is `similar` without its cost for each call. Matches have their alignment only with `alignments`.
        """
        if self.is_audio:
            raise UsageError("similar_many is for an index of arrays: for audio, call similar for each clip")
        if isinstance(queries, str | os.PathLike):
            raise UsageError("similar_many takes a list of queries: for one, use similar")
        check_array_prefilter(prefilter)
        chosen = resolve(reranker or self._features.default_rerankers["similar"])

        def search(clips: list[LoadedQuery], _: str, reader: IndexReader) -> list[Matches]:
            return nearest_sequences(
                reader,
                clips,
                chosen,
                k=k,
                max_distance=max_distance,
                exact=exact,
                prefilter=prefilter,
                alignments=alignments,
            )

        return [
            self._merged(parts, k, max_distance)
            for clips in load_batches(self._features, queries, rate)
            for parts in zip(*self._ask(partial(search, clips), where, chosen).values(), strict=True)
        ]

    def monitor(
        self,
        stream: Stream | Sequence[str | os.PathLike[str]],
        *,
        rate: float | None = None,
        track: int | None = None,
        where: Metadata | None = None,
        min_confidence: float | None = None,
        clock: str | None = None,
        timezone: str | None = None,
    ) -> Iterator[Airing]:
        """Yield each airing of the indexed clips in a stream.

        `stream` is a path, a list of paths, bytes, a binary stream, samples, or an iterable of blocks of
        samples at `rate`. `clock` reads each file's start from its name, as in `add`, and files that follow
        one another are then heard as one.
        """
        reader = StreamReader.of(rate=rate, track=track, clock=clock, timezone=timezone)
        return streams.monitor(self._detector(where, min_confidence), stream, reader)

    def follow(
        self,
        feeds: Mapping[str, Stream],
        *,
        rate: float | None = None,
        track: int | None = None,
        where: Metadata | None = None,
        min_confidence: float | None = None,
        clock: str | None = None,
        timezone: str | None = None,
        dead_air: float | None = None,
        reopen: bool = False,
    ) -> Watch:
        """Monitor several streams at once, by name. A stream may also be the address of Icecast or HLS.

        The `Watch` yields each `Airing` and each `StreamEvent`. Silence is dead air after `dead_air` seconds.
        With `reopen`, a named pipe or a live playlist that ends is waited for.
        """
        reader = StreamReader.of(rate=rate, track=track, clock=clock, timezone=timezone)
        return Watch(self._detector(where, min_confidence), feeds, reader, dead_air=dead_air, reopen=reopen)

    def summary(
        self, airings: Iterable[Airing | StreamEvent], *, where: Metadata | None = None
    ) -> list[ClipSummary]:
        """Group what `monitor` or `follow` yields by clip. The clips that never aired are listed too."""
        return summarise(airings, self.sources(where=where))

    def repeats(
        self,
        *,
        min_seconds: float | None = None,
        whole: bool = False,
        nested: bool = False,
        where: Metadata | None = None,
    ) -> list[Repeat]:
        """Find what occurs more than once, the most aired first.

        `whole` gives only sources that are duplicates of each other. `min_seconds` is otherwise 3.
        `nested` adds the loops inside what repeats.
        """
        self._default_features("repeats")
        with self._reader(where) as reader:
            return repeats(reader, min_seconds=min_seconds, whole=whole, nested=nested)

    def load_spans(self, source: str, spans: Iterable[tuple[float, float]]) -> Iterator[Samples]:
        """Yield the sound of each (start, end) of a source, from its file. Spans come in order of start.

        This raises `InputError` rather than give other sound than what was indexed.
        """
        return SourceFile(self._features, partial(self._ask, where=None), source).load(spans)

    def check_spans(self, source: str, spans: Iterable[tuple[float, float]]) -> None:
        """Raise `InputError` unless the source's file still holds the indexed sound in these spans."""
        SourceFile(self._features, partial(self._ask, where=None), source).check(spans)

    @abstractmethod
    def _reader(self, where: Metadata | None = None) -> AbstractContextManager[IndexReader]:
        """Open one reader of all the sources, for searching them against each other."""

    @abstractmethod
    def _ask(
        self,
        task: ReaderTask[Answer],
        where: Metadata | None,
        reranker: Reranker | None = None,
        labels: str | None = None,
    ) -> Mapping[str, Answer]:
        """Run a task in every part. All score with one model of `reranker`, learnt with `labels`."""

    def _find(
        self, clips: list[LoadedQuery], options: FindOptions, where: Metadata | None, period: Period | None
    ) -> list[Matches]:
        answers = self._ask(
            lambda _, reader: find_in_part(clips, options, period, reader),
            near_period(where, period),
            options.reranker,
        ).values()
        extents = {name: extent for _, own in answers for name, extent in own.items()}
        by_clip = zip(*(found for found, _ in answers), strict=True)
        cap = options.k if options.reranker else None
        joined = (across_files(self._merged(parts, cap, options.max_distance), extents) for parts in by_clip)
        return [during(matches, period, options.k) for matches in joined]

    def _detector(self, where: Metadata | None, min_confidence: float | None) -> Detect:
        """Return the matcher for streams. However many threads run it, only a few search at a time."""
        features, threshold = self._default_features("monitor"), check_confidence(min_confidence)
        turns = BoundedSemaphore(cores())

        def ask(task: ReaderTask[Answer], /) -> Mapping[str, Answer]:
            with turns:
                return self._ask(task, where)

        return partial(monitor, features, ask, min_confidence=threshold)

    def _find_reranker(self, choice: str | Reranker | None) -> Reranker | None:
        """Return None for the calibrated search, which stands in for the features' own reranker."""
        default, detects = self._features.default_rerankers["find"], self._features.detects_copies
        if detects and (choice is None or resolve(choice) == resolve(default)):
            return None
        return resolve(default if choice is None else choice)

    def _merged(self, answers: Sequence[Matches], k: int | None, max_distance: MaxDistance) -> Matches:
        """Join the answers of the parts. A single index is one part."""
        [answer] = answers
        return answer

    def _default_features(self, job: str) -> DefaultFeatures:
        if not self._features.detects_copies:
            raise UsageError(f"{job} needs an index with the default features, not {self.features!r}")
        return cast(DefaultFeatures, self._features)


def _examples(query: Any) -> list[QueryLike]:
    """Return the examples in a query. A list of numbers is one example."""
    if isinstance(query, list | tuple) and not any(isinstance(each, float | int) for each in query[:1]):
        return list(query)
    return [query]
