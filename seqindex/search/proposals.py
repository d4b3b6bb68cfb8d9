"""The pieces that a query is searched in, and the ways of proposing places for one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from seqindex.archive import Archive
from seqindex.arrays import Frames
from seqindex.search import candidates

_HISTOGRAM_CHUNKS = 64


class Piece(NamedTuple):
    """A few seconds of a query."""

    start_frame: int
    versions: Frames
    """`(pitches, frames, dims)`."""

    @property
    def frames(self) -> int:
        return int(self.versions.shape[1])

    @property
    def end_frame(self) -> int:
        return self.start_frame + self.frames


def slack_frames(frames: int) -> int:
    """How far from its place a match of this length may lie. Any more, and a place could hold two airings."""
    return min(40, int(0.3 * frames) + 2)


def pieces(blocks: Iterable[Frames], piece_frames: int, hop_frames: int) -> Iterator[Piece]:
    """Cut blocks of `(frames, pitches, dims)` into pieces as they come. The last piece ends at the end."""
    held: list[Frames] = []
    held_from = start = given_to = 0
    for block in blocks:
        held = [np.concatenate([*held, block.swapaxes(0, 1)], axis=1)]
        while start + piece_frames <= held_from + held[0].shape[1]:
            held, held_from, given_to = [held[0][:, start - held_from :]], start, start + piece_frames
            yield Piece(start, held[0][:, :piece_frames].copy())
            start += hop_frames
    if held and (end := held_from + held[0].shape[1]) > given_to:
        yield Piece(max(end - piece_frames, 0), held[0][:, -piece_frames:].copy())


class Shortlist(NamedTuple):
    """Places to align one pitch of a piece at, most likely first."""

    pitch: int
    places: Iterable[tuple[int, int]]
    depth: int | None
    """How many to try before giving up. None when these are all the places that there are."""


Propose: TypeAlias = Callable[[Archive, Piece, int], Sequence[Shortlist]]
"""The number is the breadth: 1, and then more for as long as the search widens."""


@dataclass(frozen=True, kw_only=True)
class ByWindows:
    """`hops` and `depths` have a value for each pitch that is to be tried."""

    hops: tuple[int, ...]
    depths: tuple[int, ...]
    effort: float = 1

    def __call__(self, archive: Archive, piece: Piece, breadth: int) -> Sequence[Shortlist]:
        found = candidates.by_windows(
            archive, list(piece.versions[: len(self.hops)]), self.hops, breadth, self.effort
        )
        return [Shortlist(pitch, places.pairs(), self.depths[pitch]) for pitch, places in enumerate(found)]


@dataclass(frozen=True)
class ByHistograms:
    timbre: Frames
    """Of the whole query."""

    def __call__(self, archive: Archive, piece: Piece, breadth: int) -> Sequence[Shortlist]:
        timbre = self.timbre[piece.start_frame : piece.end_frame]
        places = candidates.by_histograms(
            archive, timbre, _HISTOGRAM_CHUNKS * breadth, slack_frames(piece.frames)
        )
        return [Shortlist(pitch, places.pairs(), len(places.sources)) for pitch in range(len(piece.versions))]


def by_all(*proposers: Propose) -> Propose:
    return lambda *arguments: [shortlist for propose in proposers for shortlist in propose(*arguments)]


def everywhere(archive: Archive, piece: Piece, breadth: int) -> Sequence[Shortlist]:
    """A full scan: every offset at which the piece overlaps a source."""

    def places() -> Iterator[tuple[int, int]]:
        for source, length in zip(archive.ids.tolist(), archive.lengths.tolist(), strict=True):
            stride = slack_frames(min(piece.frames, length))
            for offset in range(stride - piece.frames, length, stride):
                yield source, offset

    return [Shortlist(pitch, places(), None) for pitch in range(len(piece.versions))]
