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
"""The share of trials in which a confidence of 0.5 lets a match in an unrelated recording through."""

_SAME_COSINE, _RELATED_COSINE, _RELATED_FRAMES = 0.75, 0.5, 50
_FOLDS = 4
_TONE_WEIGHT, _SCRAP_WEIGHT, _RELATED_WEIGHT = 2, 0.2, 0.1


class Outcomes(NamedTuple):
    """Each pass's true match in each trial, and all the false ones."""

    features: Floats
    true: Floats
    trials: Ints
    shares: Floats
    """How much of the piece each one covers."""
    penalties: Floats
    """What a search would take off for the length of the query."""
    related: Ints
    """Whether a false match is between recordings that have some sound in common."""


class _Label(NamedTuple):
    match: LocalMatch
    share: float
    true: bool
    recording: str
    """The clean recording behind the match's source."""
    cosine: float = 0
    """Between that and the query's own clean recording, along the match."""


def search(clean: Sequence[Path], damaged: Sequence[Path], trials: Sequence[Trial]) -> Outcomes:
    by_source = {trial.source: trial for trial in trials if trial.source != trial.origin}
    rows, pairs, related = [], [], set()
    with (
        TemporaryDirectory(dir=corpus.CACHE) as scratch,
        closing(_store(Path(scratch, "clean"), clean)) as first,
        closing(_store(Path(scratch, "damaged"), damaged)) as second,
    ):
        for number, trial in enumerate(trials):
            penalty = math.log(max(corpus.seconds_of(Path(trial.query)) * FRAME_RATE / PIECE_FRAMES, 1))
            with open_reader(first) as originals, open_reader(second) as copies:
                reader = originals if trial.source == trial.origin else copies
                for match, share, true, other, cosine in _labelled(reader, originals, trial, by_source):
                    pair, is_music = frozenset([trial.origin, other]), not other.endswith("lines.wav")
                    if cosine > _RELATED_COSINE and len(match.path) >= _RELATED_FRAMES and is_music:
                        related.add(pair)
                    if cosine < _SAME_COSINE:
                        rows.append((match.features, true, number, share, penalty))
                        pairs.append((pair, cosine > _RELATED_COSINE or trial.kind == "hum"))
    flags = np.array([is_related or pair in related for pair, is_related in pairs])
    return Outcomes._make([*map(np.array, zip(*rows, strict=True)), flags])


def fit(outcomes: Outcomes, trials: Sequence[Trial], seed: int) -> tuple[Model, Floats]:
    """Return the mean of a network for each fold, and the logits of each fold by the one that left it out.

    The bias is moved so that those logits give `FALSE_ALARMS`.
    """
    recordings = np.unique([trial.origin or trial.query for trial in trials], return_inverse=True)[1]
    folds = (
        np.random.default_rng(seed).permutation(recordings.max() + 1)[recordings[outcomes.trials]] % _FOLDS
    )
    true, weights = outcomes.true.astype(np.float32), _weights(outcomes, trials)
    models, logits = [], np.empty(len(true))
    for fold in range(_FOLDS):
        own = folds != fold
        models.append(
            fit_network(
                outcomes.features[own], true[own], weights[own], units=16, decay=1e-5, seed=seed + fold
            )
        )
        logits[~own] = network_logits(models[-1], outcomes.features[~own])
    logits -= outcomes.penalties
    strongest, unrelated = np.full(len(trials), -np.inf), (true == 0) & (outcomes.related == 0)
    np.maximum.at(strongest, outcomes.trials[unrelated], logits[unrelated])
    threshold, model = np.quantile(strongest, 1 - FALSE_ALARMS, method="higher"), averaged(models)
    return {**model, "bias": model["bias"] - threshold}, logits - threshold


def _weights(outcomes: Outcomes, trials: Sequence[Trial]) -> Floats:
    """Each trial's true matches count as one. A small part of a query is seldom what a user wants."""
    per_trial = np.bincount(outcomes.trials, outcomes.true)[outcomes.trials]
    of_true = np.where(outcomes.shares < 0.4, _SCRAP_WEIGHT, 1) / np.maximum(per_trial, 1)
    is_tone = np.array([trial.kind in ("hum", "tone") for trial in trials])[outcomes.trials]
    of_false = np.where((outcomes.related > 0) & ~is_tone, _RELATED_WEIGHT, 1)
    return np.asarray(np.where(outcomes.true, of_true, of_false) * np.where(is_tone, _TONE_WEIGHT, 1))


def _store(folder: Path, files: Sequence[Path]) -> Store:
    with seqindex.create(folder) as index:
        index.add(files)
    return Store.open(folder)


def _labelled(
    reader: StoreReader, originals: StoreReader, trial: Trial, by_source: Mapping[str, Trial]
) -> Iterator[_Label]:
    """Matches elsewhere in the query's own recording are left out, since music repeats itself."""
    assert isinstance(reader.features, DefaultFeatures)
    query = read_query(reader, trial.query)
    whole, search = analyse(reader.features, query.samples), Search(reader, min_logit=math.inf)
    for each in passes(reader, query, "embeddings"):
        piece, true = whole.part(0, each.piece_frames), []
        for match in each.match(search, piece, ()):
            name, path = reader.source(match.source).name, match.path
            frames = np.arange(match.query_start, match.query_end)
            share = len(path) / min(piece.frames, reader.length(match.source))
            on_the_line = np.abs(path - trial.offset * FRAME_RATE - trial.tempo * frames) < 4
            if name == trial.source and on_the_line.sum() >= min(len(path) / 2, 20):
                true.append(_Label(match, share, True, trial.origin))
            if copy := by_source.get(name):
                name, path = (
                    copy.origin,
                    copy.origin_start * FRAME_RATE + (path - copy.offset * FRAME_RATE) / copy.tempo,
                )
            if not trial.origin:
                yield _Label(match, share, False, name)
            elif name != trial.origin:
                own = trial.origin_start * FRAME_RATE + frames * (
                    trial.tempo if trial.source == trial.origin else 1
                )
                yield _Label(
                    match,
                    share,
                    False,
                    name,
                    _cosine(_along(originals, trial.origin, own), _along(originals, name, path)),
                )
        if true:
            yield max(true, key=lambda label: label.match.total)


def _along(reader: StoreReader, name: str, path: Floats) -> Frames:
    id = reader.cached("ids by name", lambda: {reader.source(id).name: id for id in reader.ids.tolist()})[
        name
    ]
    rows = np.rint(path).astype(np.int64).clip(0, reader.length(id) - 1)
    return np.asarray(reader.frames("alignment", id, int(rows.min()), int(rows.max()) + 1)[rows - rows.min()])


def _cosine(one: Frames, other: Frames) -> float:
    return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))
