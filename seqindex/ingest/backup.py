"""Copying an index that is in use, and putting such a copy back."""

import os
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from seqindex.errors import DamagedIndexError, SeqindexError
from seqindex.ingest.check import check
from seqindex.store import encoding, folder
from seqindex.store.database import Drop, Put, edit_draft, install_draft
from seqindex.store.snapshot import Snapshot
from seqindex.store.store import Store


def back_up(store: Store, destination: str | os.PathLike[str]) -> None:
    """Copy the latest commit to a new or empty folder. The copy is an index only once it is complete."""
    path = Path(destination).absolute()
    with folder.creating(path):
        _keep_as_private(path, store.path, store.path / folder.DATA)
        with store.snapshot() as snapshot, _draft(snapshot, path, 0):
            install_draft(path)


def restore(path: str | os.PathLike[str], *, backup: str | os.PathLike[str]) -> None:
    """Make the index at `path` a copy of `backup`, whether it is in use, damaged or missing.

    A search that is running finishes on the old index, and the next one sees the restored index.
    """
    if not (report := check(backup)).ok:
        fault, *_ = *report.problems, *(failure.message for failure in report.damaged)
        raise DamagedIndexError(f"nothing was restored, for the backup is damaged: {fault}")
    path = Path(path).absolute()
    with closing(Store.open(backup)) as source:
        if not folder.holds_index(path):
            back_up(source, path)
            return
        with folder.writer_lock(path), folder.explained("restore", path):
            replaced, next_id = folder.segment_files(path), _next_id(path)
            with source.snapshot() as snapshot, _draft(snapshot, path, next_id), folder.folder_lock(path):
                install_draft(path)
            for file in replaced.values():
                file.unlink()


@contextmanager
def _draft(snapshot: Snapshot, path: Path, next_id: int) -> Iterator[None]:
    """Copy a snapshot beside what the folder holds. Its segments are renumbered, to overwrite none."""
    state, old_files = snapshot.commit.state, folder.segment_files(path)
    first = max(old_files, default=0) + 1
    files = [file._replace(number=number) for number, file in enumerate(state.segments, first)]
    state = state._replace(
        next_id=max(state.next_id, next_id), next_segment=first + len(files), segments=files
    )
    records: dict[bytes, object] = {encoding.STATE: state}
    try:
        snapshot.transaction.copy_to(path / folder.DRAFT)
        for file, mapped in zip(files, snapshot.commit.segments, strict=True):
            key = encoding.key(encoding.SEGMENT, file.number)
            records[key] = snapshot.record(encoding.key(encoding.SEGMENT, mapped.file.number))
            if mapped.data and mapped.present:
                with folder.new_segment(path, file.number) as opened:
                    opened.write(mapped.data)
        puts = [Put(key, encoding.pack(key, value)) for key, value in records.items()]
        edit_draft(path, [Drop(encoding.SEGMENT), *puts])
        yield
    finally:
        if (path / folder.DRAFT).exists():
            for number in folder.segment_files(path).keys() - old_files.keys():
                folder.segment_path(path, number).unlink()
            with suppress(OSError):
                (path / folder.SEGMENTS).rmdir()
            (path / folder.DRAFT).unlink()


def _keep_as_private(path: Path, *originals: Path) -> None:
    """Close a folder to the group, or to others, if they cannot read the originals."""
    mode = path.stat().st_mode
    for bits in (stat.S_IRWXG, stat.S_IRWXO):
        if not all(original.stat().st_mode & bits for original in originals):
            path.chmod(mode := mode & ~bits)


def _next_id(path: Path) -> int:
    """Ids that were given out since the backup may be stored elsewhere, so they are not given out again."""
    with suppress(SeqindexError):
        if not Store.corrupt_pages(path):
            with closing(Store.open(path)) as store, store.snapshot() as snapshot:
                return snapshot.commit.state.next_id
    return 0
