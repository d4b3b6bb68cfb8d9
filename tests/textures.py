"""Synthetic sounds in four classes. Each take has a pitch, a pace and a level of its own."""

import numpy as np

RATE = 16_000
KINDS = ("barks", "hiss", "ticks", "whistle")


def take(kind, seed, seconds=3.0):
    random = np.random.default_rng([seed, KINDS.index(kind)])
    times = np.arange(round(seconds * RATE)) / RATE
    noise, scale = random.normal(0, 1, len(times)), random.uniform(0.85, 1.15)
    if kind == "barks":
        since = times % (0.6 * scale)
        phase = 2 * np.pi * 420 * scale * (since - since**2)
        sound = sum(np.sin(n * phase) / n for n in range(1, 7)) * np.exp(-(((since - 0.08) / 0.05) ** 2))
    elif kind == "hiss":
        sound = noise + scale * 0.5 * np.roll(noise, 1)
    elif kind == "ticks":
        sound = np.diff(noise, prepend=0) * np.exp(-(times % (0.25 * scale)) / 0.005)
    else:
        sound = np.sin(2 * np.pi * 1800 * scale * times + 4 * np.sin(2 * np.pi * 5 * times))
    sound = sound / abs(sound).max() + 0.001 * noise
    return (random.uniform(0.2, 0.8) * sound).astype(np.float32)
