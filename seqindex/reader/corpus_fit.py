"""Fitting models to the corpus, and reading frames and vectors through such a fit."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import Floats, Frames, Ints, Model
from seqindex.descriptors.linear import mean_and_deviation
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

    def model(self, embedding: Embedding) -> Model:
        """Return an embedding's model. One that an earlier release did not store is fitted to the sample."""
        if embedding.name in self.fit.models or not embedding.fitted:
            return self.fit.models.get(embedding.name, {})
        key = "model", embedding.name, self.fit.identity
        return self.snapshot.commit.fit_cache.get(key, lambda: embedding.fit(self.sample(embedding.reads)))

    def block_frames(self, embedding: Embedding) -> int:
        """Return how many frames to embed at once."""
        track = self.snapshot.features.tracks[embedding.reads]
        return _BLOCK_VALUES // self.snapshot.dims(track)

    def vectors(self, embedding: Embedding, ids: Ints) -> Iterator[Floats]:
        """Embed sources. Short ones are batched, and a long one is cut into blocks that overlap."""
        role, model, hop = embedding.reads, self.model(embedding), embedding.hop_frames
        max_frames, lengths = self.block_frames(embedding), self.snapshot.commit.catalogue.lengths
        spans = [(id, 0, int(lengths[id])) for id in ids.tolist()]
        for is_long, run in groupby(spans, lambda span: span[2] > max_frames):
            if not is_long or hop is None:
                own = list(run)
                offsets = np.cumsum([length for _, _, length in own[:-1]], dtype=np.int64)
                yield embedding.embed(np.split(self.frames(role, own), offsets), model)
                continue
            overlap = max(0, (embedding.span_frames or 0) - hop)
            rows = max(max_frames, 4 * overlap, hop) // hop
            for id, _, length in run:
                for start in range(0, length, rows * hop):
                    frames = self.frames(role, [(id, start, min(length, start + rows * hop + overlap))])
                    yield embedding.embed([frames], model)[:rows]

    def _decoded(self, track: Track, stored: NDArray[Any]) -> Frames:
        # Stored bytes are read-only, and numba would compile every kernel again for those.
        frames = standardised(track.decode(stored), self.fit.scaling.get(track.name))
        return frames if frames.flags.writeable else frames.copy()


def fit_corpus_models(snapshot: Snapshot, embeddings: Mapping[str, Embedding]) -> CorpusFit:
    """Fit the scaling and the embeddings. The same sources always give the same fit."""
    lengths = snapshot.commit.catalogue.lengths
    dims = max(snapshot.commit.state.dims.values(), default=1)
    sample = choose_chunks(lengths, snapshot.features.chunk_frames, dims)
    contents = [snapshot.entry(id).content for id in sample[:, 0].tolist()]
    identity = hashlib.sha256(encoding.encode([contents, sample])).hexdigest()[:16]
    fit = CorpusFit(identity, int(lengths.sum()), sample, {}, {})
    if not lengths.any():
        return fit._replace(models={name: {} for name in embeddings})
    tracks = [track for track in tracks_of(snapshot.features) if track.standardised]
    unscaled = {track: np.concatenate(list(snapshot.sampled(track, fit))) for track in tracks}
    fit = fit._replace(
        scaling={track.name: scaling_of(track.decode(each)) for track, each in unscaled.items()}
    )
    roles = {embedding.reads for embedding in embeddings.values() if embedding.fitted}
    samples = {role: FittedFrames(snapshot, fit).sample(role) for role in roles}
    models = {name: each.fit(samples[each.reads]) if each.fitted else {} for name, each in embeddings.items()}
    return fit._replace(models=models)


def choose_chunks(lengths: Ints, size: int, dims: int) -> Ints:
    """Draw a seeded sample of (id, chunk) rows from sources whose `lengths` are indexed by id."""
    counts = -(-lengths // size)
    ends = counts.cumsum()
    wanted = min(ends[-1], SAMPLE_CHUNKS, _SAMPLE_VALUES // (size * dims))
    chosen = np.sort(np.random.default_rng(0).choice(ends[-1], wanted, replace=False))
    ids = np.searchsorted(ends, chosen, side="right")
    return np.column_stack([ids, chosen - (ends - counts)[ids]]).astype(np.uint32)


def standardised(frames: Frames, scaling: Floats | None) -> Frames:
    return frames if scaling is None else np.asarray((frames - scaling[0]) / scaling[1])


def scaling_of(frames: Frames) -> Floats:
    """Return a row of means and a row of standard deviations, in the type of the frames."""
    return mean_and_deviation(frames).astype(frames.dtype)
