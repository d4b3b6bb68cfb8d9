"""Where a live feed's sound comes from: a pipe, a caller's blocks, or, in `web`, a server."""

import io
import os
import select
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from threading import Event
from typing import BinaryIO, TypeAlias, cast

from seqindex.base.streams import ChunkStream
from seqindex.base.types import Samples
from seqindex.errors import InputError

Decode: TypeAlias = Callable[[str | BinaryIO], Iterator[Samples]]
DecodeChunks: TypeAlias = Callable[[Iterable[bytes]], Iterator[Samples]]

CHUNK_BYTES = 1 << 16
_POLL_MILLISECONDS = 200


class FeedSource(ABC):
    is_live = True
    """False for a recording, which is not dated by its arrival and is not opened again."""
    interval = 0.0
    """The seconds between deliveries, where sound comes in segments."""
    reconnects = False
    resends = False
    """Whether a new connection may begin with sound that the last one sent."""

    @abstractmethod
    def connect(self) -> Iterator[Samples]:
        """Yield sound until the feed ends for good. A connection that is lost raises OSError."""

    def interrupt(self) -> None:  # noqa: B027 (most sources notice a stop by themselves)
        """End a read that is waiting on another thread."""


class Blocks(FeedSource):
    """Sound that the caller supplies."""

    def __init__(self, blocks: Iterator[Samples], *, is_live: bool) -> None:
        self._blocks, self.is_live = blocks, is_live

    def connect(self) -> Iterator[Samples]:
        return self._blocks


class Pipe(FeedSource):
    """A path or an unbuffered file. It is polled, so that a stop need not wait for the writer."""

    def __init__(self, pipe: str | io.FileIO, decode: DecodeChunks, stopped: Event, *, reopen: bool) -> None:
        self._pipe, self._decode, self._stopped = pipe, decode, stopped
        self.reconnects = reopen and isinstance(pipe, str)

    def connect(self) -> Iterator[Samples]:
        if not isinstance(self._pipe, str):
            yield from self._decode(self._chunks(self._pipe.fileno()))
            return
        descriptor = os.open(self._pipe, os.O_RDONLY | os.O_NONBLOCK)
        try:
            yield from self._decode(self._chunks(descriptor))
        finally:
            os.close(descriptor)

    def _chunks(self, descriptor: int) -> Iterator[bytes]:
        poller = select.poll()
        poller.register(descriptor, select.POLLIN)
        while not self._stopped.is_set():
            if poller.poll(_POLL_MILLISECONDS):
                if chunk := os.read(descriptor, CHUNK_BYTES):
                    yield chunk
                elif self.reconnects:
                    raise ConnectionError("the writer closed the pipe")
                else:
                    return


def decode_chunks(decode: Decode, name: str, chunks: Iterable[bytes]) -> Iterator[Samples]:
    """Decode bytes as they come. If fetching them fails, the error follows the last of their sound."""
    stream = ChunkStream(name, iter(chunks))
    try:
        yield from decode(cast(BinaryIO, io.BufferedReader(stream, CHUNK_BYTES)))
    except InputError as error:
        raise stream.error or InputError(str(error).removeprefix(f"{name}: ")) from None
    if stream.error:
        raise stream.error
