"""Following many streams at once. Each feed is matched on its own thread, and all recordings on one more."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from functools import partial
from itertools import takewhile
from queue import Queue
from threading import Event, Thread
from typing import Self

from seqindex.base import limits
from seqindex.base.types import Samples
from seqindex.broadcast.dead_air import DeadAir
from seqindex.broadcast.feed import Feed
from seqindex.broadcast.recordings import Recording, Timeline
from seqindex.broadcast.session import Detect, Session, airings
from seqindex.broadcast.sources import FeedSource
from seqindex.broadcast.streams import PathLike, Stream, StreamReader, is_recording
from seqindex.errors import InputError, UsageError
from seqindex.results import Airing, StreamEvent

DEAD_AIR_SECONDS = 5

_QUEUED_RESULTS = 1000


class Watch(Iterator[Airing | StreamEvent]):
    """The airings and events of several streams, as they happen. Get it from `follow`."""

    def __init__(
        self,
        detect: Detect,
        streams: Mapping[str, Stream],
        reader: StreamReader,
        *,
        dead_air: float | None,
        reopen: bool,
    ) -> None:
        if not isinstance(streams, Mapping):
            raise UsageError("follow takes a dict of streams by name, such as {'fip': 'https://...'}")
        if dead_air is not None and not dead_air > 0:
            raise UsageError(f"dead_air is {dead_air!r}; expected a number of seconds above 0")
        self._detect, self._reader, self._dead_air = detect, reader, dead_air or DEAD_AIR_SECONDS
        self._stopped, self._closed = Event(), Event()
        self._queue: Queue[Airing | StreamEvent | BaseException | None] = Queue(_QUEUED_RESULTS)
        paths = {name: stream for name, stream in streams.items() if is_recording(stream)}
        limits.refuse_past(
            limits.FEEDS,
            len(streams) - len(paths),
            "the number of feeds",
            "run several monitors",
            error=UsageError,
        )
        jobs = [
            partial(self._follow_feed, name, reader.source(name, stream, self._stopped, reopen=reopen))
            for name, stream in streams.items()
            if name not in paths
        ]
        self._results = self._run([*jobs, partial(self._follow_recordings, paths)])

    def __next__(self) -> Airing | StreamEvent:
        return next(self._results)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stop(self) -> None:
        """End every stream, from any thread or signal handler. What has been heard is still reported."""
        if not self._stopped.is_set():
            self._stopped.set()

    def close(self) -> None:
        """End every stream, and drop what has not been reported."""
        self._results.close()

    def _run(self, jobs: list[Callable[[], None]]) -> Generator[Airing | StreamEvent, None, None]:
        """Ctrl-C stops the streams, and is raised after their last results."""
        running, interruption = 0, None
        try:
            for job in jobs:
                Thread(target=self._work, args=[job], name="seqindex monitor", daemon=True).start()
                running += 1
            while running:
                try:
                    result = self._queue.get()
                except KeyboardInterrupt as error:
                    if interruption:
                        raise
                    interruption = error
                    self.stop()
                    continue
                if result is None:
                    running -= 1
                elif isinstance(result, BaseException):
                    raise result
                else:
                    yield result
        finally:
            self.stop()
            self._closed.set()
            # The caller may close the index next, so wait until no thread is searching it.
            while running:
                running -= self._queue.get() is None
        if interruption:
            raise interruption

    def _work(self, job: Callable[[], None]) -> None:
        """A stream's own faults are events. What is left, such as a damaged index, ends the whole watch."""
        try:
            job()
        except BaseException as error:
            self._queue.put(error)
        finally:
            self._queue.put(None)

    def _follow_feed(self, name: str, source: FeedSource) -> None:
        feed = Feed(name, source, self._reader.zone, self._queue.put, self._stopped, self._closed)
        while not feed.has_ended:
            self._match(feed, feed.blocks())
        feed.finish()

    def _follow_recordings(self, paths: Mapping[str, PathLike]) -> None:
        stations, errors = self._reader.recordings(paths)
        for name, error in errors.items():
            self._queue.put(StreamEvent(name, 0, None, "failed", cause=_cause(error, paths.get(name, name))))
        for waiting in stations:
            while waiting and not self._stopped.is_set():
                self._follow_timeline(waiting)

    def _follow_timeline(self, waiting: deque[Recording]) -> None:
        timeline, cause = Timeline(waiting, self._reader.decode, self._queue.put), None
        try:
            self._match(timeline, takewhile(lambda _: not self._stopped.is_set(), timeline.blocks()))
        except InputError as error:
            cause = _cause(error, timeline.path)
        for end in timeline.ends:
            self._queue.put(StreamEvent(*end, "ended"))
        if timeline.position not in timeline.ends:
            self._queue.put(StreamEvent(*timeline.position, "failed" if cause else "ended", cause=cause))

    def _match(self, session: Session, blocks: Iterable[Samples]) -> None:
        listened = DeadAir(session, self._dead_air, self._queue.put).listen(blocks)
        for airing in airings(self._detect, session, listened):
            self._queue.put(airing)


def _cause(error: InputError, path: PathLike) -> str:
    """An event names its stream, so the message need not."""
    return str(error).removeprefix(f"{path}: ")
