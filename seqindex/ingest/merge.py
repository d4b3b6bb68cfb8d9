"""Joining indexes, from their stored frames."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any

from seqindex.base.threads import cores
from seqindex.errors import DamagedIndexError, InputError, UsageError
from seqindex.ingest.analysis import AnalysedSource, FrameBlock
from seqindex.ingest.upsert import Upserter
from seqindex.reports import AddReport, OnProgress, Progress
from seqindex.store.schema import Entry
from seqindex.store.store import Store, weights_digest
from seqindex.store.writer import writing

_STEP_CHUNKS = 64


class _Copy(AnalysedSource):
    def __init__(self, other: Store, original: Entry) -> None:
        super().__init__(original.name, original.rate, _blocks(other, original), original.stamp)
        self._original, self.start = original, original.start
        self.sound_track = original.sound_track
        self.columns, self.row_times = original.columns, original.row_times

    @property
    def duration(self) -> float:
        return self._original.duration

    def starts_like(self, entry: Entry) -> bool:
        return entry.head_checksum == self._original.head_checksum

    def entry(self, id: int, metadata: dict[str, Any]) -> Entry:
        return self._original._replace(id=id, metadata=metadata, start=self.start)


def _blocks(other: Store, entry: Entry) -> Iterator[FrameBlock]:
    """Read a source in a snapshot of its own, because a damaged page spoils the whole transaction."""
    step = _STEP_CHUNKS * other.features.chunk_frames
    try:
        with other.snapshot() as snapshot:
            if snapshot.commit.catalogue.lengths[entry.id] != entry.frames:
                raise InputError(f"{entry.name}: it changed during the merge; merge again")
            tracks = snapshot.tracks(entry.id)
            for start in range(0, entry.frames, step):
                end = min(start + step, entry.frames)
                yield {track.name: snapshot.stored(track, [(entry.id, start, end)]) for track in tracks}
    except DamagedIndexError:
        raise InputError(f"{entry.name}: its stored frames are damaged; add it from its file") from None


def merge(
    store: Store,
    others: Iterable[str | os.PathLike[str]],
    *,
    replace: bool = False,
    progress: OnProgress | None = None,
) -> AddReport:
    """Add the sources of other indexes as `add` would, with their metadata. The others are only read."""
    with ExitStack() as stack:
        opened = [stack.enter_context(closing(Store.open(path))) for path in others]
        for other in opened:
            if other.database is store.database:
                raise UsageError(f"cannot merge {store.path} into itself: name another index")
            require_alike(store, other)
        writer = stack.enter_context(writing(store))
        # A file that is not on this machine has not moved, so equal content under two names stays two.
        upserter = Upserter(writer, replace=replace, workers=cores(), moves=False)
        copies = []
        for other in opened:
            with other.snapshot() as snapshot:
                copies += [(other, entry) for _, entry in sorted(snapshot.table.by_id.items())]
                for name in snapshot.unreadable().values():
                    upserter.failures[name] = f"{name}: its record is damaged; add it from its file"
        for done, (other, entry) in enumerate(copies, 1):
            upserter.take(_Copy(other, entry), entry.metadata)
            if progress:
                progress(Progress(done, len(copies), entry.name, upserter.seconds))
        return upserter.finish()


def require_alike(store: Store, other: Store) -> None:
    for part, ours, theirs in (
        ("features", store.features.label, other.features.label),
        ("settings", store.header["settings"], other.header["settings"]),
        ("weights", weights_digest(store.features), weights_digest(other.features)),
    ):
        if ours != theirs:
            raise UsageError(
                f"{other.path} has the {part} {theirs} and {store.path} has {ours}: add its files instead"
            )
