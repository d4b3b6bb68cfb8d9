"""Stored frames seen through one fit, the vectors made from them, and the making of a fit."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import Floats, Frames, Ints
from seqindex.features.base import Role, Track
from seqindex.prefilter.base import Embedding
from seqindex.store import encoding
from seqindex.store.schema import CorpusFit
from seqindex.store.snapshot import FrameSpan, Snapshot, tracks_of

SAMPLE_CHUNKS = 512
_SAMPLE_VALUES = 1 << 23
_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True)
class FittedFrames:
    snapshot: Snapshot
    fit: CorpusFit

    def frames(self, role: Role, spans: Iterable[FrameSpan]) -> Frames:
        track = self.snapshot.features.tracks[role]
        return self._decoded(track, self.snapshot.stored(track, spans))

    def sample(self, role: Role) -> list[Frames]:
        track = self.snapshot.features.tracks[role]
        return [self._decoded(track, chunk) for chunk in self.snapshot.sampled(track, self.fit)]

    def scaled(self, track: Track, frames: Frames) -> Frames:
        if (scaling := self.fit.scaling.get(track.name)) is None:
            return frames
        return np.asarray((frames - scaling[0]) / scaling[1])

    def block_frames(self, embedding: Embedding) -> int:
        """How many to embed at once."""
        track = self.snapshot.features.tracks[embedding.reads]
        return _BLOCK_VALUES // self.snapshot.commit.state.dims[track.name]

    def vectors(self, embedding: Embedding, ids: Ints) -> Iterator[Floats]:
        """Short sources go together. A long one goes in blocks that overlap, so borders change nothing."""
        role, model, hop = embedding.reads, self.fit.models[embedding.name], embedding.hop_frames
        most, lengths = self.block_frames(embedding), self.snapshot.commit.catalogue.lengths
        spans = [(id, 0, int(lengths[id])) for id in ids.tolist()]
        for is_long, run in groupby(spans, lambda span: span[2] > most):
            if not is_long or hop is None:
                own = list(run)
                borders = np.cumsum([length for _, _, length in own[:-1]], dtype=np.int64)
                yield embedding.embed(np.split(self.frames(role, own), borders), model)
                continue
            overlap = max(0, (embedding.span_frames or 0) - hop)
            rows = max(most, 4 * overlap, hop) // hop
            for id, _, length in run:
                for start in range(0, length, rows * hop):
                    frames = self.frames(role, [(id, start, min(length, start + rows * hop + overlap))])
                    yield embedding.embed([frames], model)[:rows]

    def _decoded(self, track: Track, stored: NDArray[Any]) -> Frames:
        # Stored bytes are read-only, and numba would compile every kernel again for those.
        frames = self.scaled(track, track.decode(stored))
        return frames if frames.flags.writeable else frames.copy()


def fit_corpus_models(snapshot: Snapshot, embeddings: Mapping[str, Embedding]) -> CorpusFit:
    """The same sources always give the same fit."""
    lengths, entries = snapshot.commit.catalogue.lengths, snapshot.entries()
    dims = max(snapshot.commit.state.dims.values(), default=1)
    sample = choose_chunks(lengths, snapshot.features.chunk_frames, dims)
    contents = [entries[id].content for id in sample[:, 0].tolist()]
    identity = hashlib.sha256(encoding.encode([contents, sample])).hexdigest()[:16]
    fit = CorpusFit(identity, int(lengths.sum()), sample, {}, {})
    if not entries:
        return fit._replace(models={name: {} for name in embeddings})
    standardised = [track for track in tracks_of(snapshot.features) if track.standardised]
    unscaled = {track: np.concatenate(list(snapshot.sampled(track, fit))) for track in standardised}
    fit = fit._replace(
        scaling={track.name: scaling_of(track.decode(each)) for track, each in unscaled.items()}
    )
    roles = {embedding.reads for embedding in embeddings.values() if embedding.fitted}
    samples = {role: FittedFrames(snapshot, fit).sample(role) for role in roles}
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
