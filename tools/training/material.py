"""The recordings to train and calibrate on."""

from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import corpus
from seqindex import audio

MUSIC = ("supertux-data", "planetblupi-music-ogg", "hedgewars-data")
SPEECH = tuple(f"asterisk-core-sounds-{language}-g722" for language in ("en", "es", "fr", "it", "ru"))


@cache
def recordings() -> list[corpus.Recording]:
    return corpus.recordings(MUSIC, SPEECH) + _voices()


def _voices() -> list[corpus.Recording]:
    """One recording for each acted voice in Hedgewars: the prompts of Asterisk have only four speakers."""

    def join(folder: Path) -> None:
        for voice in corpus.package_folder("hedgewars-data").glob("**/Sounds/voices/*"):
            if "_" not in voice.name or voice.name.startswith("Default"):  # The others repeat lines.
                lines = [audio.load(line) for line in sorted(voice.glob("*.ogg"))]
                corpus.write(folder / f"{voice.name}.wav", np.concatenate(lines))

    return [corpus.Recording(path, True) for path in sorted(corpus.cached("wav-voices", join).iterdir())]
