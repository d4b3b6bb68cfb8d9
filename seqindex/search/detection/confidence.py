"""The log-odds that a local match is the same sound, and not merely one like it.

The models belong to the release and not to an index, so improving them never needs an index to be rebuilt.
"""

import math
from typing import NamedTuple

from seqindex.base.models import network_logits, shipped_model
from seqindex.base.types import Floats
from seqindex.features.default import FRAME_RATE

MODEL_FILE = "confidence.npz"
SAME_COSINE = 0.7
SURE_LOGIT = 6.0
"""Hardly any false match in training went past these, so the models cannot rank what does.

Beyond them, the closer and the fuller match is the surer.
"""

_CALIBRATED_FRAMES = 8 * 3600 * FRAME_RATE
"""This is about the size of the archive that the models were fitted on."""
_SIZE_EXPONENT = 0.2
_STREAM_PIECES = 3


class FrameFeatures(NamedTuple):
    """What the alignment frames say about a match, scaled so that the log-odds are about linear in each.

    A copy keeps a steady tempo, so it matches along straight lines, as well as its noise allows, and to its
    ends. Sound that is merely alike needs a crooked path, matches worse than expected, or breaks off.
    """

    constant: float
    evidence: float
    straightness: float
    expected_dot: float
    dot_ratio: float
    contradiction: float
    change_of_tempo: float
    edits: float
    pitched: float
    variety: float
    length: float


def frames_logit(features: FrameFeatures, evidence: Floats, cosine: float) -> float:
    """Judge by the alignment frames alone, with a logistic model. This serves sources that have no peaks."""
    logit = float(shipped_model(__package__, MODEL_FILE)["frames"] @ features)
    return _favour_closer(min(logit, SURE_LOGIT + float(evidence.sum()) / 20), cosine)


def joint_logit(features: Floats, evidence: float, cosine: float) -> float:
    """Judge by the alignment frames and the peaks together, with a network of one hidden layer."""
    logit = float(network_logits(shipped_model(__package__, MODEL_FILE), features))
    logit = min(logit, SURE_LOGIT) + evidence / 20 * min(max(logit / SURE_LOGIT, 0), 1)
    return _favour_closer(logit, cosine)


def _favour_closer(logit: float, cosine: float) -> float:
    return logit + max(logit, 0) * 4 * max(cosine - SAME_COSINE, 0)


def multiple_testing_penalty(total_frames: int, pieces: float) -> float:
    """Return the log-odds that a search gives up for having had more chances to be fooled.

    Each piece of a query is a new chance. More hours add less, because only related sound can fool the model.
    """
    return _SIZE_EXPONENT * math.log(max(total_frames / _CALIBRATED_FRAMES, 1)) + math.log(max(pieces, 1))


def stream_penalty(total_frames: int, pieces: float) -> float:
    """Return the penalty after that many pieces of a stream. It stops growing, since a stream has no end."""
    return multiple_testing_penalty(
        total_frames, min(pieces, _STREAM_PIECES * min(total_frames / _CALIBRATED_FRAMES, 1))
    )


def confidence_of(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 700)))


def logit_of(confidence: float) -> float:
    if confidence in (0, 1):
        return math.inf if confidence else -math.inf
    return math.log(confidence / (1 - confidence))
