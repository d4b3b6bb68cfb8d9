"""Synthetic chimes and beeps, which must be found, and steady hums, which must not."""

import numpy as np

from benchmarks.distortions import Generator
from seqindex.base.types import SAMPLE_RATE, Floats, Samples


def signal_tone(random: Generator) -> Samples:
    """Return a chime of a few struck notes, a pattern of beeps, or a held note that wavers."""
    if random.random() < 0.12:
        held = _partials(
            100 * 20 ** random.random() * np.arange(1, random.integers(2, 5)), random.uniform(2, 5), random
        )
        knots = random.uniform(
            random.uniform(0, 0.5), 1, int(len(held) / SAMPLE_RATE * random.uniform(4, 12))
        )
        return np.asarray(
            held * np.interp(np.linspace(0, len(knots) - 1, len(held)), np.arange(len(knots)), knots),
            np.float32,
        )
    pitch, is_chime = 300 * 8 ** random.random(), random.random() < 0.6
    ratios = np.append(
        1, random.uniform(1.5, 6, random.integers(4)) if is_chime else [2, 3][: random.integers(3)]
    )
    seconds, gap = 0.06 * 12 ** random.random(), 0.06 * 17 ** random.random() * (not is_chime)
    notes, melodic = [], is_chime or random.random() < 0.3
    for _ in range(random.integers(1 if is_chime else 2, 6)):
        note = _partials(
            pitch * 2 ** (melodic * random.integers(-7, 8) / 12) * ratios,
            seconds + is_chime * random.uniform(0.2, 0.8),
            random,
        )
        decay = np.exp(-np.arange(len(note)) / SAMPLE_RATE * random.uniform(2, 8) * is_chime)
        notes += [note * decay, np.zeros(round(gap * SAMPLE_RATE))]
    return np.concatenate(notes, dtype=np.float32)


def hum_frequencies(random: Generator) -> Floats:
    """Return those of mains hum, of one tone, or of two that beat."""
    pitch = 100 * 20 ** random.random()
    choices = [
        random.choice([50, 60]) * np.arange(1, random.integers(3, 20)),
        np.array([pitch]),
        np.array([pitch, pitch + 100 ** random.random()]),
    ]
    return np.asarray(choices[random.integers(len(choices))], np.float64)


def steady(frequencies: Floats, seconds: float, random: Generator) -> Samples:
    return _partials(frequencies, seconds, random).astype(np.float32)


def _partials(frequencies: Floats, seconds: float, random: Generator) -> Floats:
    heard = frequencies[frequencies < 7500]
    turns = np.outer(heard, np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE) + random.random(
        (len(heard), 1)
    )
    return np.asarray(0.2 / np.arange(1, len(heard) + 1) @ np.sin(2 * np.pi * turns))
