"""Spans of a sequence that arrives in blocks."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def cut(blocks: Iterable[NDArray[Any]], spans: Iterable[tuple[int, int | None]]) -> Iterator[NDArray[Any]]:
    """The rows of each half-open span, as soon as they have come. Where the blocks end, spans fall short.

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
