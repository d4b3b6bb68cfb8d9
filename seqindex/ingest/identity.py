"""Which indexed source a file is: by its name, by its signature on disk, or by its content."""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property

from seqindex.store.schema import Entry, FileSignature, columns_of
from seqindex.store.writer import Writer


class SourceTable:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        with writer.store.snapshot() as snapshot:
            self._before = snapshot.commit.catalogue.by_name
            self._unreadable = {name: id for id, name in snapshot.unreadable().items()}
        self._changed: dict[str, Entry | None] = {}

    @property
    def dims(self) -> int | None:
        """The width of an index of arrays, once it has had a source."""
        return max(self._writer.state.dims.values(), default=None)

    @cached_property
    def columns(self) -> Sequence[str] | None:
        return columns_of(self._before.values())

    def named(self, name: str) -> Entry | None:
        return self._changed[name] if name in self._changed else self._before.get(name)

    def has_changed(self, name: str) -> bool:
        return name in self._changed

    def moved_from(self, trait: Hashable) -> Entry | None:
        """Find an indexed file with this content digest or `signature` that is no longer at its path."""
        candidates = self._files_by_trait.get(trait)
        while candidates:  # Each is looked at once, however many copies arrive.
            entry = candidates.pop()
            if self.named(entry.name) is entry and is_gone(entry):
                return entry
        return None

    def knows(self, trait: Hashable) -> bool:
        return bool(self._files_by_trait.get(trait))

    def publish(self, entry: Entry, old: Entry | None, dims: Mapping[str, int] | None = None) -> None:
        if entry == old:
            return
        self._writer.publish(entry, old, dims)
        if old and old.name != entry.name:
            self._changed[old.name] = None
        self._changed[entry.name] = entry
        if entry.columns:
            self.columns = entry.columns
        if id := self._unreadable.pop(entry.name, None):
            self._writer.remove(id, 0)

    def remove(self, entry: Entry) -> None:
        self._writer.remove(entry.id, entry.frames)
        self._changed[entry.name] = None

    @cached_property
    def _files_by_trait(self) -> dict[Hashable, list[Entry]]:
        """List the files that have each content digest and each signature, with the oldest last."""
        files: dict[Hashable, list[Entry]] = defaultdict(list)
        for entry in reversed(self._before.values()):
            if entry.stamp:
                files[entry.content].append(entry)
                files[signature(entry.stamp)].append(entry)
        return files


_PROBES = 32
_PROBE_BYTES = 4096


def stamp_of(path: str, known: FileSignature | None) -> FileSignature | None:
    """Return a file's signature, or None for a pipe or an unreadable file. `known` saves opening it."""
    try:
        found = os.stat(path)  # noqa: PTH116 (names are kept as text)
        if not stat.S_ISREG(found.st_mode):
            return None
        times = (found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        return (
            known
            if known and known[:3] == times
            else FileSignature(*times, _fingerprint(path, found.st_size))
        )
    except (OSError, ValueError):
        return None


def signature(stamp: FileSignature) -> tuple[int, int, bytes]:
    """Return the fields that a file keeps when it is renamed, or copied with its modification time."""
    return stamp.size, stamp.modified_ns, stamp.fingerprint


def is_gone(entry: Entry) -> bool:
    """Tell whether the file that was indexed is no longer at its path."""
    now = stamp_of(entry.name, entry.stamp)
    return not (now and entry.stamp and now.fingerprint == entry.stamp.fingerprint)


def _fingerprint(path: str, size: int) -> bytes:
    digest = hashlib.sha256(str(size).encode())
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        if size <= _PROBES * _PROBE_BYTES:
            digest.update(file.read(size))
        else:
            for probe in range(_PROBES):
                digest.update(
                    os.pread(file.fileno(), _PROBE_BYTES, probe * (size - _PROBE_BYTES) // (_PROBES - 1))
                )
    return digest.digest()[:16]
