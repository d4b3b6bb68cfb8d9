"""What the core asks of a feature set. Plugins implement the smaller contract in `extractor.py`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import SAMPLE_RATE, Frames, Model, Samples

Role: TypeAlias = Literal["alignment", "timbre", "peaks"]
"""What frames are for: telling when something happens, what it sounds like, or which partials it has.

Every feature set has the first two. Only the default one has peaks, which are not for rerankers.
"""

DEFAULT_RERANKERS: Mapping[str, str] = MappingProxyType({"find": "dtw", "similar": "texture"})


@dataclass(frozen=True, kw_only=True)
class Track:
    """One kind of frame, and how it is stored."""

    name: str
    dtype: str
    step: float = 1.0
    """The value of one unit, for a signed integer `dtype`."""
    standardised: bool = False
    """Whether searches see each dimension scaled to mean 0 and variance 1 over the corpus."""
    optional_dims: int = 0
    """The width of a track that sources from format 1 lack. It has no part in telling what a source is."""

    def encode(self, frames: Frames) -> NDArray[Any]:
        if np.dtype(self.dtype).kind != "i":
            return np.ascontiguousarray(frames, self.dtype)
        limit = np.iinfo(self.dtype).max
        return np.ascontiguousarray(np.rint(frames * (1 / self.step)).clip(-limit, limit), self.dtype)

    def decode(self, stored: NDArray[Any]) -> Frames:
        return stored if stored.dtype.kind != "i" else np.multiply(stored, self.step, dtype=np.float32)


class Features:
    """A feature set declares here what it has, so that no other code needs to know it by name."""

    name: str
    version = 1
    options: Mapping[str, Any] = MappingProxyType({})
    weights: Model = MappingProxyType({})
    """The trained weights, of which each index keeps its own copy."""
    chunk_frames: int
    tracks: Mapping[Role, Track]
    """The tracks share one frame rate. A set with a single track gives it both roles."""
    embeddings: Sequence[str]
    """The kinds of vector that the prefilter keeps. `seqindex.prefilter.registry` lists them."""
    is_audio = False
    has_timbre = False
    """Whether the timbre track is laid out as in `seqindex.features.default.timbre`."""
    detects_copies = False
    """Whether `find` can give a confidence, which `monitor` and `repeats` need too."""

    @property
    def default_rerankers(self) -> Mapping[str, str]:
        """The rerankers of "find" and "similar". That of "find" must locate spans."""
        return DEFAULT_RERANKERS

    @classmethod
    def shipped_weights(cls) -> Model:
        """Return the weights for a new index. A set that has any takes them as its one argument."""
        return {}

    @property
    def label(self) -> str:
        """The name, options and version, which are equal for sets whose frames can be compared."""
        options = ",".join(f"{key}={value}" for key, value in sorted(self.options.items()))
        version = f" (version {self.version})" if self.version != 1 else ""
        return repr(f"{self.name}:{options}" if options else self.name) + version


class AudioFeatures(Features):
    """Features computed from sound."""

    is_audio = True
    hop_samples: int
    margin_frames: int
    """A frame depends on no sample further away than this, so audio can be analysed in blocks."""

    @property
    def rate(self) -> float:
        return SAMPLE_RATE / self.hop_samples

    def analyse(self, samples: Samples) -> dict[str, Frames]:
        """Return frames by track name: one for each started hop, centred on that hop."""
        raise NotImplementedError
