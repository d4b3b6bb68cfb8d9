"""Which files a list of paths stands for."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

_SOUND = (
    "aac ac3 adts aif aifc aiff alac amr ape au awb bwf caf dff dsf dts eac3 flac g722 gsm m4a m4b m4r mka "
    "mp1 mp2 mp3 mpa mpc mpga oga ogg opus ra rf64 shn snd sph spx tak tta voc w64 wav wave weba wma wv"
)
_VIDEO = "3g2 3gp asf avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv rm ts vob webm wmv"
AUDIO_SUFFIXES = frozenset(f".{name}" for name in f"{_SOUND} {_VIDEO}".split())
ARRAY_SUFFIXES = frozenset({".npy"})


def discover(paths: Iterable[str | os.PathLike[str]], *, arrays: bool = False) -> Iterator[Path]:
    """Every file that is named, and the audio (or with `arrays`, the `.npy`) files under every folder.

    Paths are absolute and come once each, in the order given and sorted within a folder. A path that does
    not exist is passed on, for whoever opens it to report.
    """
    suffixes = ARRAY_SUFFIXES if arrays else AUDIO_SUFFIXES
    seen: set[str] = set()

    def visit(path: Path) -> Iterator[Path]:
        real = os.path.realpath(path)
        if real in seen:
            return
        seen.add(real)
        if not path.is_dir():
            yield path
            return
        for child in sorted(path.iterdir()):
            if child.is_dir() or (child.suffix.lower() in suffixes and not child.name.startswith("._")):
                yield from visit(child)

    for path in paths:
        yield from visit(Path(os.path.abspath(path)))  # noqa: PTH100 (folds ".." but keeps links)
