"""LMDB's file: making it, opening it, and verifying its pages."""

import os
import resource
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import lmdb
import lmdb.verify

from seqindex.errors import StoreError
from seqindex.store.database.readers import create_lock_files
from seqindex.store.database.transactions import Drop, Put, apply
from seqindex.store.folder import DATA, DRAFT, READER_LOCKS, opened, sync

_SPARE_BYTES = 32 << 20
"""How far the map reaches past a small file, where the address space is limited."""
_AMPLE_BYTES = 16 << 30


def create_database(folder: Path, records: Iterable[Put]) -> None:
    """Make the database appear with its first records. The caller holds the folder's lock."""
    (folder / DRAFT).unlink(missing_ok=True)
    edit_draft(folder, records)
    install_draft(folder)


def edit_draft(folder: Path, changes: Iterable[Put | Drop]) -> None:
    """Apply a few changes to the draft, which is made if there is none."""
    draft = folder / DRAFT
    size = map_size(draft.stat().st_size if draft.exists() else 0)
    try:
        with (
            lmdb.open(str(draft), size, subdir=False, lock=False, mode=0o666, lib_version=0) as environment,
            environment.begin(write=True) as transaction,
        ):
            apply(changes, transaction)
    except lmdb.Error as error:
        raise StoreError(f"cannot write to the index {folder}: {error}") from error


def install_draft(folder: Path) -> None:
    """Put the draft in place of the data, with the same access rights. The caller holds the folder's lock."""
    with suppress(FileNotFoundError, PermissionError):
        old = (folder / DATA).stat()
        shutil.copymode(folder / DATA, folder / DRAFT)
        os.chown(folder / DRAFT, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    sync(folder / DRAFT)
    (folder / DRAFT).replace(folder / DATA)
    sync(folder)
    for name in READER_LOCKS:  # Readers of the old file keep the old locks, and hold up no writer.
        (folder / name).unlink(missing_ok=True)
    with opened(os.open(folder, os.O_RDONLY)) as descriptor:
        create_lock_files(descriptor)


def map_size(file_size: int) -> int:
    """Growing the map has to wait for this process's readers, so it is ample where address space is free."""
    is_limited = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
    size = file_size + (file_size // 4 + _SPARE_BYTES if is_limited else file_size + _AMPLE_BYTES)
    return size >> 16 << 16


def open_environment(folder: Path, size: int) -> lmdb.Environment:
    """Map the database, with room for at least `size` bytes. See `readers` for why it has no locks."""
    return lmdb.open(
        str(folder),
        map_size(size),
        readonly=not is_writable(folder),
        lock=False,
        create=False,
        max_spare_txns=0,
    )


def is_writable(folder: Path) -> bool:
    return os.access(folder, os.W_OK) and os.access(folder / DATA, os.W_OK)


def last_commit(environment: lmdb.Environment) -> int:
    return environment.info()["last_txnid"]


def used_bytes(environment: lmdb.Environment) -> int:
    return (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]


def corrupt_pages(folder: Path) -> list[str]:
    """List the faults in LMDB's pages. A commit can overtake the verifier, so only those that last count."""
    for _ in range(3):
        try:
            if not (faults := lmdb.verify.verify(str(folder))):  # type: ignore[no-untyped-call]
                break
        except lmdb.verify.VerifyError as error:
            faults = [str(error)]
    return list(faults)
