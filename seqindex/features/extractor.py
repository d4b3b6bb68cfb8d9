"""The contract of a feature extractor, which turns samples into frames."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from seqindex.base.types import Frames, Samples
from seqindex.features.base import DEFAULT_RERANKERS, Track


@dataclass(frozen=True, kw_only=True)
class Extractor(ABC):
    """Subclass this as a frozen dataclass. Its fields are the options, which the index records.

    A field that does not change the frames, such as a device, is declared with `compare=False` and is not
    recorded. Where an attribute below depends on the options, make it a property.
    """

    name: ClassVar[str]
    """The name that the index records. It is also the name of the entry point, if there is one."""
    version: ClassVar[int] = 1
    """Raise this whenever the frames change, so that old and new frames are never compared."""
    hop_samples: ClassVar[int]
    """The samples from one frame to the next."""
    margin_frames: ClassVar[int]
    """A frame depends on no sample further away than this. Blocks of audio overlap by as much."""
    chunk_frames: ClassVar[int] = 250
    """Frames are stored, cut into blocks and compared by `similar` in chunks of this many."""
    track: ClassVar[Track] = Track(name="frames", dtype="float32")
    """How the frames are stored, and whether they are standardised over the corpus."""
    embeddings: ClassVar[Sequence[str]] = ("paa", "shapes", "summaries", "histograms")
    """The kinds of vector that the prefilter keeps."""
    default_rerankers: ClassVar[Mapping[str, str]] = DEFAULT_RERANKERS
    """The rerankers of "find" and "similar", as `NAME[:KEY=VALUE,...]`."""

    @abstractmethod
    def extract(self, samples: Samples) -> Frames:
        """Return `(ceil(len(samples) / hop_samples), dims)` finite values, each frame centred on its hop.

        `samples` is mono float32 at 16 kHz, of any length from 1, and must not be written to. Several
        threads may call this at once.
        """
