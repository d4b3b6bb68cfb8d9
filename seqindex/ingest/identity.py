"""Which indexed source a file is: by its name, by its signature on disk, or by its content."""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from heapq import nlargest
from operator import itemgetter

from seqindex.store.encoding import encode
from seqindex.store.schema import Entry, FileSignature, columns_of
from seqindex.store.writer import Writer


class SourceTable:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        with writer.store.snapshot() as snapshot:
            self._before = snapshot.table.by_name
            self._unreadable = {name: id for id, name in snapshot.unreadable().items()}
        self._changed: dict[str, Entry | None] = {}
        self._found: set[int] = set()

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
        if not self.has_lost(trait):
            return None
        entry = self._files_by_trait[trait].pop()
        self._found.add(entry.id)
        return entry

    def has_lost(self, trait: Hashable) -> bool:
        """Tell whether `moved_from` would find a file. Each is examined once, however many copies arrive."""
        candidates = self._files_by_trait.get(trait)
        while candidates:
            entry = candidates[-1]
            if self.named(entry.name) is entry and entry.id not in self._found and is_gone(entry):
                return True
            candidates.pop()
        return False

    def vanished(self, among: int) -> list[Entry]:
        """Return the recordings whose files are missing, `among` so many that were modified last."""
        files = [
            (each.stamp.modified_ns, each)
            for each in self._before.values()
            if each.stamp and each.head_checksum
        ]
        newest = nlargest(among, files, key=itemgetter(0))
        return [entry for _, entry in newest if not os.path.exists(entry.name)]  # noqa: PTH110

    def knows(self, trait: Hashable) -> bool:
        return bool(self._files_by_trait.get(trait))

    def publish(self, entry: Entry, old: Entry | None, dims: Mapping[str, int] | None = None) -> None:
        if encode(entry) == encode(old):  # `==` would take 1, 1.0 and True for the same metadata.
            return
        self._writer.publish(entry, old, dims)
        if old and old.name != entry.name:
            self._changed[old.name] = None
        self._changed[entry.name] = entry
        if entry.columns:
            self.columns = entry.columns
        if id := self._unreadable.pop(entry.name, None):
            self._writer.remove(id, 0)

    def rename(self, moves: Sequence[tuple[Entry, str, FileSignature]]) -> None:
        """Give sources new names, all at once. One that loses its name and gets no other is removed."""
        self._changed.update((entry.name, None) for entry, _, _ in moves)
        for entry, name, stamp in moves:
            if displaced := self.named(name):
                self.remove(displaced)
            self._changed[name] = renamed = entry._replace(name=name, stamp=stamp)
            self._writer.publish(renamed, entry)

    def remove(self, entry: Entry) -> None:
        self._writer.remove(entry.id, entry.frames)
        self._changed[entry.name] = None

    @cached_property
    def _files_by_trait(self) -> dict[Hashable, list[Entry]]:
        """List the files that have each content digest, signature and fingerprint, with the oldest last."""
        files: dict[Hashable, list[Entry]] = defaultdict(list)
        for entry in reversed(self._before.values()):
            if entry.stamp:
                for trait in (entry.content, signature(entry.stamp), entry.stamp.fingerprint):
                    files[trait].append(entry)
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
