"""Which files a list of paths stands for."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from seqindex.errors import UsageError

_SOUND = (
    "aa3 aac ac3 adts aif aifc aiff amr ape at3 au awb bwf caf dff dsf dss dts dtshd eac3 ec3 flac g722 g729 "
    "gsm latm lbc loas m4a m4b m4r mka mlp mp1 mp2 mp3 mpa mpc mpga oga ogg oma opus qcp ra rf64 shn snd sox "
    "sph spx tak thd tta voc w64 wav wave weba wma wv"
)
_VIDEO = "3g2 3gp asf avi dv f4v flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv rm rmvb ts vob webm wmv wtv"
AUDIO_SUFFIXES = tuple(f".{name}" for name in f"{_SOUND} {_VIDEO}".split())
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
ARRAY_SUFFIXES = (".npy", *TABLE_SUFFIXES)


def source_name(path: str | os.PathLike[str]) -> str:
    """Return what an index calls a file: its absolute path, with ".." folded but links kept."""
    if not os.fspath(path):  # A script's unset variable must not stand for the working folder.
        raise UsageError("a path is empty; expected a file or a folder")
    return os.path.abspath(path)  # noqa: PTH100


def is_url(stream: object) -> bool:
    return isinstance(stream, str) and bool(re.match(r"\w+://", stream))


def is_feed(path: str | os.PathLike[str]) -> bool:
    """Tell whether a name stands for live sound: an address, a pipe or a device."""
    return is_url(path) or (os.path.exists(path) and not (Path(path).is_file() or Path(path).is_dir()))  # noqa: PTH110


def discover(paths: Iterable[str | os.PathLike[str]], *, arrays: bool = False) -> Iterator[Path]:
    """Yield each named file, and the audio (or with `arrays`, array and table) files under each folder.

    Paths are absolute, in the order given, and sorted within a folder. A file with several links comes once.
    A missing file, a broken link or a folder that cannot be listed is passed on, for its reader to report.
    """
    seen: set[str] = set()
    for path in list(map(source_name, paths)):
        yield from _walk(path, _array_suffixes(path) if arrays else AUDIO_SUFFIXES, seen)


def _array_suffixes(path: str) -> tuple[str, ...]:
    """Tables in a folder of `.npy` files are passed over, since they are most often its labels."""
    found = {file.suffix.lower() for file in _walk(path, ARRAY_SUFFIXES, set())}
    if ".npy" not in found or found.isdisjoint(TABLE_SUFFIXES):
        return ARRAY_SUFFIXES
    logging.getLogger("seqindex").warning(
        "%s holds .npy files, so its tables are passed over; name them to use them too", path
    )
    return (".npy",)


def _walk(root: str, suffixes: tuple[str, ...], seen: set[str]) -> Iterator[Path]:
    pending = [(root, os.path.realpath(root))]
    while pending:
        path, target = pending.pop()
        if target in seen:
            continue
        seen.add(target)
        try:
            with os.scandir(path) as listing:
                entries = sorted((entry for entry in listing if _is_wanted(entry, suffixes)), key=_order)
        except OSError:
            yield Path(path)
        else:
            pending += [(entry.path, _target(entry, target)) for entry in reversed(entries)]


def _is_wanted(entry: os.DirEntry[str], suffixes: tuple[str, ...]) -> bool:
    is_named_so = entry.name.lower().endswith(suffixes) and not entry.name.startswith("._")
    try:
        if entry.is_dir():
            return True
        # Opening a pipe or a device could wait for ever.
        return is_named_so and (entry.is_file() or not Path(entry).exists())
    except OSError:
        return is_named_so


def _order(entry: os.DirEntry[str]) -> tuple[bool, str]:
    """Links come last, so that a file is known by its own name rather than by a link beside it."""
    return entry.is_symlink(), entry.name


def _target(entry: os.DirEntry[str], folder_target: str) -> str:
    return (
        os.path.realpath(entry) if entry.is_symlink() else folder_target.rstrip(os.sep) + os.sep + entry.name
    )
