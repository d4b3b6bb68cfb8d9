"""Writes an output file in one step, and never over an input or a file of another kind."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from seqindex import UsageError

_HEAD_BYTES = 1 << 20


class Inputs:
    """The files that a command reads. Each is recognised under any name or link."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._names = names

    def __contains__(self, path: Path) -> bool:
        return _identity(path) in self._identities

    @cached_property
    def _identities(self) -> set[tuple[int, int] | None]:
        return set(map(_identity, self._names)) - {None}


def _identity(name: str | Path) -> tuple[int, int] | None:
    try:
        status = os.fstat(0) if name == "-" else Path(name).stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


@dataclass(frozen=True)
class FileKind:
    """A kind of output, such as "a report". `signature` matches the start of every file of that kind."""

    noun: str
    signature: bytes

    def check(self, path: Path, inputs: Inputs | None = None) -> None:
        """Raise `UsageError` unless `path` is free, empty, or an earlier output of this kind."""
        folder = Path(os.path.realpath(path)).parent
        if path.is_dir() or not folder.is_dir():
            raise UsageError(f"cannot write {path}: expected a file in a folder that exists")
        if path.exists():
            if not (path.is_file() and self._recognises(path)):
                raise UsageError(f"{path} exists and is not {self.noun}, so it is kept; choose another name")
            if inputs and path in inputs:
                raise UsageError(f"{path} is one of the inputs, so it is kept; choose another name")
        if not all(os.access(each, os.W_OK) for each in (folder, path) if each.exists()):
            raise UsageError(f"cannot write {path}: it or its folder is read-only")

    def write(self, path: Path, data: bytes, inputs: Inputs | None = None) -> None:
        """Write beside the file and rename, so that it is either the old one or the new one, whole."""
        self.check(path, inputs)
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".seqindex-{secrets.token_hex(8)}.tmp")
        try:
            with draft.open("xb") as file:
                with suppress(FileNotFoundError):
                    shutil.copymode(target, draft)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from error
        finally:
            draft.unlink(missing_ok=True)

    def _recognises(self, path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        return not head or bool(re.match(self.signature, head, re.DOTALL))
