"""`repeats`, in which the archive is its own query.

`seeds` proposes diagonals, `links` follows each to a pair of spans that are the same sound, `collecting`
turns a pair into every occurrence of it, and `grouping` decides which of those groups are items of their own.
"""

from itertools import pairwise
from numbers import Real

import numpy as np

from seqindex.errors import UsageError
from seqindex.features.default import FRAME_RATE
from seqindex.reader import IndexReader
from seqindex.results import Occurrence, Repeat
from seqindex.search.repeats.duplicates import duplicates
from seqindex.search.repeats.grouping import Group, groups
from seqindex.search.repeats.spans import Span
from seqindex.search.repeats.tracks import Tracks

_DEFAULT_SECONDS = 3
_SHORTEST_SECONDS = 0.8
_SLACK_FRAMES = 5  # A match may come out this much shorter than the sound is.


def repeats(reader: IndexReader, *, min_seconds: float | None, whole: bool, nested: bool) -> list[Repeat]:
    """Return the most aired first, and then the longest."""
    if min_seconds is None:
        min_seconds = 0 if whole else _DEFAULT_SECONDS
    if not (isinstance(min_seconds, Real) and float(min_seconds) >= 0):
        raise UsageError(f"min_seconds is {min_seconds!r}; expected a number from 0 up")
    tracks, min_frames = Tracks(reader), max(min_seconds, _SHORTEST_SECONDS) * FRAME_RATE - _SLACK_FRAMES
    found = []
    for group in map(Group, duplicates(tracks, min_frames)) if whole else groups(tracks, min_frames, nested):
        occurrences = tuple(_occurrence(reader, span) for span in _apart(group.spans))
        length = float(np.median([each.end - each.start for each in occurrences]))
        found.append(Repeat(length, occurrences, group.nested))
    return sorted(found, key=lambda repeat: (-len(repeat.occurrences), -repeat.length))


def _apart(spans: list[Span]) -> list[Span]:
    """Sort spans, and end each no later than the next begins."""
    spans = sorted(spans)
    return [
        *(
            one._replace(end=min(one.end, other.start)) if one.source == other.source else one
            for one, other in pairwise(spans)
        ),
        spans[-1],
    ]


def _occurrence(reader: IndexReader, span: Span) -> Occurrence:
    source = reader.source(span.source)
    return Occurrence(source.name, span.start / FRAME_RATE, min(span.end / FRAME_RATE, source.duration))
