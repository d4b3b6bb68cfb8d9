"""Feature histograms: section 3.3 of Helén and Lahti, "Query by Example Methods for Audio Signals"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from seqindex import UsageError
from seqindex.descriptors.codebook import histograms, train_codebook
from seqindex.descriptors.scaling import fit_scaling, scaled
from seqindex.descriptors.silence import informative
from seqindex.plugin import Candidate, Context, Floats, Frames, Model, Reranker, Role, Scorer

Measure: TypeAlias = Literal["l1", "l2", "linf", "kl"]

_MAX_LEVELS = 1024
_PAIRS = 4096
_UNSEEN = 0.05  # The share spread evenly over the levels, since an empty one would make "kl" infinite.


@dataclass(frozen=True, kw_only=True)
class Histogram(Reranker):
    """The distance between histograms of frames over an LBG codebook (Helén and Lahti).

    Sounds are similar up to `c` deviations below the mean distance of pairs in the corpus. The paper's
    equation 1 prints a plus, which with its c = 1.2 would accept about nine pairs in ten.
    """

    levels: int = 8
    distance: Measure = "l1"
    c: float = 1.2

    reads: ClassVar[Role] = "timbre"
    version: ClassVar[int | str] = 1
    prefilter: ClassVar[str] = "both"

    def __post_init__(self) -> None:
        if not 2 <= self.levels <= _MAX_LEVELS:
            raise UsageError(f"histogram's levels is {self.levels}; expected 2 to {_MAX_LEVELS}")

    @property
    def model_key(self) -> str:
        return f"histogram(levels={self.levels}, distance={self.distance})"

    def fit_corpus(self, sample: Sequence[Frames], context: Context) -> Model:
        scaling = fit_scaling(sample, context.has_timbre, context.labels)
        chunks = scaled(informative(sample, context.has_timbre)[0], context.has_timbre, scaling)
        codebook = train_codebook(np.concatenate(chunks), self.levels)
        shares = histograms(chunks, codebook)
        random = np.random.default_rng(0)
        ones = random.integers(len(shares), size=_PAIRS)
        others = (ones + random.integers(1, max(len(shares), 2), size=_PAIRS)) % len(shares)
        pairs = _distances(shares[ones], shares[others], self.distance)
        return {**scaling, "codebook": codebook, "pairs": np.array([pairs.mean(), pairs.std()])}

    def prepare(self, query: Frames, context: Context) -> Scorer:
        return _Scorer(self, _histograms([query], context), context)


@dataclass(frozen=True)
class _Scorer(Scorer):
    options: Histogram
    example: Floats
    context: Context

    def score(self, candidates: Sequence[Candidate], limit: float) -> Floats:
        shares = _histograms([candidate.frames for candidate in candidates], self.context)
        return _distances(self.example, shares, self.options.distance)

    def threshold(self) -> float:
        mean, deviation = self.context.model["pairs"]
        return max(float(mean - self.options.c * deviation), 0.0)


def _histograms(spans: Sequence[Frames], context: Context) -> Floats:
    return histograms(scaled(spans, context.has_timbre, context.model), context.model["codebook"])


def _distances(ones: Floats, others: Floats, measure: Measure) -> Floats:
    """Compare row by row. "kl" is the mean of the divergences in the two directions."""
    if measure == "kl":
        ones, others = ((1 - _UNSEEN) * shares + _UNSEEN / shares.shape[1] for shares in (ones, others))
        return np.asarray(((ones - others) * np.log(ones / others)).sum(1) / 2)
    return np.asarray(np.linalg.norm(ones - others, {"l1": 1, "l2": 2, "linf": np.inf}[measure], axis=1))
