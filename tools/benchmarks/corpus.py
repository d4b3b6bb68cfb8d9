"""The real audio that the benchmarks draw on, fetched from Debian and cached outside the repository."""

import json
import shutil
import subprocess
import wave
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import seqindex
from seqindex import Index, audio
from seqindex.base.discovery import discover
from seqindex.base.types import SAMPLE_RATE, Samples

CACHE = Path.home() / ".cache" / "seqindex-benchmarks"
MUSIC = ("wesnoth-1.16-music", "warzone2100-music", "singularity-music")
SPEECH = ("fillets-ng-data-cs",)

SHORTEST_TRACK_SECONDS = 30
LINES_PER_FILE = 60
AUDIBLE_RMS = 10 ** (-50 / 20)
_HEADER_BYTES = 44


@dataclass(frozen=True)
class Recording:
    """A cached 16 kHz 16-bit WAV file."""

    path: Path
    is_speech: bool

    @property
    def seconds(self) -> float:
        return seconds_of(self.path)


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """Return a folder of the cache, which `build` fills unless an earlier run finished doing so."""
    folder = CACHE / name
    finished = CACHE / f"{name}.done"
    if not finished.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        finished.touch()
    return folder


@contextmanager
def scratch_index(features: str | None = None, *, keep: Path | None = None) -> Iterator[Index]:
    """Yield an index that is deleted afterwards, or else create or open the one at `keep`."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(dir=CACHE) as scratch,
        seqindex.create(keep or scratch, features=features, exist_ok=True) as index,
    ):
        yield index


def package_folder(name: str) -> Path:
    """Return the folder that holds the unpacked files of a Debian package."""
    folder = CACHE / f"packages-{name}"
    if not folder.exists():
        debs = CACHE / "debs"
        debs.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", name], cwd=debs, check=True)
        unpacking = CACHE / f"unpacking-{name}"
        subprocess.run(["dpkg", "-x", max(debs.glob(f"{name}_*.deb")), unpacking], check=True)
        unpacking.rename(folder)
    return folder


def recordings(music: Sequence[str] = MUSIC, speech: Sequence[str] = SPEECH) -> list[Recording]:
    """Return the tracks over 30 s of the `music` packages, and the `speech` packages in files of 60 lines."""
    return [
        Recording(path, is_speech)
        for packages, is_speech in ((music, False), (speech, True))
        for package in packages
        for path in sorted(_converted(package, is_speech).iterdir())
    ]


def _converted(package: str, is_speech: bool) -> Path:
    def convert(folder: Path) -> None:
        files = [file for file in discover([package_folder(package)]) if file.stat().st_size]
        joined = LINES_PER_FILE if is_speech else 1
        for number, first in enumerate(range(0, len(files), joined)):
            samples = np.concatenate([audio.load(file) for file in files[first : first + joined]])
            if is_speech or len(samples) > SHORTEST_TRACK_SECONDS * SAMPLE_RATE:
                title = "lines" if is_speech else files[first].stem.replace(" ", "-")
                write(folder / f"{package}-{number:03}-{title}.wav", samples)

    return cached(f"wav-{package}", convert)


def leave_out(
    everything: Sequence[Recording], generator: np.random.Generator
) -> tuple[list[Recording], list[Recording]]:
    """Return the recordings to index, and the eighth of the music and of the speech that is left out."""
    out: set[Recording] = set()
    for is_speech in (False, True):
        kind = [recording for recording in everything if recording.is_speech == is_speech]
        out.update(kind[at] for at in generator.permutation(len(kind))[::8])
    return [r for r in everything if r not in out], [r for r in everything if r in out]


def audible_start(path: Path, seconds: float, generator: np.random.Generator) -> float:
    """Return the start of a random excerpt that is not silence."""
    for _ in range(1000):
        start = int(generator.uniform(0, seconds_of(path) - seconds) * SAMPLE_RATE) / SAMPLE_RATE
        if read(path, start, seconds).std() > AUDIBLE_RMS:
            return start
    raise ValueError(f"{path} has no audible excerpt of {seconds} s")


def seconds_of(path: Path) -> float:
    return (path.stat().st_size - _HEADER_BYTES) / 2 / SAMPLE_RATE


def read(path: Path, start: float = 0, seconds: float | None = None) -> Samples:
    """Read samples from a file that `write` made."""
    count = -1 if seconds is None else round(seconds * SAMPLE_RATE)
    stored = np.fromfile(path, "<i2", count, offset=_HEADER_BYTES + 2 * round(start * SAMPLE_RATE))
    return np.asarray(np.multiply(stored, 2.0**-15, dtype=np.float32))


def write(path: Path, samples: Samples) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(np.rint(samples * 2**15).clip(-(2**15), 2**15 - 1).astype("<i2").tobytes())


def write_rows(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    path.write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]
