"""Whether a match is an airing of a clip, or other music that is built on the same loops or stems.

Such music may lack a layer of the clip, but it may also hold the whole clip under layers of its own. Unlike
talk, noise or an unrelated song, those layers share the clip's notes and beat, and the loop goes on before
or after the match. A small network weighs these signs over the whole match.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqindex.base.models import network_logits, shipped_model
from seqindex.base.types import Floats, Frames, Ints
from seqindex.features.default.peaks import BINS, Contrast, Peaks
from seqindex.features.default.timbre import DEPTH, broad_levels
from seqindex.search.detection.peak_evidence import CONTRAST_VALUES
from seqindex.search.detection.presence import Heard, bins_and_weights, sums_around

MODEL_FILE = "stems.npz"
CONTEXT_FRAMES = 125
"""This much of the stream on either side of a match is compared with it."""

_COMPARED_FRAMES = 200
_MIN_FRAMES = 12
_MAIN_PEAKS = 6
_MAX_ONSET_DB = 12
_MAX_DOUBT = 3.0


class Comparison(NamedTuple):
    """The frames of a clip that seem to have aired, beside the stream."""

    peaks: Peaks
    timbre: Frames
    heard: Heard
    rows: Ints
    """The frame of `heard` on which each falls."""
    pitch: float
    summary: Floats
    """What the search and the test of each frame's presence have measured already."""


class _Sound(NamedTuple):
    """Some frames of the clip or of the stream."""

    bins: Ints
    weights: Floats
    levels: Floats
    texture: Floats

    @classmethod
    def of(cls, peaks: Peaks, timbre: Frames, pitch: float = 1) -> "_Sound":
        return cls(*bins_and_weights(peaks, pitch), broad_levels(timbre), timbre[:, DEPTH.start :] / 20)

    def part(self, frames: slice) -> "_Sound":
        return _Sound(self.bins[frames], self.weights[frames], self.levels[frames], self.texture[frames])

    def onsets(self) -> Floats:
        return _centred((self.levels[2:] - self.levels[:-2]).clip(0, _MAX_ONSET_DB))

    def partials(self) -> Floats:
        """Return how far each bin stands out from its neighbours in the sum of all the peaks."""
        spectrum = np.sqrt(np.bincount(self.bins.ravel(), self.weights.ravel(), BINS))
        return np.asarray((spectrum - sums_around(spectrum, 4) / 9) / (spectrum.std() + 1e-3))


def airing_logit(comparison: Comparison, earlier: Sequence[Comparison]) -> float:
    """Return the log-odds that the clip itself aired.

    A loop matches again and again, so a stem among the clip's `earlier` matches counts against this one too.
    """
    features = np.array([stem_features(each) for each in (comparison, *earlier)])
    own, *others = network_logits(shipped_model(__package__, MODEL_FILE), features).tolist()
    return float(own + max(min([0, *others]) / 2, -_MAX_DOUBT))


def stem_features(comparison: Comparison) -> Floats:
    """Return the input of the network."""
    peaks, timbre, heard, rows, pitch, summary = comparison
    clip, during = _Sound.of(peaks, timbre, pitch), _Sound.of(heard.peaks[rows], heard.timbre[rows])
    added = during._replace(weights=during.weights * ~_is_near(during.bins, clip.bins))
    excess = during.levels - clip.levels
    excess -= np.median(excess, axis=0)
    features = [
        summary,
        (during.texture - clip.texture).mean(axis=0).reshape(-1, 2).mean(axis=1),
        *([each.levels.std(axis=0).mean() / 4, each.partials().std()] for each in (clip, added)),
        np.quantile(excess, [0.03, 0.2, 0.8, 0.97]) / 4,
        [
            2 * _cosine(clip.partials(), added.partials()),
            2 * _cosine(_centred(clip.levels), _centred(during.levels)),
            2 * _cosine(clip.onsets(), during.onsets()),
            2 * added.weights.sum() / (during.weights.sum() + 1),
        ],
    ]
    for span, nearest in (
        (slice(max(rows[0] - CONTEXT_FRAMES, 0), max(rows[0] - 2, 0)), slice(_COMPARED_FRAMES)),
        (slice(rows[-1] + 3, rows[-1] + CONTEXT_FRAMES), slice(-_COMPARED_FRAMES, None)),
    ):
        context = _Sound.of(heard.peaks[span], heard.timbre[span])
        features.append([len(context.bins) / CONTEXT_FRAMES])
        features += [_likeness(each.part(nearest), context, heard.contrast[span]) for each in (clip, added)]
    return np.asarray(np.arcsinh(np.concatenate(features)))


def _likeness(sound: _Sound, context: _Sound, contrast: Contrast) -> list[float]:
    """Measure how far a sound's peaks, beat, notes and timbre go on in the stream beside it."""
    if min(len(sound.bins), len(context.bins)) < _MIN_FRAMES:
        return [0, 0, 0, 1, 1, 1]
    bins, weights = sound.bins[:, :_MAIN_PEAKS], sound.weights[:, :_MAIN_PEAKS]
    values = CONTRAST_VALUES[np.ascontiguousarray(contrast.view(np.uint8).T)[bins]]
    ours, theirs = sound.onsets(), context.onsets()
    return [
        2 * _best_diagonal(np.einsum("ik,ikj->ij", weights, values)) / (weights.sum(axis=1).mean() + 1),
        3 * _best_diagonal(ours @ theirs.T) / (ours.shape[1] * ours.std() * theirs.std() + 1),
        3 * _cosine(sound.partials(), context.partials()),
        np.abs(_centred(sound.levels.mean(axis=0) - context.levels.mean(axis=0))).mean() / 4,
        np.abs(sound.levels.std(axis=0) - context.levels.std(axis=0)).mean() / 2,
        2 * np.abs(sound.texture.mean(axis=0) - context.texture.mean(axis=0)).mean(),
    ]


def _best_diagonal(similarities: Floats) -> float:
    """Return the highest mean along a diagonal. Short diagonals are shrunk, since they are high by chance."""
    rows, columns = similarities.shape
    lags = (np.arange(columns) - np.arange(rows)[:, None] + rows - 1).ravel()
    return float((np.bincount(lags, similarities.ravel()) / (np.bincount(lags) + 25)).max())


def _is_near(bins: Ints, others: Ints) -> NDArray[np.bool_]:
    """Tell for each peak whether one of the others lies within a frame and a bin of it."""
    frames, taken = np.arange(len(bins))[:, None], np.zeros((len(bins) + 2, BINS + 2), np.bool_)
    for frame, bin in np.ndindex(3, 3):
        taken[frames + frame, others + bin] = True
    return taken[frames + 1, bins + 1]


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.sum(axis=0) / max(len(values), 1))


def _cosine(one: Floats, other: Floats) -> float:
    return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))
