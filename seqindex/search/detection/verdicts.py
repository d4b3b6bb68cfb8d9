"""From the chains that a stream matched to one row for each airing, for the version that aired."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import Floats, Frames, Ints
from seqindex.features.default import FRAME_RATE
from seqindex.results import Airing, Match
from seqindex.search.detection.chaining import PATIENCE_FRAMES, Chain
from seqindex.search.detection.presence import Clip, Heard, presence_logits, present_frames

_INCOMPLETE_WEIGHT = 0.9
"""A cut that aired whole beats the spot that it was cut from, unless this much less of it was heard."""
_SHARED_SHARE = 0.3
_SAME_SOUND_COSINE = 0.3
_VAGUE_FRAMES = 5


@dataclass(frozen=True, eq=False)
class Verdict:
    """An airing, unless a stronger one explains it."""

    airing: Airing
    stream_frames: Ints
    """The frames of the stream on which the clip was there, in order."""
    alignment: Frames
    """The clip's alignment frame for each of them."""
    strength: float

    def explains(self, other: "Verdict") -> bool:
        """Tell whether `other` is a part or a sibling of this, and not another clip that played over it."""
        _, ours, theirs = np.intersect1d(self.stream_frames, other.stream_frames, return_indices=True)
        if len(theirs) <= _SHARED_SHARE * len(np.unique(other.stream_frames)):
            inside = (other.stream_frames >= self.stream_frames[0]) & (
                other.stream_frames <= self.stream_frames[-1]
            )
            return bool(not other.airing.complete and other.airing.share < 0.5 and inside.mean() > 0.9)
        one, two = self.alignment[ours], other.alignment[theirs]
        cosine = np.vdot(one, two) / (np.linalg.norm(one) * np.linalg.norm(two) + 1e-6)
        return bool(not other.airing.complete or cosine > _SAME_SOUND_COSINE)


def judge(
    chain: Chain, match: Match, clip: Clip, seconds: float, history: Callable[[int, int], tuple[int, Heard]]
) -> Verdict:
    """Compare a whole clip, of that many seconds, with the stream along a chain and beyond its ends.

    `history` gives as much of a span of the stream as there is, and the frame on which that starts.
    """
    positions = _stream_positions(chain, len(clip.timbre))
    rows, (first, end) = np.rint(positions).astype(np.int64), chain.query_span
    matched = _matched(chain, rows)
    if clip.peaks is None:  # It is taken to be there wherever its alignment frames matched.
        logits, scores = np.where(matched, 3.0, -1.0), None
    else:
        start, heard = history(
            max(rows[0], first - PATIENCE_FRAMES), min(rows[-1] + 1, end + PATIENCE_FRAMES)
        )
        logits, scores = presence_logits(clip, heard, rows - start, matched, chain.best.pitch)
    present = present_frames(logits, clip.timbre)
    # Where only a bed is left under another voice, hardly anything may be present. The row keeps its place.
    there = np.flatnonzero(present if present.any() else matched)
    start_time, end_time = float(there[0] / FRAME_RATE), min(float((there[-1] + 1) / FRAME_RATE), seconds)
    missing = tuple((low / FRAME_RATE, min(high / FRAME_RATE, seconds)) for low, high in _spans(~present))
    query_start = max(float(positions[there[0]]) / FRAME_RATE, 0.0)
    airing = Airing(
        **{each.name: getattr(match, each.name) for each in fields(match)},
        share=max(1 - sum(high - low for low, high in missing) / seconds, 0.0),
        missing=missing,
        complete=not missing,
    )
    query_end = float(positions[there[-1]]) / FRAME_RATE + (end_time - there[-1] / FRAME_RATE) / chain.tempo
    airing = replace(
        airing, start=start_time, end=end_time, query_start=query_start, query_end=float(query_end)
    )
    claimed = np.flatnonzero(present | matched)
    strength = chain.evidence * FRAME_RATE if scores is None else float(scores[claimed].sum())
    return Verdict(
        airing, rows[claimed], clip.alignment[claimed], strength * (_INCOMPLETE_WEIGHT if missing else 1)
    )


def winners(verdicts: Sequence[Verdict], reported: Sequence[Verdict]) -> list[Verdict]:
    """Return those that neither a stronger one, nor one that has been reported, explains."""
    kept: list[Verdict] = []
    for verdict in sorted(verdicts, key=lambda each: (-each.strength, each.airing.source)):
        if not any(other.explains(verdict) for other in [*reported, *kept]):
            kept.append(verdict)
    return kept


def _stream_positions(chain: Chain, frames: int) -> Floats:
    """Return the stream's frame for each frame of the clip. Beyond the chain, the tempo is kept."""
    query, source = chain.path().T
    own = np.arange(frames)
    return np.asarray(np.interp(own, source, query) + (own - own.clip(source[0], source[-1])) / chain.tempo)


def _matched(chain: Chain, rows: Ints) -> NDArray[np.bool_]:
    spans = np.array(
        [(each.query_start - _VAGUE_FRAMES, each.query_end + _VAGUE_FRAMES) for each in chain.matches]
    )
    return np.searchsorted(np.sort(spans[:, 0]), rows, "right") > np.searchsorted(
        np.sort(spans[:, 1]), rows, "right"
    )


def _spans(mask: NDArray[np.bool_]) -> list[list[int]]:
    spans: list[list[int]] = (
        np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()
    )
    return spans
