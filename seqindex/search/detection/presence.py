"""Which frames of a clip were really there in an airing.

Talk over a clip only adds sound: the clip's peaks stay, except where the stream is much louder than the clip.
Dead air, other sound or another voice-over takes sound away: peaks vanish where nothing masks them, and bands
fall below the clip's own level. A small network weighs those signs around each frame.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqindex.base.models import network_logits, shipped_model
from seqindex.base.types import SAMPLE_RATE, Floats, Frames, Ints
from seqindex.features.default.peaks import BINS, STRENGTH_BITS, STRENGTH_MASK, WEIGHTS, Contrast, Peaks
from seqindex.features.default.timbre import BROAD_EDGES_HZ, broad_levels
from seqindex.search.detection.peak_evidence import CONTRAST_VALUES

MODEL_FILE = "presence.npz"

_BAND_OF_BIN = np.searchsorted(BROAD_EDGES_HZ[1:-1], np.arange(BINS) * SAMPLE_RATE / (2 * BINS))
_RADII_FRAMES = (2, 7, 20)
_SIGNS = 18
_SILENT_DB = 35  # A frame this far under the clip's usual level is a pause, which cannot be missing.
_MAX_LOGIT = 5.0
_PLAIN_SCORE = 1.5
_SWITCH_COST = 14.0
"""In log-odds summed over frames. A gap must be plain for a third of a second to be worth two changes."""


class Clip(NamedTuple):
    """The stored tracks of a whole source."""

    alignment: Frames
    timbre: Frames
    peaks: Peaks | None


class Heard(NamedTuple):
    """A span of the stream."""

    peaks: Peaks
    contrast: Contrast
    timbre: Frames


class Presence(NamedTuple):
    """What the stream shows of each frame of a clip."""

    logits: Floats
    """The log-odds that it was there."""
    scores: Floats
    """The score of its peaks."""
    signs: Floats
    """The inputs of the network that describe the widest span around it."""


def measure_presence(
    clip: Clip, heard: Heard, rows: Ints, matched: NDArray[np.bool_], pitch: float
) -> Presence:
    """Compare a clip that has peaks with the stream.

    `rows` gives the frame of `heard` on which each of its frames falls. What falls outside was not there.
    `matched` marks the frames that the search matched, which show how the clip sounds in this stream.
    """
    inside = (rows >= 0) & (rows < len(heard.contrast))
    logits, scores, signs = (
        np.full(len(rows), -_MAX_LOGIT),
        np.zeros(len(rows)),
        np.zeros((len(rows), _SIGNS)),
    )
    if (inside & matched).any() and clip.peaks is not None:
        features, scores[inside] = presence_features(
            clip.peaks[inside], clip.timbre[inside], heard, rows[inside], matched[inside], pitch
        )
        logits[inside] = network_logits(shipped_model(__package__, MODEL_FILE), features).clip(
            -_MAX_LOGIT, _MAX_LOGIT
        )
        signs[inside] = features[:, -_SIGNS:]
    # In a faint airing the network cannot tell, so beyond what was matched the peaks must plainly be there.
    plainly = 2 * (sums_around(scores, 5) / 11 - _PLAIN_SCORE)
    return Presence(np.where(matched, logits, np.minimum(logits, plainly)), scores, signs)


def presence_features(
    peaks: Peaks, timbre: Frames, heard: Heard, rows: Ints, matched: NDArray[np.bool_], pitch: float
) -> tuple[Floats, Floats]:
    """Return the input of the network for each frame, and the score of its peaks."""
    (bins, weights), own_bins = bins_and_weights(peaks, pitch), peaks >> STRENGTH_BITS
    values = CONTRAST_VALUES[heard.contrast[rows[:, None], bins].view(np.uint8)]
    agreement = _ratio(weights * values, weights, 7)
    ours = _smoothed_levels(timbre)
    excess = _smoothed_levels(heard.timbre[rows])[:, _shifted_bands(pitch)] - ours
    excess -= np.median(excess[matched & (agreement >= np.quantile(agreement[matched], 0.6))], axis=0)
    excess = excess.clip(-30, 30)

    at_peaks = np.take_along_axis(excess, _BAND_OF_BIN[own_bins], axis=1)
    unmasked, lost = weights / (1 + 10 ** (at_peaks / 10 - 0.4)), values < 0.5
    rising = np.maximum(ours - np.quantile(ours, 0.4, axis=0), 0).clip(0, 20)  # Mostly the voice, if any.
    ones, across = np.ones_like(excess), excess - np.median(excess, axis=1, keepdims=True)
    terms = [
        (weights * values, weights),
        (unmasked * values, unmasked),
        (unmasked, weights),
        (unmasked * lost, weights),
        (weights**3 * values, weights**3),
        (weights * np.maximum(-at_peaks - 3, 0) / 5, weights),
        (weights * lost * np.maximum(-at_peaks, 0) / 5, weights),
        (weights * lost * np.maximum(at_peaks, 0) / 5, weights),
        (weights * ~lost * at_peaks / 5, weights * ~lost),
        (rising * np.maximum(-excess - 3, 0) / 5, rising),
        (rising * excess / 5, rising),
        (rising * across / 5, rising),
        (excess / 5, ones),
        (np.abs(across) / 5, ones),
        (rising / 5, ones),
        (weights / 3, ones),
    ]
    sums = np.stack([[each.sum(axis=1) for each in side] for side in zip(*terms, strict=True)], axis=1).T
    local = [sums_around(sums, radius) for radius in _RADII_FRAMES]
    usual = [
        np.quantile(agreement[matched], 0.75),
        np.quantile(np.abs(across[matched]).mean(axis=1), 0.25) / 3,
    ]
    features = np.hstack([*(each[:, 0] / (each[:, 1] + 1) for each in local), np.tile(usual, (len(rows), 1))])
    return np.arcsinh(features), sums[:, 0, 0] / np.sqrt((weights**2).sum(axis=1) + 1)


def present_frames(logits: Floats, timbre: Frames) -> NDArray[np.bool_]:
    """Decide each frame, with a cost for every change between there and not there."""
    levels = broad_levels(timbre).max(axis=1)
    logits = np.where(levels < np.quantile(levels, 0.9) - _SILENT_DB, 0, logits)
    # This is Viterbi's algorithm for two states, which needs only the difference between their scores.
    # Either end gets half a change in favour of being there, since the ends of a clip are the least sure.
    lead, leads = _SWITCH_COST / 2, []
    for logit in logits.tolist():
        lead = min(max(lead, -_SWITCH_COST), _SWITCH_COST) + logit
        leads.append(lead)
    present, state = [], lead > -_SWITCH_COST / 2
    for lead in reversed(leads):
        state = lead > 0 if abs(lead) > _SWITCH_COST else state
        present.append(state)
    return np.array(present[::-1])


def bins_and_weights(peaks: Peaks, pitch: float) -> tuple[Ints, Floats]:
    """Unpack peaks as they would be at that pitch. One that would leave the spectrum has no weight."""
    bins = np.rint((peaks >> STRENGTH_BITS) * pitch).astype(np.int64)
    return bins % BINS, WEIGHTS[peaks & STRENGTH_MASK] * (bins < BINS)


def _smoothed_levels(timbre: Frames) -> Floats:
    """Return decibels in broad bands, over about as long as the window of the peaks."""
    power = 10 ** (broad_levels(timbre).astype(np.float64) / 10)
    padded = np.pad(power, ((1, 1), (0, 0)), mode="edge")
    return np.asarray(10 * np.log10(padded[:-2] + 2 * power + padded[2:]))


def _shifted_bands(pitch: float) -> Ints:
    centres = (BROAD_EDGES_HZ[:-1] + BROAD_EDGES_HZ[1:]) / 2
    return np.asarray(np.searchsorted(BROAD_EDGES_HZ[1:-1], centres * pitch))


def _ratio(above: Floats, below: Floats, radius: int) -> Floats:
    return sums_around(above.sum(axis=1), radius) / (sums_around(below.sum(axis=1), radius) + 1)


def sums_around(values: Floats, radius: int) -> Floats:
    """Sum the rows within `radius` of each."""
    totals = np.concatenate([np.zeros_like(values[:1]), values.cumsum(axis=0, dtype=np.float64)])
    rows = np.arange(len(values))
    return np.asarray(
        totals[np.minimum(rows + radius + 1, len(values))] - totals[np.maximum(rows - radius, 0)]
    )
