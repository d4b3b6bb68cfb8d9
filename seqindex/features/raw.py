"""`features="raw"`: the caller's own arrays."""

from collections.abc import Mapping

from seqindex.features.base import DEFAULT_RERANKERS, Features, Track

_FRAMES = Track(name="frames", dtype="float64")


class RawFeatures(Features):
    """Your own arrays of any dimensions, kept exactly as they were given."""

    name = "raw"
    chunk_frames = 256
    embeddings = ("paa", "whole", "shapes")

    def __init__(self) -> None:
        self.tracks = {"alignment": _FRAMES, "timbre": _FRAMES}

    @property
    def default_rerankers(self) -> Mapping[str, str]:
        return {**DEFAULT_RERANKERS, "similar": "dtw-whole"}
