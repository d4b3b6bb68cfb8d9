"""Backing up and restoring an index that is in use."""

import errno

import numpy as np
import pytest

import seqindex
from seqindex.reader import open_reader
from seqindex.store import encoding, folder
from stores import assert_holds, flipped, nearest_wholes, rewrite, walk

ARRAYS = {name: walk(seed, 700) for seed, name in enumerate("ab")}


@pytest.fixture
def index(tmp_path):
    with seqindex.create(tmp_path / "index", features="raw") as index:
        index.add_arrays(ARRAYS)
        index.backup(tmp_path / "backup")
        yield index


def test_a_backup_taken_during_an_add_is_a_healthy_index(index, tmp_path):
    np.save(tmp_path / "c.npy", walk(3, 50))
    copies = (tmp_path / f"copy {number}" for number in range(9))
    index.add(tmp_path / "c.npy", progress=lambda _: index.backup(next(copies)))
    assert seqindex.check(tmp_path / "copy 0") == seqindex.CheckReport(sources=2)
    assert_holds(seqindex.open(tmp_path / "copy 0")._store, ARRAYS)


def test_a_search_finishes_on_the_old_index_and_the_next_sees_the_restored_one(index, tmp_path):
    index.remove("a")
    index.add_array("c", walk(3, 900))
    with open_reader(index._store) as reader:
        seqindex.restore(index.path, backup=tmp_path / "backup")
        np.testing.assert_array_equal(reader.frames("alignment", 3), walk(3, 900))
    assert nearest_wholes(index._store, ARRAYS["a"]) == ["a", "b"]
    assert seqindex.check(index.path) == seqindex.CheckReport(sources=2)
    assert len(folder.segment_files(index.path)) == index.info().settings["segments"]
    index.add_array("d", walk(4, 9))
    assert [source.id for source in index.sources()] == [1, 2, 4]


@pytest.mark.parametrize("fault", ["cut off", "gone", "no folder"])
def test_a_damaged_or_missing_index_can_be_restored(index, tmp_path, fault):
    index.close()
    path, data = tmp_path / ("new" if fault == "no folder" else "index"), index.path / folder.DATA
    data.unlink() if fault == "gone" else data.write_bytes(data.read_bytes()[:9000])
    seqindex.restore(path, backup=tmp_path / "backup")
    assert seqindex.check(path) == seqindex.CheckReport(sources=2)


def test_the_backup_of_a_private_index_is_private(index, tmp_path):
    index.path.chmod(0o700)
    index.backup(tmp_path / "copy")
    assert (tmp_path / "copy").stat().st_mode & 0o777 == 0o700


def test_nothing_is_overwritten_by_mistake(index, tmp_path):
    with pytest.raises(seqindex.StoreError, match="already holds an index"):
        index.backup(tmp_path / "backup")
    with pytest.raises(seqindex.StoreError, match="holds other files"):
        seqindex.restore(tmp_path, backup=tmp_path / "backup")
    rewrite(tmp_path / "backup", encoding.key(encoding.CHUNK, 1, 0, 0), flipped)
    with pytest.raises(seqindex.DamagedIndexError, match="nothing was restored"):
        seqindex.restore(index.path, backup=tmp_path / "backup")
    assert_holds(index._store, ARRAYS)


def test_a_full_disk_leaves_the_index_as_it_was(index, tmp_path, monkeypatch):
    def fill_the_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    index.remove("a")
    before = sorted(index.path.rglob("*"))
    monkeypatch.setattr(folder, "sync", fill_the_disk)
    with pytest.raises(seqindex.StoreError, match="No space"):
        seqindex.restore(index.path, backup=tmp_path / "backup")
    assert sorted(index.path.rglob("*")) == before
    assert_holds(index._store, {"b": ARRAYS["b"]})
