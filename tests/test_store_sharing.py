"""One index shared by other users, containers and slow readers, and under limits on the process."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from seqindex.ingest.add import add_array
from seqindex.ingest.check import check
from seqindex.ingest.maintenance import compact, remove
from seqindex.reader import open_reader
from seqindex.store import folder
from seqindex.store.database import handle
from seqindex.store.store import Store
from stores import walk

READER = """
import os, sys
from stores import *
from seqindex.store.store import Store
contents(store := Store.open(sys.argv[1]))
store.close()
if sys.argv[2:]:
    os.setuid(int(sys.argv[2]))
with open_reader(Store.open(sys.argv[1])) as reader:
    print("reading", flush=True)
    input()
    print(np.array_equal(reader.frames("alignment", 1), walk(0, 3000)))
"""
IN_A_CONTAINER = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]


@pytest.fixture
def store(monkeypatch):
    """It is not under `tmp_path`, which other users cannot enter."""
    monkeypatch.setattr(handle, "_MIN_WAIT_SECONDS", 0.01)
    with tempfile.TemporaryDirectory() as parent:
        Path(parent).chmod(0o755)
        store = Store.create(Path(parent, "index"), "raw")
        add_array(store, 0, walk(0, 3000))
        yield store


def start_reader(store, *user, prefix=()):
    command = [*prefix, sys.executable, "-c", READER, store.path, *user]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen(command, cwd=Path(__file__).parent, text=True, **pipes)
    assert process.stdout.readline() == "reading\n"
    return process


def overwrite_the_first_source(store):
    remove(store, [0])
    for seed in range(1, 6):
        add_array(store, seed, walk(seed, 3000))


@pytest.mark.skipif(os.geteuid() != 0, reason="only the superuser can become another user")
@pytest.mark.parametrize("has_lock_files", [True, False])
def test_a_user_who_cannot_write_reads_one_commit_beside_a_writer(store, has_lock_files):
    for name in () if has_lock_files else folder.READER_LOCKS:
        (store.path / name).unlink()
    reader = start_reader(store, "65534")
    overwrite_the_first_source(store)
    assert reader.communicate("\n")[0] == "True\n"


def test_containers_whose_readers_have_one_process_id_share_an_index(store):
    if not shutil.which("unshare") or subprocess.run([*IN_A_CONTAINER, "true"], check=False).returncode:
        pytest.skip("no namespaces here")
    readers = [start_reader(store, prefix=IN_A_CONTAINER) for _ in range(2)]
    overwrite_the_first_source(store)
    assert [reader.communicate("\n")[0] for reader in readers] == ["True\n"] * 2


def test_a_slow_reader_costs_the_writer_one_copy_even_after_the_folder_was_copied(store, tmp_path):
    (data := store.path / folder.DATA).chmod(0o640)
    with open_reader(store) as reader:
        shutil.copytree(store.path, tmp_path / "copy")  # This drops every POSIX lock of the process.
        overwrite_the_first_source(store)
        np.testing.assert_array_equal(reader.frames("alignment", 1), walk(0, 3000))
    with store.snapshot() as snapshot:
        assert snapshot.transaction.generation == 2
    assert data.stat().st_mode & 0o777 == 0o640
    assert check(store.path).ok


def test_a_killed_reader_holds_up_no_writer(store):
    reader, inode = start_reader(store), (store.path / folder.DATA).stat().st_ino
    reader.kill()
    reader.communicate()
    overwrite_the_first_source(store)
    assert (store.path / folder.DATA).stat().st_ino == inode
    assert not (store.path / folder.LMDB_LOCKS).exists()  # So there are no semaphores either.


def test_an_index_opens_and_grows_in_a_limited_address_space(tmp_path):
    code = """
import resource, sys
from seqindex.store.database import Put
from seqindex.store.store import Store
resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
store = Store.create(sys.argv[1], "raw")
store.database.write([Put(b"large", bytes(80 << 20))])"""
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
    with Store.open(tmp_path).snapshot() as snapshot:
        assert len(snapshot.transaction.get(b"large")) == 80 << 20


def test_compact_flushes_the_drive_where_fsync_does_not(store, monkeypatch):
    flushed = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, _: flushed.append(os.fstat(descriptor).st_ino))
    compact(store)
    assert flushed[-2:] == [(store.path / folder.DATA).stat().st_ino, store.path.stat().st_ino]
