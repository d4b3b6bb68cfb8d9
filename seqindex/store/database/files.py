"""LMDB's two files: making them, opening them, and verifying their pages."""

import os
from collections.abc import Iterable
from pathlib import Path

import lmdb
import lmdb.verify

from seqindex.errors import StoreError
from seqindex.store.database.transactions import Put, apply
from seqindex.store.folder import DATA, DRAFT, READERS, sync

MAP_BYTES = 16 << 30
"""Address space only. It is ample because growing has to wait for this process's readers."""
_READER_SLOTS = 510
_READERS_BYTES = 32_768


def create_database(folder: Path, records: Iterable[Put]) -> None:
    """Make the database appear with its first records. The caller holds the gate."""
    draft = folder / DRAFT
    draft.unlink(missing_ok=True)
    try:
        with (
            lmdb.open(str(draft), subdir=False, lock=False, mode=0o666, lib_version=0) as environment,
            environment.begin(write=True) as transaction,
        ):
            apply(records, transaction)
    except lmdb.Error as error:
        raise StoreError(f"cannot create the index {folder}: {error}") from error
    install_draft(folder)


def install_draft(folder: Path) -> None:
    """The caller holds the gate."""
    (folder / READERS).unlink(missing_ok=True)  # Its table describes the old file.
    (folder / DRAFT).replace(folder / DATA)
    sync(folder)


def open_environment(folder: Path, size: int) -> lmdb.Environment:
    writable, readers = is_writable(folder), folder / READERS
    if writable and not (readers.exists() and readers.stat().st_size >= _READERS_BYTES):
        with readers.open("ab") as file:  # LMDB would map a sparse file: a bus error on a full disk.
            file.write(bytes(_READERS_BYTES - file.tell()))
    return lmdb.open(
        str(folder),
        map_size=max(MAP_BYTES, 2 * size),
        readonly=not writable,
        lock=os.access(readers, os.W_OK),
        create=False,
        mode=0o666,
        max_readers=_READER_SLOTS,
        max_spare_txns=0,
    )


def is_writable(folder: Path) -> bool:
    return os.access(folder, os.W_OK) and os.access(folder / DATA, os.W_OK)


def used_bytes(environment: lmdb.Environment) -> int:
    return (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]


def corrupt_pages(folder: Path) -> list[str]:
    """A commit can overtake the verifier, so only a fault that shows every time counts."""
    for _ in range(3):
        try:
            if not (faults := lmdb.verify.verify(str(folder))):  # type: ignore[no-untyped-call]
                break
        except lmdb.verify.VerifyError as error:
            faults = [str(error)]
    return list(faults)
