"""`features="raw"`: the caller's own arrays."""

from seqindex.features.base import Features, Track

_FRAMES = Track(name="frames", dtype="float64")


class RawFeatures(Features):
    """Frames of any dimensions, kept exactly as they were given."""

    def __init__(self) -> None:
        self.name = "raw"
        self.chunk_frames = 256
        self.default_rerankers = {"find": "dtw", "similar": "dtw-whole"}
        self.tracks = {"alignment": _FRAMES, "timbre": _FRAMES}
