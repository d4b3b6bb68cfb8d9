"""Benchmark C: does a clip of ESC-10 retrieve the others of its class?"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import seqindex
from benchmarks import corpus
from benchmarks.systems import pin_to_one_core
from benchmarks.tables import print_table
from seqindex import Index, Occurrence, audio
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex_tools.evaluation import scoring
from seqindex_tools.evaluation.classes import Clip, Judge, read_clips, try_similar
from seqindex_tools.evaluation.curves import Curves
from seqindex_tools.evaluation.scoring import Ranking, judge_spans
from seqindex_tools.evaluation.trial import Trial

METHODS = ("texture", "histogram", "hmm", "lrt")
VARIANTS = {
    "histogram, l2": seqindex.reranker("histogram", distance="l2"),
    "histogram, linf": seqindex.reranker("histogram", distance="linf"),
    "histogram, kl": seqindex.reranker("histogram", distance="kl"),
    "histogram, 64 levels": seqindex.reranker("histogram", levels=64),
    "histogram, c = -1.2": seqindex.reranker("histogram", c=-1.2),
    "hmm, 4 noisy copies": seqindex.reranker("hmm", copies=4),
    "lrt, mdl": seqindex.reranker("lrt", components="mdl"),
}


def read_esc10(folder: Path) -> list[Clip]:
    """A file is named FOLD-RECORDING-TAKE."""
    return read_clips(folder, recording=r"-(\d+)-")


_sound = cache(audio.load)


def fold(clip: Clip) -> str:
    return clip.path.name.partition("-")[0]


@contextmanager
def clips_index(clips: Sequence[Clip] = (), features: str = "default") -> Iterator[Index]:
    with corpus.scratch_index(features) as index:
        if clips:
            index.add([clip.path for clip in clips])
        yield index


def ranking_cells(rankings: Sequence[Ranking]) -> dict[str, str]:
    return {
        "MAP": f"{scoring.mean_average_precision(rankings):.3f}",
        "First right": f"{scoring.precision_at(rankings, 1):.1%}",
    }


def methods(clips: Sequence[Clip], plot: Path | None) -> None:
    with clips_index(clips) as index:
        trials = {name: try_similar(index, clips, name, k=10) for name in METHODS}
        variants = {name: try_similar(index, clips, reranker, k=10) for name, reranker in VARIANTS.items()}
    with clips_index(clips, "helen") as index:
        helen = {f"{name}, helen": try_similar(index, clips, name, k=10) for name in METHODS}
    print_table(
        "Reranker", {name: _trial_cells(trial) for name, trial in (trials | variants | helen).items()}
    )
    columns = {"texture": trials["texture"]} | {name: helen[name] for name in list(helen)[1:]}
    classes: dict[str, dict[str, str]] = {}
    for name, trial in columns.items():
        for label, (recall, precision) in scoring.class_scores(trial.accepted).items():
            classes.setdefault(label, {})[name] = f"{100 * recall:.0f} / {100 * precision:.0f}"
    print_table("Class", classes)
    if plot:
        Curves(plot).save(trials)


def _trial_cells(trial: Trial) -> dict[str, str]:
    figures = trial.figures(10)
    shares = {"Precision at 10": "precision_at_k", "Recall": "recall", "Precision": "precision"}
    return ranking_cells(trial.ranked) | {column: f"{figures[key]:.0%}" for column, key in shares.items()}


def _loudest(samples: Samples, seconds: float) -> Samples:
    width = round(seconds * SAMPLE_RATE)
    energy = np.cumsum(samples.astype(np.float64) ** 2)
    return samples[np.argmax(energy[width:] - energy[:-width]) :][:width]


def changed_queries(clips: Sequence[Clip]) -> None:
    changes: dict[str, Callable[[Samples], Samples]] = {
        "As it is": lambda samples: samples,
        "20 dB quieter": lambda samples: samples / np.float32(10),
        "3 s of silence on each side": lambda samples: np.pad(samples, 3 * SAMPLE_RATE),
        "Its loudest 1 s": lambda samples: _loudest(samples, 1),
        "Its loudest 0.2 s": lambda samples: _loudest(samples, 0.2),
    }
    judge, sounds = Judge(clips), [_sound(clip.path) for clip in clips]
    with clips_index(clips) as index:
        answers = {
            name: [index.similar(change(sound), rate=SAMPLE_RATE, k=len(clips)) for sound in sounds]
            for name, change in changes.items()
        }
    tens = {
        name: [{match.source for match in each[:10]} for each in lists] for name, lists in answers.items()
    }
    kept = {
        name: [len(a & b) / 10 for a, b in zip(tens["As it is"], tens[name], strict=True)] for name in tens
    }
    rows = {
        name: ranking_cells(list(map(judge, clips, lists))) | {"Top 10 kept": f"{fmean(kept[name]):.0%}"}
        for name, lists in answers.items()
    }
    print_table("Query", rows)


def _ranked(index: Index, clips: Sequence[Clip], **options: Any) -> list[Ranking]:
    judge = Judge(clips)
    return [
        judge(clip, index.similar(_sound(clip.path), rate=SAMPLE_RATE, k=len(clips), **options))
        for clip in clips
    ]


def other_corpora(clips: Sequence[Clip]) -> None:
    rows = {}
    with clips_index() as index:
        for clip in clips:
            index.add(clip.path)
        rows["Added file by file, class by class"] = ranking_cells(_ranked(index, clips))
    rankings = []
    for part in _folds(clips).values():
        with clips_index(part) as index:
            rankings += _ranked(index, part)
    rows["Each fold of 80 clips alone"] = ranking_cells(rankings)
    rows["Inside long recordings"] = ranking_cells(_inside_recordings(clips))
    print_table("Index", rows)


def _folds(clips: Sequence[Clip]) -> dict[str, list[Clip]]:
    return {name: [clip for clip in clips if fold(clip) == name] for name in sorted(set(map(fold, clips)))}


def _inside_recordings(clips: Sequence[Clip]) -> list[Ranking]:
    """Each fold is one recording, with gaps of 10 to 15 s and noise at -55 dB. The other folds query it."""
    generator, rankings = np.random.default_rng(0), []
    with clips_index() as index:
        spans: dict[str, list[Occurrence]] = {clip.label: [] for clip in clips}
        for name, part in _folds(clips).items():
            sounds, start = [], 0.0
            for clip in (part[at] for at in generator.permutation(len(part))):
                sound = audio.load(clip.path)
                sounds.append(np.pad(sound, (0, int(generator.integers(10 * SAMPLE_RATE, 15 * SAMPLE_RATE)))))
                spans[clip.label].append(Occurrence(name, start, start + len(sound) / SAMPLE_RATE))
                start += len(sounds[-1]) / SAMPLE_RATE
            samples = np.concatenate(sounds)
            samples += generator.normal(0, 10 ** (-55 / 20), len(samples))
            index.add_array(name, samples, rate=SAMPLE_RATE, metadata={"fold": name})
        for clip in clips:
            others = [name for name in _folds(clips) if name != fold(clip)]
            matches = index.similar(clip.path, k=100, per_source=100, where={"fold": others})
            truths = [span for span in spans[clip.label] if span.source in others]
            rankings.append(judge_spans(matches, truths, overlap=0.1))
    return rankings


def labelled(clips: Sequence[Clip]) -> None:
    """Each fold is searched with the labels of the other two."""
    folds, rows = _folds(clips), {}
    for features in "default", "helen":
        with clips_index(features=features) as index:
            for clip in clips:
                labels = {f"not {name}": clip.label for name in folds if name != fold(clip)}
                index.add(clip.path, metadata={"fold": fold(clip), **labels})
            index.compact()
            for method in METHODS:
                plain, sharpened = [], []
                for name, part in folds.items():
                    options = {"reranker": method, "where": {"fold": name}, "per_source": 1}
                    plain += _ranked(index, part, **options)
                    sharpened += _ranked(index, part, labels=f"not {name}", **options)
                with_labels = {f"{column}, LDA": cell for column, cell in ranking_cells(sharpened).items()}
                rows[f"{method}, {features}"] = ranking_cells(plain) | with_labels
    print_table("Reranker", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("esc10", type=Path, help="a folder for each class")
    parser.add_argument("--plot", type=Path, help="where to draw the precision-recall curves")
    arguments = parser.parse_args()
    clips = read_esc10(arguments.esc10)
    pin_to_one_core()
    changed_queries(clips)
    other_corpora(clips)
    labelled(clips)
    methods(clips, arguments.plot)


if __name__ == "__main__":
    main()
