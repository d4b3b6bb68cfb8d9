"""From a scored candidate to a match."""

from typing import Any

import numpy as np

from seqindex.arrays import Frames
from seqindex.records import Match
from seqindex.reranking.contract import Candidate, Locator, Scorer


def whole_match(
    scorer: Scorer, name: Any, query_frames: int, frames: Frames, distance: float, *, paths: bool
) -> Match:
    """A match in frames: the whole candidate, or its best span if the scorer locates one."""
    start, end = 0, len(frames)
    if isinstance(scorer, Locator):
        hits = scorer.locate([Candidate(frames)], distance)
        best = hits.distances.argmin()
        start, end = int(hits.start_frames[best]), int(hits.end_frames[best])
    path = scorer.path(frames[start:end]) if paths else None
    times = None if path is None else path + np.array([0.0, start])
    return Match(name, start, end, 0, query_frames, distance, path=times)
