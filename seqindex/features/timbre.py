"""Timbre frames: what each 40 ms sounds like, with the channel kept."""

import numpy as np

from seqindex.arrays import Floats, Frames
from seqindex.features.base import Track
from seqindex.features.spectrum import BANDS

TIMBRE = Track(name="timbre", dtype="int8", step=0.5)
MARGIN_FRAMES = 1
DIMS = 32

_COSINES = (np.cos(np.outer(np.arange(BANDS) + 0.5, np.arange(DIMS)) * np.pi / BANDS) / BANDS).astype(
    np.float32
)


def timbre_frames(power: Floats) -> Frames:
    """`(2n, BANDS)` of band power as `(n, DIMS)`."""
    frames: Frames = 10 * np.log10(power[::2] + power[1::2] + np.float32(1e-11)) @ _COSINES
    frames[:, 0] += 50
    return frames
