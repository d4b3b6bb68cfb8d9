"""One consistent state of an index, for as long as its transaction lasts."""

import mmap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from seqindex.base.lru import LruCache
from seqindex.base.types import Ints
from seqindex.errors import DamagedIndexError
from seqindex.features.base import Features, Track
from seqindex.store import encoding
from seqindex.store.catalogue import Catalogue, EntryTable
from seqindex.store.database import ReadTransaction
from seqindex.store.folder import segment_path
from seqindex.store.metadata import Filter
from seqindex.store.schema import CorpusFit, Entry, SegmentFile, State

FrameSpan: TypeAlias = tuple[int, int, int]
"""The id of a source, and a half-open range of its frames."""

_CHECKSUM_BLOCK = 1 << 24


def tracks_of(features: Features) -> list[Track]:
    """Return the distinct tracks, in the order that numbers them in keys."""
    return sorted(set(features.tracks.values()), key=lambda track: (track.optional_dims > 0, track.name))


class MappedSegment:
    """A segment's file, held open so that it stays readable after a writer has merged it away."""

    def __init__(self, folder: Path, file: SegmentFile) -> None:
        self.file = file
        self.cache = LruCache(4)
        self.data: mmap.mmap | None
        try:
            with segment_path(folder, file.number).open("rb") as opened:
                self.data = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
        except (FileNotFoundError, ValueError):  # An empty file cannot be mapped.
            self.data = None

    @property
    def present(self) -> bool:
        """Whether the file is there at its full size. Only then is it safe to touch the map."""
        return self.data is not None and len(self.data) == self.file.size and not self.resized

    @property
    def resized(self) -> bool:
        return self.data is not None and self.data.size() != len(self.data)

    @cached_property
    def intact(self) -> bool:
        if self.data is None or not self.present:
            return False
        checksum, view = 0, memoryview(self.data)
        for start in range(0, len(view), _CHECKSUM_BLOCK):
            checksum = crc32(view[start : start + _CHECKSUM_BLOCK], checksum)
            self.data.madvise(mmap.MADV_DONTNEED, start, _CHECKSUM_BLOCK)  # Or all of it counts as resident.
        return checksum == self.file.checksum


@dataclass(frozen=True)
class CommitCache:
    """What is kept in memory about one commit."""

    record: bytes | None
    generation: int
    state: State
    catalogue: Catalogue
    segments: list[MappedSegment]
    fit_cache: LruCache
    """This cache is handed from commit to commit until the next refit."""
    cache: LruCache = field(default_factory=lambda: LruCache(32))

    @classmethod
    def load(cls, transaction: ReadTransaction, folder: Path, earlier: "CommitCache | None") -> "CommitCache":
        record = transaction.get(encoding.STATE)
        state = State.load(encoding.unpack(encoding.STATE, record))
        mapped = {segment.file: segment for segment in earlier.segments if segment.present} if earlier else {}
        return cls(
            record,
            transaction.generation,
            state,
            Catalogue.load(transaction, state, earlier.catalogue if earlier else None),
            [mapped.get(file) or MappedSegment(folder, file) for file in state.segments],
            earlier.fit_cache if earlier and state.fit and earlier.state.fit == state.fit else LruCache(64),
        )

    def is_current(self, transaction: ReadTransaction) -> bool:
        same = self.generation == transaction.generation and self.record == transaction.get(encoding.STATE)
        return same and not any(segment.resized for segment in self.segments)


@dataclass(frozen=True)
class Snapshot:
    transaction: ReadTransaction
    commit: CommitCache
    features: Features
    track_numbers: dict[str, int]

    def record(self, key: bytes) -> Any:
        return encoding.unpack(key, self.transaction.get(key))

    @property
    def table(self) -> EntryTable:
        """Every intact entry. The first use reads them all, which a search without a filter never does."""
        return self.commit.catalogue.table(self.transaction)

    def entry(self, id: int) -> Entry:
        return self.commit.catalogue.entry(self.transaction, id)

    def named(self, name: str) -> Entry | None:
        return self.commit.catalogue.named(self.transaction, name)

    def entries(self) -> dict[int, Entry]:
        """Return every source by its id. Damage is an error, as an answer without some would be wrong."""
        self._require_sources(len(self.table.by_id))
        return self.table.by_id

    def select(self, wanted: Filter) -> Ints:
        """Return the frames of each source by its id, with 0 for those that the filter leaves out."""
        lengths = self.commit.catalogue.lengths
        self._require_sources(len(self.table.by_id) if wanted else int(np.count_nonzero(lengths)))
        return self.table.select(wanted, lengths) if wanted else lengths

    def fit(self) -> CorpusFit | None:
        if not self.commit.state.fit:
            return None
        return self.commit.fit_cache.get("fit", lambda: CorpusFit(*self.record(encoding.FIT)))

    def dims(self, track: Track) -> int:
        return track.optional_dims or self.commit.state.dims[track.name]

    def has_track(self, id: int, track: Track) -> bool:
        """An optional track is written in order, so a source has it once its last chunk is there."""
        last = (self.commit.catalogue.lengths.item(id) - 1) // self.features.chunk_frames
        key = encoding.key(encoding.CHUNK, id, self.track_numbers[track.name], max(last, 0))
        return not track.optional_dims or self.transaction.get(key) is not None

    def tracks(self, id: int) -> list[Track]:
        """Return the tracks that a source has."""
        return [track for track in tracks_of(self.features) if self.has_track(id, track)]

    def stored(self, track: Track, spans: Iterable[FrameSpan]) -> NDArray[Any]:
        """Return the encoded frames of spans, end to end and read-only. Each must lie inside its source."""
        size, number, get = self.features.chunk_frames, self.track_numbers[track.name], self.transaction.get
        frame_bytes = self.dims(track) * np.dtype(track.dtype).itemsize
        parts = []
        try:
            for id, start, end in spans:
                for first in range(start // size * size, end, size):
                    key = encoding.key(encoding.CHUNK, id, number, first // size)
                    values = encoding.widened(encoding.unpack(key, get(key)))
                    parts.append(values[max(start - first, 0) * frame_bytes : (end - first) * frame_bytes])
        except DamagedIndexError:
            raise DamagedIndexError(
                f"the stored frames of {self.entry(id).name} are damaged: "
                "run `seqindex check`, then remove it or add it again with --replace"
            ) from None
        return self._shaped(track, b"".join(parts))

    def sampled(self, track: Track, fit: CorpusFit) -> Iterator[NDArray[Any]]:
        """Yield the chunks of the fit's sample, as they were when it was made."""
        size, lengths = self.features.chunk_frames, self.commit.catalogue.lengths
        for id, chunk in fit.sample.tolist():
            kept = encoding.key(encoding.KEPT, id, self.track_numbers[track.name], chunk)
            if record := self.transaction.get(kept):
                yield self._shaped(track, encoding.widened(encoding.unpack(kept, record)))
            elif lengths[id]:
                yield self.stored(track, [(id, chunk * size, (chunk + 1) * size)])

    def is_intact(self, entry: Entry) -> bool:
        chunks = range(-(-entry.frames // self.features.chunk_frames))
        tracks = [self.track_numbers[track.name] for track in self.tracks(entry.id)]
        keys = (encoding.key(encoding.CHUNK, entry.id, track, chunk) for track in tracks for chunk in chunks)
        return all(encoding.intact(key, self.transaction.get(key)) for key in keys)

    def unreadable(self) -> dict[int, str]:
        """Return the names of the sources whose entries are damaged, read from their spare copies."""
        entries = self.table.by_id
        if len(entries) == self.commit.state.sources:
            return {}
        return {
            encoding.first_number(key): encoding.unpack(key, record)
            for key, record in self.transaction.scan(encoding.NAME)
            if encoding.first_number(key) not in entries and encoding.intact(key, record)
        }

    def _require_sources(self, intact: int) -> None:
        if lost := self.commit.state.sources - intact:
            raise DamagedIndexError(
                f"the index is damaged: the records of {lost} sources are altered; run `seqindex check`"
            )

    def _shaped(self, track: Track, values: bytes) -> NDArray[Any]:
        return np.frombuffer(values, track.dtype).reshape(-1, self.dims(track))
