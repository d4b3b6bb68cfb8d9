"""Timbre frames: what each 40 ms sounds like, with the channel kept.

Only `LEVEL` changes with the gain. The cepstra give the broad shape of the spectrum. The rest describe
the ripple on it, in four regions of frequency: partials make deep ripple that stays put, and noise
makes shallow ripple that is new in every frame.
"""

from itertools import pairwise

import numpy as np

from seqindex.arrays import Floats, Frames
from seqindex.features.base import Track
from seqindex.features.spectrum import BANDS, EDGES_HZ

TIMBRE = Track(name="timbre", dtype="int8")
MARGIN_FRAMES = 2
"""How far back a frame looks: to the nearest one whose window does not overlap its own much."""

DIMS = 32
LEVEL = 0
CEPSTRA = slice(1, 16)
DEPTH = slice(16, 20)
PEAKINESS = slice(20, 24)
GRAIN = slice(24, 28)
PERSISTENCE = slice(28, 32)

LEVEL_STEP_DB = 0.5
SILENT_LEVEL = -127
"""The level of digital silence. Full scale is near +90."""

_SILENT_POWER = 1e-11
_FLOOR = 1e-4  # Detail 40 dB under a frame's own power is masked, or is a codec's invention.
_RIPPLE_TAPS = np.array([-1, -1, 4, -1, -1], np.float32) / 5  # A band less the mean of those around it.
_REACH = len(_RIPPLE_TAPS) // 2
_DECIBELS = np.float32(10 / np.log(10))


def _members(edges_hz: list[int]) -> Floats:
    """A `(BANDS, groups)` matrix that is 1 where the band's centre is in the group."""
    centres = EDGES_HZ[1:-1]
    return np.array([(low <= centres) & (centres < high) for low, high in pairwise(edges_hz)], np.float32).T


def _means(members: Floats) -> Floats:
    return np.ascontiguousarray(members / members.sum(0))


_WIDTHS_HZ = ((EDGES_HZ[2:] - EDGES_HZ[:-2]) / 2).astype(np.float32)
_BROAD_HZ = [0, 80, 160, 260, 380, 530, 720, 950, 1230, 1580, 2000, 2500, 3100, 3900, 4900, 6100, 8000]
_BROAD = np.ascontiguousarray(_members(_BROAD_HZ) * _WIDTHS_HZ[:, None])
_REGIONS = _means(_members([0, 350, 1000, 2400, 8000]))
_INNER = _means(_REGIONS * (abs(np.arange(BANDS) - (BANDS - 1) / 2) < BANDS / 2 - 2 * _REACH)[:, None])

COSINES = np.cos(np.outer(np.arange(16) + 0.5, np.arange(15)) * np.pi / 16).astype(np.float32)
"""From the 16 broad bands, in dB under the frame's level, to the cepstra. Its transpose leads back."""
COSINES /= np.linalg.norm(COSINES, axis=0)


def timbre_frames(power: Floats) -> Frames:
    """`(2n, BANDS)` of band power as `(n, DIMS)`, each dimension scaled to fill a signed byte."""
    density = power[::2] + power[1::2]
    total = density @ np.ones((BANDS, 1), np.float32) + np.float32(_SILENT_POWER)
    density /= _WIDTHS_HZ
    density += total * np.float32(_FLOOR / _WIDTHS_HZ.sum())

    frames = np.empty((len(density), DIMS), np.float32)
    frames[:, LEVEL] = _DECIBELS / LEVEL_STEP_DB * np.log(total[:, 0] / _SILENT_POWER) + SILENT_LEVEL
    frames[:, CEPSTRA] = (_DECIBELS * np.log(density @ _BROAD / total) + 30) @ COSINES
    log_means = np.log(density @ _REGIONS)
    logs = np.log(density, out=density)  # Large arrays are reused: fresh pages cost more than the sums.
    frames[:, PEAKINESS] = 40 * np.log(log_means - logs @ _REGIONS + 0.07)

    # The rows are taken end to end, which is faster. `_INNER` leaves out the bands where they mix.
    ripple = np.convolve(logs.ravel(), _RIPPLE_TAPS, "same")
    energy = _correlation(ripple, 0, logs) + 0.005
    earlier = energy[np.maximum(np.arange(len(energy)) - MARGIN_FRAMES, 0)]
    frames[:, DEPTH] = 20 * np.log(energy) + 20
    frames[:, GRAIN] = 100 * _correlation(ripple, _REACH, logs) / energy
    frames[:, PERSISTENCE] = (
        100 * _correlation(ripple, MARGIN_FRAMES * BANDS, logs) / np.sqrt(energy * earlier)
    )
    return frames


def _correlation(ripple: Floats, lag: int, scratch: Floats) -> Floats:
    """For each frame and region, the mean product of the ripple with itself `lag` values earlier."""
    products = scratch.reshape(-1)
    products[:lag] = 0
    np.multiply(ripple[lag:], ripple[: max(len(ripple) - lag, 0)], out=products[lag:])
    return scratch @ _INNER
