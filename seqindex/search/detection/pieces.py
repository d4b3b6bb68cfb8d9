"""A query in the form in which it is searched, and its division into overlapping pieces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from seqindex.base.types import Frames, Samples
from seqindex.features.default import DefaultFeatures
from seqindex.features.default.peaks import Contrast, Peaks, query_spectrum

NEAR_PITCHES = (1.0, 1.04, 1 / 1.04)
"""Every query is tried as if it had been played at these pitches. Each reaches 2% either way."""

_FRAME_SAMPLES = DefaultFeatures.hop_samples


class Sound(NamedTuple):
    """What a query has beyond the frames that an index stores."""

    samples: Samples
    peaks: Peaks
    contrast: Contrast


@dataclass(frozen=True)
class Piece:
    """A span of a query."""

    start_frame: int
    end_frame: int
    variants: Frames
    """`(pitches, rows, dims)`: the alignment frames that the source would have, for each of `pitches`."""
    sound: Sound | None = None
    pitches: tuple[float, ...] = NEAR_PITCHES
    tempo: float = 1.0
    """The number of rows to each frame of the query."""

    @classmethod
    def of(cls, features: DefaultFeatures, samples: Samples, start_frame: int = 0) -> "Piece":
        variants = features.alignment_frames(samples, NEAR_PITCHES)
        return cls(
            start_frame, start_frame + variants.shape[1], variants, Sound(samples, *query_spectrum(samples))
        )

    @classmethod
    def joined(cls, pieces: Sequence["Piece"]) -> "Piece":
        """Join pieces that follow one another without overlapping."""
        if len(pieces) == 1:
            return pieces[0]
        variants = np.concatenate([piece.variants for piece in pieces], axis=1)
        columns = zip(*(piece.sound for piece in pieces if piece.sound), strict=True)
        return cls(
            pieces[0].start_frame, pieces[-1].end_frame, variants, Sound(*map(np.concatenate, columns))
        )

    @property
    def frames(self) -> int:
        return self.end_frame - self.start_frame

    @property
    def rows(self) -> int:
        return int(self.variants.shape[1])

    def part(self, start_frame: int, end_frame: int) -> "Piece":
        """Return a view of as much of that span as this piece has."""
        first, end = max(start_frame - self.start_frame, 0), min(end_frame, self.end_frame) - self.start_frame
        if end - first == self.frames:
            return self
        sound = self.sound and Sound(
            self.sound.samples[first * _FRAME_SAMPLES : end * _FRAME_SAMPLES],
            self.sound.peaks[first:end],
            self.sound.contrast[first:end],
        )
        return Piece(
            self.start_frame + first, self.start_frame + end, self.variants[:, first:end], sound, self.pitches
        )

    def parts(self, size_frames: int, hop_frames: int) -> list["Piece"]:
        """Cut this into pieces of one size. The last one ends at the end."""
        last = max(self.end_frame - size_frames, self.start_frame)
        starts = [*range(self.start_frame, last, hop_frames), last]
        return [self.part(start, start + size_frames) for start in starts]

    def shifted(self, features: DefaultFeatures, pitch: float, tempo: float) -> "Piece":
        """Analyse the sound again, undoing a change of pitch and tempo."""
        assert self.sound
        variants = features.alignment_frames(self.sound.samples, (pitch,), tempo)
        return replace(self, variants=variants, pitches=(pitch,), tempo=tempo)

    def offset(self, query_frame: float, source_frame: float) -> float:
        """Return the source's frame on which this piece starts, if those two frames correspond."""
        return source_frame - (query_frame - self.start_frame) * self.tempo


def analyse(features: DefaultFeatures, samples: Samples, block_frames: int = 2000) -> Piece:
    """Analyse a query of any length, a block at a time."""
    frames, margin = -(-len(samples) // _FRAME_SAMPLES), features.margin_frames
    blocks = []
    for start in range(0, frames, block_frames):
        first, end = max(start - margin, 0), start + block_frames + margin
        block = Piece.of(features, samples[first * _FRAME_SAMPLES : end * _FRAME_SAMPLES], first)
        blocks.append(block.part(start, start + block_frames))
    return Piece.joined(blocks)


def slack_frames(frames: int) -> int:
    """Return how far from its offset a match of this length may lie. With more, it could hold two airings."""
    return min(40, int(0.3 * frames) + 2)
