"""Analysing a new source lazily into frames, encoded as they will be stored."""

import hashlib
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from threading import Event
from typing import Any, TypeAlias
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from seqindex.audio import Notice
from seqindex.base.row_times import RowTimes
from seqindex.base.times import Start
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.errors import InputError
from seqindex.features.base import AudioFeatures, Features
from seqindex.features.default import ALIGNMENT, PEAKS
from seqindex.features.default.evidence import is_steady
from seqindex.features.stream import analyse_stream
from seqindex.store.schema import Entry, FileSignature
from seqindex.store.snapshot import tracks_of

FrameBlock: TypeAlias = dict[str, NDArray[Any]]
"""The encoded frames of one span, by the name of the track."""

_HEAD_SAMPLES = 5 * SAMPLE_RATE
UNSETTLED_SECONDS = 0.25
"""How much of a recording's end a decoder may give differently once more follows."""


def block_frames(block: FrameBlock) -> int:
    return len(next(iter(block.values()), ()))


def unsettled_frames(features: Features) -> int:
    """Return how many frames at the end of a source can change once more follows. For arrays, none can."""
    if not isinstance(features, AudioFeatures):
        return 0
    return features.margin_frames + math.ceil(UNSETTLED_SECONDS * features.rate)


def block_begins_with(block: FrameBlock, stored: FrameBlock, *, is_sound: bool) -> bool:
    """Frames of sound may differ by rounding. That can change the order of peaks, so they are passed over."""
    for track, values in stored.items():
        if track == PEAKS.name:
            continue
        if not block or (new := block[track][: len(values)]).shape != values.shape:
            return False
        rounding = 1 if values.dtype.kind == "i" else 4e-3 * np.abs(values).max(0)
        if (np.abs(np.subtract(new, values, dtype=float)) > (rounding if is_sound else 0)).any():
            return False
    return True


class AnalysedSource:
    def __init__(
        self, name: str, rate: float | None, blocks: Iterable[FrameBlock], stamp: FileSignature | None
    ) -> None:
        self.name, self.rate, self.stamp = name, rate, stamp
        self.start: Start | None = None
        self.columns: Sequence[str] | None = None
        self.row_times: RowTimes | None = None
        self.sound_track: int | None = None
        self.notices: list[Notice] = []
        self.frames = 0
        """The number of frames made so far."""
        self.dims: dict[str, int] = {}
        self.has_peaks = False
        self.is_steady = False
        """Whether it has been read, and is only silence or hum."""
        self._blocks = iter(blocks)
        self._held: deque[FrameBlock] = deque()
        self._error: InputError | None = None
        self._digests: dict[str, Any] = {}

    def read(self, frames: int) -> FrameBlock:
        """Return the next frames. There are fewer at the end, and after that the block is empty."""
        blocks = []
        while frames and (self._held or self._make()):
            block = self._held.popleft()
            if block_frames(block) > frames:
                self.unread({track: values[frames:] for track, values in block.items()})
                block = {track: values[:frames] for track, values in block.items()}
            blocks.append(block)
            frames -= block_frames(block)
        if len(blocks) > 1:
            return {track: np.concatenate([block[track] for block in blocks]) for track in blocks[0]}
        return blocks[0] if blocks else {}

    def unread(self, block: FrameBlock) -> None:
        if block:
            self._held.appendleft(block)

    def read_ahead(self, max_bytes: int, cancelled: Event) -> None:
        """Make frames for `read` to hand out later, on another thread. An error waits for `read` too."""
        try:
            while max_bytes > 0 and not cancelled.is_set() and self._make():
                max_bytes -= sum(values.nbytes for values in self._held[-1].values())
        except InputError as error:
            self._error = error

    def close(self) -> None:
        """Let go of the decoder of a source that was not read to its end."""
        self._blocks = iter(())

    @property
    def duration(self) -> float:
        return self.row_times.duration if self.row_times else self.frames / (self.rate or 1)

    def starts_like(self, entry: Entry) -> bool:
        """Tell whether the first samples are those of an entry too short to be known by its frames."""
        return True

    def entry(self, id: int, metadata: dict[str, Any]) -> Entry:
        """Return the record to store. All frames must have been read."""
        content = hashlib.sha256(b"".join(self._digests[track].digest() for track in sorted(self.dims)))
        return Entry(
            id,
            self.name,
            self.frames,
            self.rate,
            self.duration,
            metadata,
            content.digest()[:16],
            None,
            self.stamp,
            self.start,
            self.columns,
            self.row_times,
            self.sound_track,
        )

    def _make(self) -> bool:
        if self._error:
            raise self._error
        if (block := next(self._blocks, None)) is None:
            return False
        for track, values in block.items():
            if track != PEAKS.name:  # A source is the same one with or without them.
                self.dims[track] = values.shape[1]
                self._digests.setdefault(track, hashlib.sha256()).update(values)
        self.has_peaks = PEAKS.name in block
        if self.has_peaks and (self.is_steady or not self.frames):
            self.is_steady = is_steady(ALIGNMENT.decode(block[ALIGNMENT.name]))
        self.frames += block_frames(block)
        self._held.append(block)
        return True


class AnalysedSound(AnalysedSource):
    def __init__(
        self,
        name: str,
        features: AudioFeatures,
        sound: Iterable[Samples],
        stamp: FileSignature | None,
        workers: int,
    ) -> None:
        self.samples = 0
        self._head = bytearray()
        tracks = tracks_of(features)
        self._peeked: list[Samples] = []
        self._sound = self._listen(sound)
        analysed = analyse_stream(features, chain(self._peeked, self._sound), workers=workers)
        blocks = ({track.name: track.encode(frames[track.name]) for track in tracks} for frames in analysed)
        super().__init__(name, features.rate, blocks, stamp)

    @property
    def duration(self) -> float:
        return self.samples / SAMPLE_RATE

    def close(self) -> None:
        super().close()
        self._sound = iter(())

    def starts_like(self, entry: Entry) -> bool:
        while self.samples < _HEAD_SAMPLES and (samples := next(self._sound, None)) is not None:
            self._peeked.append(samples)  # Analysis has not begun, as it would have read further.
        return entry.head_checksum is None or self._checksum(entry.head_checksum[0]) == entry.head_checksum[1]

    def entry(self, id: int, metadata: dict[str, Any]) -> Entry:
        settled = max(self.samples - round(UNSETTLED_SECONDS * SAMPLE_RATE), self.samples // 4)
        count = min(_HEAD_SAMPLES, settled)
        return super().entry(id, metadata)._replace(head_checksum=[count, self._checksum(count)])

    def _checksum(self, samples: int) -> int:
        return crc32(self._head[: 4 * samples])

    def _listen(self, sound: Iterable[Samples]) -> Iterator[Samples]:
        for samples in sound:
            if self.samples < _HEAD_SAMPLES:
                self._head += samples[: _HEAD_SAMPLES - self.samples].tobytes()
            self.samples += len(samples)
            yield samples
