"""Real processes and threads: kills, a full disk, readers beside a writer, forks and read-only media."""

import errno
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from seqindex.errors import StoreError
from seqindex.ingest.add import add_array, add_files
from seqindex.ingest.check import check
from seqindex.ingest.maintenance import remove
from seqindex.reports import CheckReport
from seqindex.store import database, encoding, folder, writer
from seqindex.store.store import Store
from stores import assert_holds, contents, keys, names, nearest_wholes, walk

PRELUDE = """
import os, resource, signal, sys
from stores import *
from seqindex.ingest.add import add_array, add_files
from seqindex.ingest.maintenance import compact, remove
from seqindex.store import database, writer
from seqindex.store.store import Store
"""


def start(code, path):
    """Another process, with the index as `store`."""
    command = [sys.executable, "-c", f"{PRELUDE}\nstore = Store.open(sys.argv[1])\n{code}", path]
    return subprocess.Popen(command, cwd=Path(__file__).parent, stderr=subprocess.PIPE, text=True)


def finish(process):
    return process.communicate(timeout=120)[1], process.returncode


@pytest.fixture
def store(tmp_path):
    store = Store.create(tmp_path / "index", "raw")
    add_array(store, 0, walk(0, 300))
    return store


def test_random_kills_lose_nothing():
    command = [sys.executable, "-m", "benchmarks.crash_safety", "--kills", "4", "--files", "5"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert re.fullmatch(r"4 kills .*: 0 faults\n", done.stdout), done


def test_a_kill_inside_a_long_source_leaves_chunks_that_the_next_writer_clears(store):
    code = """
writer._GROUP_BYTES, commit = 1, writer.Writer.commit
def commit_and_die(self):
    commit(self)
    if self.state.pending:
        os.kill(os.getpid(), signal.SIGKILL)
writer.Writer.commit = commit_and_die
add_array(store, 0, walk(0, 50_000))"""
    assert finish(start(code, store.path))[1] == -signal.SIGKILL
    assert len(keys(store, encoding.CHUNK)) > 2
    assert_holds(store, {"0": walk(0, 300)})
    assert check(store.path) == CheckReport(sources=1)
    add_array(store, 1, walk(1, 9))
    assert len(keys(store, encoding.CHUNK)) == 3


def test_a_kill_between_the_two_steps_of_a_swap_loses_nothing(store):
    code = "os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)\ncompact(store)"
    assert finish(start(code, store.path))[1] == -signal.SIGKILL
    add_array(store, 1, walk(1, 9))
    assert check(store.path) == CheckReport(sources=2)
    assert not (store.path / "draft.mdb").exists()


@pytest.mark.parametrize("job", ["add_array(store, 1, walk(1, 50_000))", "compact(store)"])
def test_a_full_disk_is_a_plain_error_and_keeps_what_was_there(store, job):
    limit = 20_000 if "compact" in job else 500_000
    code = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))\n{job}"
    assert "StoreError: cannot" in finish(start(code, store.path))[0].splitlines()[-1]
    assert check(store.path) == CheckReport(sources=1)
    assert add_array(store, 1, walk(1, 50_000)).added == ("1",)


def test_remove_succeeds_if_only_its_segments_find_no_room(store, monkeypatch, caplog):
    def fill_the_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    add_array(store, 1, walk(1, 3000))
    monkeypatch.setattr(folder, "sync", fill_the_disk)
    assert [source.name for source in remove(store, [1])] == ["1"]
    assert "No space" in caplog.text
    assert nearest_wholes(store, walk(1, 3000)) == ["0"]
    assert check(store.path) == CheckReport(sources=1)


def test_ctrl_c_keeps_what_was_committed_and_the_same_add_finishes(store, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_GROUP_SECONDS", 0)
    for seed in range(1, 9):
        np.save(tmp_path / f"{seed}.npy", walk(seed, 300))

    def interrupt(progress):
        if progress.done == 3:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        add_files(store, [tmp_path], progress=interrupt, workers=2)
    assert check(store.path) == CheckReport(sources=4)
    assert nearest_wholes(store, walk(3, 300))[0] == str(tmp_path / "3.npy")
    report = add_files(store, [tmp_path])
    assert (len(report.unchanged), len(report.added)) == (3, 5)


def test_readers_follow_another_process_that_adds_removes_and_compacts(store):
    code = """
for seed in range(1, 13):
    add_array(store, seed, walk(seed, 300))
    if seed % 3 == 0:
        remove(store, [seed - 1])
        compact(store)"""
    process = start(code, store.path)

    def read(store):
        states = set()
        while process.poll() is None:
            found = contents(store)
            assert all(np.array_equal(frames, walk(int(name), 300)) for name, frames in found.items())
            assert nearest_wholes(store, walk(0, 300))[0] == "0"
            states.add(tuple(found))
            time.sleep(0.01)
        return len(states)

    with ThreadPoolExecutor(3) as pool:
        assert min(pool.map(read, [store, store, Store.open(store.path)])) > 2
    assert finish(process) == ("", 0)
    assert names(store) == [str(seed) for seed in range(13) if seed % 3 != 2]


def test_a_second_writer_waits_and_says_so(store):
    with writer.writing(store):
        process = start("add_array(store, 1, walk(1, 9))", store.path)
        assert "waiting for another writer" in process.stderr.readline()
        assert names(store) == ["0"]
    assert finish(process)[1] == 0
    assert names(store) == ["0", "1"]


def test_threads_can_create_and_write_at_once(tmp_path):
    def add(seed):
        add_array(Store.create(tmp_path / "index", "raw", exist_ok=True), seed, walk(seed, 50))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert_holds(Store.open(tmp_path / "index"), {str(seed): walk(seed, 50) for seed in range(12)})


def test_the_map_grows_for_this_process_and_for_others(tmp_path, monkeypatch):
    monkeypatch.setattr(database.files, "_AMPLE_BYTES", 1 << 18)
    store, done = Store.create(tmp_path / "index", "raw"), threading.Event()

    def read():
        while not done.wait(0.001):
            contents(store)

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(read)
        add_array(store, 1, walk(1, 30_000))
        done.set()
        reader.result()
    assert finish(start("add_array(store, 2, walk(2, 200_000))", store.path)) == ("", 0)
    assert_holds(store, {"1": walk(1, 30_000), "2": walk(2, 200_000)})


def test_closing_one_handle_leaves_the_other_working(store):
    other = Store.open(store.path / ".." / "index")
    store.close()
    store.close()
    assert names(other) == ["0"]
    with pytest.raises(StoreError, match="closed"):
        names(store)


def test_a_forked_child_reads_and_writes(store):
    code = """
nearest_wholes(store, walk(0, 300))
for seed in (1, 2):
    if not (child := os.fork()):
        add_array(store if seed == 1 else Store.open(store.path), seed, walk(seed, 300))
        os._exit(nearest_wholes(store, walk(seed, 300))[0] != str(seed))
    assert os.waitpid(child, 0)[1] == 0
assert names(store) == ["0", "1", "2"]"""
    assert finish(start(code, store.path))[1] == 0


def test_read_only_media_can_be_searched_and_checked(store, monkeypatch):
    store.close()
    for lock in store.path.glob("*.lock"):
        lock.unlink()
    before = {path: path.stat().st_mtime_ns for path in store.path.rglob("*")}
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions would not bind a superuser.
    opened = Store.open(store.path)
    assert nearest_wholes(opened, walk(0, 300)) == ["0"]
    assert check(store.path) == CheckReport(sources=1)
    with pytest.raises(StoreError, match="read-only"):
        add_array(opened, 1, walk(1, 9))
    assert {path: path.stat().st_mtime_ns for path in store.path.rglob("*")} == before
