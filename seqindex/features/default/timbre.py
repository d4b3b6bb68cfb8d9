"""Timbre frames: what each 40 ms sounds like, with the channel kept.

Only `LEVEL` changes with the gain. The cepstra give the broad shape of the spectrum. The rest describe
the ripple on it, in four regions of frequency: partials make deep ripple that stays put, and noise
makes shallow ripple that is new in every frame.
"""

import numpy as np
from numpy.typing import ArrayLike

from seqindex.base.types import Floats, Frames, Ints
from seqindex.features.base import Track
from seqindex.features.default.melspectrogram import BANDS, EDGES_HZ
from seqindex.kernels.jit import internal_kernel, kernel
from seqindex.kernels.simd import LANES, aligned, load, log, maximum, splat, sqrt, store, transpose, zeros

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
_REACH = 2  # Ripple is a band less the mean of those this near.
_FLAT = 0.005  # The least energy of ripple.
_DECIBELS = 10 / np.log(10)


def _borders(edges_hz: ArrayLike) -> Ints:
    """Return the first band whose centre lies above each edge."""
    return EDGES_HZ[1:-1].searchsorted(edges_hz)


_WIDTHS_HZ = (EDGES_HZ[2:] - EDGES_HZ[:-2]) / 2
_SPREAD_FLOOR = _FLOOR / _WIDTHS_HZ.sum()
BROAD_EDGES_HZ = np.array(
    [0, 80, 160, 260, 380, 530, 720, 950, 1230, 1580, 2000, 2500, 3100, 3900, 4900, 6100, 8000]
)
_BROAD = _borders(BROAD_EDGES_HZ)
_REGIONS = _borders([0, 350, 1000, 2400, 8000])
_INNER = _REGIONS.clip(2 * _REACH, BANDS - 2 * _REACH)
_CEPSTRA, _DEPTH, _PEAKINESS, _GRAIN, _PERSISTENCE = (
    dims.start for dims in (CEPSTRA, DEPTH, PEAKINESS, GRAIN, PERSISTENCE)
)

COSINES = np.cos(np.outer(np.arange(16) + 0.5, np.arange(15)) * np.pi / 16).astype(np.float32)
"""From the 16 broad bands, in dB under the frame's level, to the cepstra. Its transpose leads back."""
COSINES /= np.linalg.norm(COSINES, axis=0)


def broad_levels(timbre: Frames) -> Floats:
    """Return the decibels in each of the 16 broad bands, from the level and the cepstra."""
    return np.asarray(timbre[:, LEVEL, None] * LEVEL_STEP_DB + timbre[:, CEPSTRA] @ COSINES.T)


@kernel
def timbre_frames(power: Floats) -> Frames:
    """Encode `(2n, BANDS)` of band power as `(n, DIMS)`, each dimension scaled to fill a signed byte.

    Frames go through `LANES` at a time, with a row for each band or dimension.
    """
    count = len(power) // 2
    frames, pairs = zeros(count + -count % LANES, DIMS), zeros(LANES, BANDS)
    density, logs, dims = aligned(BANDS * LANES), aligned(BANDS * LANES), aligned(DIMS * LANES)
    ripple, energies = zeros(BANDS, 2 * LANES), zeros(len(_REGIONS), 2 * LANES)
    for first in range(0, count, LANES):
        for lane in range(min(LANES, count - first)):
            for band in range(0, BANDS, LANES):
                at = 2 * (first + lane) * BANDS + band
                store(pairs, lane * BANDS + band, load(power, at) + load(power, at + BANDS))
        for band in range(0, BANDS, LANES):
            transpose(pairs, band, BANDS, density, band * LANES, LANES)
        _shape(density, logs, dims)
        _ripple(logs, ripple, energies, dims)
        for dim in range(0, DIMS, LANES):
            transpose(dims, dim * LANES, LANES, frames, first * DIMS + dim, DIMS)
    return frames[:count]


@internal_kernel
def _shape(density: Floats, logs: Floats, dims: Floats) -> None:
    """Turn power into `density` and its `logs`, and fill in the level, the cepstra and the peakiness."""
    total = _sum(density, 0, BANDS) + splat(_SILENT_POWER)
    level = splat(_DECIBELS / LEVEL_STEP_DB) * log(total / splat(_SILENT_POWER)) + splat(SILENT_LEVEL)
    for dim in range(DIMS):
        store(dims, dim * LANES, level if dim == LEVEL else splat(0))
    for broad in range(len(_BROAD) - 1):
        share = splat(0)
        for band in range(_BROAD[broad], _BROAD[broad + 1]):
            value = load(density, band * LANES) * splat(1 / _WIDTHS_HZ[band]) + total * splat(_SPREAD_FLOOR)
            store(density, band * LANES, value)
            store(logs, band * LANES, log(value))
            share = share + value * splat(_WIDTHS_HZ[band])
        decibels = splat(_DECIBELS) * log(share / total) + splat(30)
        for cepstrum in range(COSINES.shape[1]):
            at = (_CEPSTRA + cepstrum) * LANES
            store(dims, at, load(dims, at) + decibels * splat(COSINES[broad, cepstrum]))
    for region in range(len(_REGIONS) - 1):
        first, end = _REGIONS[region], _REGIONS[region + 1]
        bands = splat(end - first)
        peakiness = log(_sum(density, first, end) / bands) - _sum(logs, first, end) / bands
        store(dims, (_PEAKINESS + region) * LANES, splat(40) * log(peakiness + splat(0.07)))


@internal_kernel
def _ripple(logs: Floats, ripple: Floats, energies: Floats, dims: Floats) -> None:
    """Fill in the depth, grain and persistence. `ripple` and `energies` keep the frames before these too."""
    for band in range(_REACH, BANDS - _REACH):
        around = _sum(logs, band - _REACH, band + _REACH + 1) * splat(1 / (2 * _REACH + 1))
        _push(ripple, band, load(logs, band * LANES) - around)
    for region in range(len(_INNER) - 1):
        energy = grain = persistence = splat(0)
        for band in range(_INNER[region], _INNER[region + 1]):
            now = _back(ripple, band, 0)
            energy, grain = energy + now * now, grain + now * _back(ripple, band - _REACH, 0)
            persistence = persistence + now * _back(ripple, band, MARGIN_FRAMES)
        bands = splat(_INNER[region + 1] - _INNER[region])
        energy = energy / bands + splat(_FLAT)
        _push(energies, region, energy)
        both = sqrt(energy * maximum(_back(energies, region, MARGIN_FRAMES), splat(_FLAT)))
        store(dims, (_DEPTH + region) * LANES, splat(20) * log(energy) + splat(20))
        store(dims, (_GRAIN + region) * LANES, splat(100) * grain / bands / energy)
        store(dims, (_PERSISTENCE + region) * LANES, splat(100) * persistence / bands / both)


@internal_kernel
def _sum(rows: Floats, first: int, end: int) -> Floats:
    total: Floats = splat(0)
    for row in range(first, end):
        total = total + load(rows, row * LANES)
    return total


@internal_kernel
def _push(history: Floats, row: int, values: Floats) -> None:
    store(history, 2 * row * LANES, _back(history, row, 0))
    store(history, (2 * row + 1) * LANES, values)


@internal_kernel
def _back(history: Floats, row: int, frames: int) -> Floats:
    values: Floats = load(history, (2 * row + 1) * LANES - frames)
    return values
