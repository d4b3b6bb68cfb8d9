"""Whether an alignment is the same sound, or only one like it.

A copy keeps a steady pace, so it matches along straight lines, as well as its noise allows, and to its ends.
Sound that is merely alike needs a crooked path, matches worse than its clarity promises, or breaks off.
A logistic model, shipped with the weights, turns those measures into log-odds.
"""

import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from seqindex.arrays import Floats, Frames
from seqindex.errors import UsageError
from seqindex.features.default import FRAME_RATE
from seqindex.reranking.contract import Fragment
from seqindex.search.lines import EVIDENCE, PROMISE, settle_path, straighten

_CALIBRATED_FRAMES = 8 * 3600 * FRAME_RATE
"""About the size of the archive that the model was fitted on."""
_COST_OF_SIZE = 0.2
_STREAM_PIECES = 50  # Thirty hours are about 20,000 pieces, and one piece in 400 is fooled.
SAME_COSINE = 0.7
_FITTED_LOGIT = 6.0
"""No false match in the model's training went past these, so it cannot rank what does. There, the closer
and the fuller match is the surer.
"""
_LEAST_VARIETY, _LEAST_MOMENTS = 2.5, 4.0
"""Tones that start, stop or beat match one another closely, but in few directions and at few moments."""


class Measures(NamedTuple):
    """Each is scaled so that the log-odds are about linear in it."""

    constant: float
    evidence: float
    straightness: float
    promise: float
    promise_kept: float
    contradiction: float
    change_of_pace: float
    edits: float
    pitched: float
    variety: float
    length: float


class Measured(NamedTuple):
    query_start: int
    path: Floats
    evidence: Floats
    cosine: float
    measures: Measures
    is_tone: bool

    def logit(self, model: Floats) -> float:
        if self.is_tone:
            return -math.inf
        logit = min(float(model @ self.measures), _FITTED_LOGIT + float(self.evidence.sum()) / 20)
        return logit + max(logit, 0) * 4 * max(self.cosine - SAME_COSINE, 0)


def measure(
    query: Frames, frames: Frames, source: tuple[int, int], parts: Sequence[Fragment], pitched: bool
) -> Measured:
    """Join one candidate's fragments into a path, and measure it. For `source`, see `straighten`."""
    path, weights = np.full(len(query), np.nan, np.float32), np.zeros(len(query), np.float32)
    spans = [(part.query_frame, part.query_frame + len(part.path)) for part in parts]
    for (first, end), part in zip(spans, parts, strict=True):
        path[first:end], weights[first:end] = part.path, part.evidence
    first, end = spans[0][0], spans[-1][1]
    table, lines, pace = straighten(query, frames, source, np.array(spans), path, weights)
    _, dot, promise, evidence = table[:, first:end].sum(1).tolist()
    outside = float(table[EVIDENCE].sum()) - evidence
    cosine = dot / (float(np.sqrt(table[PROMISE, first:end]).sum()) + 1e-9)
    start, stop = settle_path(table, source, path, first, end)
    asked, found = query[first:end], frames.take((path[first:end] + 0.5).astype(np.intp), 0, mode="clip")
    # The trace of this matrix is the match, and its norm tells over how many directions that is spread.
    agreement = asked.T @ found
    variety = float(agreement.trace() ** 2 / (np.vdot(agreement, agreement) + 1e-9))
    measures = Measures(
        constant=1.0,
        evidence=math.asinh(evidence / 2),
        straightness=min(max(evidence / float(weights.sum()), 0), 1),
        promise=math.log(promise + 1),
        promise_kept=min(dot / (promise + 1), 2),
        contradiction=math.asinh(max(-outside, 0) / 2),
        change_of_pace=min(abs(math.log(max(pace, 0.1))), 0.3),
        edits=lines - 1,
        pitched=pitched,
        variety=math.log(variety + 1e-9),
        length=math.log(end - first),
    )
    is_tone = variety < _LEAST_VARIETY and _moments(asked, found) < _LEAST_MOMENTS
    return Measured(start, path[start:stop], table[EVIDENCE, start:stop], cosine, measures, is_tone)


def _moments(asked: Frames, found: Frames) -> float:
    """The frames in which the two change alike, over the lags at which they would do so as well."""
    asked, found = asked[2:] - asked[:-2], found[2:] - found[:-2]
    dots, size = np.vecdot(asked, found), 2 * len(asked) + 4
    spectrum = np.vecdot(np.fft.rfft(asked, size, axis=0), np.fft.rfft(found, size, axis=0))
    lagged = np.fft.irfft(spectrum)
    return float(dots.sum() ** 4 / (np.vdot(dots, dots) * np.vdot(lagged, lagged) + 1e-9))


def search_cost(total_frames: int, pieces: float) -> float:
    """The log-odds that a search gives up for having had more chances to be fooled.

    Each piece of a query is a new chance. More hours add less, because only related sound can fool the model.
    """
    return _COST_OF_SIZE * math.log(max(total_frames / _CALIBRATED_FRAMES, 1)) + math.log(max(pieces, 1))


def stream_cost(total_frames: int) -> float:
    """`search_cost` for a stream with no end, which aims at a false alarm in 30 hours."""
    return search_cost(total_frames, _STREAM_PIECES * min(total_frames / _CALIBRATED_FRAMES, 1))


def checked_confidence(min_confidence: float | None) -> float:
    if min_confidence is None:
        return 0.5
    if not (isinstance(min_confidence, Real) and 0 <= float(min_confidence) <= 1):
        raise UsageError(f"min_confidence is {min_confidence!r}; expected a number from 0 to 1")
    return min_confidence


def confidence_of(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 700)))


def logit_of(confidence: float) -> float:
    if confidence in (0, 1):
        return math.inf if confidence else -math.inf
    return math.log(confidence / (1 - confidence))
