"""Random damage of the kinds that real copies suffer, far more varied than the benchmarks' own."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import fft, signal

from benchmarks import corpus
from seqindex.base.types import SAMPLE_RATE, Floats, Samples


def degrade(samples: Samples, others: Sequence[corpus.Recording], random: np.random.Generator) -> Samples:
    """Add some of echo, a narrow or uneven channel, codec noise, clipping, noise, hum and `others`."""
    if random.random() < 0.3:
        samples = _reverberate(samples, random)
    if random.random() < 0.55:
        samples = filtered(samples, channel(len(samples), random))
    if random.random() < 0.25:  # Noise that follows the signal's envelope, as a speech codec's does.
        noise = samples * random.standard_normal(len(samples), np.float32)
        smear = _decaying_noise(random.uniform(0.005, 0.06), random)
        noise = noise if random.random() < 0.4 else signal.oaconvolve(samples, smear)[: len(samples)]
        samples = _mix(
            samples, noise * np.resize(coloured_noise(400, 0, random), len(samples)), random.uniform(6, 25)
        )
    if random.random() < 0.08:
        samples = np.tanh(samples / (samples.std() * random.uniform(0.5, 3) + 1e-9)) * samples.std()
    if random.random() < 0.45:
        slope = random.choice([1.0, random.uniform(0, 2)])
        samples = _mix(
            samples, coloured_noise(len(samples), float(slope), random), random.triangular(-10, 0, 25)
        )
    if random.random() < 0.3:
        samples = _mix(samples, _other(len(samples), others, random), random.triangular(-5, 0, 20))
    if random.random() < 0.05:
        samples = _mix(samples, hum(len(samples), random), random.uniform(-5, 20))
    return np.asarray(samples * 10 ** random.uniform(-1.2, 0.2), np.float32)


def _mix(samples: Samples, other: Floats, decibels_down: float) -> Samples:
    return samples + other * np.float32(samples.std() / (other.std() + 1e-9) * 10 ** (-decibels_down / 20))


def filtered(samples: Samples, response: Floats) -> Samples:
    return np.asarray(fft.irfft(fft.rfft(samples) * response, len(samples)))


@cache
def _hertz(length: int) -> Floats:
    return np.asarray(np.maximum(fft.rfftfreq(length, 1 / SAMPLE_RATE), 20).astype(np.float32))


def channel(length: int, random: np.random.Generator) -> Floats:
    knots = np.geomspace(20, 8000, 60)
    decibels = np.interp(np.arange(60), np.linspace(0, 59, 10), random.normal(0, random.uniform(0, 6), 10))
    gain = 10 ** (decibels / 20)
    if random.random() < 0.7:
        order = random.choice([4, 8, 16])
        gain /= np.sqrt(1 + (random.uniform(80, 450) / knots) ** order)
        gain /= np.sqrt(1 + (knots / random.uniform(2500, 7000)) ** order)
    return np.interp(_hertz(length), knots, gain).astype(np.float32)


def coloured_noise(length: int, slope: float, random: np.random.Generator) -> Samples:
    """Make noise whose power falls as frequency to the power of `slope`: 0 is white, and 1 pink."""
    white = random.standard_normal(2 * (length // 2 + 1), np.float32).view(np.complex64)
    return np.asarray(fft.irfft(white * _hertz(length) ** np.float32(-slope / 2), length))


def _decaying_noise(seconds: float, random: np.random.Generator) -> Floats:
    """Make an impulse response of unit energy that falls by 60 dB in `seconds`."""
    length = int(seconds * SAMPLE_RATE)
    tail = random.standard_normal(length, np.float32) * np.logspace(0, -3, length, dtype=np.float32)
    return np.asarray(tail / np.linalg.norm(tail))


def _reverberate(samples: Samples, random: np.random.Generator) -> Samples:
    response = _decaying_noise(random.uniform(0.15, 0.8), random) * np.float32(
        10 ** random.uniform(-0.5, 0.3)
    )
    response[0] += 1
    return np.asarray(signal.fftconvolve(samples, response)[: len(samples)])


def _other(length: int, others: Sequence[corpus.Recording], random: np.random.Generator) -> Samples:
    is_speech = random.random() < 0.7
    pool = [recording for recording in others if recording.is_speech == is_speech]
    recording = pool[random.integers(len(pool))]
    seconds = length / SAMPLE_RATE
    return np.resize(
        corpus.read(recording.path, random.uniform(0, recording.seconds - seconds), seconds), length
    )


def hum(length: int, random: np.random.Generator) -> Floats:
    phase = np.arange(length, dtype=np.float32) * np.float32(2 * np.pi / SAMPLE_RATE)
    pitch = float(random.choice([50, 60, random.uniform(100, 1000)]))
    return np.asarray(sum(np.sin(phase * pitch * n) * random.random() / n for n in range(1, 8)))
