"""How far under noise and talk music is still found, by the length of the query."""

import argparse
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import numpy as np

import seqindex
from benchmarks import corpus, distortions
from benchmarks.tables import print_table
from seqindex.base.types import SAMPLE_RATE, Floats

_EXCERPTS = 40
_DECIBELS_UNDER = (0, 5, 10, 15, 20, 25)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    random = np.random.default_rng(parser.parse_args().seed)
    archive, left_out = corpus.leave_out(corpus.recordings(), random)
    music = [each.path for each in archive if not each.is_speech]
    talk = distortions.without_pauses(np.concatenate([corpus.read(r.path) for r in left_out if r.is_speech]))
    noises: dict[str, Callable[[int], Floats]] = {
        "One voice": lambda count: distortions.stretch_of(talk, count, random),
        "Twelve voices": lambda count: distortions.voices(talk, 12, count, random),
        "Pink noise": lambda count: distortions.pink_noise(count, random),
    }

    def is_found(index: seqindex.Index, noise: str, seconds: float, decibels: float) -> bool:
        path: Path = music[random.integers(len(music))]
        clean = corpus.read(path, corpus.audible_start(path, seconds, random), seconds)
        matches = index.find(distortions.mix(clean, noises[noise](len(clean)), -decibels), rate=SAMPLE_RATE)
        return bool(matches) and matches[0].source == str(path)

    with corpus.scratch_index() as index:
        index.add([each.path for each in archive])
        rows = {
            f"{noise}, {seconds} s": {
                f"{db} dB": f"{fmean(is_found(index, noise, seconds, db) for _ in range(_EXCERPTS)):.0%}"
                for db in _DECIBELS_UNDER
            }
            for noise in noises
            for seconds in (1, 10, 29)
        }
    print_table("Found, with the music this far under", rows)


if __name__ == "__main__":
    main()
