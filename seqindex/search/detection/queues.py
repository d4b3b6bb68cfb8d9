"""The order in which the offsets for a piece are aligned, and when enough of them have been."""

from collections.abc import Iterable, Sequence
from itertools import chain
from math import inf

from seqindex.search.detection.candidates import CandidateList, Offset
from seqindex.search.detection.chaining import Chain, LocalMatch
from seqindex.search.detection.pieces import Piece

SAME_FRAMES = 4
"""Offsets this close lead to the same alignment."""
_FIRST_BATCH = 12
_CLEAR_COSINE = 0.8  # No other pitch can do much better than this.


class Visited:
    """The offsets that need no further attention."""

    def __init__(self, piece: Piece) -> None:
        self._piece, self._rows = piece, piece.rows
        self._tried: set[tuple[int, int, int]] = set()
        self._matched: dict[tuple[int, int, int], float] = {}

    def admit(self, variant: int, source: int, offset: int) -> bool:
        """Tell whether an offset is still worth trying. From here on it counts as tried."""
        if (key := (variant, source, offset // SAME_FRAMES)) in self._tried:
            return False
        self._tried.add(key)
        return not self.is_matched(variant, source, offset)

    def is_matched(self, variant: int, source: int, offset: int) -> bool:
        for cell in range(offset // self._rows - 1, offset // self._rows + 2):
            if abs(self._matched.get((variant, source, cell), inf) - offset) < 0.75 * self._rows:
                return True
        return False

    def suppress(self, matches: Iterable[LocalMatch]) -> None:
        """Rule out the offsets around a match of most of the piece, which could only match it again."""
        for match in matches:
            if len(match.path) > 0.6 * self._piece.frames:
                self.suppress_around(match, every_variant=match.cosine >= _CLEAR_COSINE)

    def suppress_around(self, match: LocalMatch, *, every_variant: bool) -> None:
        offset = self._piece.offset(*match.middle)
        for variant in range(len(self._piece.pitches)) if every_variant else [match.variant]:
            self._matched[variant, match.source, int(offset // self._rows)] = offset


class CandidateQueue:
    """A list of candidates that is being worked through, a batch at a time."""

    def __init__(
        self, piece: Piece, candidates: CandidateList, following: Sequence[Chain], visited: Visited
    ) -> None:
        """The offsets at which the chains that are being followed should go on come first."""
        self.variant, offsets, depth, promising = candidates
        expected = [expected_offset(piece, each) for each in following if each.best.variant == self.variant]
        self._offsets, self._visited = chain(expected, offsets), visited
        self._depth, self._promising = len(expected) + depth, len(expected) + promising
        self._batch_size = len(expected) + _FIRST_BATCH

    def take(self) -> list[Offset]:
        """Return the next `depth` new offsets, and then the promising ones up to the size of a batch."""
        batch: list[Offset] = []
        while len(batch) < self._depth or (self._promising > 0 and len(batch) < self._batch_size):
            if (offset := next(self._offsets, None)) is None:
                break
            self._promising -= 1
            if self._visited.admit(self.variant, *offset):
                batch.append(offset)
        return batch

    def report(self, tried: int, matched: int) -> None:
        """If most of a batch matched, try more whatever their votes. If none of it did, stop."""
        self._depth = 2 * matched if 2 * matched > max(tried, 2) else 0
        self._batch_size = max(2 * matched, _FIRST_BATCH) if matched else 0


def expected_offset(piece: Piece, following: Chain) -> Offset:
    middle = piece.start_frame + piece.frames // 2
    return following.source, round(piece.offset(middle, following.expected_frame(middle)))
