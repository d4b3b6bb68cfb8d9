"""Reading from a sequence that arrives in blocks."""

import io
import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Once it has freed something this large, glibc keeps as much at hand. Until then it hands each block's
# memory back and faults it in again, which takes a third of the time. These pages are never touched.
np.empty(30 << 20, np.uint8)


def cut(blocks: Iterable[NDArray[Any]], spans: Iterable[tuple[int, int | None]]) -> Iterator[NDArray[Any]]:
    """Yield the rows of each half-open span as soon as they have come. A span past the end is cut short.

    Spans may overlap, and must be in order of start. The results may be views of the blocks.
    """
    waiting, held = iter(blocks), deque[NDArray[Any]]()
    held_from = held_to = 0
    for start, end in spans:
        while True:
            while held and held_from + len(held[0]) <= start:
                held_from += len(held.popleft())
            if held_to >= (math.inf if end is None else end) or (block := next(waiting, None)) is None:
                break
            held.append(block)
            held_to += len(block)
        parts, at = [], held_from
        for block in held:
            if end is None or at < end:
                parts.append(block[max(start - at, 0) : None if end is None else end - at])
            at += len(block)
        yield parts[0] if len(parts) == 1 else np.concatenate(parts or [np.empty(0, np.float32)])


class ChunkStream(io.RawIOBase):
    """A file that reads from chunks of bytes. If fetching one fails, it ends and keeps the `error`."""

    def __init__(self, name: str, chunks: Iterator[bytes]) -> None:
        self.name = name
        self._chunks: Iterator[bytes] = filter(None, chunks)
        self._unread = memoryview(b"")
        self.error: Exception | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            self._unread = self._unread or memoryview(next(self._chunks, b""))
        except Exception as error:  # The decoder would take it for damage, and read on.
            self.error, self._chunks = error, iter(())
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size
