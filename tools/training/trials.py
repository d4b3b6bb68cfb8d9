"""Searches whose answers are known: damaged queries for clean recordings, and the other way round."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks import corpus, distortions
from benchmarks.distortions import Generator, stretch_of
from seqindex.base.types import SAMPLE_RATE, Samples
from training import material, tones
from training.degrade import degrade
from training.scenes import Scenes

_SECONDS = (0.3, 0.4, 0.6, 0.8, 1, 1, 1, 1.5, 2, 2, 3, 3, 4, 5, 5, 5, 5, 6, 8, 10, 10, 10, 15, 28)
_KINDS = {"clean": 0.08, "named": 0.15, "mild": 0.08, "scene": 0.39, "talked over": 0.1, "shifted": 0.2}
_REVERSED_SHARE = 0.2
_TONE_RECORDINGS, _TONES_PER_RECORDING = 50, 30


@dataclass(frozen=True)
class Trial:
    query: str
    source: str
    """The file in which the query should be found, or none if it should be found nowhere."""
    offset: float
    tempo: float
    """Second `t` of the query is second `offset + tempo * t` of the source."""
    origin: str
    origin_start: float
    """The clean recording that both come from, and the second of it on which the query starts."""
    kind: str


def build(esc10: Path, count: int, seed: int) -> tuple[list[Path], list[Path], list[Trial]]:
    """Return the clean recordings, the damaged ones, and the trials."""
    random = np.random.default_rng(seed)
    indexed, others = corpus.leave_out(material.recordings(), random)

    def draw(folder: Path) -> None:
        maker = _Maker(folder, Scenes.of(others, material.noises(esc10)), others, random)
        weights = np.sqrt([each.seconds / (3 if each.is_speech else 1) for each in indexed])
        chosen = random.choice(len(indexed), count, p=weights / weights.sum())
        trials = [*(maker.trial(indexed[number].path) for number in chosen), *maker.tone_trials()]
        corpus.write_rows(folder / "trials.jsonl", [asdict(trial) for trial in trials])

    folder = corpus.cached(f"trials-{seed}-{count}", draw)
    clean = [*(each.path for each in indexed), *sorted(folder.glob("tones-*.wav"))]
    trials = [Trial(**row) for row in corpus.read_rows(folder / "trials.jsonl")]
    return clean, sorted(folder.glob("damaged-*.wav")), trials


class _Maker:
    def __init__(
        self, folder: Path, scenes: Scenes, others: list[corpus.Recording], random: Generator
    ) -> None:
        self._folder, self._scenes, self._others, self._random, self._files = (
            folder,
            scenes,
            others,
            random,
            0,
        )
        self._named = distortions.distortions(scenes.talk)

    def trial(self, path: Path) -> Trial:
        random = self._random
        seconds = min(float(random.choice(_SECONDS)), corpus.seconds_of(path) - 1)
        start = corpus.audible_start(path, seconds, random)
        clean = corpus.read(path, start, seconds)
        kind, damaged, tempo = self._damaged(
            self._edited(clean) if seconds >= 3 and random.random() < 0.12 else clean
        )
        lead = 0.0
        if random.random() < 0.12:  # Only a part of the longer side is shared.
            before, after = (
                self._other(random.uniform(0, 4) * (random.random() < 0.7)) * damaged.std() for _ in range(2)
            )
            damaged, lead = np.concatenate([before, damaged, after]), len(before) / SAMPLE_RATE
        if random.random() < _REVERSED_SHARE:
            query, source = self._write("query", clean), self._write("damaged", damaged)
            return Trial(query, source, lead, 1 / tempo, str(path), start, f"reversed {kind}")
        start -= lead * tempo
        return Trial(self._write("query", damaged), str(path), start, tempo, str(path), start, kind)

    def tone_trials(self) -> Iterator[Trial]:
        random = self._random
        for _ in range(_TONE_RECORDINGS):
            parts, trials = list[Samples](), []
            for _ in range(_TONES_PER_RECORDING):
                parts.append(np.zeros(round(random.uniform(1, 3) * SAMPLE_RATE), np.float32))
                start = sum(map(len, parts)) / SAMPLE_RATE
                if random.random() < 0.6:
                    parts.append(query := tones.signal_tone(random))
                    kind, heard = "tone", self._scenes.heard(query, random.uniform(0, 30), random)
                    query = heard if random.random() < 0.3 else query
                else:
                    frequencies, kind = tones.hum_frequencies(random), "hum"
                    parts.append(tones.steady(frequencies, random.uniform(12, 20), random))
                    query = tones.steady(frequencies, random.uniform(1, 7), random)
                    query = self._with_hiss(np.pad(query, random.integers(2) * SAMPLE_RATE))
                trials.append(Trial(self._write("query", query), "", start, 1, "", start, kind))
            source = self._write("tones", self._with_hiss(np.concatenate(parts)))
            yield from (
                replace(each, source=source, origin=source) if each.kind == "tone" else each
                for each in trials
            )

    def _edited(self, samples: Samples) -> Samples:
        """Cut something out, or put in silence or other sound, once or twice after the first second."""
        random = self._random
        for _ in range(random.integers(1, 3)):
            at, seconds = (
                random.integers(SAMPLE_RATE, min(len(samples), 5 * SAMPLE_RATE)),
                random.uniform(0.1, 1.2),
            )
            cut_out = random.random() < 0.4 and len(samples) - at > 2 * SAMPLE_RATE
            filling = self._other(seconds) * samples.std() * random.integers(2)
            parts = [samples[at + len(filling) :]] if cut_out else [filling, samples[at:]]
            samples = np.concatenate([samples[:at], *parts], dtype=np.float32)
        return samples

    def _damaged(self, samples: Samples) -> tuple[str, Samples, float]:
        random, seconds = self._random, len(samples) / SAMPLE_RATE
        kind = str(random.choice(list(_KINDS), p=list(_KINDS.values())))
        floor = float(np.interp(np.log2(seconds), [-1, 0, 2, 4], [5, -5, -15, -20]))
        if kind == "named" and seconds >= 0.8:
            named = self._named[random.integers(len(self._named))]
            return kind, named.apply(samples, random), named.speed
        if kind == "mild":
            return kind, degrade(samples, self._others, random), 1
        if kind == "scene":
            return (
                kind,
                self._scenes.heard(samples, random.triangular(floor, floor + 3, floor + 25), random),
                1,
            )
        if kind == "talked over":
            talk = stretch_of(self._scenes.talk, len(samples), random)
            both = distortions.mix(samples, talk, random.uniform(1.3 * floor - 2, max(floor + 5, 3)))
            return (
                kind,
                self._scenes.heard(both, random.uniform(15, 50), random) if random.random() < 0.5 else both,
                1,
            )
        if kind == "shifted" and seconds >= 2:
            pitch = 2 ** (random.uniform(-6, 6) / 12 * random.choice([0, 0.15, 1, 1]))
            tempo = float(
                random.choice([1, pitch, pitch, 2 ** random.uniform(-1, 1), 2 ** random.uniform(-0.3, 0.3)])
            )
            samples = distortions.resampled(samples, pitch)
            samples = distortions.tempo(samples, max(tempo / pitch, 0.5)) if tempo != pitch else samples
            heard = (
                self._scenes.heard(samples, random.uniform(0, 25), random)
                if random.random() < 0.5
                else samples
            )
            return kind, heard, max(tempo, pitch / 2)
        return "clean", samples, 1

    def _other(self, seconds: float) -> Samples:
        pool = self._scenes.talk if self._random.random() < 0.5 else self._scenes.music
        return np.asarray(stretch_of(pool, round(seconds * SAMPLE_RATE), self._random) / pool[::100].std())

    def _with_hiss(self, samples: Samples) -> Samples:
        level = np.float32(self._random.choice([0, 3e-4, 3e-3, 1e-2]))
        return samples + level * self._random.standard_normal(len(samples), np.float32)

    def _write(self, kind: str, samples: Samples) -> str:
        self._files += 1
        corpus.write(path := self._folder / f"{kind}-{self._files:05}.wav", distortions.unclipped(samples))
        return str(path)
