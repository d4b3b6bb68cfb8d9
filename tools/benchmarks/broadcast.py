"""The data of benchmark B: hours of sound with jingles planted in them, after Tavenard et al."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from benchmarks import corpus
from benchmarks.corpus import Recording
from benchmarks.distortions import Generator, mix, mp3, stretch_of, tempo, unclipped
from seqindex.base.types import SAMPLE_RATE, Samples

JINGLES = 8
AIRINGS = 12
JINGLE_SECONDS = 5
TALK_SECONDS = 2
VERSIONS = ("original", "3s", "7s", "faster", "slower", "mp3-32", "mp3-128")
_HOUR = 3600 * SAMPLE_RATE
_SLOT_SECONDS = 20


@dataclass(frozen=True)
class Airing:
    jingle: int
    source: str
    start: float
    end: float
    talk: bool


@dataclass(frozen=True)
class Query:
    path: Path
    jingle: int
    version: str
    airings: list[Airing]


@dataclass(frozen=True)
class Broadcast:
    hours: list[Path]
    jingles: list[Path]
    airings: list[Airing]
    queries: list[Query]


def build(seed: int = 0) -> Broadcast:
    """The same recordings are left out as in benchmark A with this seed."""
    folder = corpus.cached(f"b-{seed}", lambda folder: _make(folder, np.random.default_rng(seed)))
    airings = [Airing(**row) for row in corpus.read_rows(folder / "airings.jsonl")]
    queries = [
        Query(
            _query_path(folder, jingle, version), jingle, version, [a for a in airings if a.jingle == jingle]
        )
        for jingle in range(JINGLES)
        for version in VERSIONS
    ]
    jingles = [query.path for query in queries if query.version == "original"]
    return Broadcast(sorted(folder.glob("hour-*.wav")), jingles, airings, queries)


def _query_path(folder: Path, jingle: int, version: str) -> Path:
    return folder / f"jingle-{jingle}-{version}.wav"


def _make(folder: Path, generator: Generator) -> None:
    archive, left_out = corpus.leave_out(corpus.recordings(), generator)
    stream = np.concatenate([corpus.read(archive[i].path) for i in generator.permutation(len(archive))])
    talk = np.concatenate([corpus.read(recording.path) for recording in left_out if recording.is_speech])
    # One airing to a slot keeps airings apart, and each within one hour.
    slots = iter(generator.permutation(len(stream) // (_SLOT_SECONDS * SAMPLE_RATE)))
    airings = []
    for number, jingle in enumerate(_jingles(left_out, generator)):
        for turn in range(AIRINGS):
            first = int((next(slots) * _SLOT_SECONDS + generator.uniform(2, 12)) * SAMPLE_RATE)
            has_talk = turn % 3 == 2
            stream[first : first + len(jingle)] = _as_aired(jingle, talk if has_talk else None, generator)
            hour, start = _hour_path(folder, first), first % _HOUR / SAMPLE_RATE
            airings.append(Airing(number, str(hour), start, start + JINGLE_SECONDS, has_talk))
            if turn == 0:
                around = stream[first - SAMPLE_RATE : first + len(jingle) + SAMPLE_RATE]
                for version, samples in zip(VERSIONS, _versions(jingle, around), strict=True):
                    corpus.write(_query_path(folder, number, version), unclipped(samples))
    for first in range(0, len(stream), _HOUR):
        corpus.write(_hour_path(folder, first), stream[first : first + _HOUR])
    corpus.write_rows(folder / "airings.jsonl", [asdict(airing) for airing in airings])


def _hour_path(folder: Path, sample: int) -> Path:
    return folder / f"hour-{sample // _HOUR:02}.wav"


def _jingles(left_out: list[Recording], generator: Generator) -> list[Samples]:
    music = [recording.path for recording in left_out if not recording.is_speech]
    tracks = [music[at] for at in generator.permutation(len(music))[:JINGLES]]
    return [
        corpus.read(t, corpus.audible_start(t, JINGLE_SECONDS, generator), JINGLE_SECONDS) for t in tracks
    ]


def _as_aired(jingle: Samples, talk: Samples | None, generator: Generator) -> Samples:
    """Play a jingle from 12 dB down to 3 dB up, with any talk as loud as the music under it."""
    aired = jingle * np.float32(10 ** (generator.uniform(-12, 3) / 20))
    if talk is not None:
        count = TALK_SECONDS * SAMPLE_RATE
        aired[-count:] = mix(aired[-count:], stretch_of(talk, count, generator), 0)
    return unclipped(aired)


def _versions(jingle: Samples, around: Samples) -> list[Samples]:
    middle = jingle[SAMPLE_RATE:-SAMPLE_RATE]
    return [jingle, middle, around, tempo(jingle, 1.1), tempo(jingle, 0.9), mp3(jingle, 32), mp3(jingle, 128)]
