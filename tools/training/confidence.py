"""Fits the model behind `confidence`, on searches whose answers are known."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

import seqindex
from benchmarks import corpus
from benchmarks.distortions import distortions, stretch_of, tempo
from seqindex.base.types import SAMPLE_RATE, Floats, Ints, Samples
from seqindex.features.default import DefaultFeatures, PitchShiftedFeatures
from seqindex.reader import open_reader
from seqindex.search.detection.confidence import SAME_COSINE
from seqindex.search.detection.occurrences import PIECE_FRAMES
from seqindex.search.detection.pieces import Piece, WindowCandidates
from seqindex.search.detection.verification import Verifier
from seqindex.store.store import Store
from training import material
from training.degrade import degrade

FALSE_ALARMS = 0.0025
"""The share of queries that a confidence of 0.5 lets through with a match in another recording."""

_PROPOSE = WindowCandidates(hops=(2, 7, 7), depths=(14, 2, 2))  # Deeper than `find`, to meet more false runs.
_SHARED_EVIDENCE = 8.0  # Recordings that match for this long, at `SAME_COSINE`, hold the same audio.


class Trial(NamedTuple):
    recording: Path
    start: float
    speed: float
    samples: Samples


class Outcomes(NamedTuple):
    """The true run of each trial, and all its runs in recordings that share no audio with its own."""

    measures: Floats
    true: Ints
    trials: Ints


def search(folder: Path, count: int, seed: int) -> Outcomes:
    """Index the training audio with the shipped weights, and search it for damaged excerpts."""
    random = np.random.default_rng(seed)
    indexed, others = corpus.leave_out(material.recordings(), random)
    with seqindex.create(folder) as index:
        index.add([recording.path for recording in indexed])
    store, rows, sharing = Store.open(folder), [], set()
    with open_reader(store) as archive:
        assert isinstance(archive.features, DefaultFeatures)
        verifier = Verifier(archive, min_logit=np.inf)
        for number, trial in enumerate(_trials(count, indexed, others, random)):
            frames = PitchShiftedFeatures(archive.features).analyse(trial.samples)["alignment"][:PIECE_FRAMES]
            true = []
            for run in verifier.runs(Piece(0, np.ascontiguousarray(frames.swapaxes(0, 1))), _PROPOSE):
                pair = frozenset([trial.recording, Path(archive.source(run.source).name)])
                if len(pair) == 2:
                    rows.append((run.measures, False, number, pair))
                    if run.cosine > SAME_COSINE and run.total > _SHARED_EVIDENCE:
                        sharing.add(pair)
                elif (
                    abs(run.path[0] - trial.start * archive.features.rate - trial.speed * run.query_start) < 4
                ):
                    true.append((run.total, run.measures))
            if true:
                rows.append((max(true)[1], True, number, frozenset()))
    store.close()
    kept = [row[:3] for row in rows if row[3] not in sharing]
    return Outcomes(*map(np.array, zip(*kept, strict=True)))


def fit(outcomes: Outcomes, count: int) -> Floats:
    """Logistic regression, with its constant then moved to give `FALSE_ALARMS`."""
    model = LogisticRegression(C=10, solver="newton-cholesky").fit(outcomes.measures[:, 1:], outcomes.true)
    weights = np.concatenate([model.intercept_, model.coef_[0]])
    false, strongest = outcomes.true == 0, np.full(count, -np.inf)
    np.maximum.at(strongest, outcomes.trials[false], outcomes.measures[false] @ weights)
    weights[0] -= np.quantile(strongest, 1 - FALSE_ALARMS, method="higher")
    return weights


def _trials(
    count: int,
    recordings: list[corpus.Recording],
    others: list[corpus.Recording],
    random: np.random.Generator,
) -> Iterator[Trial]:
    """Whatever is mixed in comes from `others`, or it would be found too."""
    talk = np.concatenate([corpus.read(recording.path) for recording in others if recording.is_speech])
    named = distortions(talk)
    for _ in range(count):
        path = recordings[random.integers(len(recordings))].path
        seconds = float(random.choice([1, 1.5, 2, 3, 4, 5, 5, 5, 6]))
        start = corpus.audible_start(path, seconds, random)
        samples, speed = corpus.read(path, start, seconds), 1.0
        if seconds >= 4 and random.random() < 0.25:
            samples = _edited(samples, talk, random)
        if random.random() < 0.6:
            distortion = named[random.integers(len(named))]
            samples, speed = distortion.apply(samples, random), distortion.speed
        elif seconds >= 2:
            speed = random.uniform(0.85, 1.2) if random.random() < 0.2 else 1.0
            samples = degrade(tempo(samples, speed) if speed != 1 else samples, others, random)
        yield Trial(path, start, speed, samples)


def _edited(samples: Samples, talk: Samples, random: np.random.Generator) -> Samples:
    """With a cut, with something put in, or with its end replaced."""
    at = int(random.uniform(2, 3) * SAMPLE_RATE)
    other = stretch_of(talk, len(samples), random)
    length = int(random.uniform(0.1, 1) * SAMPLE_RATE)
    endings = samples[at + length :], np.concatenate([other[:length], samples[at:]]), other[at:]
    return np.concatenate([samples[:at], endings[random.integers(len(endings))]])
