"""Random scenes in which a recording is played and heard again, down to 15 dB under the noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, signal

from benchmarks import corpus, distortions
from benchmarks.distortions import Generator, mix, stretch_of
from seqindex.base.types import SAMPLE_RATE, Floats, Samples
from training.degrade import channel, coloured_noise, filtered, hum


@dataclass(frozen=True)
class Scenes:
    """What is mixed in must not be in the index that is searched, or it would be found too."""

    talk: Samples
    music: Samples
    noises: list[Samples]

    @classmethod
    def of(cls, recordings: Sequence[corpus.Recording], noises: list[Samples]) -> "Scenes":
        talk, music = (
            np.concatenate(
                [corpus.read(each.path, 0, 120) for each in recordings if each.is_speech == is_speech]
            )
            for is_speech in (True, False)
        )
        return cls(distortions.without_pauses(talk), music, noises)

    def heard(self, samples: Samples, decibels_over_noise: float, random: Generator) -> Samples:
        count = len(samples)
        samples = np.pad(samples, (0, fft.next_fast_len(count, real=True) - count))
        if in_a_room := random.random() < 0.65:
            samples = _room(_loudspeaker(samples, random), random)
        noise = sum(
            self._noise(len(samples), random) * random.uniform(0.2, 1) for _ in range(random.integers(1, 4))
        )
        if in_a_room and random.random() < 0.6:
            noise = _room(np.asarray(noise), random)
        samples = mix(samples, np.asarray(noise), decibels_over_noise)
        if random.random() < 0.5:
            samples = filtered(samples, channel(len(samples), random))
        samples = samples / np.float32(samples.std() + 1e-9) * np.float32(0.1)
        if random.random() < 0.15:
            samples = distortions.compressed(samples)
        if random.random() < 0.1:
            samples = np.tanh(samples * random.uniform(3, 15)) / 4
        if random.random() < 0.1:
            samples = distortions.mp3(distortions.unclipped(samples), int(random.choice([16, 24, 48])))
        return np.asarray(samples[:count] * 10 ** random.uniform(-1.5, 0.2), np.float32)

    @staticmethod
    def broadcast(samples: Samples, random: Generator) -> Samples:
        """Do what a station and its logger might: compress, filter, encode, and add some hiss."""
        if random.random() < 0.6:
            samples = distortions.compressed(samples)
        if random.random() < 0.25:
            samples = distortions.band_pass(samples, random.uniform(40, 300), random.uniform(3400, 7900))
        if random.random() < 0.3:
            samples = distortions.mp3(distortions.unclipped(samples), int(random.choice([24, 32, 64])))
        return mix(samples, random.standard_normal(len(samples)), random.uniform(12, 60))

    def _noise(self, count: int, random: Generator) -> Floats:
        kind = random.choice(["voices", "effect", "steady", "music", "hum"], p=[0.42, 0.25, 0.22, 0.07, 0.04])
        noise: Floats
        if kind == "voices":
            noise = distortions.voices(self.talk, int(random.choice([1, 1, 1, 2, 4, 8, 20])), count, random)
        elif kind == "effect":
            clip = self.noises[random.integers(len(self.noises))]
            noise = np.resize(np.roll(clip, random.integers(len(clip))), count)
        elif kind == "steady":
            noise = coloured_noise(count, random.uniform(0, 1.8), random)
        else:
            noise = stretch_of(self.music, count, random) if kind == "music" else hum(count, random)
        return np.asarray(noise / (noise.std() + 1e-9))


def _loudspeaker(samples: Samples, random: Generator) -> Samples:
    """A small loudspeaker loses the bass, and adds harmonics."""
    sections = signal.butter(
        random.integers(1, 5), 60 * 16 ** random.random(), "highpass", fs=SAMPLE_RATE, output="sos"
    )
    samples = signal.sosfilt(sections, samples).astype(np.float32)
    knee = np.float32(samples.std() * random.uniform(1.5, 12) + 1e-9)
    return np.asarray(np.tanh(samples / knee) * knee)


def _room(samples: Samples, random: Generator) -> Samples:
    """A few early reflections colour the sound, and a diffuse echo smears it."""
    early = samples.copy()
    for delay in random.integers(20, 600, 4):
        early[delay:] += samples[:-delay] * np.float32(random.uniform(-0.6, 0.6))
    return distortions.reverberated(early, random.uniform(0.15, 1.2), 10 ** random.uniform(-1, 0.7), random)
