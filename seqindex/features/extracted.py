"""The feature set of an index that an `Extractor` fills.

All that the store needs is in a record of plain values, so an index opens, lists and checks without the
extractor. That is looked for only when there is sound to analyse or a reranker to choose.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, fields, replace
from numbers import Integral
from threading import Lock
from typing import Any

import numpy as np

from seqindex.base import limits
from seqindex.base.plugins import option_defaults
from seqindex.base.types import Frames, Samples
from seqindex.errors import UsageError
from seqindex.features.base import DEFAULT_RERANKERS, AudioFeatures, Features, Track
from seqindex.features.extractor import Extractor

_MINIMUMS = {"version": 1, "hop_samples": 1, "margin_frames": 0, "chunk_frames": 1}


class ExtractedFeatures(AudioFeatures):
    def __init__(
        self, name: str, record: Mapping[str, Any], find: Callable[["ExtractedFeatures"], Extractor]
    ) -> None:
        self.name, self.record = name, record
        self.version, self.options = record["version"], record["options"]
        self.hop_samples, self.margin_frames = record["hop_samples"], record["margin_frames"]
        self.chunk_frames, self.embeddings = record["chunk_frames"], record["embeddings"]
        self._track = Track(**record["track"])
        self.tracks = {"alignment": self._track, "timbre": self._track}
        self.supplied: Extractor | None = None
        """The instance that the caller gave, which is used instead of an installed one."""
        self._find, self._lock = find, Lock()
        self._found: Extractor | None = None

    @property
    def extractor(self) -> Extractor:
        with self._lock:
            self._found = self._found or self.supplied or self._find(self)
            return self._found

    @property
    def default_rerankers(self) -> Mapping[str, str]:
        return {**DEFAULT_RERANKERS, **self.extractor.default_rerankers}

    def analyse(self, samples: Samples) -> dict[str, Frames]:
        frames, count = np.asarray(self.extractor.extract(samples)), -(-len(samples) // self.hop_samples)
        if frames.ndim != 2 or len(frames) != count or not 0 < frames.shape[1] <= limits.DIMENSIONS:
            raise UsageError(
                f"the extractor {self.name!r} made the shape {frames.shape} of {len(samples):,} samples; "
                f"expected {count:,} frames of 1 to {limits.DIMENSIONS:,} dimensions"
            )
        stored = np.dtype(self._track.dtype)
        if not np.abs(frames).max() <= np.finfo(stored if stored.kind == "f" else np.float32).max:
            raise UsageError(
                f"the extractor {self.name!r} made values that are NaN, infinite or too large for {stored}"
            )
        return {self._track.name: frames}


def supplied_extractor(features: Features) -> Extractor | None:
    """Return a copy of the caller's instance to send to another process, without what it has cached."""
    supplied = features.supplied if isinstance(features, ExtractedFeatures) else None
    return supplied and replace(supplied)


def record_of(extractor: Extractor) -> dict[str, Any]:
    """Check what an extractor declares, and return it as plain values."""
    kind = type(extractor).__name__
    if not isinstance(name := getattr(extractor, "name", None), str) or not name or ":" in name:
        raise UsageError(f"{kind}.name is {name!r}; expected a name without a colon")
    record: dict[str, Any] = {}
    for attribute, minimum in _MINIMUMS.items():
        if not isinstance(value := getattr(extractor, attribute, None), Integral) or int(value) < minimum:
            raise UsageError(f"{kind}.{attribute} is {value!r}; expected a whole number from {minimum}")
        record[attribute] = int(value)
    if option_defaults(type(extractor)).keys() - {field.name for field in fields(extractor)}:
        raise UsageError(f"{kind} takes arguments that are not its fields: make it a frozen dataclass")
    options = {field.name: getattr(extractor, field.name) for field in fields(extractor) if field.compare}
    for option, value in options.items():
        if not isinstance(value, str | int | float | None):
            raise UsageError(
                f"{kind}'s {option} is {value!r:.60}; an index can record text, a number, a bool or None"
            )
    if np.dtype(extractor.track.dtype).kind not in "fi":
        raise UsageError(f"{kind} stores {extractor.track.dtype}; expected a float or a signed integer type")
    return record | {
        "options": options,
        "track": asdict(extractor.track),
        "embeddings": list(extractor.embeddings),
    }
