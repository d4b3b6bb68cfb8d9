"""The recordings to train and calibrate on."""

from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import corpus
from seqindex import audio
from seqindex.base.discovery import discover
from seqindex.base.types import Samples

MUSIC = ("supertux-data", "planetblupi-music-ogg", "hedgewars-data")
SPEECH = tuple(f"asterisk-core-sounds-{language}-g722" for language in ("en", "es", "fr", "it", "ru"))


@cache
def recordings() -> list[corpus.Recording]:
    return corpus.recordings(MUSIC, SPEECH) + _voices()


def speech() -> Samples:
    """Return the start of each recording of speech, with its pauses."""
    return np.concatenate([corpus.read(each.path, 0, 90) for each in recordings() if each.is_speech])


def _voices() -> list[corpus.Recording]:
    """Make a recording of each acted voice in Hedgewars, since Asterisk's prompts have only four speakers."""

    def join(folder: Path) -> None:
        for voice in corpus.package_folder("hedgewars-data").glob("**/Sounds/voices/*"):
            if "_" not in voice.name or voice.name.startswith("Default"):  # The others repeat lines.
                lines = [audio.load(line) for line in sorted(voice.glob("*.ogg"))]
                corpus.write(folder / f"{voice.name}.wav", np.concatenate(lines))

    return [corpus.Recording(path, True) for path in sorted(corpus.cached("wav-voices", join).iterdir())]


def noises(esc10: Path) -> list[Samples]:
    """Return fold 1 of ESC-10, which no benchmark of `find` uses, and the games' sound effects."""

    def join(folder: Path) -> None:
        for package, sounds in (
            ("hedgewars-data", "**/Data/Sounds/*.ogg"),
            ("supertux-data", "**/sounds/*.*"),
        ):
            files = discover(sorted(corpus.package_folder(package).glob(sounds)))
            effects = [audio.load(file) for file in files if file.suffix in (".ogg", ".wav")]
            corpus.write(folder / f"{package}.wav", np.concatenate(effects))

    effects = np.concatenate(
        [corpus.read(path) for path in sorted(corpus.cached("wav-effects", join).iterdir())]
    )
    clips = [*map(audio.load, sorted(esc10.glob("*/1-*.ogg"))), *np.array_split(effects, 40)]
    return [clip for clip in clips if clip.std() > 0]
