"""Pairs of the same moment, once as stored and once as a damaged copy."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import corpus
from benchmarks.distortions import tempo
from seqindex.base.types import Floats, Ints, Samples
from seqindex.features.default.melspectrogram import ALIGNMENT_BANDS, HOP_SAMPLES, pitched_power
from training import material
from training.degrade import degrade

ORIGINAL_FRAMES = 150
COPY_FRAMES = 100
GROUP = 4
"""This many pairs in a row come from one minute of one recording: they are each other's hard negatives."""

_FRAME_SAMPLES = 2 * HOP_SAMPLES
_LEAD_FRAMES = 15  # Lets echo build up before the copy starts.


class Pairs(NamedTuple):
    """Log power in the alignment bands, as `(pairs, frames, bands)`."""

    originals: Floats
    copies: Floats
    positions: Ints
    """For each frame of a copy, the frame of the original that it shows."""


def build(groups: int, seed: int) -> Pairs:
    def draw(folder: Path) -> None:
        random = np.random.default_rng(seed)
        pairs = (pair for _ in range(groups) for pair in _group(random))
        for name, column in zip(Pairs._fields, zip(*pairs, strict=True), strict=True):
            np.save(folder / name, np.array(column))

    folder = corpus.cached(f"pairs-{seed}-{groups}", draw)
    return Pairs(*(np.load(folder / f"{name}.npy") for name in Pairs._fields))


def _group(random: np.random.Generator) -> list[tuple[Floats, Floats, Ints]]:
    """Seven hours go further when they are also played backwards, at other speeds and in layers."""
    recordings = material.recordings()
    weights = np.sqrt([recording.seconds * (2 if recording.is_speech else 1) for recording in recordings])
    chosen = random.choice(len(recordings), 2, p=weights / weights.sum())
    minute = _minute(recordings[chosen[0]], random)
    if random.random() < 0.2:
        layer = _minute(recordings[chosen[1]], random)
        minute = minute + np.resize(layer, len(minute)) * random.uniform(0.2, 1)
    if random.random() < 0.15:
        minute = minute[::-1].copy()
    speed = float(2 ** (random.integers(-12, 9) / 24))
    length = int((ORIGINAL_FRAMES + 4) * _FRAME_SAMPLES * speed)
    minute = np.resize(minute, max(len(minute), GROUP * length))
    share = len(minute) // GROUP
    starts = np.arange(GROUP) * share + random.integers(share - length + 1, size=GROUP)
    return [_pair(minute[start : start + length], speed, random) for start in starts]


def _minute(recording: corpus.Recording, random: np.random.Generator) -> Samples:
    return corpus.read(recording.path, random.uniform(0, max(recording.seconds - 60, 0)), 60)


def _pair(samples: Samples, speed: float, random: np.random.Generator) -> tuple[Floats, Floats, Ints]:
    frame_samples = _FRAME_SAMPLES * speed
    stretch = random.uniform(0.8, 1.28) if random.random() < 0.25 else 1.0
    pitch = 1 + (random.uniform(-0.012, 0.012) if random.random() < 0.25 else 0)
    first = (ORIGINAL_FRAMES - COPY_FRAMES * stretch) / 2 + random.uniform(-0.5, 0.5)
    lead = min(_LEAD_FRAMES, int(first / stretch) - 1) if random.random() < 0.7 else 0
    copy = samples[round((first - lead * stretch) * frame_samples) :]
    copy = tempo(copy, stretch) if stretch != 1 else copy
    # A round length keeps the transforms of `degrade` quick.
    length = int(np.ceil((lead + COPY_FRAMES + 2) * frame_samples * pitch / 8192)) * 8192
    copy = np.pad(copy[:length], (0, max(length - len(copy), 0)))
    copied = _log_power(degrade(copy, material.recordings(), random), speed * pitch)[
        lead : lead + COPY_FRAMES
    ]
    if random.random() < 0.1:
        samples = degrade(np.pad(samples, (0, -len(samples) % 8192)), material.recordings(), random)
    positions = first - lead * stretch + (np.arange(COPY_FRAMES) + lead + 0.5) * stretch * pitch
    return _log_power(samples, speed)[:ORIGINAL_FRAMES], copied, positions.astype(np.int16)


def _log_power(samples: Samples, speed: float) -> Floats:
    power = pitched_power(samples, (speed,), HOP_SAMPLES * speed)[0, :, ALIGNMENT_BANDS]
    return np.log(power[::2] + power[1::2] + 1e-14).astype(np.float16)
