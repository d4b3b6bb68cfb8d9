"""Finding a spoken word again: `python -m benchmarks.speech`.

Every clip is a query, against the other takes of its own voice and against each other voice in turn. A
voice's clips are indexed as separate files, and joined into one recording. The first result is right if its
middle lies in a clip of the same word.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from benchmarks import corpus
from benchmarks.spoken_words import SETS, Word, words
from benchmarks.tables import print_table
from seqindex.base.types import SAMPLE_RATE, Floats, Samples
from seqindex.kernels.third_party import import_librosa

BASELINE = "mfcc"
"""This stands for 13 MFCC, normalised over each recording, in an index of arrays."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", default=["speech", BASELINE])
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=SETS)
    options = parser.parse_args()
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for name in options.sets:
        clips = words(name)
        for features in options.features:
            for layout in "files", "joined":
                for speaker, right in first_right(clips, features, is_joined=layout == "joined").items():
                    rows[f"{name}, {speaker} speaker ({len(right)})"][f"{features}, {layout}"] = (
                        f"{np.mean(right):.2f}"
                    )
    print_table("Set (searches)", rows)


def first_right(clips: Sequence[Word], features: str, *, is_joined: bool) -> dict[str, list[bool]]:
    """Tell for each search whether the first result was right, by "same" and "other" speaker."""
    prepare: Callable[[Samples], Any] = _mfcc if features == BASELINE else np.asarray
    rate = 100 if features == BASELINE else SAMPLE_RATE
    random, outcomes = np.random.default_rng(0), defaultdict(list)
    # Each voice's first take of a word is a query. It is also indexed unless there are other takes.
    queries = list({(clip.voice, clip.text): clip for clip in reversed(clips)}.values())
    indexed = [clip for clip in clips if not any(clip is query for query in queries)] or list(clips)
    with corpus.scratch_index("raw" if features == BASELINE else features) as index:
        truth = {}
        for voice in (voices := sorted({clip.voice for clip in clips})):
            own = [indexed[at] for at in random.permutation(len(indexed)) if indexed[at].voice == voice]
            for number, group in enumerate([own] if is_joined else [[clip] for clip in own]):
                parts = [np.pad(clip.samples, (0, int(random.integers(3200)) * is_joined)) for clip in group]
                truth[name := f"{voice} {number}"] = group, np.cumsum([len(part) for part in parts])
                index.add_array(name, prepare(np.concatenate(parts)), rate=rate, metadata={"voice": voice})
        for query in queries:
            for voice in voices:
                if voice == query.voice and len(indexed) == len(clips):
                    continue
                heard = None  # There is no match if every file is under half the query's length.
                for match in index.find(prepare(query.samples), rate=rate, k=1, where={"voice": voice}):
                    group, ends = truth[match.source]
                    heard = group[ends.searchsorted((match.start + match.end) / 2 * SAMPLE_RATE)].text
                outcomes["same" if voice == query.voice else "other"].append(heard == query.text)
    return outcomes


def _mfcc(samples: Samples) -> Floats:
    mfcc = import_librosa().feature.mfcc(
        y=samples, sr=SAMPLE_RATE, n_mfcc=13, n_fft=400, hop_length=160, n_mels=26, fmax=4000, center=False
    )
    return np.asarray((mfcc.T - mfcc.mean(axis=1)) / mfcc.std(axis=1))


if __name__ == "__main__":
    main()
