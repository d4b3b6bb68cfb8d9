"""Reads the sound of a source from its file, provided that the file still holds what was indexed."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from seqindex import audio
from seqindex.base.types import SAMPLE_RATE, Frames, Samples
from seqindex.errors import InputError, UsageError
from seqindex.features.base import AudioFeatures, Features
from seqindex.ingest.analysis import UNSETTLED_SECONDS
from seqindex.ingest.identity import signature, stamp_of
from seqindex.reader import StoreReader
from seqindex.store.schema import Entry

AskEveryPart: TypeAlias = Callable[[Callable[[str, StoreReader], Any]], Mapping[str, Any]]

_TOLERANCE = 0.4
"""How far a frame may be from the stored one, in standard deviations. Unrelated frames are about 1 apart."""
_CONTEXT_FRAMES = 50


class SourceFile:
    """The file behind a source's name. If several parts of a union hold the name, it must suit them all."""

    def __init__(self, features: Features, ask: AskEveryPart, name: str) -> None:
        if not isinstance(features, AudioFeatures):
            raise UsageError("this index holds arrays, which have no sound")
        entries: list[Entry] = [each for each in ask(lambda _, reader: reader.entry(name)).values() if each]
        stamps = [entry.stamp for entry in entries if entry.stamp]
        if not entries:
            raise InputError(f"{name}: not in the index")
        if len(stamps) < len(entries):
            raise InputError(f"{name}: it was not added from a file, and an index keeps no sound")
        if not (stamp := stamp_of(name, stamps[0])):
            raise InputError(f"{name}: the file has moved, or cannot be read")
        self._features, self._ask, self._name = features, ask, name
        self._duration = max(entry.duration for entry in entries)
        self._sound_track = entries[0].sound_track
        self._is_untouched = {signature(each) for each in stamps} == {signature(stamp)}

    def load(self, spans: Iterable[tuple[float, float]]) -> Iterator[Samples]:
        """Yield the sound of each span, as far as it was indexed."""
        clipped = [(min(max(start, 0), self._duration), min(end, self._duration)) for start, end in spans]
        return self._decode(clipped) if self._is_untouched else self._decode_and_compare(clipped)

    def check(self, spans: Iterable[tuple[float, float]]) -> None:
        """Raise what `load` would raise for a changed file. An untouched one is not decoded."""
        for _ in self.load(() if self._is_untouched else spans):
            pass

    def _decode(self, spans: list[tuple[float, float]], *, may_seek: bool = True) -> Iterator[Samples]:
        if spans:
            duration = self._duration if may_seek else None
            yield from audio.load_spans(self._name, spans, duration=duration, track=self._sound_track)

    def _decode_and_compare(self, spans: list[tuple[float, float]]) -> Iterator[Samples]:
        padded = list(map(self._padded, spans))
        for span, around, samples in zip(spans, padded, self._decode(padded), strict=True):
            if not self._holds(span, samples):
                # A seek can land some milliseconds off, so only a decoding from the start has the last word.
                [samples] = self._decode([around], may_seek=False)
                if not self._holds(span, samples):
                    raise InputError(f"{self._name}: the file has changed since it was indexed")
            yield samples[self._unpadded(span)]

    def _padded(self, span: tuple[float, float]) -> tuple[float, float]:
        """Widen a span by the sound that its frames depend on, up to the end of what was indexed."""
        rate, margin = self._features.rate, self._features.margin_frames
        start, end = math.floor(span[0] * rate) - margin, math.ceil(span[1] * rate) + margin
        return max(start, 0) / rate, min(end / rate, self._duration)

    def _unpadded(self, span: tuple[float, float]) -> slice:
        """Return where a span lies in the samples of its padded one."""
        offset, _ = self._padded(span)
        return slice(*(round((time - offset) * SAMPLE_RATE) for time in span))

    def _holds(self, span: tuple[float, float], padded: Samples) -> bool:
        """Tell whether the samples around a span give the frames that are stored for it."""
        features, inner = self._features, self._unpadded(span)
        if inner.start >= inner.stop:
            return True
        if len(padded) <= max(inner.start, inner.stop - features.hop_samples):
            return False
        first, last = math.floor(span[0] * features.rate), math.ceil(span[1] * features.rate)
        analysed = features.analyse(padded)[features.tracks["alignment"].name]
        frames = analysed[min(first, features.margin_frames) :][: last - first]
        return all(self._ask(partial(_matches_stored, self._name, first, frames)).values())


def _matches_stored(name: str, first: int, frames: Frames, _part: str, reader: StoreReader) -> bool:
    """Tell whether `frames` are those stored from frame `first` on, but for rounding and inexact seeking."""
    if not (entry := reader.entry(name)):
        return True
    settled = max(entry.frames - math.ceil(UNSETTLED_SECONDS * (entry.rate or 0)), entry.frames // 2, 1)
    stored = reader.frames("alignment", entry.id, first, min(first + len(frames), settled))
    if not len(stored):
        return True
    track = reader.features.tracks["alignment"]
    fresh = reader.scale_for_scoring("alignment", track.decode(track.encode(frames[: len(stored)])))
    context = reader.frames(
        "alignment", entry.id, first - _CONTEXT_FRAMES, first + len(stored) + _CONTEXT_FRAMES
    )
    deviation = context.std(axis=0) + 0.05 * np.abs(context).mean() + 1e-9
    return bool((np.abs(fresh - stored) / deviation).mean(axis=1).max() <= _TOLERANCE)
