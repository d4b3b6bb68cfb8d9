"""From the chains that a stream matched to one row for each airing, for the version that aired."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import Floats, Frames, Ints
from seqindex.features.default import FRAME_RATE
from seqindex.results import Airing, Match
from seqindex.search.detection.chaining import PATIENCE_FRAMES, Chain
from seqindex.search.detection.confidence import SURE_LOGIT, confidence_of
from seqindex.search.detection.presence import Clip, Heard, measure_presence, present_frames
from seqindex.search.detection.stems import CONTEXT_FRAMES, Comparison, airing_logit

VAGUE_FRAMES = 5
"""The end of a match can be this far from where the sound ends."""

_INCOMPLETE_WEIGHT = 0.9
"""A cut that aired whole beats the spot that it was cut from, unless this much less of it was heard."""
_SHARED_SHARE = 0.3
_SAME_SOUND_COSINE = 0.3
_EARLIER_MATCHES = 3
_PLAIN_DISTANCE = 0.2
"""A match this close leaves no room for another layer of music, so it is not tested for one."""
_COMPLETE_LOGIT = 2.0
"""A row is billed on being complete, so that takes better odds than to be reported."""


@dataclass(frozen=True, eq=False)
class Verdict:
    """An airing, unless a stronger one explains it."""

    airing: Airing
    stream_frames: Ints
    """The frames of the stream on which the clip was there, in order."""
    alignment: Frames
    """The clip's alignment frame for each of them."""
    strength: float
    comparison: Comparison | None
    """What the test for shared stems needs. It is None if the match is plain, or the clip has no peaks."""
    earlier: Sequence[Comparison] = ()
    """The same for the clip's last few matches, if they came just before this one."""

    def after(self, reported: Sequence["Verdict"]) -> "Verdict":
        """Return this verdict with its `earlier` matches."""
        earlier = [
            each.comparison
            for each in reported
            if each.comparison
            and each.airing.source == self.airing.source
            and self.stream_frames[0] - each.stream_frames[-1] < PATIENCE_FRAMES
        ]
        return replace(self, earlier=earlier[-_EARLIER_MATCHES:])

    def row(self) -> Airing:
        """Return the airing, with a lower confidence if it may be other music with the same stems."""
        if self.comparison is None:
            return self.airing
        logit = airing_logit(self.comparison, self.earlier)
        return replace(
            self.airing,
            confidence=min(self.airing.confidence or 0, confidence_of(logit)),
            complete=self.airing.complete and logit > _COMPLETE_LOGIT,
        )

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
        present = present_frames(np.where(matched, 3.0, -1.0), clip.timbre)
        strength, comparison = chain.evidence * FRAME_RATE, None
    else:
        start, heard = history(
            max(rows[0] - CONTEXT_FRAMES, first - PATIENCE_FRAMES),
            min(rows[-1] + CONTEXT_FRAMES, end + PATIENCE_FRAMES),
        )
        present, strength, comparison = _compare(chain, clip, heard, rows - start, matched)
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
    strength *= _INCOMPLETE_WEIGHT if missing else 1
    return Verdict(airing, rows[claimed], clip.alignment[claimed], strength, comparison)


def _compare(
    chain: Chain, clip: Clip, heard: Heard, rows: Ints, matched: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], float, Comparison | None]:
    """Return which frames of a clip with peaks were there, their total score, and their comparison."""
    assert clip.peaks is not None
    pitch = chain.best.pitch
    logits, scores, signs = measure_presence(clip, heard, rows, matched, pitch)
    present, inside = present_frames(logits, clip.timbre), (rows >= 0) & (rows < len(heard.timbre))
    used = np.flatnonzero((present | matched) & inside)
    strength = float(scores[used].sum())
    if 1 - chain.cosine < _PLAIN_DISTANCE or not len(used):
        return present, strength, None
    summary = np.r_[
        signs[used].mean(axis=0),
        np.log(len(used)),
        len(used) / inside.sum(),
        present[used].mean(),
        2 * chain.cosine,
        min(chain.logit / SURE_LOGIT, 1.3),
        4 * np.abs(np.log([pitch, max(chain.tempo, 0.1)])),
    ]
    return (
        present,
        strength,
        Comparison(clip.peaks[used], clip.timbre[used], heard, rows[used], pitch, summary),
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
        [(each.query_start - VAGUE_FRAMES, each.query_end + VAGUE_FRAMES) for each in chain.matches]
    )
    return np.searchsorted(np.sort(spans[:, 0]), rows, "right") > np.searchsorted(
        np.sort(spans[:, 1]), rows, "right"
    )


def _spans(mask: NDArray[np.bool_]) -> list[list[int]]:
    spans: list[list[int]] = (
        np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()
    )
    return spans
