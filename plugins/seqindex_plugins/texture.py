"""The default reranker of `similar`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from seqindex.descriptors.linear import unit
from seqindex.descriptors.silence import informative
from seqindex.descriptors.texture_embedding import embed, fit_embedding
from seqindex.plugin import Candidate, Context, Floats, Frames, Model, Reranker, Role, Scorer

_SIMILAR = 0.48
_LANDMARKS = 1024
_NEIGHBOURS = 7
_LANDMARKS_PER_NEIGHBOUR = 24  # A small corpus has few sounds of a kind, and so gets fewer neighbours.
_MIN_COSINE = 0.65
"""A landmark that is less alike than this is another kind of sound, however few are nearer."""
_OWN_SHARE = 0.4
_MIN_RADIUS, _USUAL_RADIUS, _MAX_RADIUS = 0.2, 0.3, 0.6


@dataclass(frozen=True, kw_only=True)
class Texture(Reranker):
    """Sounds like this: statistics of spectrum, tonality and rhythm, compared among their neighbours.

    The distance is 0 for the same sound, and about 1 for two unrelated ones. Sounds are similar up to 0.48.
    """

    reads: ClassVar[Role] = "timbre"
    prefilter: ClassVar[str] = "embeddings"
    version: ClassVar[int | str] = 2

    def fit_corpus(self, sample: Sequence[Frames], context: Context) -> Model:
        """Keep the vectors of the sample as landmarks, which show where the corpus has clusters."""
        model = fit_embedding(sample, context.has_timbre, context.labels)
        sample, _ = informative(sample, context.has_timbre, context.labels)
        picks = np.random.default_rng(0).permutation(len(sample))[:_LANDMARKS]
        landmarks = embed([sample[pick] for pick in picks], context.has_timbre, model)
        landmarks = landmarks[np.unique(landmarks.round(4), axis=0, return_index=True)[1]]
        means = _neighbourhoods(landmarks, landmarks, landmarks).means
        return {**model, "landmarks": landmarks, "means": means}

    def prepare(self, query: Frames, context: Context) -> Scorer:
        return _Scorer(query, context)


class _Neighbourhoods(NamedTuple):
    means: Floats
    """A unit vector for the cluster around each point, or the point itself if there is none."""
    radii: Floats
    """The mean cosine distance from each point to its nearest landmarks."""


class _Scorer(Scorer):
    """The corpus corrects the cosine distance between two vectors in two ways.

    Two takes of one kind may differ and yet lie in one cluster, so the means of their neighbourhoods
    count too. And where the corpus is dense, something is always near by chance, so distances are
    scaled by the radii of the neighbourhoods.
    """

    def __init__(self, query: Frames, context: Context) -> None:
        self._context = context
        [self._point], [scale] = self._points_and_scales([query])
        # A query is far from every landmark when the sample has missed its kind. That must not widen the
        # threshold, so its scale then cancels that of candidates like it.
        self._scale = max(scale, 1 / scale)

    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        points, scales = self._points_and_scales([candidate.frames for candidate in candidates])
        distances: Floats = np.maximum(1 - points @ self._point, 0) * scales * self._scale
        return distances

    def threshold(self) -> float:
        return _SIMILAR

    def _points_and_scales(self, spans: Sequence[Frames]) -> tuple[Floats, Floats]:
        model = self._context.model
        vectors = embed(spans, self._context.has_timbre, model)
        means, radii = _neighbourhoods(vectors, model["landmarks"], model["means"])
        points = np.hstack([vectors * _OWN_SHARE**0.5, means * (1 - _OWN_SHARE) ** 0.5])
        return points, np.sqrt(_USUAL_RADIUS / radii.clip(_MIN_RADIUS, _MAX_RADIUS))


def _neighbourhoods(points: Floats, landmarks: Floats, values: Floats) -> _Neighbourhoods:
    """Average `values` over each point's nearest landmarks, with weights that fade to 0 at the next one."""
    count = min(_NEIGHBOURS, len(landmarks) // _LANDMARKS_PER_NEIGHBOUR + 1)
    if count == 1:
        return _Neighbourhoods(points, np.full(len(points), _USUAL_RADIUS))
    cosines = points @ landmarks.T
    nearest = np.sort(np.partition(cosines, -count - 1)[:, -count - 1 :])
    weights = np.sqrt(np.maximum(cosines - np.maximum(nearest[:, :1], _MIN_COSINE), 0))
    # The radius leaves out the nearest landmark, which may be the point itself.
    return _Neighbourhoods(unit(weights @ values + 0.1 * points), 1 - nearest[:, :-1].mean(1))
