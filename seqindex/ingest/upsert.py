"""Deciding what an incoming source is to the index, and storing it whole or not at all."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from seqindex.audio.notices import log_notice
from seqindex.base import limits
from seqindex.errors import DamagedIndexError, InputError
from seqindex.features.base import Track
from seqindex.features.default import PEAKS
from seqindex.ingest.analysis import (
    UNSETTLED_SECONDS,
    AnalysedSource,
    FrameBlock,
    block_begins_with,
    block_frames,
    unsettled_frames,
)
from seqindex.ingest.identity import SourceTable, signature
from seqindex.ingest.indexing import FLUSH_CHUNKS, update_segments
from seqindex.ingest.moves import Analyse, find_origins, harmless, stamps_before
from seqindex.reports import AddReport, Failure, raise_if_failed
from seqindex.store.metadata import Metadata, updated
from seqindex.store.schema import Entry, FileSignature
from seqindex.store.snapshot import tracks_of
from seqindex.store.writer import Writer

Outcome: TypeAlias = Literal["added", "unchanged", "extended", "replaced", "moved", "upgraded"]

_STEP_CHUNKS = 64


class Upserter:
    """Stores the sources of one call in order, and reports what became of each."""

    def __init__(
        self, writer: Writer, *, replace: bool, workers: int, moves: bool = True, upgrade: bool = False
    ) -> None:
        """With `upgrade`, a file is decoded even if it is untouched, for a track that its source lacks."""
        self._upgrade = upgrade
        self.sources = SourceTable(writer)
        self.seconds = 0.0
        self.failures: dict[str, str] = {}
        self._writer, self._replace, self._workers, self._moves = writer, replace, workers, moves
        self._features = features = writer.store.features
        self._size = features.chunk_frames
        self._margin = unsettled_frames(features)
        self._names: dict[str, list[Any]] = defaultdict(list)
        self._moved: set[str] = set()
        self._unflushed_chunks = 0
        self._on_step: Callable[[], object] = tuple

    def may_know(self, name: str, stamp: FileSignature | None) -> bool:
        """Tell whether a file will probably be recognised without being decoded. Any thread may ask."""
        if not stamp or self._upgrade:
            return False
        old = self.sources.named(name)
        return _same_file(old, stamp) if old else self.sources.knows(signature(stamp))

    def take(
        self, incoming: AnalysedSource, metadata: Metadata | None, on_step: Callable[[], object] = tuple
    ) -> None:
        """Store one source, or note its failure. `on_step` is called as a long source is read."""
        self._on_step = on_step
        try:
            outcome = self._take(incoming, metadata)
        except InputError as error:
            self._writer.discard_pending()
            self.failures[incoming.name] = str(error)
            return
        outcome = "upgraded" if self._upgrade else outcome
        self._names[outcome].append(incoming.name)
        for notice in incoming.notices:
            log_notice(notice)
            kind = "incomplete" if notice.is_loss else "warnings"
            self._names[kind].append(Failure(incoming.name, notice.message))
        if self._features.is_audio:
            self.seconds += incoming.duration
        if self._features.detects_copies and outcome not in ("unchanged", "moved"):
            if incoming.duration < limits.SHORTEST_SECONDS:
                self._names["too_short"].append(incoming.name)
            elif incoming.is_steady:
                self._names["too_steady"].append(incoming.name)
        self._writer.commit_if_due()
        if self._unflushed_chunks >= FLUSH_CHUNKS:
            self._update_segments()

    def follow_moves(
        self, changed: Mapping[str, FileSignature], grown: Mapping[str, Entry], analyse: Analyse
    ) -> None:
        """Rename the sources that are now under other known names, before those names are taken again."""
        origins = find_origins(self.sources, changed, analyse, grown)
        old_names = {name: entry.name for name, entry in origins.items()}
        self._moved = set(origins) if self._replace else harmless(old_names, self.sources.named)
        stamps = {**changed, **stamps_before(grown)}
        self.sources.rename([(origins[name], name, stamps[name]) for name in origins if name in self._moved])

    def finish(self) -> AddReport:
        self._update_segments()
        report = AddReport(
            **{outcome: tuple(names) for outcome, names in self._names.items()},
            failed=tuple(Failure(*failure) for failure in self.failures.items()),
            seconds=self.seconds,
        )
        return raise_if_failed(report)

    def _update_segments(self) -> None:
        update_segments(self._writer, workers=self._workers)
        self._unflushed_chunks = 0

    def _take(self, incoming: AnalysedSource, metadata: Metadata | None) -> Outcome:
        name, stamp = incoming.name, incoming.stamp
        if old := self.sources.named(name):
            if self.sources.has_changed(name):  # Its frames must be committed before they can be compared.
                self._writer.commit()
            merged, incoming.start = updated(old.metadata, metadata), incoming.start or old.start
            untouched = stamp and _same_file(old, stamp) and old.sound_track == incoming.sound_track
            if untouched and not self._upgrade and not (self._replace and self._damaged(old)):
                return self._keep(old, incoming, merged)
            return self._take_again(old, incoming, merged)
        old = self.sources.moved_from(signature(stamp)) if self._moves and stamp else None
        if old and incoming.sound_track in (None, old.sound_track):
            return self._keep(old, incoming, updated(old.metadata, metadata))
        id = self._writer.state.next_id
        self._store_rest(incoming, id, 0)
        if not incoming.frames:
            raise InputError(f"{name}: no sound to index")
        entry = incoming.entry(id, updated({}, metadata))
        if self._moves and stamp and (old := self.sources.moved_from(entry.content)):
            self._writer.discard_pending()
            return self._keep(old, incoming, updated(old.metadata, metadata))
        self.sources.publish(entry, None, incoming.dims)
        return "added"

    def _keep(self, old: Entry, incoming: AnalysedSource, metadata: dict[str, Any]) -> Outcome:
        start = incoming.start or old.start
        entry = old._replace(name=incoming.name, stamp=incoming.stamp, metadata=metadata, start=start)
        entry = entry._replace(sound_track=incoming.sound_track or old.sound_track)
        if incoming.row_times:
            entry = entry._replace(
                row_times=incoming.row_times, rate=incoming.rate, duration=incoming.duration
            )
        elif incoming.rate not in (None, old.rate) and not old.row_times:
            entry = entry._replace(rate=incoming.rate, duration=old.frames / (incoming.rate or 1))
        self.sources.publish(entry, old)
        return "unchanged" if old.name == incoming.name and old.name not in self._moved else "moved"

    def _take_again(self, old: Entry, incoming: AnalysedSource, metadata: dict[str, Any]) -> Outcome:
        """Compare with the stored frames. Those near the old end change when more sound follows them."""
        size, sure = self._size, max(0, old.frames - self._margin)
        tail_start, tail_end = sure // size * size, -(-old.frames // size) * size
        lacks_peaks = PEAKS not in self._tracks(old)

        def fill_in(start: int, block: FrameBlock) -> None:
            if lacks_peaks and incoming.has_peaks and block:
                self._writer.put_tracks(old.id, start // size, {PEAKS.name: block[PEAKS.name]})
                self._unflushed_chunks += block_frames(block) // size
                self._writer.commit_if_due()

        for start in range(0, tail_start, _STEP_CHUNKS * size):
            block = incoming.read((end := min(tail_start, start + _STEP_CHUNKS * size)) - start)
            if not self._agrees(block, old, start, end):
                return self._take_other(old, incoming, metadata, start, block)
            fill_in(start, block)
            self._on_step()
        tail = incoming.read(tail_end - tail_start)
        incoming.unread(more := incoming.read(1))
        grown = bool(more) or tail_start + block_frames(tail) > old.frames
        if not grown and self._agrees(tail, old, tail_start, old.frames):
            fill_in(tail_start, tail)
            return self._keep(old, incoming, metadata)
        continues = self._agrees(tail, old, tail_start, sure) and (sure >= size or incoming.starts_like(old))
        if continues and not grown and self._features.is_audio and _differs_by_decoder(old, incoming):
            missing = ((0, old.frames - tail_start - block_frames(tail)), (0, 0))
            fill_in(tail_start, {track: np.pad(values, missing) for track, values in tail.items()})
            return self._keep(old, incoming, metadata)
        if not continues or not (grown or (self._features.is_audio and incoming.duration > old.duration)):
            return self._take_other(old, incoming, metadata, tail_start, tail)
        if not grown:  # It has gained less than a frame.
            fill_in(tail_start, tail)
            return self._keep(old, incoming, metadata)
        incoming.rate = incoming.rate or old.rate
        self._store_rest(incoming, old.id, tail_end)
        self._writer.retire_chunks(old.id, tail_start // size, old.frames)
        self._writer.put_chunks(old.id, tail_start // size, tail)  # In the same commit as the entry.
        if not (lacks_peaks or incoming.has_peaks):
            self._writer.drop_track(old.id, PEAKS.name)
        self.sources.publish(incoming.entry(old.id, metadata), old)
        self._unflushed_chunks += tail_end // size
        return "extended"

    def _take_other(
        self, old: Entry, incoming: AnalysedSource, metadata: dict[str, Any], agreed: int, block: FrameBlock
    ) -> Outcome:
        """Store other content under a known name. `block` follows `agreed` frames that were the same."""
        if not incoming.frames:
            raise InputError(f"{old.name}: no sound to index; what the index holds under this name is kept")
        if not self._replace:
            raise InputError(
                f"{old.name}: the index holds other or longer content under this name, and keeps it; "
                "rename the new one to have both, or use --replace (replace=True) to overwrite"
            )
        id, step = self._writer.state.next_id, _STEP_CHUNKS * self._size
        self._writer.commit()  # Peaks that were filled in for the agreed frames must be readable.
        tracks = [track for track in tracks_of(self._features) if track != PEAKS or incoming.has_peaks]
        for start in range(0, agreed, step):
            self._store(id, start, self._stored(old, tracks, start, min(agreed, start + step)))
        incoming.unread(block)
        self._store_rest(incoming, id, agreed)
        self.sources.remove(old)
        self.sources.publish(incoming.entry(id, metadata), None, incoming.dims)
        return "replaced"

    def _store_rest(self, incoming: AnalysedSource, id: int, start: int) -> None:
        while block := incoming.read(_STEP_CHUNKS * self._size):
            if (dims := self._writer.state.dims) and incoming.dims != dims:
                found, expected = (max(each.values()) for each in (incoming.dims, dims))
                raise InputError(
                    f"{incoming.name} has {found} dimensions; the index's arrays have {expected}"
                )
            if incoming.columns and incoming.columns != (self.sources.columns or incoming.columns):
                raise InputError(f"{incoming.name} has other columns than the index: add it from its file")
            self._store(id, start, block)
            start += block_frames(block)

    def _store(self, id: int, start: int, block: FrameBlock) -> None:
        self._writer.commit_if_due()
        self._writer.put_chunks(id, start // self._size, block)
        self._unflushed_chunks += -(-block_frames(block) // self._size)
        self._on_step()

    def _tracks(self, old: Entry) -> list[Track]:
        with self._writer.store.snapshot() as snapshot:
            return snapshot.tracks(old.id)

    def _stored(self, old: Entry, tracks: Sequence[Track], start: int, end: int) -> FrameBlock:
        with self._writer.store.snapshot() as snapshot:
            return {track.name: snapshot.stored(track, [(old.id, start, end)]) for track in tracks}

    def _agrees(self, block: FrameBlock, old: Entry, start: int, end: int) -> bool:
        """Tell whether `block` begins with the stored frames."""
        if start == end:
            return True
        try:
            stored = self._stored(old, self._tracks(old), start, end)
        except DamagedIndexError as error:
            if self._replace:
                return False
            raise InputError(str(error)) from None
        return block_begins_with(block, stored, is_sound=bool(self._margin))

    def _damaged(self, entry: Entry) -> bool:
        with self._writer.store.snapshot() as snapshot:
            return not snapshot.is_intact(entry)


def _same_file(old: Entry, stamp: FileSignature) -> bool:
    """An edit can keep a file's size and modification time, but not the time of its last change of status."""
    return old.stamp == stamp


def _differs_by_decoder(old: Entry, incoming: AnalysedSource) -> bool:
    """Tell whether the same bytes now end a little sooner, as AAC does after an upgrade of PyAV."""
    same_bytes = old.stamp and incoming.stamp and old.stamp.fingerprint == incoming.stamp.fingerprint
    return bool(same_bytes) and 0 < old.duration - incoming.duration < UNSETTLED_SECONDS
