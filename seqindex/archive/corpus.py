"""Stored frames seen through one fit, the vectors made from them, and the making of a fit."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqindex.arrays import Floats, Frames, Ints
from seqindex.features.base import Role, Track
from seqindex.prefilter.base import Embedding
from seqindex.store import layout
from seqindex.store.schema import Fit
from seqindex.store.snapshot import Snapshot, Span, tracks_of

SAMPLE_CHUNKS = 512
_SAMPLE_VALUES = 1 << 23
_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True)
class Corpus:
    snapshot: Snapshot
    fit: Fit

    def frames(self, role: Role, spans: Iterable[Span]) -> Frames:
        track = self.snapshot.features.tracks[role]
        return self._decoded(track, self.snapshot.stored(track, spans))

    def sample(self, role: Role) -> list[Frames]:
        track = self.snapshot.features.tracks[role]
        return [self._decoded(track, chunk) for chunk in self.snapshot.sampled(track, self.fit)]

    def scaled(self, track: Track, frames: Frames) -> Frames:
        if (scaling := self.fit.scaling.get(track.name)) is None:
            return frames
        return np.asarray((frames - scaling[0]) / scaling[1])

    def vectors(self, embedding: Embedding, id: int, length: int) -> Iterator[Floats]:
        """A source's vectors, from blocks that overlap so that their borders change nothing."""
        hop, model = embedding.hop_frames, self.fit.models[embedding.name]
        if hop is None:
            yield embedding.embed(self.frames(embedding.reads, [(id, 0, length)]), model)
            return
        dims = self.snapshot.revision.state.dims[self.snapshot.features.tracks[embedding.reads].name]
        overlap = max(0, (embedding.span_frames or length) - hop)
        rows = max(_BLOCK_VALUES // dims, 4 * overlap, hop) // hop
        for start in range(0, length, rows * hop):
            frames = self.frames(embedding.reads, [(id, start, min(length, start + rows * hop + overlap))])
            yield embedding.embed(frames, model)[:rows]

    def _decoded(self, track: Track, stored: NDArray[Any]) -> Frames:
        # Stored bytes are read-only, and numba would compile every kernel again for those.
        frames = self.scaled(track, track.decode(stored))
        return frames if frames.flags.writeable else frames.copy()


def make_fit(snapshot: Snapshot, embeddings: Mapping[str, Embedding]) -> Fit:
    """The same sources always give the same fit."""
    lengths, entries = snapshot.revision.catalogue.lengths, snapshot.entries()
    dims = max(snapshot.revision.state.dims.values(), default=1)
    sample = choose_chunks(lengths, snapshot.features.chunk_frames, dims)
    contents = [entries[id].content for id in sample[:, 0].tolist()]
    identity = hashlib.sha256(layout.encode([contents, sample])).hexdigest()[:16]
    fit = Fit(identity, int(lengths.sum()), sample, {}, {})
    if not entries:
        return fit._replace(models={name: {} for name in embeddings})
    standardised = [track for track in tracks_of(snapshot.features) if track.standardised]
    unscaled = {track: np.concatenate(list(snapshot.sampled(track, fit))) for track in standardised}
    fit = fit._replace(
        scaling={track.name: scaling_of(track.decode(each)) for track, each in unscaled.items()}
    )
    roles = {embedding.reads for embedding in embeddings.values() if embedding.fitted}
    samples = {role: Corpus(snapshot, fit).sample(role) for role in roles}
    models = {name: each.fit(samples[each.reads]) if each.fitted else {} for name, each in embeddings.items()}
    return fit._replace(models=models)


def choose_chunks(lengths: Ints, size: int, dims: int) -> Ints:
    """Rows of (id, chunk), from `lengths` by id."""
    counts = -(-lengths // size)
    ends = counts.cumsum()
    wanted = min(ends[-1], SAMPLE_CHUNKS, _SAMPLE_VALUES // (size * dims))
    chosen = np.sort(np.random.default_rng(0).choice(ends[-1], wanted, replace=False))
    ids = np.searchsorted(ends, chosen, side="right")
    return np.column_stack([ids, chosen - (ends - counts)[ids]]).astype(np.uint32)


def scaling_of(frames: Frames) -> Floats:
    deviations = frames.std(0, dtype=np.float64)
    deviations[deviations <= 1e-6 * np.abs(frames).max(0)] = 1
    return np.array([frames.mean(0, dtype=np.float64), deviations], frames.dtype)
