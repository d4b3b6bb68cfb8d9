"""Fits the network behind `confidence`, on the local matches that real searches meet."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import seqindex
from benchmarks import corpus
from seqindex.base.models import network_logits
from seqindex.base.types import Floats, Frames, Ints, Model
from seqindex.features.default import FRAME_RATE, DefaultFeatures
from seqindex.reader import StoreReader, open_reader
from seqindex.search.detection.chaining import LocalMatch
from seqindex.search.detection.occurrences import PIECE_FRAMES, passes
from seqindex.search.detection.pieces import analyse
from seqindex.search.detection.verification import Search
from seqindex.search.query import read_query
from seqindex.store.store import Store
from training.classifier import averaged, fit_network
from training.trials import Trial

FALSE_ALARMS = 0.003
"""The share of trials in which a confidence of 0.5 lets a match in another recording through."""

_SHARED_COSINE, _SHARED_FRAMES = 0.5, 50
_FOLDS = 4
_TONE_WEIGHT = 3


class Outcomes(NamedTuple):
    """Each pass's true match in each trial, and all matches in recordings that share no audio with it."""

    features: Floats
    true: Floats
    trials: Ints
    penalties: Floats
    """What a search would take off for the length of the query."""


def search(clean: Sequence[Path], damaged: Sequence[Path], trials: Sequence[Trial]) -> Outcomes:
    by_source = {trial.source: trial for trial in trials if trial.source != trial.origin}
    rows, sharing = [], set()
    with (
        TemporaryDirectory(dir=corpus.CACHE) as scratch,
        closing(_store(Path(scratch, "clean"), clean)) as first,
        closing(_store(Path(scratch, "damaged"), damaged)) as second,
    ):
        for number, trial in enumerate(trials):
            with open_reader(first) as originals, open_reader(second) as copies:
                reader = originals if trial.source == trial.origin else copies
                for match, is_true, other, shares in _labelled(reader, originals, trial, by_source):
                    penalty = math.log(
                        max(corpus.seconds_of(Path(trial.query)) * FRAME_RATE / PIECE_FRAMES, 1)
                    )
                    pair = frozenset([trial.origin, other])
                    if not shares:
                        rows.append((match.features, is_true, number, penalty, None if is_true else pair))
                    elif len(match.path) >= _SHARED_FRAMES and not other.endswith("lines.wav"):
                        sharing.add(pair)  # Two tracks share stems, or one is a remix of the other.
    return Outcomes(*map(np.array, zip(*(row[:4] for row in rows if row[4] not in sharing), strict=True)))


def fit(outcomes: Outcomes, trials: Sequence[Trial], seed: int) -> tuple[Model, Floats]:
    """Return the mean of a network for each fold, and the logits of each fold by the one that left it out.

    The bias is moved so that those logits give `FALSE_ALARMS`.
    """
    recordings = np.unique([trial.origin or trial.query for trial in trials], return_inverse=True)[1]
    folds = (
        np.random.default_rng(seed).permutation(recordings.max() + 1)[recordings[outcomes.trials]] % _FOLDS
    )
    per_trial = np.bincount(outcomes.trials, outcomes.true)[outcomes.trials]
    weights, true = np.where(outcomes.true, 1 / np.maximum(per_trial, 1), 1), outcomes.true.astype(np.float32)
    weights *= np.where([trial.kind in ("hum", "tone") for trial in trials], _TONE_WEIGHT, 1)[outcomes.trials]
    models, logits = [], np.empty(len(true))
    for fold in range(_FOLDS):
        own = folds != fold
        models.append(
            fit_network(
                outcomes.features[own], true[own], weights[own], units=12, decay=1e-5, seed=seed + fold
            )
        )
        logits[~own] = network_logits(models[-1], outcomes.features[~own])
    logits -= outcomes.penalties
    strongest = np.full(len(trials), -np.inf)
    np.maximum.at(strongest, outcomes.trials[true == 0], logits[true == 0])
    strongest = strongest[[trial.kind != "hum" for trial in trials]]
    threshold, model = np.quantile(strongest, 1 - FALSE_ALARMS, method="higher"), averaged(models)
    return {**model, "bias": model["bias"] - threshold}, logits - threshold


def _store(folder: Path, files: Sequence[Path]) -> Store:
    with seqindex.create(folder) as index:
        index.add(files)
    return Store.open(folder)


def _labelled(
    reader: StoreReader, originals: StoreReader, trial: Trial, by_source: Mapping[str, Trial]
) -> Iterator[tuple[LocalMatch, bool, str, bool]]:
    """Yield matches, each with whether it is true, its clean recording, and whether that shares the audio."""
    assert isinstance(reader.features, DefaultFeatures)
    query = read_query(reader, trial.query)
    whole, search = analyse(reader.features, query.samples), Search(reader, min_logit=math.inf)
    for each in passes(reader, query, "embeddings"):
        true = []
        for match in each.match(search, whole.part(0, each.piece_frames), ()):
            name, (query_frame, source_frame) = reader.source(match.source).name, match.middle
            if (
                name == trial.source
                and abs(source_frame - trial.offset * FRAME_RATE - trial.tempo * query_frame) < 4
            ):
                true.append(match)
                continue
            path = match.path
            if copy := by_source.get(name):
                name, path = (
                    copy.origin,
                    (copy.origin_start - copy.offset / copy.tempo) * FRAME_RATE + path / copy.tempo,
                )
            if name != trial.origin:
                pace = trial.tempo if trial.source == trial.origin else 1
                own = trial.origin_start * FRAME_RATE + pace * np.arange(match.query_start, match.query_end)
                yield (
                    match,
                    False,
                    name,
                    bool(trial.origin)
                    and _cosine(_along(originals, trial.origin, own), _along(originals, name, path))
                    > _SHARED_COSINE,
                )
        if true:
            yield max(true, key=lambda match: match.total), True, trial.origin, False


def _along(reader: StoreReader, name: str, path: Floats) -> Frames:
    id = reader.cached("ids by name", lambda: {reader.source(id).name: id for id in reader.ids.tolist()})[
        name
    ]
    rows = np.rint(path).astype(np.int64).clip(0, reader.length(id) - 1)
    return np.asarray(reader.frames("alignment", id, int(rows.min()), int(rows.max()) + 1)[rows - rows.min()])


def _cosine(one: Frames, other: Frames) -> float:
    return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))
