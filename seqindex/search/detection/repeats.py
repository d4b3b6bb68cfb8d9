"""`repeats`: the archive is its own query.

Sources are searched for in order. What a few searches have found is blanked out of later queries, so that
sound which occurs n times is not searched for n times.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from numbers import Real
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from seqindex.base.limits import SHORTEST_SECONDS
from seqindex.base.types import Floats, Frames, Ints
from seqindex.errors import UsageError
from seqindex.features.default import FRAME_RATE
from seqindex.features.default.evidence import audible_mask, evidence_of
from seqindex.reader import IndexReader
from seqindex.results import Occurrence, Repeat
from seqindex.search.detection.candidates import CandidateGenerator, CandidateList, WindowCandidates
from seqindex.search.detection.chaining import Chain, ChainTracker, non_max_suppression, overlap
from seqindex.search.detection.confidence import multiple_testing_penalty, stream_penalty
from seqindex.search.detection.pieces import Piece
from seqindex.search.detection.repeat_groups import Link, RepeatSpan, groups_of, merged
from seqindex.search.detection.verification import Search, warped_matches

_BY_WINDOWS = WindowCandidates(hops=(5,), depths=(4,))
_PIECE_FRAMES, _HOP_FRAMES, _BLOCK_FRAMES = 150, 100, 5000
_SLACK_FRAMES = 5  # A match may come out this much shorter than the sound is.
_SEARCHES = 3  # More than one, because the first airing may be a poor copy.
_DIFFERENT_EVIDENCE = -1.5
_WHOLE_SHARE = 0.9
_DEFAULT_SECONDS = 3

Admit = Callable[[Piece, int, int], bool]
"""Whether to align a piece with this source at this offset."""


def repeats(reader: IndexReader, *, min_seconds: float | None, whole: bool) -> list[Repeat]:
    """The most aired first, and then the longest."""
    if min_seconds is None:
        min_seconds = 0 if whole else _DEFAULT_SECONDS
    if not (isinstance(min_seconds, Real) and float(min_seconds) >= 0):
        raise UsageError(f"min_seconds is {min_seconds!r}; expected a number from 0 up")
    min_frames = max(min_seconds, SHORTEST_SECONDS) * FRAME_RATE - _SLACK_FRAMES
    found = []
    for group in merged((_duplicates if whole else _repeated)(reader, min_frames)):
        occurrences = tuple(_occurrence(reader, span) for span in sorted(group))
        found.append(Repeat(float(np.median([each.end - each.start for each in occurrences])), occurrences))
    return sorted(found, key=lambda repeat: (-len(repeat.occurrences), -repeat.length))


def _repeated(reader: IndexReader, min_frames: float) -> Iterator[list[RepeatSpan]]:
    times_found: dict[int, NDArray[np.uint8]] = {}
    for source in reader.ids.tolist():
        chains = _scan(reader, source, times_found, min_frames)
        links = (link for chain in chains for link in _links(reader, source, chain))
        yield from groups_of(source, links, min_frames)
        times_found.pop(source, None)


def _scan(
    reader: IndexReader, source: int, times_found: dict[int, NDArray[np.uint8]], min_frames: float
) -> list[Chain]:
    """Where else the parts of one source occur. `times_found` counts the searches that met each frame."""

    def counts(source: int) -> NDArray[np.uint8]:
        if source not in times_found:
            times_found[source] = np.zeros(reader.length(source), np.uint8)
        return times_found[source]

    def elsewhere(piece: Piece, other: int, offset: int) -> bool:
        return other != source or abs(offset - piece.start_frame) > min_frames

    search, tracker = (
        Search(reader, stream_penalty(reader.total_frames)),
        ChainTracker(),
    )
    chains, searched_to = list[Chain](), 0
    for piece in _pieces(reader, source):
        piece.variants[0, counts(source)[piece.start_frame : piece.end_frame] >= _SEARCHES] = 0
        found = map(
            Chain, warped_matches(_only(elsewhere), search, piece, tracker.following(piece.start_frame))
        )
        apart = (
            each for each in found if each.source != source or not overlap(each.query_span, each.source_span)
        )
        runs = [each.best for each in non_max_suppression(apart, attrgetter("source_span"))]
        chains += tracker.add(runs, piece.start_frame)
        for run in runs:
            if run.logit >= search.min_logit and len(
                new := run.path[max(searched_to - run.query_start, 0) :]
            ):
                frames = counts(run.source)[max(round(new[0]), 0) : round(new[-1]) + 1]
                frames += frames < _SEARCHES
        searched_to = piece.end_frame
    return [chain for chain in chains + tracker.open if chain.logit >= search.min_logit]


def _links(reader: IndexReader, source: int, chain: Chain) -> Iterator[Link]:
    """A chain passes over whatever lies between its runs. Cut it where the frames differ for a second."""
    (start, end), (rows, columns) = chain.query_span, chain.path().T
    path = np.interp(np.arange(start, end), rows, columns)
    evidence = np.concatenate(
        [
            _evidence(reader, source, start + first, chain.source, path[first : first + _BLOCK_FRAMES])
            for first in range(0, len(path), _BLOCK_FRAMES)
        ]
    )
    total = np.concatenate([[0], evidence.cumsum(dtype=np.float64)])
    second = round(FRAME_RATE)
    differs = np.flatnonzero(total[second:] - total[:-second] < _DIFFERENT_EVIDENCE) + second // 2
    for first, last in pairwise([0, *differs.tolist(), len(path)]):
        if last - first > second // 2:
            first += int(total[first:last].argmin()) if first else 0
            last = first + int(total[first : last + 1].argmax()) if last < len(path) else last
            yield Link(start + first, chain.source, path[first:last])


def _evidence(reader: IndexReader, source: int, start: int, other: int, path: Floats) -> Floats:
    columns = np.rint(path).astype(int).clip(0, reader.length(other) - 1)
    theirs = reader.frames("alignment", other, int(columns[0]), int(columns[-1]) + 1)[columns - columns[0]]
    return evidence_of(reader.frames("alignment", source, start, start + len(path)), theirs)


def _duplicates(reader: IndexReader, min_frames: float) -> Iterator[list[RepeatSpan]]:
    grouped: set[int] = set()
    for source, length in zip(reader.ids.tolist(), reader.lengths.tolist(), strict=True):
        if source not in grouped and length >= min_frames and (twins := _twins(reader, source)):
            grouped |= twins
            yield [RepeatSpan(each, 0, reader.length(each)) for each in [source, *twins]]


def _twins(reader: IndexReader, source: int) -> set[int]:
    length = reader.length(source)
    spare = (1 - _WHOLE_SHARE) * length + _SLACK_FRAMES

    def alike(piece: Piece, other: int, offset: int) -> bool:
        return (
            other != source
            and max(abs(reader.length(other) - length), abs(offset - piece.start_frame)) <= spare
        )

    search = Search(reader, multiple_testing_penalty(reader.total_frames, 1))
    tracker, heard, reached, missed = ChainTracker(np.inf), 0, 0, dict[Chain, int]()
    for piece in _pieces(reader, source):
        tracker.add(
            warped_matches(_only(alike), search, piece, tracker.following(piece.start_frame)),
            piece.start_frame,
        )
        new = reached + np.flatnonzero(audible_mask(piece.variants[0, reached - piece.start_frame :]))
        missed = {chain: missed.get(chain, heard) + _unmatched(chain, new) for chain in tracker.open}
        tracker.open = [chain for chain in tracker.open if missed[chain] <= spare]
        heard, reached = heard + len(new), piece.end_frame
        if heard > spare and not tracker.open:
            break  # Too much has gone by for any source to be a twin.
    confident = (chain for chain in tracker.open if chain.logit >= search.min_logit)
    return {chain.source for chain in confident if _unplayed(reader, chain) <= spare}


def _unmatched(chain: Chain, frames: Ints) -> int:
    """How many of these latest query frames lie outside the chain's last run."""
    last = chain.runs[-1]
    return int(np.count_nonzero((frames < last.query_start) | (frames >= last.query_end)))


def _unplayed(reader: IndexReader, chain: Chain) -> int:
    """How many audible frames of the chain's source none of its runs covers."""
    left = np.concatenate([audible_mask(block) for block in _blocks(reader, chain.source)])
    for run in chain.runs:
        left[max(round(run.path[0]), 0) : round(run.path[-1]) + 1] = False
    return int(np.count_nonzero(left))


def _only(admit: Admit) -> CandidateGenerator:
    def propose(
        reader: IndexReader, piece: Piece, pitches: Sequence[int], k_scale: int
    ) -> list[CandidateList]:
        [shortlist] = _BY_WINDOWS(reader, piece, pitches, k_scale)
        return [shortlist._replace(offsets=(place for place in shortlist.offsets if admit(piece, *place)))]

    return propose


def _pieces(reader: IndexReader, source: int) -> Iterator[Piece]:
    last = max(reader.length(source) - _PIECE_FRAMES, 0)
    for start in [*range(0, last, _HOP_FRAMES), last]:
        frames = reader.frames("alignment", source, start, start + _PIECE_FRAMES)
        yield Piece(start, start + len(frames), frames[None], pitches=(1.0,))


def _blocks(reader: IndexReader, source: int) -> Iterator[Frames]:
    for start in range(0, reader.length(source), _BLOCK_FRAMES):
        yield reader.frames("alignment", source, start, start + _BLOCK_FRAMES)


def _occurrence(reader: IndexReader, span: RepeatSpan) -> Occurrence:
    source = reader.source(span.source)
    return Occurrence(
        source.name, max(span.start / FRAME_RATE, 0.0), min(span.end / FRAME_RATE, source.duration)
    )
