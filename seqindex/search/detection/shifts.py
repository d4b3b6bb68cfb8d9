"""Searching for a piece of a query at pitches and tempos far from the source's.

A few windows of every combination go to Faiss at once. Where they agree on an offset, an alignment measures
the true pitch and tempo, and the piece is analysed again with both undone, and searched as any other.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np

from seqindex.base.types import Frames, Ints
from seqindex.features.default import DefaultFeatures
from seqindex.prefilter.window_embedding import SPAN_FRAMES, Windows
from seqindex.reader import Neighbours
from seqindex.search.detection.candidates import Offset, WindowCandidates, audible_starts
from seqindex.search.detection.chaining import Chain, LocalMatch
from seqindex.search.detection.pieces import NEAR_PITCHES, Piece
from seqindex.search.detection.verification import Search, align_at, unique, warped_matches
from seqindex.search.detection.voting import vote

_FAR_PITCHES = tuple(1.085**side * 1.05 ** (side * step) for step in range(6) for side in (1, -1))
"""With the near ones, these reach six semitones either way."""
_PITCHES = NEAR_PITCHES + _FAR_PITCHES
_PROBES = (
    *((0, tempo**side, 9) for tempo in (1.35, 1.6, 1.85) for side in (1, -1)),
    *((variant, 1.0, 7) for variant in range(len(NEAR_PITCHES), len(_PITCHES))),
    *((variant, _PITCHES[variant], 8) for variant in range(len(NEAR_PITCHES) + 2, len(_PITCHES))),
    *((variant, 1.6**side, 4) for variant in range(1, len(_PITCHES)) for side in (1, -1)),
)
"""Each is a variant, a tempo that reaches about 25% either way, and a number of windows.

The usual changes get the most: of the tempo alone, of the key alone, and of the speed, which moves both.
"""
_PROBE_OF_WINDOW = np.arange(len(_PROBES)).repeat([count for _, _, count in _PROBES])[:, None]
_WINDOWS_OF_PROBE = list(starmap(slice, pairwise(accumulate((each[2] for each in _PROBES), initial=0))))
_WINDOW_SHARES, _WINDOW_TEMPOS = np.transpose(
    [((number + 0.5) / count, tempo) for _, tempo, count in _PROBES for number in range(count)]
)
"""The windows of each probe are spread evenly over what is heard."""
_NEIGHBOURS, _VOTE_RADIUS_FRAMES = 4, 16
_MIN_SUPPORT = 0.27
_MIN_EVIDENCE = 8.0  # An alignment at about the right pitch and tempo has far more than this.
_NEAR_PITCH, _NEAR_TEMPO = 0.01, 0.1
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
    """How many proposed offsets may fail to match before the rest are given up. With 0, none is sought."""
    nprobe_scale: float = 1

    def __call__(self, search: Search, piece: Piece, following: Sequence[Chain]) -> list[LocalMatch]:
        features, matches = search.reader.features, list[LocalMatch]()
        assert isinstance(features, DefaultFeatures)
        leads: dict[Shift, list[Chain]] = defaultdict(list)
        for lead in [*following, *map(Chain, self._probe(search, piece, features))]:
            shift = Shift(lead.best.pitch, min(max(lead.tempo, 0.45), 2.2))
            if abs(math.log(shift.pitch)) < _NEAR_PITCH and abs(math.log(shift.tempo)) < _NEAR_TEMPO:
                continue  # The other passes find this.
            leads[next((other for other in leads if shift.is_near(other)), shift)].append(lead)
        for shift, own in leads.items():
            matches += warped_matches(_AT_A_KNOWN_SHIFT, search, piece.shifted(features, *shift), own)
        return [match for match in unique(matches) if match.features is not None]

    def _probe(self, search: Search, piece: Piece, features: DefaultFeatures) -> Iterator[LocalMatch]:
        if not (self.probes and piece.sound):
            return
        variants = [*piece.variants, *features.alignment_frames(piece.sound.samples, _FAR_PITCHES)]
        failures = 0
        for variant, tempo, offset in self._proposed(search, variants):
            frames = _stretched(variants[variant], tempo)[None]
            rough = replace(piece, variants=frames, pitches=(_PITCHES[variant],), tempo=tempo)
            aligned = align_at(search, rough, 0, [offset]) if search.reader.has_peaks(offset[0]) else ()
            yield from (matches := [match for match in aligned if match.total >= _MIN_EVIDENCE])
            failures += not search.found(matches)
            if failures == self.probes:
                return

    def _proposed(self, search: Search, variants: Sequence[Frames]) -> Iterator[tuple[int, float, Offset]]:
        windows = search.reader.embeddings[Windows.name]
        assert isinstance(windows, Windows)
        heard = audible_starts(variants[0])
        if not len(heard):
            return
        middles = heard[(_WINDOW_SHARES * len(heard)).astype(np.int64)] + SPAN_FRAMES // 2
        starts = (middles * _WINDOW_TEMPOS).astype(np.int64) - SPAN_FRAMES // 2
        vectors = [
            windows.at(_stretched(variants[variant], tempo), starts[own])
            for (variant, tempo, _), own in zip(_PROBES, _WINDOWS_OF_PROBE, strict=True)
        ]
        sources, frames, distances = search.reader.neighbours(
            windows.name, np.concatenate(vectors), _NEIGHBOURS, nprobe_scale=self.nprobe_scale
        )
        # Each probe votes apart, as if it had sources of its own.
        present, numbers = np.unique(sources, return_inverse=True)
        apart = np.where(sources < 0, -1, numbers.reshape(sources.shape) * len(_PROBES) + _PROBE_OF_WINDOW)
        found = vote(Neighbours(apart, frames, distances), starts, _VOTE_RADIUS_FRAMES)
        for own, offset in found.part(0, int(np.count_nonzero(found.support >= _MIN_SUPPORT))).pairs():
            number, probe = divmod(own, len(_PROBES))
            yield *_PROBES[probe][:2], (int(present[number]), offset)


def _stretched(frames: Frames, tempo: float) -> Frames:
    """Repeat or drop frames, which is far cheaper than analysing again and good enough to propose with."""
    return frames if tempo == 1 else frames.take(_nearest_rows(len(frames), tempo), axis=0)


@lru_cache(maxsize=256)
def _nearest_rows(frames: int, tempo: float) -> Ints:
    return np.minimum((np.arange(max(int(frames * tempo), 1)) + 0.5) / tempo, frames - 1).astype(np.int64)
