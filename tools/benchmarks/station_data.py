"""The data of benchmark E: stations that air adverts, of which many are versions of one another."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from benchmarks import corpus
from benchmarks import distortions as damage
from benchmarks.distortions import Generator, stretch_of
from seqindex.base.types import SAMPLE_RATE, Samples

CLOCK = "%Y-%m-%d_%H"
_STATIONS = {"north": ("mp3", "mp3"), "south": ("aac", "m4a")}
_HOURS = 2
_HOUR = 3600 * SAMPLE_RATE
_FATES = {
    "whole": 0.5,
    "talked over": 0.16,
    "unknown version": 0.1,
    "dead air": 0.08,
    "other sound": 0.08,
    "cut short": 0.08,
}


@dataclass(frozen=True)
class Aired:
    station: str
    start: float
    """Seconds from the start of the station's first file."""
    seconds: float
    advert: str
    """For a version that is not in the index, this is the one from which it was made."""
    fate: str
    share: float

    @property
    def complete(self) -> bool:
        return self.share == 1


@dataclass(frozen=True)
class Stations:
    adverts: list[Path]
    files: dict[str, list[Path]]
    aired: list[Aired]


def build(seed: int = 0) -> Stations:
    folder = corpus.cached(
        f"e-{seed}", lambda folder: _Studio(folder, np.random.default_rng(seed)).broadcast()
    )
    aired = [Aired(**row) for row in corpus.read_rows(folder / "aired.jsonl")]
    files = {station: sorted((folder / station).iterdir()) for station in _STATIONS}
    return Stations(sorted(folder.glob("advert-*.wav")), files, aired)


class _Studio:
    """Adverts are made of the recordings that benchmark A leaves out, and programmes of the others."""

    def __init__(self, folder: Path, random: Generator) -> None:
        archive, left_out = corpus.leave_out(corpus.recordings(), random)
        self._folder, self._random, self._programmes = folder, random, [each.path for each in archive]
        self._beds = [each.path for each in left_out if not each.is_speech]
        speech = [each.path for each in [*left_out, *archive[-8:]] if each.is_speech]
        self._programmes = [path for path in self._programmes if path not in speech]
        self._script = np.concatenate([corpus.read(path) for path in speech])
        self._talk = damage.without_pauses(corpus.read(self._programmes[-1]))
        self._parts = dict(self._adverts())

    def broadcast(self) -> None:
        aired = list[Aired]()
        for name, (bed, voice) in self._parts.items():
            corpus.write(self._folder / name, damage.unclipped(bed + voice))
        for station, (codec, suffix) in _STATIONS.items():
            (self._folder / station).mkdir()
            stream = damage.compressed(np.concatenate(list(self._schedule(station, aired)))[: _HOURS * _HOUR])
            for hour, samples in enumerate(np.split(damage.unclipped(stream), _HOURS)):
                path = self._folder / station / f"2026-03-02_{hour + 9:02}.{suffix}"
                path.write_bytes(damage.encoded(samples, codec, 48))
        corpus.write_rows(self._folder / "aired.jsonl", [asdict(each) for each in aired])

    def _adverts(self) -> Iterator[tuple[str, tuple[Samples, Samples]]]:
        """Each of six beds has two voice-overs. The first has two more versions and a 15 s cut."""
        for number in range(6):
            track = self._beds[number % len(self._beds)]
            bed = _levelled(
                corpus.read(track, corpus.audible_start(track, 30, self._random), 30),
                self._random.uniform(-14, -5),
            )
            voice, name = self._say(30), f"advert-{number}"
            yield f"{name}-a.wav", (bed, voice)
            yield f"{name}-b.wav", (bed, self._reworded(voice)[0])
            yield f"{name}-c.wav", (bed, self._reworded(voice)[0])
            yield f"{name}-other-voice.wav", (bed, self._say(30))
            kept = (
                np.r_[: 15 * SAMPLE_RATE]
                if number % 2
                else np.r_[: 10 * SAMPLE_RATE, 25 * SAMPLE_RATE : len(bed)]
            )
            yield f"{name}-cut.wav", (bed[kept], voice[kept])

    def _schedule(self, station: str, aired: list[Aired]) -> Iterator[Samples]:
        """Schedule breaks of one to four adverts, back to back. One break straddles each hour."""
        random, at = self._random, 0
        while at < _HOURS * _HOUR:
            count, to_the_hour = int(random.uniform(10, 40) * SAMPLE_RATE), -at % _HOUR
            count = to_the_hour - 8 * SAMPLE_RATE if 8 < to_the_hour / SAMPLE_RATE < 170 else count
            while (path := self._programmes[random.integers(len(self._programmes))]) and corpus.seconds_of(
                path
            ) * SAMPLE_RATE < count:
                pass
            yield _levelled(stretch_of(corpus.read(path), count - 1, random), 0)
            at += count - 1
            for _ in range(random.integers(1, 5)):
                name, fate = (
                    str(random.choice(list(self._parts))),
                    str(random.choice(list(_FATES), p=list(_FATES.values()))),
                )
                samples, share = self._as_aired(*self._parts[name], fate)
                if at + len(samples) < _HOURS * _HOUR:
                    aired.append(
                        Aired(station, at / SAMPLE_RATE, len(samples) / SAMPLE_RATE, name, fate, share)
                    )
                    yield samples * np.float32(10 ** (random.uniform(-4, 2) / 20))
                    at += len(samples)

    def _as_aired(self, bed: Samples, voice: Samples, fate: str) -> tuple[Samples, float]:
        random, samples = self._random, bed + voice
        start, count = int(random.uniform(0.15, 0.4) * len(bed)), int(random.uniform(0.1, 0.45) * len(bed))
        if fate == "talked over":
            start = random.choice([0, start, len(bed) - count])
            samples[start : start + count] += _levelled(
                stretch_of(self._talk, count, random), random.uniform(-3, 3)
            )
        elif fate == "unknown version":
            other, count = self._reworded(voice)
            return bed + other, 1 - count / len(bed)
        elif fate == "cut short":  # It stops well away from where a 15 s cut would.
            count = int(random.choice([random.uniform(0.1, 0.35), random.uniform(0.7, 0.75)]) * len(bed))
            return samples[:-count], 1 - count / len(bed)
        elif fate != "whole":
            other = np.resize(
                corpus.read(self._programmes[random.integers(len(self._programmes))], 10, 20), count
            )
            samples[start : start + count] = _levelled(other, 0) * (fate == "other sound")
            return samples, 1 - count / len(bed)
        return samples, 1

    def _reworded(self, voice: Samples) -> tuple[Samples, int]:
        """Say something else for one to three seconds."""
        phrase, other = self._say(self._random.uniform(1, 3)), voice.copy()
        start = self._random.integers(SAMPLE_RATE, len(voice) - len(phrase) - SAMPLE_RATE)
        other[start : start + len(phrase)] = phrase
        return other, len(phrase)

    def _say(self, seconds: float) -> Samples:
        """No words are said twice."""
        said, self._script = np.split(self._script, [round(seconds * SAMPLE_RATE)])
        return _levelled(said, 0)


def _levelled(samples: Samples, decibels: float) -> Samples:
    return samples * np.float32(0.08 * 10 ** (decibels / 20) / (samples.std() + 1e-6))
