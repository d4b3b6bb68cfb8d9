"""Keeping the frames of a small index in memory, since reading them costs more than a quick reranker."""

from collections.abc import Callable

from seqindex.base.types import Frames
from seqindex.features.base import Role
from seqindex.reader import IndexReader

HELD_VALUES = 1 << 22


def frame_reader(reader: IndexReader, role: Role) -> Callable[[int, int, int], Frames]:
    """Return a function that gives the frames of (id, start, end). They must not be written to."""
    if reader.total_frames * (reader.dims(role) or 1) > HELD_VALUES:
        return lambda id, start, end: reader.frames(role, id, start, end)
    held: dict[int, Frames] = reader.cached(("held frames", role, reader.fit), dict)

    def read(id: int, start: int, end: int) -> Frames:
        if id not in held:
            held[id] = reader.frames(role, id)
        return held[id][start:end]

    return read
