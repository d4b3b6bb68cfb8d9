"""One reader of all the parts, whose corpus fit is the one that a merged index would have."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from seqindex.base.lru import LruCache, Value
from seqindex.base.types import Floats, Frames, Ints, Model
from seqindex.errors import StoreError
from seqindex.features.base import Features, Role
from seqindex.index.union.part_reader import GlobalStats, PartStats
from seqindex.reader import FrameSpan, IndexReader, Neighbours
from seqindex.reader.corpus_fit import choose_chunks, scaling_of, standardised
from seqindex.reader.knn import nearest_of
from seqindex.reports import Source
from seqindex.reranking.contract import Reranker, model_identity
from seqindex.search.fanout import FanOut
from seqindex.search.similarity.labels import labelled_model
from seqindex.store import encoding


class Member(NamedTuple):
    part: str
    source: Source
    """Its id is the one that it has in its part."""


class SourceGoneError(StoreError):
    """A source was removed between listing it and reading it."""


class GlobalReader(IndexReader):
    """It fetches frames from the parts through `fan_out`, whose readers must leave them unscaled.

    Its ids count the `members` from 1. Each part fits its own embeddings, so only those that need no fit
    can be searched across parts.
    """

    def __init__(
        self,
        features: Features,
        part_stats: Mapping[str, PartStats],
        members: Sequence[Member],
        fan_out: FanOut,
        total_frames: int,
    ) -> None:
        self.features, self.part_stats, self._members = features, part_stats, members
        self._fan_out = fan_out
        self.ids = np.arange(1, len(members) + 1)
        self.lengths = np.array([member.source.frames for member in members], np.int64)
        self.total_frames = total_frames
        self._fit_cache = LruCache(16)
        self._cached: dict[Hashable, Any] = {}

    def global_stats(self, reranker: Reranker | None, labels: str | None) -> GlobalStats:
        models: dict[Hashable, Any] = {}
        if reranker and labels is not None and self._members:
            labelled_model(self, reranker, labels)
            models |= self._cached
        if reranker and reranker.fits_corpus:
            models[model_identity(reranker)] = self.corpus_model(reranker)
        return GlobalStats(self.total_frames, self.fit, self._scaling, models)

    @property
    def unfiltered(self) -> IndexReader:
        return self

    def cached(self, key: Hashable, make: Callable[[], Value]) -> Value:
        value: Value = self._cached[key] if key in self._cached else make()
        self._cached[key] = value
        return value

    def source(self, id: int) -> Source:
        return self._members[id - 1].source

    def length(self, id: int) -> int:
        return self.source(id).frames

    def dims(self, role: Role) -> int | None:
        name = self.features.tracks[role].name
        return next((stats.dims[name] for stats in self.part_stats.values() if stats.dims), None)

    def spans(self, role: Role, spans: Iterable[FrameSpan]) -> list[Frames]:
        return [self.scale_for_scoring(role, frames) for frames in self._fetch(role, spans)]

    def scale_for_scoring(self, role: Role, frames: Frames) -> Frames:
        return standardised(frames, self._scaling.get(self.features.tracks[role].name))

    def embedding_model(self, name: str) -> Model:
        assert not self.embeddings[name].fitted
        return {}

    @cached_property
    def fit(self) -> str:
        changes = sorted((part, stats.changes, stats.frames) for part, stats in self.part_stats.items())
        return hashlib.sha256(encoding.encode(changes)).hexdigest()[:16]

    def neighbours(self, name: str, vectors: Floats, k: int, *, nprobe_scale: float = 1) -> Neighbours:
        assert not self.embeddings[name].fitted
        answers = self._fan_out(lambda _, part: part.neighbours(name, vectors, k, nprobe_scale=nprobe_scale))
        found = []
        for part, global_ids in self._ids_by_part.items():
            sources, frames, distances = answers[part]
            ids = global_ids.take(sources, mode="clip")
            found.append(Neighbours(ids, frames, np.where(ids < 0, np.inf, distances)))
        return Neighbours(*nearest_of(found, k))

    def has_peaks(self, id: int) -> bool:
        owner, source = self._members[id - 1]
        return self._fan_out(lambda part, reader: part == owner and reader.has_peaks(source.id))[owner]

    def sample(self, role: Role) -> list[Frames]:
        return self._fit_cache.get(("sample", role), lambda: self.spans(role, self._sampled))

    @cached_property
    def _sampled(self) -> list[FrameSpan]:
        size = self.features.chunk_frames
        dims = max(dims for stats in self.part_stats.values() for dims in stats.dims.values())
        chunks = choose_chunks(np.append(0, self.lengths), size, dims)
        return [(id, chunk * size, (chunk + 1) * size) for id, chunk in chunks.tolist()]

    @cached_property
    def _scaling(self) -> dict[str, Floats]:
        roles = {track.name: role for role, track in self.features.tracks.items() if track.standardised}
        return {
            name: scaling_of(np.concatenate(self._fetch(role, self._sampled)))
            for name, role in (roles.items() if self._members else ())
        }

    @cached_property
    def _ids_by_part(self) -> dict[str, Ints]:
        """Map each part's own ids to ours. A map is -1 at both ends, and for sources that are no members."""
        ids: dict[str, dict[int, int]] = defaultdict(dict)
        for id, (part, source) in enumerate(self._members, 1):
            ids[part][source.id] = id
        return {part: np.array([own.get(id, -1) for id in range(max(own) + 2)]) for part, own in ids.items()}

    def _fetch(self, role: Role, spans: Iterable[FrameSpan]) -> list[Frames]:
        """Fetch unscaled frames, with one request to each part."""
        order, wanted = [], defaultdict(list)
        for id, start, end in spans:
            part, source = self._members[id - 1]
            order.append(part)
            wanted[part].append((source.id, start, end))
        found = self._fan_out(partial(_read, role, wanted))
        queues = {part: iter(frames) for part, frames in found.items()}
        return [next(queues[part]) for part in order]


def _read(role: Role, spans: Mapping[str, list[FrameSpan]], part: str, reader: IndexReader) -> list[Frames]:
    try:
        return reader.spans(role, spans.get(part, ()))
    except KeyError:
        raise SourceGoneError("sources were removed during the search: search again") from None
