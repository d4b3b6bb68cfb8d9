"""What the prefilter needs to know about one kind of vector."""

from collections.abc import Sequence
from typing import Protocol

from seqindex.base.types import Floats, Frames, Model
from seqindex.features.base import Role


class Embedding(Protocol):
    """Turns stored frames into vectors that Faiss compares by Euclidean distance."""

    @property
    def name(self) -> str: ...

    @property
    def reads(self) -> Role: ...

    @property
    def hop_frames(self) -> int | None:
        """Vector `i` of a source starts at frame `i * hop_frames`. With None, a source has one vector."""

    @property
    def span_frames(self) -> int | None:
        """How many frames a vector covers. Those near the end of a source cover what is left."""

    @property
    def fitted(self) -> bool:
        """Whether vectors depend on the corpus, and so are made again after each refit."""

    @property
    def coarse(self) -> bool:
        """Whether 2 bits a dimension are enough, as for evenly spread unit vectors that only cast votes."""

    def fit(self, sample: Sequence[Frames]) -> Model:
        """Learn from a sample of the corpus, which may be as small as one short chunk."""

    def embed(self, sequences: Sequence[Frames], model: Model) -> Floats:
        """Return `ceil(len(frames) / hop_frames)` float32 vectors for each sequence, or one without a hop."""
