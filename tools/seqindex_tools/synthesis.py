"""The sound of the demo: a short broadcast, and a distorted copy of its jingle."""

import numpy as np

from seqindex.base.types import SAMPLE_RATE, Samples

AIRINGS = (12.0, 47.5, 95.25)
SPEED = 1.08

_BROADCAST_SECONDS = 120
_JINGLE_SECONDS = 5
_JINGLE_SEED = 1
_MAJOR_SCALE = np.array([0, 2, 4, 5, 7, 9, 11, 12, 14, 16])


def broadcast() -> Samples:
    samples = np.concatenate([_tune(seed, _BROADCAST_SECONDS / 6) for seed in range(2, 8)])
    jingle = _tune(_JINGLE_SEED, _JINGLE_SECONDS)
    for start, gain in zip(AIRINGS, (1, 0.4, 0.8), strict=True):
        first = round(start * SAMPLE_RATE)
        samples[first : first + len(jingle)] = gain * jingle
    return samples


def distorted_jingle() -> Samples:
    muffled = np.convolve(_tune(_JINGLE_SEED, _JINGLE_SECONDS, SPEED), np.full(6, 1 / 6), "same")
    return (muffled + np.random.default_rng(0).normal(0, muffled.std() / 2, len(muffled))).astype(np.float32)


def _tune(seed: int, seconds: float, speed: float = 1) -> Samples:
    """Make three voices of plucked notes, in a key and at a pace that the seed chooses."""
    generator = np.random.default_rng(seed)
    key, beat = generator.uniform(0, 12), generator.uniform(0.13, 0.2)
    samples = np.zeros(round(seconds / speed * SAMPLE_RATE), np.float32)
    for lowest_hertz, beats in ((330, (1, 1, 2)), (165, (2, 3)), (82, (4,))):
        overtones = generator.uniform(0.2, 1, 6) / np.arange(1, 7)
        start = 0.0
        while start < seconds:
            length = beat * generator.choice(beats)
            hertz = lowest_hertz * 2 ** ((key + generator.choice(_MAJOR_SCALE)) / 12)
            note = samples[round(start / speed * SAMPLE_RATE) : round((start + length) / speed * SAMPLE_RATE)]
            note += _plucked(hertz, overtones, len(note))
            start += length
    return samples


def _plucked(hertz: float, overtones: np.ndarray, count: int) -> Samples:
    time = np.arange(count, dtype=np.float32) / SAMPLE_RATE
    pitches = hertz * np.arange(1, len(overtones) + 1)
    partials = np.sin(np.outer((2 * np.pi * pitches).astype(np.float32), time))
    envelope = np.minimum(200 * np.minimum(time, time[::-1]), np.exp(-4 * time))
    return np.asarray(0.15 * envelope * ((overtones * (pitches < SAMPLE_RATE / 2)) @ partials), np.float32)
