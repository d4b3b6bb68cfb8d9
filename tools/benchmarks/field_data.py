"""The data of benchmark D: excerpts of music as phones, presenters and DJs leave them."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import signal

from benchmarks import corpus
from benchmarks import distortions as damage
from benchmarks.distortions import Generator, mix
from benchmarks.excerpts import Excerpt, Excerpts, read_excerpts
from seqindex import audio
from seqindex.base.types import SAMPLE_RATE, Samples

EXCERPTS_PER_ROW = 50
_NOISES = ("rain", "sea-waves", "fire-crackling", "chainsaw", "helicopter")


class Row(NamedTuple):
    name: str
    apply: Callable[[Samples, float, Generator], Samples]
    """It is given the excerpt and the speed at which to play it."""
    seconds: float = 10
    draw_speed: Callable[[Generator], float] = lambda _: 1.0


def build(esc10: Path, seed: int = 0) -> Excerpts:
    """The archive is that of benchmark A with the same seed. The noises are folds 2 and 3 of ESC-10."""
    generator = np.random.default_rng(seed)
    archive, left_out = corpus.leave_out(corpus.recordings(), generator)

    def draw(folder: Path) -> None:
        talk = np.concatenate([corpus.read(each.path) for each in left_out if each.is_speech])
        noises = [audio.load(path) for name in _NOISES for path in sorted(esc10.glob(f"{name}/[23]-*.ogg"))]
        music, drawn = [each.path for each in archive if not each.is_speech], list[Excerpt]()
        for row in _rows(damage.without_pauses(talk), noises):
            for _ in range(EXCERPTS_PER_ROW):
                source, speed = music[generator.integers(len(music))], row.draw_speed(generator)
                start = corpus.audible_start(source, row.seconds, generator)
                samples = row.apply(corpus.read(source, start, row.seconds), speed, generator)
                corpus.write(path := folder / f"{len(drawn):05}.wav", damage.unclipped(samples))
                drawn.append(Excerpt(path, row.name, source, True, start, speed))
        corpus.write_rows(folder / "truth.jsonl", [asdict(excerpt) for excerpt in drawn])

    queries = read_excerpts(corpus.cached(f"d-{seed}", draw))
    return Excerpts([each.path for each in archive], [each.path for each in left_out], queries)


def _rows(talk: Samples, noises: Sequence[Samples]) -> list[Row]:
    def bed(decibels_down: float, music: Samples, _: float, random: Generator) -> Samples:
        both = mix(damage.stretch_of(talk, len(music), random), music, decibels_down)
        return damage.aac(damage.compressed(both), 48)

    def street(music: Samples, _: float, random: Generator) -> Samples:
        if random.random() < 0.5:
            noise = damage.voices(talk, 6, len(music), random)
        else:
            noise = np.resize(noises[int(random.integers(len(noises)))], len(music))
        heard = mix(_echoing(music, random), noise, random.uniform(0, 10))
        return damage.band_pass(heard, random.uniform(100, 400), random.uniform(3500, 7000))

    def crowd(music: Samples, _: float, random: Generator) -> Samples:
        for hertz in (300, random.uniform(300, 900)):
            music = signal.sosfilt(signal.butter(2, hertz, "highpass", fs=SAMPLE_RATE, output="sos"), music)
        people = _echoing(damage.voices(talk, 12, len(music), random), random)
        return mix(mix(people, random.standard_normal(len(music)), 15), _echoing(music, random), 10)

    def key(semitones: Sequence[int], music: Samples, _: float, random: Generator) -> Samples:
        return damage.transposed(music, 2 ** (random.choice(semitones) * random.choice([-1, 1]) / 12))

    def resample(music: Samples, speed: float, _: Generator) -> Samples:
        return damage.resampled(music, speed)

    return [
        Row("Bed 10 dB", partial(bed, 10)),
        Row("Bed 20 dB", partial(bed, 20)),
        *(Row(f"Street {seconds} s", street, seconds) for seconds in (1, 2, 5)),
        Row("Crowd", crowd),
        Row("Pink 10 dB over", lambda x, _, g: mix(x, damage.pink_noise(len(x), g), -10)),
        Row("DJ", resample, draw_speed=lambda g: float(g.choice([0.92, 1.08]))),
        Row("Nightcore", resample, draw_speed=lambda g: g.uniform(1.2, 1.33)),
        Row(
            "Slowed",
            lambda x, s, g: _echoing(resample(x, s, g), g),
            draw_speed=lambda g: g.uniform(0.75, 0.87),
        ),
        Row("Key 2", partial(key, [2])),
        Row("Key 5", partial(key, [3, 4, 5])),
        Row(
            "Far tempo",
            lambda x, s, _: damage.tempo(x, s),
            draw_speed=lambda g: float(g.choice([0.67, 1.5, 1.75])),
        ),
    ]


def _echoing(samples: Samples, random: Generator) -> Samples:
    return damage.reverberated(samples, random.uniform(0.3, 0.9), random.uniform(0.7, 2), random)
