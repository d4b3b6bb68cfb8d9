"""Fits the network that tells which frames of a clip were really there in an airing."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import distortions
from benchmarks.distortions import Generator, stretch_of
from seqindex.base.types import SAMPLE_RATE, Floats, Model, Samples
from seqindex.features.default import DefaultFeatures
from seqindex.features.default.peaks import query_spectrum, stored_peaks
from seqindex.search.detection.presence import Heard, presence_features
from training import material
from training.classifier import averaged, fit_network
from training.scenes import Scenes

_FRAME_SAMPLES = DefaultFeatures.hop_samples
_EDGE_FRAMES = 2  # So near to a change, a frame is of both kinds.
_FRAMES_PER_AIRING = 60


def fit(features: Floats, present: Floats, seed: int) -> Model:
    weights = np.ones(len(present))
    return averaged(
        [
            fit_network(features, present, weights, units=12, decay=1e-5, seed=seed + turn, steps=400)
            for turn in range(2)
        ]
    )


def examples(esc10: Path, airings: int, seed: int) -> tuple[Floats, Floats]:
    """Return the features of some frames of each of that many random airings, and whether each was there."""
    random, recordings = np.random.default_rng(seed), material.recordings()
    scenes = Scenes.of(recordings, material.noises(esc10))
    speech = material.speech()
    rows = [row for _ in range(airings) for row in _airing(scenes, speech, random)]
    features, present = zip(*rows, strict=True)
    return np.concatenate(features), np.concatenate(present, dtype=np.float32)


def _airing(scenes: Scenes, speech: Samples, random: Generator) -> Iterator[tuple[Floats, Floats]]:
    count = int(random.choice([2, 4, 8, 8, 12])) * SAMPLE_RATE

    def level(pool: Samples, decibels: float = 0) -> Samples:
        samples = stretch_of(pool, count, random)
        return np.asarray(samples * np.float32(0.1 * 10 ** (decibels / 20) / (samples.std() + 1e-5)))

    kind = random.choice(["advert", "music", "speech"], p=[0.65, 0.25, 0.1])
    bed = level(scenes.music, random.uniform(-18, 0)) * (kind != "speech")
    voices = scenes.talk if random.random() < 0.4 else speech
    voice = level(voices) * (kind != "music")
    clip = bed + voice
    aired, present = clip.copy(), np.ones(count)
    for _ in range(random.choice([0, 1, 1, 2])):
        start = int(random.uniform(-0.1, 0.9) * count)
        span = slice(
            max(start, 0),
            max(start + int(min(0.6 * 10 ** random.random(), 0.35 * count / SAMPLE_RATE) * SAMPLE_RATE), 0),
        )
        replacements = [bed + level(voices, random.uniform(-3, 3))] * 4 * (kind == "advert")
        replacements += [
            np.zeros_like(clip),
            level(scenes.music) * clip.std() * 10,
            level(speech) * clip.std() * 10,
        ]
        aired[span], present[span] = replacements[random.integers(len(replacements))][span], 0
    if random.random() < 0.2:  # It is cut short, or starts late.
        at = int(random.uniform(0.3, 0.7) * count)
        span = slice(at, None) if random.random() < 0.5 else slice(at)
        aired[span], present[span] = (
            level(scenes.music if random.random() < 0.5 else speech)[span] * clip.std() * 10,
            0,
        )
    if random.random() < 0.5:  # A presenter talks over it, and may turn it down meanwhile.
        start, end = np.sort(random.uniform(-0.3, 1.3, 2)) * count
        fade = np.interp(np.arange(count), [start - 2000, start, end, end + 2000], [0, 1, 1, 0]).astype(
            np.float32
        )
        ducked = aired * (
            1 - fade * np.float32(1 - 10 ** (-random.choice([0, 0, random.uniform(0, 12)]) / 20))
        )
        aired = ducked + fade * level(scenes.talk, random.uniform(-8, 8)) * clip.std() * 10
    pitch = float(
        random.choice([1, random.uniform(0.96, 1.05), 2 ** random.uniform(-0.4, 0.4)], p=[0.8, 0.15, 0.05])
    )
    tempo = pitch if pitch != 1 or random.random() < 0.9 else random.uniform(0.85, 1.2)
    aired = distortions.resampled(aired, pitch) if pitch == tempo else distortions.tempo(aired, tempo)
    lead = int(random.uniform(0.5, 1.5) * SAMPLE_RATE)
    around = (
        level(scenes.music if random.random() < 0.5 else speech) * clip.std() * 10 * (random.random() < 0.8)
    )
    stream = np.concatenate([around[:lead], aired, around[-SAMPLE_RATE:]])
    if random.random() < 0.25:
        stream = scenes.heard(stream, random.uniform(-12, 20), random)
    else:
        stream = scenes.broadcast(stream, random)

    frames = np.arange(count // _FRAME_SAMPLES)
    rows = np.rint(lead / _FRAME_SAMPLES + (frames + 0.5) / tempo - 0.5 + random.uniform(-0.4, 0.4)).astype(
        np.int64
    )
    heard = Heard(*query_spectrum(stream), DefaultFeatures.timbre_frames(stream))
    labels = present[frames * _FRAME_SAMPLES + _FRAME_SAMPLES // 2]
    # A search matches what is there, and goes on through a bed that is left under another voice.
    matched = (labels > 0) | (random.random() < 0.4) | (labels.mean() < 0.1)
    features, _ = presence_features(
        stored_peaks(clip), DefaultFeatures.timbre_frames(clip), heard, rows, matched, pitch
    )
    around_each = np.convolve(np.pad(labels, _EDGE_FRAMES, "edge"), np.ones(2 * _EDGE_FRAMES + 1), "valid")
    clear = random.permutation(np.flatnonzero(around_each % (2 * _EDGE_FRAMES + 1) == 0))[:_FRAMES_PER_AIRING]
    if clip.std() > 1e-3:
        yield features[clear], labels[clear]
