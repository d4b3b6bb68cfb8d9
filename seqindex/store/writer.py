"""The one writer of an index. It gathers changes, and commits them in groups."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from zlib import crc32

from numpy.typing import NDArray

from seqindex.base.types import Ints
from seqindex.errors import DamagedIndexError, StoreError
from seqindex.store import encoding, folder, history
from seqindex.store.database import Drop, Put
from seqindex.store.schema import CorpusFit, Entry, SegmentFile
from seqindex.store.store import Store

_GROUP_BYTES = 4 << 20
_MAX_GROUP_BYTES = 64 << 20
_GROUP_SECONDS = 1.0
_RECENT = 1000


@contextmanager
def writing(store: Store) -> Iterator["Writer"]:
    """Wait for other writers, and clear what a killed one left. An exception loses only the last group."""
    store.require_open()
    if not store.database.writable:
        raise StoreError(f"the index {store.path} is read-only: copy it to where it can be written")
    with folder.writer_lock(store.path):
        writer = Writer(store)
        writer.discard_pending()
        writer.commit()
        try:
            yield writer
            writer.commit()
        finally:
            _delete_strays(store)


def _delete_strays(store: Store) -> None:
    with store.snapshot() as snapshot:
        listed = {folder.segment_path(store.path, file.number) for file in snapshot.commit.state.segments}
    with folder.explained("write to", store.path):
        for path in {store.path / folder.DRAFT, *folder.segment_files(store.path).values()} - listed:
            path.unlink(missing_ok=True)


class Writer:
    """Buffers changes. No snapshot sees them before `commit`, not even the writer's own."""

    def __init__(self, store: Store) -> None:
        self.store = store
        with store.snapshot() as snapshot:
            self.state = self._committed = snapshot.commit.state
            pending = snapshot.table.by_id.get(self.state.pending) if self.state.pending else None
            self._position = history.position(snapshot)
            self._header = snapshot.record(encoding.HEADER)
        self._pending_from = -(-pending.frames // store.features.chunk_frames) if pending else 0
        self.frames = 0
        """The number of frames that this writer has added and removed."""
        self._changes: list[Put | Drop] = []
        self._changed_ids: list[int] = []
        self._history: list[history.Change] = []
        self._bytes, self._since = 0, time.monotonic()

    def put(self, key: bytes, value: Any) -> None:
        record = encoding.pack(key, value)
        self._changes.append(Put(key, record))
        self._bytes += len(record)

    def drop(self, prefix: bytes) -> None:
        self._changes.append(Drop(prefix))

    def put_chunks(self, id: int, first_chunk: int, stored: Mapping[str, NDArray[Any]]) -> None:
        """Store frames, given by track. Those past the source's end stay unseen until `publish`."""
        if self.state.pending != id:
            self.state, self._pending_from = self.state._replace(pending=id), first_chunk
        self.put_tracks(id, first_chunk, stored)

    def put_tracks(self, id: int, first_chunk: int, stored: Mapping[str, NDArray[Any]]) -> None:
        """Store frames that need no `publish`: those of a track that a source lacks."""
        size = self.store.features.chunk_frames
        for track, frames in stored.items():
            number = self.store.track_numbers[track]
            for chunk, start in enumerate(range(0, len(frames), size), first_chunk):
                self.put(
                    encoding.key(encoding.CHUNK, id, number, chunk),
                    encoding.narrowed(frames[start : start + size]),
                )

    def drop_track(self, id: int, track: str) -> None:
        self.drop(encoding.key(encoding.CHUNK, id, self.store.track_numbers[track]))

    def discard_pending(self) -> None:
        """Delete the chunks of a source that will not be published."""
        if (id := self.state.pending) is not None:
            for track in self.store.track_numbers.values():
                start = encoding.key(encoding.CHUNK, id, track, self._pending_from)
                self._changes.append(Drop(encoding.key(encoding.CHUNK, id, track), start))
            self.state = self.state._replace(pending=None)

    def publish(self, entry: Entry, old: Entry | None, dims: Mapping[str, int] | None = None) -> None:
        """Write an entry: one with the id `state.next_id`, or a new version of `old`."""
        self.put(encoding.key(encoding.SOURCE, entry.id), entry)
        self.put(encoding.key(encoding.NAME, entry.id), entry.name)
        self._changed_ids.append(entry.id)
        if not old or history.alters_every_chunk(old, entry):
            self._history.append(history.Change(entry.id, 0, old.frames if old else 0))
        state, gained = self.state, entry.frames - (old.frames if old else 0)
        self.frames += gained
        self.state = state._replace(
            next_id=state.next_id + (not old),
            sources=state.sources + (not old),
            dims=dims or state.dims,
            pending=None,
            turnover=state.turnover + gained,
        )

    def remove(self, id: int, frames: int) -> None:
        self.retire_chunks(id, 0, frames)
        for kind in (encoding.SOURCE, encoding.NAME, encoding.CHUNK):
            self.drop(encoding.key(kind, id))
        self._changed_ids.append(id)
        self.frames += frames
        self.state = self.state._replace(
            sources=self.state.sources - 1, turnover=self.state.turnover + frames
        )

    def retire_chunks(self, id: int, first_chunk: int, old_frames: int) -> None:
        """Drop the models of chunks that will change or go, and keep copies of any in the fit's sample."""
        self._history.append(history.Change(id, first_chunk, old_frames))
        for kind in (encoding.MODEL, encoding.FITTED_MODEL):
            self._changes.append(Drop(encoding.key(kind, id), encoding.key(kind, id, first_chunk)))
        with self.store.snapshot() as snapshot:
            try:
                fit = snapshot.fit()
            except DamagedIndexError:  # `check` makes a new one.
                fit = None
            if not fit:
                return
            ids, chunks = fit.sample.T
            for chunk in chunks[(ids == id) & (chunks >= first_chunk)].tolist():
                for track in self.store.track_numbers.values():
                    key, kept = (
                        encoding.key(kind, id, track, chunk) for kind in (encoding.CHUNK, encoding.KEPT)
                    )
                    if encoding.intact(key, snapshot.transaction.get(key)) and not snapshot.transaction.get(
                        kept
                    ):
                        self.put(kept, snapshot.record(key))

    def set_fit(self, fit: CorpusFit | None) -> None:
        for kind in (encoding.FIT, encoding.KEPT, encoding.FITTED_MODEL, encoding.CORPUS_MODEL):
            self.drop(kind)
        if fit:
            self.put(encoding.FIT, fit)
        self.state = self.state._replace(fit=fit and fit.identity, turnover=0)

    def add_segment(self, embedding: str, ids: Ints, lengths: Ints, save: Callable[[BinaryIO], None]) -> None:
        """Write a segment's file, so that it is on disk before the commit that lists it."""
        number = self.state.next_segment
        path = folder.segment_path(self.store.path, number)
        with (
            folder.explained("write to", self.store.path),
            folder.new_segment(self.store.path, number) as opened,
        ):
            save(opened)
        file = SegmentFile(number, embedding, path.stat().st_size, _checksum(path))
        self.put(encoding.key(encoding.SEGMENT, number), [ids, lengths])
        self.state = self.state._replace(next_segment=number + 1, segments=[*self.state.segments, file])

    def drop_segment(self, file: SegmentFile) -> None:
        self.drop(encoding.key(encoding.SEGMENT, file.number))
        self.state = self.state._replace(segments=[kept for kept in self.state.segments if kept != file])

    def commit_if_due(self) -> None:
        """Commit a full group. While a slow search is in the way, keep working and let the group grow."""
        is_late = time.monotonic() - self._since > _GROUP_SECONDS
        is_due = is_late or self._bytes >= _GROUP_BYTES or len(self._changed_ids) >= _RECENT // 2
        if is_due and (self._bytes >= _MAX_GROUP_BYTES or not self.store.database.is_held_up()):
            self.commit()

    def commit(self) -> None:
        if self._changes or self.state != self._committed:
            self.state = self.state._replace(
                commits=self.state.commits + 1,
                changes=self.state.changes + len(self._changed_ids),
                recent=[*self.state.recent, *self._changed_ids][-_RECENT:],
            )
            self.put(encoding.STATE, self.state)
            if self._header["format"] < encoding.FORMAT:  # An earlier release could not read this commit.
                self.put(encoding.HEADER, self._header | {"format": encoding.FORMAT})
            position = history.new_position(self.state.changes) if self._changed_ids else self._position
            if self._changed_ids:
                commit = history.Commit(self._position, position, history.merged(self._history))
                self.put(encoding.key(encoding.HISTORY, self.state.changes), commit)
            self.store.database.write(self._changes)
            self._position = position
            if self.state.segments != self._committed.segments:
                _delete_strays(self.store)
        self._committed = self.state
        self.roll_back()

    def roll_back(self) -> None:
        """Forget every change since the last commit."""
        self.state, self._changes, self._changed_ids, self._history = self._committed, [], [], []
        self._bytes, self._since = 0, time.monotonic()


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = crc32(block, checksum)
    return checksum
