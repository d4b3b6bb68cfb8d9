"""Streams in which a clip really airs, and streams that only hold music built on the same loops or stems."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import signal

import seqindex
from benchmarks import corpus, distortions
from benchmarks.distortions import Generator, stretch_of
from seqindex.base.types import SAMPLE_RATE, Samples
from training.scenes import Scenes

_LEAD, _TAIL = 6 * SAMPLE_RATE, 4 * SAMPLE_RATE
_CLIP_SECONDS = (2, 3, 5, 5, 5, 8, 12, 20)
_COPY_DISTANCE = 0.25
_PASSAGES_PER_CLIP = 3


class Scene(NamedTuple):
    clip: Samples
    stream: Samples
    start: float | None
    """The time in the stream at which the clip starts, or None if the stream only shares a stem with it."""


@dataclass(frozen=True)
class Studio:
    speech: Samples
    scenes: Scenes
    random: Generator

    def passages(self, index: seqindex.Index, track: Path) -> Iterator[Scene]:
        """Cut a clip from a track, and yield passages of the indexed music that match it but are no copies.

        Game music is made of loops in layers, so most tracks have such passages.
        """
        seconds, produce = int(self.random.choice(_CLIP_SECONDS)), self._production()
        clip = corpus.read(track, corpus.audible_start(track, seconds, self.random), seconds)
        matches, spans = index.find(clip, rate=SAMPLE_RATE), []
        copies = [each for each in matches if each.distance < _COPY_DISTANCE]
        for match in matches:
            start = match.start - match.query_start - _LEAD / SAMPLE_RATE
            end = start + seconds + (_LEAD + _TAIL) / SAMPLE_RATE
            if start >= 0 and not any(
                each.source == match.source and each.start < end and each.end > start for each in copies
            ):
                spans.append((Path(match.source), start, end - start))
        for number in self.random.permutation(len(spans))[:_PASSAGES_PER_CLIP]:
            yield self._on_air(produce(clip), produce(corpus.read(*spans[number])), is_stem=True)

    def remix(self, track: Path) -> Scene:
        """Make a clip and a stream that share one layer, and of which one or both have other layers too.

        The layers are mostly loops of one bar or two, cut from any music, so that only their beat is shared.
        """
        random, shared = self.random, self._excerpt(track)
        bar = int(random.uniform(1.2, 4) * SAMPLE_RATE) if random.random() < 0.75 else None

        def layer(low_decibels: float, high_decibels: float) -> Samples:
            count = bar * int(random.integers(1, 3)) if bar else len(shared)
            return np.resize(self._level(self.scenes.music, count, low_decibels, high_decibels), len(shared))

        shared = np.resize(shared[_LEAD : _LEAD + bar], len(shared)) if bar else shared
        lacks_a_layer = not bar or random.random() < 0.4
        clip = shared + layer(-3, 6) * lacks_a_layer
        stream = shared + sum(layer(-6, 4) for _ in range(random.integers(0 if lacks_a_layer else 1, 3)))
        return self._on_air(clip[_LEAD:-_TAIL], stream, is_stem=True)

    def airing(self, track: Path) -> Scene:
        """Air music, an advert or speech, whole or in part, with or without other sound over it.

        An advert's bed under another voice is an airing too, since it is reported as an incomplete one.
        """
        random = self.random
        content = random.choice(["music", "advert", "other voice", "speech"], p=[0.7, 0.15, 0.11, 0.04])
        stream = self._excerpt(track) * (content != "speech")
        aired = stream[_LEAD:-_TAIL]
        clip = aired.copy()
        if content != "music":
            stream *= np.float32(10 ** (random.uniform(-16 if content == "advert" else -9, 0) / 20))
            clip = aired + (voice := self._level(self.speech, len(clip)))
            aired += self._level(self.speech, len(clip)) if content == "other voice" else voice
        cover = random.choice(["nothing", "noise", "talk", "song"], p=[0.14, 0.46, 0.28, 0.12])
        cover = "nothing" if content == "other voice" else cover
        setting = random.choice(["edited", "in its track", "repeated"], p=[0.56, 0.26, 0.18])
        if cover == "song" or (setting == "in its track" and content != "music"):
            setting = "edited"
        if setting == "repeated":
            self._repeat(stream)
        covers_all = cover == "song" or random.random() < 0.55
        stream = stream if covers_all else self._covered(stream, cover)
        if setting == "edited":
            self._edit(stream)
        return self._on_air(clip, self._covered(stream, cover) if covers_all else stream, is_stem=False)

    def poor_copy(self, track: Path) -> Scene:
        """Air music of which the clip is a noisy recording, so that the stream lacks some of its sound."""
        stream = self._excerpt(track)
        clip = self.scenes.heard(stream[_LEAD:-_TAIL], self.random.uniform(-3, 20), self.random)
        if self.random.random() < 0.6:
            self._edit(stream)
        return self._on_air(clip, stream, is_stem=False)

    def _repeat(self, stream: Samples) -> None:
        """Play the clip back to back, so that this is the first airing, the last, or one between."""
        aired, turn = stream[_LEAD:-_TAIL], self.random.integers(3)
        stream[:_LEAD] = np.resize(aired[::-1], _LEAD)[::-1] if turn > 0 else self._other(_LEAD)
        stream[-_TAIL:] = np.resize(aired, _TAIL) if turn < 2 else self._other(_TAIL)

    def _edit(self, stream: Samples) -> None:
        """Put other sound around the clip, and sometimes in place of its ends or of its middle."""
        random, start, end = self.random, _LEAD, len(stream) - _TAIL
        if random.random() < 0.35:
            count = min(int(10 ** random.random() * SAMPLE_RATE), end - start)
            end = (start := int(random.integers(start, end - count + 1))) + count
        elif random.random() < 0.15:
            gap = start + int(random.uniform(0.1, 0.6) * (end - start))
            stream[gap : gap + (end - start) // 4] = self._other((end - start) // 4)
        stream[:start], stream[end:] = self._other(start), self._other(len(stream) - end)

    def _covered(self, stream: Samples, cover: str) -> Samples:
        random, count = self.random, len(stream)
        if cover == "noise":
            heard = self.scenes.heard(stream, random.uniform(-12, random.choice([15, 35])), random)
            return np.asarray(heard * np.float32(0.1 / (heard.std() + 1e-6)))
        if cover == "song":
            return stream + self._level(self.scenes.music, count, -10, 4)
        if cover == "talk":
            pool = self.scenes.talk if random.random() < 0.7 else self.speech
            talk = self._level(pool, count, -5, random.choice([6, 20]))
            if random.random() < 0.35:
                edge = _LEAD + int(random.uniform(0.2, 0.8) * (count - _LEAD - _TAIL))
                talk[slice(edge) if random.random() < 0.5 else slice(edge, None)] = 0
            return stream + talk
        return stream

    def _on_air(self, clip: Samples, stream: Samples, *, is_stem: bool) -> Scene:
        random, speed = self.random, 1.0
        if random.random() < (0.04 if is_stem else 0.18):
            ratio = float(2 ** (random.uniform(-1, 1) * random.choice([0.08, 0.45])))
            change, ratio, speed = [
                (distortions.resampled, ratio, ratio),
                (distortions.transposed, ratio, 1.0),
                (distortions.tempo, ratio**2, ratio**2),
            ][random.choice(3, p=[0.5, 0.25, 0.25])]
            stream = change(stream, ratio)
        if random.random() < 0.5:
            stream = self.scenes.broadcast(stream, random)
        gain = 2**15 * 10 ** random.uniform(-2, -0.8) / (stream.std() + 1e-6)
        skipped = int(random.integers(SAMPLE_RATE))
        stream = np.rint(stream[skipped:] * np.float32(gain)) / 2**15  # It is logged in 16 bits.
        return Scene(clip, stream, None if is_stem else (_LEAD / speed - skipped) / SAMPLE_RATE)

    def _production(self) -> Callable[[Samples], Samples]:
        """Draw a change of speed, tone and echo, so that a few tracks sound like more kinds of music."""
        random = self.random
        speed = 2 ** random.uniform(-1, 0.4) if random.random() < 0.35 else 1
        hertz = 100 * 30 ** random.random() if random.random() < 0.35 else 7900
        dull = signal.butter(random.integers(1, 3), hertz, fs=SAMPLE_RATE, output="sos")
        echo = (random.uniform(0.3, 2), 10 ** random.uniform(-1, 0.5)) if random.random() < 0.25 else None
        seed = random.integers(2**32)

        def produce(samples: Samples) -> Samples:
            samples = distortions.resampled(samples, speed) if speed != 1 else samples
            samples = signal.sosfilt(dull, samples).astype(np.float32)
            return distortions.reverberated(samples, *echo, np.random.default_rng(seed)) if echo else samples

        return produce

    def _excerpt(self, track: Path) -> Samples:
        """Return music for a clip, with what comes before and after it."""
        count = _LEAD + int(self.random.choice(_CLIP_SECONDS)) * SAMPLE_RATE + _TAIL
        seconds = min(1.4 * count / SAMPLE_RATE, corpus.seconds_of(track) - 0.1)
        samples = corpus.read(track, corpus.audible_start(track, seconds, self.random), seconds)
        samples = np.resize(self._production()(samples), count)
        return np.asarray(samples * np.float32(0.1 / (samples[_LEAD:-_TAIL].std() + 1e-3)))

    def _other(self, count: int) -> Samples:
        pool = self.scenes.music if self.random.random() < 0.5 else self.speech
        return self._level(pool, count, -6, 6) * (self.random.random() < 0.9)

    def _level(self, pool: Samples, count: int, low_decibels: float = 0, high_decibels: float = 0) -> Samples:
        samples, decibels = (
            stretch_of(pool, count, self.random),
            self.random.uniform(low_decibels, high_decibels),
        )
        return np.asarray(samples * np.float32(0.1 * 10 ** (decibels / 20) / (samples.std() + 1e-4)))
