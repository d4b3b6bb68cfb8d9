"""Finding the sources that several parts of a union hold, so that each is searched only once."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from seqindex.ingest.identity import signature
from seqindex.store.metadata import Filter
from seqindex.store.schema import Entry
from seqindex.store.snapshot import Snapshot, tracks_of

_STEP_CHUNKS = 64
_UNSETTLED_CHUNKS = 1
"""The last frames of a recording change when more sound follows them."""


@dataclass(frozen=True)
class Duplicates:
    """The sources to leave out, because another part has them too."""

    ids: Mapping[str, frozenset[int]] = field(default_factory=dict)
    sources: int = 0
    frames: int = 0
    hours: float = 0

    def of(self, part: str) -> frozenset[int]:
        return self.ids.get(part, frozenset())


def find_duplicates(parts: Mapping[str, Snapshot], wanted: Filter) -> Duplicates:
    """Of the copies of a source that pass the filter, keep the longest, or else the earliest part's."""
    by_name = defaultdict(list)
    for part, snapshot in parts.items():
        entries = snapshot.entries()
        for id in np.flatnonzero(snapshot.select(wanted)).tolist():
            by_name[entries[id].name].append((part, entries[id]))
    spare: list[tuple[str, Entry]] = []
    for namesakes in by_name.values():
        kept: list[tuple[str, Entry]] = []
        for copy in sorted(namesakes, key=lambda copy: -copy[1].frames):
            (spare if any(_begins_with(parts, each, copy) for each in kept) else kept).append(copy)
    return Duplicates(
        {part: frozenset(entry.id for holder, entry in spare if holder == part) for part in parts},
        len(spare),
        sum(entry.frames for _, entry in spare),
        sum(entry.duration for _, entry in spare if entry.rate) / 3600,
    )


def _begins_with(parts: Mapping[str, Snapshot], long: tuple[str, Entry], short: tuple[str, Entry]) -> bool:
    """Tell whether one source is the other, or what the other has grown into. Names alone can be reused."""
    (long_part, long_entry), (short_part, short_entry) = long, short
    stamps = {entry.stamp and signature(entry.stamp) for entry in (long_entry, short_entry)}
    if long_entry.content == short_entry.content or (len(stamps) == 1 and long_entry.stamp):
        return True
    features = parts[long_part].features
    settled = short_entry.frames - (
        _UNSETTLED_CHUNKS * features.chunk_frames if short_entry.head_checksum else 0
    )
    track, step = tracks_of(features)[0], _STEP_CHUNKS * features.chunk_frames
    return settled > 0 and all(
        np.array_equal(
            parts[long_part].stored(track, [(long_entry.id, start, min(start + step, settled))]),
            parts[short_part].stored(track, [(short_entry.id, start, min(start + step, settled))]),
        )
        for start in range(0, settled, step)
    )
