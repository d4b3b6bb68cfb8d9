"""Fits the network that tells an airing from music with the same stems, on what `monitor` itself matches."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import seqindex
from benchmarks import corpus
from seqindex.base.types import SAMPLE_RATE, Floats, Model
from seqindex.features.default import DefaultFeatures
from seqindex.reader import open_reader
from seqindex.search.detection.monitor import stream_verdicts
from seqindex.search.detection.stems import stem_features
from seqindex.store.store import Store
from training import material
from training.classifier import averaged, fit_network
from training.scenes import Scenes
from training.stem_scenes import Scene, Studio

_AIRINGS_PER_TRACK, _COPIES_PER_TRACK = 7, 8
_REMIX_SHARE = 0.35
_SCENES_PER_STREAM = 14
_SAME_START_SECONDS = 0.3
_STEM_WEIGHT = 1.5
"""To report a stem costs this many times as much as to lose a damaged airing."""


def fit(features: Floats, aired: Floats, seed: int) -> Model:
    weights = np.where(aired > 0, 1.0, _STEM_WEIGHT)
    return averaged(
        [
            fit_network(features, aired, weights, units=16, decay=5e-4, seed=seed + turn, steps=200)
            for turn in range(6)
        ]
    )


def examples(esc10: Path, rounds: int, seed: int) -> tuple[Floats, Floats]:
    """Return the features of each match in that many rounds of the tracks, and whether its clip aired."""
    random, recordings = np.random.default_rng(seed), material.recordings()
    tracks = [each.path for each in recordings if not each.is_speech]
    studio = Studio(material.speech(), Scenes.of(recordings, material.noises(esc10)), random)
    rows = list[tuple[Floats, bool]]()
    with corpus.scratch_index() as index:
        index.add(tracks)
        for _ in range(rounds):
            scenes = list[Scene]()
            for track in tracks:
                scenes += studio.passages(index, track)
                scenes += [studio.airing(track) for _ in range(_AIRINGS_PER_TRACK)]
                scenes += [studio.remix(track)] if random.random() < _REMIX_SHARE else []
            rows += _matches(scenes)
    studio = replace(studio, random=random.spawn(1)[0])
    rows += _matches([studio.poor_copy(track) for track in tracks for _ in range(_COPIES_PER_TRACK)])
    features, aired = zip(*rows, strict=True)
    return np.array(features), np.array(aired, np.float32)


def _matches(scenes: Sequence[Scene]) -> list[tuple[Floats, bool]]:
    """Deal the scenes out to streams, so that none gets two of one track."""
    streams = len(scenes) // _SCENES_PER_STREAM
    return [row for first in range(streams) for row in _matches_in_stream(scenes[first::streams])]


def _matches_in_stream(scenes: Sequence[Scene]) -> Iterator[tuple[Floats, bool]]:
    """Play the scenes one after another. A match counts in its own scene, and an airing at its true time."""
    bounds = np.cumsum([0, *(len(scene.stream) for scene in scenes)]) / SAMPLE_RATE
    with TemporaryDirectory(dir=corpus.CACHE) as folder:
        with seqindex.create(folder) as index:
            index.add_arrays({str(number): each.clip for number, each in enumerate(scenes)}, rate=SAMPLE_RATE)
        with closing(Store.open(Path(folder))) as store, open_reader(store) as reader:
            assert isinstance(reader.features, DefaultFeatures)
            blocks = [scene.stream for scene in scenes]
            verdicts = list(
                stream_verdicts(
                    reader.features, lambda task: {"": task("", reader)}, blocks, live=False, min_logit=0
                )
            )
    for verdict in verdicts:
        airing, number = verdict.airing, int(verdict.airing.source)
        start, heard_start = (
            scenes[number].start,
            airing.query_start - airing.start / (airing.tempo or 1) - bounds[number],
        )
        is_own = bounds[number] <= (airing.query_start + airing.query_end) / 2 < bounds[number + 1]
        if (
            verdict.comparison
            and is_own
            and (start is None or abs(heard_start - start) < _SAME_START_SECONDS)
        ):
            yield stem_features(verdict.comparison), start is not None
