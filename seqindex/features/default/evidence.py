"""How strongly two alignment frames speak for being the same sound.

A frame's direction says what was heard, and its length, from 0 to 1, how sure that is. The evidence of
frames `u` and `v` is `u.v - DOUBT |u|^2 |v|^2`, which has the form of a log-likelihood ratio: two clear
frames must agree closely to count in favour, two noisy ones need agree less, and silence says nothing.
"""

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import Floats, Frames

NORM_PENALTY = 0.5
_AUDIBLE_LENGTH = 0.3


def evidence_of(one: Frames, other: Frames) -> Floats:
    """Of each pair of frames."""
    return np.asarray(np.vecdot(one, other) - NORM_PENALTY * np.vecdot(one, one) * np.vecdot(other, other))


def audible_mask(frames: Frames) -> NDArray[np.bool_]:
    """Which frames carry evidence worth the name."""
    return np.asarray(np.vecdot(frames, frames) > _AUDIBLE_LENGTH**2)
