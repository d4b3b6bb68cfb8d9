"""Telling files apart without decoding them."""

import hashlib
import os
import stat

from seqindex.store.schema import Entry, FileSignature

_PROBES = 32
_PROBE_BYTES = 4096


def stamp_of(path: str, known: FileSignature | None) -> FileSignature | None:
    """None for a pipe, and for what cannot be read. An untouched file, as `known` had it, is not opened."""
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
    """Equal for one file before and after it is renamed, or copied with its time."""
    return stamp.size, stamp.modified_ns, stamp.fingerprint


def is_gone(entry: Entry) -> bool:
    """Whether a file's name no longer leads to what was indexed."""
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
