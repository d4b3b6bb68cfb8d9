"""The pieces that a query is searched in, and the ways of proposing places for one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, TypeAlias

import numpy as np

from seqindex.base.streams import cut
from seqindex.base.types import Frames
from seqindex.reader import IndexReader
from seqindex.search.detection import candidates

_HISTOGRAM_CHUNKS = 64
_PROMISING = 0.35
"""About five places of a piece get this much support, and nine in ten of those that match do."""

Offset: TypeAlias = tuple[int, int]
"""A source, and its frame on which a piece starts."""


class Piece(NamedTuple):
    """A few seconds of a query."""

    start_frame: int
    pitch_variants: Frames
    """`(pitches, frames, dims)`."""

    @property
    def frames(self) -> int:
        return int(self.pitch_variants.shape[1])

    @property
    def end_frame(self) -> int:
        return self.start_frame + self.frames


def slack_frames(frames: int) -> int:
    """How far from its place a match of this length may lie. Any more, and a place could hold two airings."""
    return min(40, int(0.3 * frames) + 2)


def pieces(blocks: Iterable[Frames], piece_frames: int, hop_frames: int) -> Iterator[Piece]:
    """Cut blocks of `(frames, pitches, dims)` into pieces as they come. The last piece ends at the end."""
    spans = ((start, start + piece_frames) for start in count(0, hop_frames))
    before = None
    for start, frames in zip(count(0, hop_frames), cut(blocks, spans)):
        if (missing := piece_frames - len(frames)) and before is not None:
            if missing < hop_frames:
                frames = np.concatenate([before[hop_frames - missing : hop_frames], frames])
                yield Piece(start - missing, frames.swapaxes(0, 1).copy())
        elif len(frames):
            yield Piece(start, frames.swapaxes(0, 1).copy())
        if missing:
            return
        before = frames


class CandidateList(NamedTuple):
    """Places to align one pitch of a piece at, most likely first."""

    pitch: int
    places: Iterable[Offset]
    depth: int
    """How many to try in any case."""
    promising: int = 0
    """How many have so many votes that they are worth trying, for as long as some of them match."""


CandidateGenerator: TypeAlias = Callable[[IndexReader, Piece, Sequence[int], int], Sequence[CandidateList]]
"""It is given the pitches that are wanted, and the breadth: 1, and then more as the search widens."""


@dataclass(frozen=True, kw_only=True)
class WindowCandidates:
    """`hops` and `depths` have a value for each pitch that is to be tried."""

    hops: tuple[int, ...]
    depths: tuple[int, ...]
    nprobe_scale: float = 1

    def __call__(
        self, reader: IndexReader, piece: Piece, pitches: Sequence[int], k_scale: int
    ) -> list[CandidateList]:
        pitches = [pitch for pitch in pitches if pitch < len(self.hops)]
        pitch_variants = [(piece.pitch_variants[pitch], self.hops[pitch]) for pitch in pitches]
        found = candidates.by_windows(reader, pitch_variants, k_scale, self.nprobe_scale)
        return [
            CandidateList(
                pitch, places.pairs(), self.depths[pitch], int(np.count_nonzero(places.support >= _PROMISING))
            )
            for pitch, places in zip(pitches, found, strict=True)
        ]


@dataclass(frozen=True)
class HistogramCandidates:
    timbre: Frames
    """Of the whole query."""

    def __call__(
        self, reader: IndexReader, piece: Piece, pitches: Sequence[int], k_scale: int
    ) -> list[CandidateList]:
        timbre = self.timbre[piece.start_frame : piece.end_frame]
        places = candidates.by_histograms(
            reader, timbre, _HISTOGRAM_CHUNKS * k_scale, slack_frames(piece.frames)
        )
        return [CandidateList(pitch, places.pairs(), len(places.sources)) for pitch in pitches]


def by_all(*proposers: CandidateGenerator) -> CandidateGenerator:
    return lambda *arguments: [shortlist for propose in proposers for shortlist in propose(*arguments)]
