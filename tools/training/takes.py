"""Kinds of sound, each in several takes, from which the texture embedding learns what sounds alike.

A kind is a random recipe for a synthesiser, a game's sound effect repeated at some pace, or a recording
of music or speech. Takes differ in pitch and pace, and in the room and microphone that caught them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np
import soxr
from numpy.random import Generator
from scipy import fft, signal
from scipy.special import ndtr

from benchmarks import corpus
from seqindex import audio
from seqindex.base.discovery import discover
from seqindex.base.types import SAMPLE_RATE, Floats, Ints, Samples
from training import material

Kind: TypeAlias = Callable[[Generator], Samples]
"""A function that makes a new take each time it is called."""

_SECONDS = 5
_LENGTH = _SECONDS * SAMPLE_RATE
_CONTROL_RATE = 1000
"""Envelopes and pitch curves have this many values a second."""
_BANDS = np.linspace(-5.7, 3, 12)
"""A filter is given by its gain at these frequencies, in octaves from 1 kHz."""
_OCTAVES = np.log2(np.maximum(fft.rfftfreq(_LENGTH, 1 / SAMPLE_RATE), 20) / 1000)
_RECIPES = 700
_SETTINGS = 19 + len(_BANDS)


def kinds(random: Generator) -> Iterator[Kind]:
    for _ in range(_RECIPES):
        levels = [0, random.uniform(-20, 0)][: random.integers(1, 3)]
        yield partial(_synthesised, random.normal(size=(len(levels), _SETTINGS)), levels)
    for sound in _effects():
        for _ in range(3):
            period = max(len(sound) / SAMPLE_RATE, 0.2) * 2 ** random.uniform(-0.7, 2.5)
            yield partial(_repeated, sound, period, 2 ** random.uniform(1, 9))
    for recording in material.recordings():
        if recording.seconds > 20:
            yield from [partial(_excerpt, recording)] * (1 if recording.is_speech else 8)


def take(kind: Kind, random: Generator) -> Samples:
    """Make a take, as a random microphone in a random room would record it."""
    samples = kind(random)
    if random.random() < 0.5:
        length = int(random.uniform(0.1, 1.2) * SAMPLE_RATE)
        echo = random.standard_normal(length, np.float32) * np.logspace(0, -3, length, dtype=np.float32)
        echo *= 10 ** random.uniform(-1, 0.1) / np.linalg.norm(echo)
        samples = samples + signal.fftconvolve(samples, echo)[:_LENGTH]
    bass_cut = 10 * np.maximum(random.uniform(-7, -2) - _BANDS, 0)
    samples = _filtered(samples, random.normal(random.normal(0, 1.5) * _BANDS, 3) - bass_cut)
    if random.random() < 0.6:
        colour = random.normal(random.uniform(-9, -1) * _BANDS, 3)
        samples += _filtered(_noise(random), colour) * 10 ** random.uniform(-2.3, -0.5)
    return np.asarray(samples * (0.5 / abs(samples).max()), np.float32)


def _effects() -> list[Samples]:
    files = discover([corpus.package_folder(name) for name in ("supertux-data", "hedgewars-data")])
    sounds = [audio.load(file) for file in files if file.parent.name.lower() == "sounds"]
    return [sound for sound in sounds if len(sound) > SAMPLE_RATE / 20 and sound.std() > 1e-3]


def _repeated(sound: Samples, period: float, regularity: float, random: Generator) -> Samples:
    sound = _resampled(sound, 2 ** random.normal(0, 0.25))
    if len(sound) > _LENGTH:
        return sound[random.integers(len(sound) - _LENGTH) :][:_LENGTH]
    samples = np.zeros(_LENGTH, np.float32)
    for start in _onsets(period * 2 ** random.normal(0, 0.6), regularity, SAMPLE_RATE, random):
        samples[start : start + len(sound)] += sound[: _LENGTH - start] * random.lognormal(0, 0.3)
    return samples


def _excerpt(recording: corpus.Recording, random: Generator) -> Samples:
    speed = 2 ** random.normal(0, 0.3)
    seconds = (_SECONDS + 0.1) * speed
    start = corpus.audible_start(recording.path, seconds, random)
    return _resampled(corpus.read(recording.path, start, seconds), speed)[:_LENGTH]


def _synthesised(layers: Floats, levels: list[float], random: Generator) -> Samples:
    sounds = [_layer(random.normal(settings, 0.2), random) for settings in layers]
    return np.asarray(random.lognormal(np.array(levels) * np.log(10) / 20, 0.45) @ sounds, np.float32)


def _layer(settings: Floats, random: Generator) -> Samples:
    """Synthesise noise or a buzz, in bursts or steadily, through a filter. Settings are standard normal."""
    shares = iter(ndtr(settings).tolist())

    def linear(low: float, high: float) -> float:
        return float(low + (high - low) * next(shares))

    def geometric(low: float, high: float) -> float:
        return float(low * (high / low) ** next(shares))

    period, steps = geometric(0.01, 12), _SECONDS * _CONTROL_RATE
    onsets, pulses = _onsets(period, geometric(0.3, 400), _CONTROL_RATE, random), np.zeros(steps)
    pulses[onsets] = random.lognormal(0, linear(0, 1), len(onsets))
    duration, attack = min(period * geometric(0.01, 2.5), 4), geometric(0.01, 0.5)
    age = np.linspace(0, 1, max(int(duration * _CONTROL_RATE), 3) + 2)[1:-1]
    decay = np.maximum((age - attack) / (1 - attack), 0) ** geometric(0.4, 6)
    burst = np.minimum(age / attack, 1) * np.exp(-6 * decay)
    envelope = np.maximum(signal.fftconvolve(pulses, burst)[:steps], 0)
    envelope = envelope / envelope.max() + max(linear(-1.5, 1), 0) ** 2
    envelope *= np.exp(geometric(0.02, 1) * _drift(geometric(2, 20), random))

    glide = signal.fftconvolve(np.sign(pulses), burst * np.sin(np.pi * age + linear(-1.5, 1.5)))[:steps]
    bend = geometric(0.01, 0.6) * glide / abs(glide).max()
    hertz = geometric(50, 1500) * np.exp(bend + geometric(0.003, 0.2) * _drift(geometric(3, 80), random))
    carrier = _noise(random)
    if (voicing := linear(-1.3, 1.8)) > 0:
        carrier = _buzz(hertz) + carrier * 10 ** (0.3 - 1.2 * voicing)

    resonance = np.minimum(geometric(0.1, 3) * (_BANDS - linear(-3.5, 2.5)) ** 2, 45)
    decibels = linear(-6, 1) * _BANDS - resonance + linear(1, 9) * settings[-len(_BANDS) :]
    return _filtered(carrier * envelope.astype(np.float32).repeat(_LENGTH // steps), decibels)


def _buzz(hertz: Floats) -> Samples:
    """Sum equal harmonics up to the Nyquist frequency, in the closed form of a Dirichlet kernel."""
    turns = np.cumsum(hertz.repeat(_LENGTH // len(hertz))) / SAMPLE_RATE
    phase = (np.pi * (turns % 1)).clip(1e-3, np.pi - 1e-3).astype(np.float32)
    harmonics = max(int(0.49 * SAMPLE_RATE / hertz.max()), 1)
    return np.asarray((np.sin((2 * harmonics + 1) * phase) / np.sin(phase) - 1) / (2 * harmonics) ** 0.5)


def _onsets(period: float, regularity: float, rate: int, random: Generator) -> Ints:
    gaps = period * random.gamma(regularity, 1 / regularity, int(_SECONDS / period) + 4)
    times = np.cumsum(gaps) - gaps[0] + random.uniform(0, min(period, 1))
    return np.asarray(times[times < _SECONDS - 0.1] * rate, np.int64)


def _drift(knots: float, random: Generator) -> Floats:
    values = random.normal(size=int(knots))
    return np.interp(np.linspace(0, len(values) - 1, _SECONDS * _CONTROL_RATE), range(len(values)), values)


def _noise(random: Generator) -> Samples:
    return random.standard_normal(_LENGTH, np.float32)


def _resampled(samples: Samples, speed: float) -> Samples:
    return np.asarray(soxr.resample(samples, SAMPLE_RATE * speed, SAMPLE_RATE, "LQ"))


def _filtered(samples: Samples, decibels: Floats) -> Samples:
    """Filter the samples, and scale them to a deviation of 1."""
    gains = np.interp(_OCTAVES, _BANDS, 10 ** (decibels / 20)).astype(np.float32)
    filtered = fft.irfft(fft.rfft(samples) * gains)
    return np.asarray(filtered / filtered.std())
