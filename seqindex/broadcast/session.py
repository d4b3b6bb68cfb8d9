"""A session is unbroken sound, which the matcher hears as one stream. It may span files or connections."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from seqindex.base.types import Samples
from seqindex.errors import InputError
from seqindex.results import Airing, Occurrence, StreamEvent

Report: TypeAlias = Callable[[StreamEvent], object]


class Detect(Protocol):
    """The matcher. It times airings from the start of the blocks."""

    def __call__(self, blocks: Iterable[Samples], *, live: bool) -> Iterator[Airing]: ...


class Position(NamedTuple):
    """A moment in a stream. The fields are also the first of a `StreamEvent`."""

    stream: str | None
    seconds: float
    time: datetime | None


class Session(ABC):
    live: bool

    @abstractmethod
    def blocks(self) -> Iterator[Samples]: ...

    @abstractmethod
    def locate(self, seconds: float) -> Position:
        """Tell where in the stream the sound lies that came this many seconds into the session."""

    def continuation(self, start: float, end: float) -> tuple[Occurrence, ...]:
        """Return the parts of a span of the session that lie in later files than its start."""
        return ()


def airings(detect: Detect, session: Session, blocks: Iterable[Samples]) -> Iterator[Airing]:
    """Yield the airings in a session's blocks, at their positions in the stream.

    Ctrl-C or bad input ends the blocks, and is raised once the airings before it have been yielded.
    """
    interruptions: list[BaseException] = []

    def until_interrupted() -> Iterator[Samples]:
        try:
            yield from map(np.asarray, blocks)
        except (KeyboardInterrupt, InputError) as error:
            interruptions.append(error)

    for airing in detect(until_interrupted(), live=session.live):
        stream, start, time = session.locate(airing.query_start)
        shift = start - airing.query_start
        yield replace(
            airing,
            query_start=start,
            query_end=airing.query_end + shift,
            alignment=None if airing.alignment is None else airing.alignment + np.array([shift, 0]),
            stream=stream,
            time=time,
            continuation=session.continuation(airing.query_start, airing.query_end),
        )
    if interruptions:
        raise interruptions.pop()
