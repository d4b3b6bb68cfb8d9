"""Whether an alignment is the same sound, or only one like it.

A copy keeps a steady pace, so it matches along straight lines, as well as its noise allows, and to its ends.
Sound that is merely alike needs a crooked path, matches worse than its clarity promises, or breaks off.
A logistic model, shipped with the weights, turns those measures into log-odds.
"""

import math
from typing import NamedTuple

from seqindex.base.types import Floats, Frames
from seqindex.features.default import FRAME_RATE
from seqindex.search.detection.line_fit import draw_lines
from seqindex.search.detection.local_alignment import Alignment
from seqindex.search.detection.tone_filter import variety_of

_CALIBRATED_FRAMES = 8 * 3600 * FRAME_RATE
"""About the size of the archive that the model was fitted on."""
_COST_OF_SIZE = 0.2
_STREAM_PIECES = 50  # Thirty hours are about 20,000 pieces, and one piece in 400 is fooled.
SAME_COSINE = 0.7
SURE_LOGIT = 6.0
"""No false match in the model's training went past these, so it cannot rank what does. There, the closer
and the fuller match is the surer.
"""


class ConfidenceFeatures(NamedTuple):
    """Each is scaled so that the log-odds are about linear in it."""

    constant: float
    evidence: float
    straightness: float
    expected_dot: float
    dot_ratio: float
    contradiction: float
    change_of_pace: float
    edits: float
    pitched: float
    variety: float
    length: float


class ScoredAlignment(NamedTuple):
    query_start: int
    path: Floats
    evidence: Floats
    cosine: float
    measures: ConfidenceFeatures
    is_tone: bool

    def logit(self, model: Floats) -> float:
        if self.is_tone:
            return -math.inf
        logit = min(float(model @ self.measures), SURE_LOGIT + float(self.evidence.sum()) / 20)
        return logit + max(logit, 0) * 4 * max(self.cosine - SAME_COSINE, 0)


def measure(
    query: Frames, frames: Frames, source: tuple[int, int], alignment: Alignment, pitched: bool
) -> ScoredAlignment:
    """Join the parts of an alignment into one path, and measure it. For `source`, see `draw_lines`."""
    _, ends, path, weights = alignment
    lines = draw_lines(query, frames, source, ends, path, weights)
    first, end = lines.first, lines.end
    variety, is_tone = variety_of(query[first:end], frames, path[first:end])
    measures = ConfidenceFeatures(
        constant=1.0,
        evidence=math.asinh(lines.inside / 2),
        straightness=min(max(lines.inside / lines.path_evidence, 0), 1),
        expected_dot=math.log(lines.expected_dot + 1),
        dot_ratio=min(lines.dot / (lines.expected_dot + 1), 2),
        contradiction=math.asinh(max(-lines.outside, 0) / 2),
        change_of_pace=min(abs(math.log(max(lines.slope, 0.1))), 0.3),
        edits=lines.number - 1,
        pitched=pitched,
        variety=math.log(variety + 1e-9),
        length=math.log(end - first),
    )
    matched, cosine = slice(*lines.settled), lines.dot / (lines.lengths + 1e-9)
    return ScoredAlignment(matched.start, path[matched], lines.evidence[matched], cosine, measures, is_tone)


def multiple_testing_penalty(total_frames: int, pieces: float) -> float:
    """The log-odds that a search gives up for having had more chances to be fooled.

    Each piece of a query is a new chance. More hours add less, because only related sound can fool the model.
    """
    return _COST_OF_SIZE * math.log(max(total_frames / _CALIBRATED_FRAMES, 1)) + math.log(max(pieces, 1))


def stream_penalty(total_frames: int) -> float:
    """`multiple_testing_penalty` for a stream with no end, which aims at a false alarm in 30 hours."""
    return multiple_testing_penalty(total_frames, _STREAM_PIECES * min(total_frames / _CALIBRATED_FRAMES, 1))


def confidence_of(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 700)))


def logit_of(confidence: float) -> float:
    if confidence in (0, 1):
        return math.inf if confidence else -math.inf
    return math.log(confidence / (1 - confidence))
