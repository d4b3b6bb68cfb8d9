"""What every set of features provides."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import SAMPLE_RATE, Frames, Samples

Role: TypeAlias = Literal["alignment", "timbre"]
"""What frames are for: telling when something happens, or telling what it sounds like."""


@dataclass(frozen=True, kw_only=True)
class Track:
    """One kind of frame, and how it is stored."""

    name: str
    dtype: str
    step: float = 1.0
    """The value of one unit, for an integer `dtype`."""
    standardised: bool = False
    """Whether searches see each dimension scaled to mean 0 and variance 1 over the corpus."""

    def encode(self, frames: Frames) -> NDArray[Any]:
        if np.dtype(self.dtype).kind == "f":
            return np.ascontiguousarray(frames, self.dtype)
        most = np.iinfo(self.dtype).max
        return np.ascontiguousarray(np.rint(frames * (1 / self.step)).clip(-most, most), self.dtype)

    def decode(self, stored: NDArray[Any]) -> Frames:
        return stored if stored.dtype.kind == "f" else np.multiply(stored, self.step, dtype=np.float32)


class Features:
    """The tracks of an index. They share one frame rate, so a span means the same in each."""

    name: str
    chunk_frames: int
    tracks: Mapping[Role, Track]
    """A set with a single track gives it both roles."""
    default_rerankers: Mapping[str, str] = MappingProxyType({"find": "dtw", "similar": "texture"})
    """The reranker that each search uses unless the caller names another."""
    detects_copies = False
    """Whether `find` can give a confidence, which `monitor` and `repeats` need too."""


class AudioFeatures(Features):
    """Features computed from sound."""

    hop_samples: int
    margin_frames: int
    """A frame depends on no sample further away than this, so audio can be analysed in blocks."""

    @property
    def rate(self) -> float:
        return SAMPLE_RATE / self.hop_samples

    def analyse(self, samples: Samples) -> dict[str, Frames]:
        """Frames by track name: one for each started hop, centred on that hop."""
        raise NotImplementedError
