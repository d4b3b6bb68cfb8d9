"""How strongly two alignment frames speak for being the same sound.

A frame's direction says what was heard, and its length, from 0 to 1, how sure that is. The evidence of
frames `u` and `v` is `u.v - NORM_PENALTY |u|^2 |v|^2`, which has the form of a log-likelihood ratio: two
clear frames must agree closely to count in favour, two noisy ones need agree less, and silence says nothing.
"""

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import Frames

NORM_PENALTY = 0.5
_AUDIBLE_LENGTH = 0.3
_STEADY_LENGTH = 0.1
_EDGE_FRAMES = 16


def audible_mask(frames: Frames) -> NDArray[np.bool_]:
    """Tell which frames are long enough to carry evidence."""
    return np.asarray(np.vecdot(frames, frames) > _AUDIBLE_LENGTH**2)


def is_steady(frames: Frames) -> bool:
    """Tell whether a sound is silence or a steady hum, which changes only at the ends where it was cut."""
    inner = frames[_EDGE_FRAMES:-_EDGE_FRAMES] if len(frames) > 3 * _EDGE_FRAMES else frames
    return not (np.vecdot(inner, inner) > _STEADY_LENGTH**2).any()
