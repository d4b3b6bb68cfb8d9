"""Searching for a piece of a query at pitches and tempos far from the source's.

A few windows of every combination go to Faiss at once. Where they agree on an offset, an alignment measures
the true pitch and tempo, and the piece is analysed again with both undone, and searched as any other.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from seqindex.base.types import Frames
from seqindex.features.default import DefaultFeatures
from seqindex.prefilter.window_embedding import Windows
from seqindex.reader import Neighbours
from seqindex.search.detection.candidates import Offset, WindowCandidates, audible_starts
from seqindex.search.detection.chaining import Chain, LocalMatch
from seqindex.search.detection.pieces import NEAR_PITCHES, Piece
from seqindex.search.detection.verification import Search, align_at, unique, warped_matches
from seqindex.search.detection.voting import vote

_FAR_PITCHES = tuple(1.085**side * 1.05 ** (side * step) for step in range(6) for side in (1, -1))
"""With the near ones, these reach six semitones either way."""
_TEMPOS = (1.0, 1.55, 1 / 1.55)
"""Each reaches about 25% either way."""
_COMBINATIONS = list(product(range(len(NEAR_PITCHES) + len(_FAR_PITCHES)), _TEMPOS))
_WINDOWS, _NEIGHBOURS, _VOTE_RADIUS_FRAMES = 6, 4, 16
_MIN_SUPPORT = 0.3
_MIN_EVIDENCE = 8.0  # An alignment at about the right pitch and tempo has far more than this.
_SAME_PITCH, _SAME_TEMPO = 0.01, 0.08
_AT_A_KNOWN_SHIFT = WindowCandidates(hops=(8,), depths=(0,))


class Shift(NamedTuple):
    pitch: float
    tempo: float

    def is_near(self, other: "Shift") -> bool:
        pitch, tempo = (abs(math.log(ours / theirs)) for ours, theirs in zip(self, other, strict=True))
        return pitch < _SAME_PITCH and tempo < _SAME_TEMPO


@dataclass(frozen=True)
class ShiftedMatches:
    probes: int
    """How many of the offsets that the windows propose are aligned. With 0, chains are only followed."""

    def __call__(self, search: Search, piece: Piece, following: Sequence[Chain]) -> list[LocalMatch]:
        features, matches = search.reader.features, list[LocalMatch]()
        assert isinstance(features, DefaultFeatures)
        leads: dict[Shift, list[Chain]] = defaultdict(list)
        for lead in [*following, *map(Chain, self._probe(search, piece, features))]:
            shift = Shift(lead.best.pitch, min(max(lead.tempo, 0.45), 2.2))
            leads[next((other for other in leads if shift.is_near(other)), shift)].append(lead)
        for shift, own in leads.items():
            matches += warped_matches(_AT_A_KNOWN_SHIFT, search, piece.shifted(features, *shift), own)
        return [match for match in unique(matches) if match.features is not None]

    def _probe(self, search: Search, piece: Piece, features: DefaultFeatures) -> Iterator[LocalMatch]:
        if not (self.probes and piece.sound):
            return
        pitches = NEAR_PITCHES + _FAR_PITCHES
        variants = [*piece.variants, *features.alignment_frames(piece.sound.samples, _FAR_PITCHES)]
        for variant, tempo, offset in self._proposed(search, variants):
            frames = _stretched(variants[variant], tempo)[None]
            rough = replace(piece, variants=frames, pitches=(pitches[variant],), tempo=tempo)
            if search.reader.has_peaks(offset[0]):
                yield from (
                    match for match in align_at(search, rough, 0, [offset]) if match.total >= _MIN_EVIDENCE
                )

    def _proposed(self, search: Search, variants: Sequence[Frames]) -> Iterator[tuple[int, float, Offset]]:
        windows = search.reader.embeddings[Windows.name]
        assert isinstance(windows, Windows)
        vectors, starts, owners = [], [], []
        for tempo in _TEMPOS:
            heard = audible_starts(_stretched(variants[0], tempo))
            chosen = heard[:: max(len(heard) // _WINDOWS | 1, 1)][: _WINDOWS + 1].copy()
            for variant in range(len(NEAR_PITCHES) if tempo == 1 else 0, len(variants)):
                vectors.append(windows.at(_stretched(variants[variant], tempo), chosen))
                starts.append(chosen)
                owners += [_COMBINATIONS.index((variant, tempo))] * len(chosen)
        if not owners:
            return
        sources, frames, distances = search.reader.neighbours(
            windows.name, np.concatenate(vectors), _NEIGHBOURS
        )
        # Each combination votes apart, as if it had sources of its own.
        present, numbers = np.unique(sources, return_inverse=True)
        apart = np.where(sources < 0, -1, numbers.reshape(sources.shape) * len(_COMBINATIONS) + np.c_[owners])
        found = vote(Neighbours(apart, frames, distances), np.concatenate(starts), _VOTE_RADIUS_FRAMES)
        for own, offset in found.part(
            0, min(self.probes, int(np.count_nonzero(found.support >= _MIN_SUPPORT)))
        ).pairs():
            number, combination = divmod(own, len(_COMBINATIONS))
            yield *_COMBINATIONS[combination], (int(present[number]), offset)


def _stretched(frames: Frames, tempo: float) -> Frames:
    """Repeat or drop frames, which is far cheaper than analysing again and good enough to propose with."""
    if tempo == 1:
        return frames
    return frames[((np.arange(max(int(len(frames) * tempo), 1)) + 0.5) / tempo).astype(np.int64)]
