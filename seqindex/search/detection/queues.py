"""The order in which a search tries the places for a piece, and when it has tried enough."""

from collections.abc import Iterable, Sequence
from itertools import chain
from math import inf

from seqindex.search.detection.chaining import Chain, LocalMatch
from seqindex.search.detection.pieces import CandidateList, Offset, Piece

SAME_FRAMES = 4
"""Places this close lead to the same alignment."""
_FIRST_BATCH = 12
_CLEAR_COSINE = 0.8  # No other pitch can do much better than this.


class Visited:
    """The places that need no further look."""

    def __init__(self, piece: Piece) -> None:
        self._start_frame, self._frames = piece.start_frame, piece.frames
        self._tried: set[tuple[int, int, int]] = set()
        self._settled: dict[tuple[int, int, int], float] = {}
        self._pitches = range(len(piece.pitch_variants))

    def admit(self, pitch: int, source: int, offset: int) -> bool:
        """Whether a place is still worth trying. From here on it counts as tried."""
        if (key := (pitch, source, offset // SAME_FRAMES)) in self._tried:
            return False
        self._tried.add(key)
        for cell in range(offset // self._frames - 1, offset // self._frames + 2):
            if abs(self._settled.get((pitch, source, cell), inf) - offset) < 0.75 * self._frames:
                return False
        return True

    def suppress(self, matches: Iterable[LocalMatch]) -> None:
        """A match of most of the piece settles its surroundings, where it could only be matched again."""
        for run in matches:
            if len(run.path) > 0.6 * self._frames:
                offset = run.offset + self._start_frame
                for pitch in self._pitches if run.cosine >= _CLEAR_COSINE else [run.pitch]:
                    self._settled[pitch, run.source, int(offset // self._frames)] = offset


class CandidateQueue:
    """A shortlist that is being worked through, a batch at a time."""

    def __init__(
        self, piece: Piece, shortlist: CandidateList, following: Sequence[Chain], visited: Visited
    ) -> None:
        """The places where the chains that are being followed should go on come first."""
        self.pitch, places, depth, promising = shortlist
        expected = [_expected(piece, each) for each in following if each.best.pitch == self.pitch]
        self._places, self._visited = chain(expected, places), visited
        self._depth, self._promising = len(expected) + depth, len(expected) + promising
        self._most = len(expected) + _FIRST_BATCH

    def take(self) -> list[Offset]:
        """The next `depth` new places, and beyond those the promising ones, up to the size of a batch."""
        batch: list[Offset] = []
        while len(batch) < self._depth or (self._promising > 0 and len(batch) < self._most):
            if (place := next(self._places, None)) is None:
                break
            self._promising -= 1
            if self._visited.admit(self.pitch, *place):
                batch.append(place)
        return batch

    def report(self, tried: int, matched: int) -> None:
        """Where most places match, others are tried whatever their votes. Where none does, none are."""
        self._depth = 2 * matched if 2 * matched > max(tried, 2) else 0
        self._most = max(2 * matched, _FIRST_BATCH) if matched else 0


def _expected(piece: Piece, following: Chain) -> Offset:
    middle = piece.frames // 2
    return following.source, round(following.expected_frame(piece.start_frame + middle)) - middle
