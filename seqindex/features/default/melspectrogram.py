"""The transform behind the alignment and timbre frames: samples to power in mel bands."""

from functools import lru_cache

import numpy as np

from seqindex.base.types import SAMPLE_RATE, Floats, Ints, Samples
from seqindex.features.default.fourier import Plan, hann_plan, power_spectra
from seqindex.kernels.jit import kernel
from seqindex.kernels.simd import LANES, aligned, load, splat, store, transpose

WINDOW_SAMPLES = 1024
HOP_SAMPLES = 320
ALIGNMENT_BANDS = slice(3, 99)
"""The 96 bands from 100 to 4,000 Hz, which is what survives a telephone or a small loudspeaker."""

_BINS = WINDOW_SAMPLES // 2
_PLAN = hann_plan(WINDOW_SAMPLES)


def _edges_hz() -> Floats:
    mels = np.linspace(np.log1p(100 / 700), np.log1p(4000 / 700), 98)
    return np.concatenate([[15, 45, 75], 700 * np.expm1(mels), np.geomspace(4000, 7800, 14)[1:]])


EDGES_HZ = _edges_hz()
"""Band `b` is a triangle over `EDGES_HZ[b : b + 3]`."""
BANDS = len(EDGES_HZ) - 2


def band_power(samples: Samples) -> Floats:
    """Return power as `(frames, BANDS)`, two frames for each started 40 ms, each centred on its 20 ms."""
    power: Floats = pitched_power(samples, (1.0,))[0]
    return power


def pitched_power(samples: Samples, pitches: tuple[float, ...], hop_samples: float = HOP_SAMPLES) -> Floats:
    """Return `band_power` once for each pitch, as if every frequency were that many times higher."""
    frames = 2 * int(np.ceil(len(samples) / (2 * hop_samples)))
    power = np.empty((len(pitches), frames + -frames % LANES, BANDS), np.float32)
    _transform(
        np.require(samples, np.float32, ["C", "W"]), float(hop_samples), _PLAN, *_filters(pitches), power
    )
    return power[:, :frames]


@lru_cache(maxsize=32)
def _filters(pitches: tuple[float, ...]) -> tuple[Ints, Floats]:
    """Return, for each pitch and band, its half-open range of FFT bins and its weight for every bin."""
    hertz = np.multiply.outer(pitches, np.arange(_BINS) * SAMPLE_RATE / WINDOW_SAMPLES)[:, None]
    low, peak, high = EDGES_HZ[:-2, None], EDGES_HZ[1:-1, None], EDGES_HZ[2:, None]
    weights = np.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)).clip(0)
    first, count = (weights > 0).argmax(2), (weights > 0).sum(2)
    return np.stack([first, first + count], axis=2), weights.astype(np.float32)


@kernel
def _transform(samples: Samples, hop: float, plan: Plan, bins: Ints, weights: Floats, power: Floats) -> None:
    points, spectrum = aligned(WINDOW_SAMPLES * LANES), aligned(_BINS * LANES)
    for first in range(0, power.shape[1], LANES):
        power_spectra(samples, int((first + 0.5) * hop) - _BINS, round(hop), plan, points, spectrum)
        for pitch in range(len(bins)):
            for band in range(BANDS):
                total = splat(0)
                for k in range(bins[pitch, band, 0], bins[pitch, band, 1]):
                    total = total + splat(weights[pitch, band, np.uint64(k)]) * load(spectrum, k * LANES)
                store(points, band * LANES, total)
            for band in range(0, BANDS, LANES):
                transpose(points, band * LANES, LANES, power[pitch], first * BANDS + band, BANDS)
