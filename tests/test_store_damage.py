"""Damage gives a clear error or the right answer, and `check` names it or mends it."""

import os
import shutil

import numpy as np
import pytest

from seqindex.errors import DamagedIndexError, StoreError, UsageError
from seqindex.ingest.add import add_array, add_files
from seqindex.ingest.check import check
from seqindex.ingest.maintenance import compact, remove
from seqindex.ingest.merge import merge
from seqindex.reports import AddError, CheckReport
from seqindex.store import encoding
from seqindex.store.store import Store
from stores import assert_holds, contents, flipped, nearest_wholes, rewrite, walk

ARRAYS = {name: walk(seed, 700) for seed, name in enumerate("abc")}
CHUNK_OF_B = encoding.key(encoding.CHUNK, 2, 0, 1)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    store = Store.create(tmp_path_factory.mktemp("original"), "raw")
    for name, array in ARRAYS.items():
        add_array(store, name, array)
    compact(store)
    store.close()
    return store.path


@pytest.fixture
def path(original, tmp_path):
    return shutil.copytree(original, tmp_path / "index")


def test_a_sound_index_passes_and_is_not_written_to(path):
    before = (path / "data.mdb").read_bytes()
    assert check(path) == CheckReport(sources=3)
    assert (path / "data.mdb").read_bytes() == before


@pytest.mark.parametrize("share", [None, 0, 0.01, 0.1, 0.5, 0.99])
def test_a_cut_off_store_is_never_read_or_made_afresh(path, share):
    data = path / "data.mdb"
    whole = data.read_bytes()
    data.unlink() if share is None else data.write_bytes(whole[: int(share * len(whole))])
    for attempt in (Store.open, lambda path: Store.create(path, "raw", exist_ok=True)):
        with pytest.raises(DamagedIndexError, match=r"cut off|gone"):
            attempt(path)
    assert not check(path).ok
    assert not data.exists() if share is None else data.stat().st_size == int(share * len(whole))


def test_a_store_cut_off_while_it_is_open_gives_an_error(path):
    store = Store.open(path)
    with (path / "data.mdb").open("r+b") as file:
        file.truncate(16_384)
    with pytest.raises(DamagedIndexError, match="cut off"):
        contents(store)


@pytest.mark.parametrize("key", [CHUNK_OF_B, encoding.key(encoding.SOURCE, 2)], ids=["chunk", "entry"])
@pytest.mark.parametrize("change", [flipped, lambda _: None], ids=["altered", "missing"])
@pytest.mark.parametrize("mend", ["remove", "replace"])
def test_a_damaged_source_is_named_and_can_be_mended(path, key, change, mend):
    rewrite(path, key, change)
    store = Store.open(path)
    with pytest.raises(DamagedIndexError, match="seqindex check"):
        contents(store)
    assert [failure.name for failure in check(path).damaged] == ["b"]
    remove(store, ["b"]) if mend == "remove" else add_array(store, "b", ARRAYS["b"], replace=True)
    assert check(path).ok
    assert_holds(store, {name: ARRAYS[name] for name in ("ac" if mend == "remove" else "abc")})


def test_replace_mends_a_damaged_source_whose_file_is_unchanged(path, tmp_path):
    np.save(file := tmp_path / "d.npy", walk(9, 50))
    store = Store.open(path)
    add_files(store, [file])
    store.close()
    rewrite(path, encoding.key(encoding.CHUNK, 4, 0, 0), flipped)
    assert add_files(Store.open(path), [file], replace=True).replaced == (str(file),)


def test_one_damaged_source_does_not_stop_the_adding_of_others(path):
    rewrite(path, CHUNK_OF_B, flipped)
    assert add_array(Store.open(path), "d", walk(9, 5000)).added == ("d",)


def test_a_record_is_not_taken_for_another(path):
    other = encoding.pack(encoding.key(encoding.CHUNK, 1, 0, 1), ARRAYS["a"][256:512].tobytes())
    rewrite(path, CHUNK_OF_B, lambda _: other)
    assert [failure.name for failure in check(path).damaged] == ["b"]


@pytest.mark.parametrize("key", [encoding.HEADER, encoding.WEIGHTS, encoding.STATE])
def test_an_altered_root_record_is_an_error(path, key):
    rewrite(path, key, flipped)
    with pytest.raises(DamagedIndexError, match="altered"):
        contents(Store.open(path))
    assert "altered" in check(path).problems[0]


@pytest.mark.parametrize("change", [flipped, lambda data: data[:100], lambda _: b"", None])
def test_damaged_segments_change_no_answer_and_are_rebuilt(path, change):
    segments = list((path / "segments").iterdir())
    for segment in segments:
        segment.write_bytes(change(segment.read_bytes())) if change else segment.unlink()
    assert nearest_wholes(Store.open(path), ARRAYS["b"])[0] == "b"
    assert len(check(path).rebuilt) == len(segments)
    assert check(path) == CheckReport(sources=3)
    assert len(list((path / "segments").iterdir())) == len(segments)


def test_segments_cut_off_while_they_are_mapped_change_no_answer(path):
    store = Store.open(path)
    before = nearest_wholes(store, ARRAYS["b"])
    for segment in (path / "segments").iterdir():
        os.truncate(segment, 0)
    assert nearest_wholes(store, ARRAYS["b"]) == before


def test_a_damaged_fit_and_a_damaged_source_can_both_be_mended(path):
    for key in (encoding.FIT, CHUNK_OF_B):
        rewrite(path, key, flipped)
    remove(Store.open(path), ["b"])
    assert check(path) == CheckReport(sources=2, rebuilt=("the corpus fit",))


def test_an_open_index_follows_files_that_are_put_in_its_place(path, tmp_path):
    store, other = Store.open(path), Store.create(tmp_path / "other", "raw")
    assert_holds(store, ARRAYS)
    for name in "xyz":
        add_array(other, name, ARRAYS["a"])
    other.close()
    (other.path / "data.mdb").replace(path / "data.mdb")
    assert_holds(store, dict.fromkeys("xyz", ARRAYS["a"]))


@pytest.mark.parametrize("kind", [encoding.FIT, encoding.SEGMENT, encoding.NAME])
def test_derived_records_are_rebuilt(path, kind):
    store = Store.open(path)
    with store.snapshot() as snapshot:
        key, _ = next(snapshot.transaction.scan(kind))
    store.close()
    rewrite(path, key, flipped)
    assert len(check(path).rebuilt) == 1
    assert check(path) == CheckReport(sources=3)
    assert nearest_wholes(Store.open(path), ARRAYS["b"])[0] == "b"


def test_check_survives_damage_to_any_page(path):
    whole = (path / "data.mdb").read_bytes()
    for start in range(0, len(whole), 4096):
        noise = np.random.default_rng(start).bytes(4096)
        (path / "data.mdb").write_bytes(whole[:start] + noise + whole[start + 4096 :])
        report = check(path)
        assert not report.ok or report.rebuilt


def test_merge_saves_what_a_damaged_page_spares(path, tmp_path):
    whole = bytearray((path / "data.mdb").read_bytes())
    page = whole.index(ARRAYS["b"][:4].tobytes()) // 4096 * 4096
    whole[page : page + 4096] = bytes(4096)
    (path / "data.mdb").write_bytes(whole)
    assert "own pages" in check(path).problems[0]
    saved = Store.create(tmp_path / "saved", "raw")
    with pytest.raises(AddError, match=r"^b: "):
        merge(saved, [path])
    assert_holds(saved, {name: ARRAYS[name] for name in "ac"})


@pytest.mark.parametrize("news", [{"format": encoding.FORMAT + 1}, {"features": "neural"}])
def test_the_index_of_a_later_release_is_refused(path, news):
    rewrite(
        path,
        encoding.HEADER,
        lambda old: encoding.pack(encoding.HEADER, encoding.unpack(encoding.HEADER, old) | news),
    )
    with pytest.raises(StoreError, match="upgrade seqindex"):
        Store.open(path)


def test_creating_overwrites_nothing(path, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    for place, cause in [(tmp_path, "other files"), (notes, "cannot create"), (path, "already holds")]:
        with pytest.raises(StoreError, match=cause):
            Store.create(place, "raw")
    with pytest.raises(UsageError, match="'raw' features"):
        Store.create(path, "default", exist_ok=True)
    with pytest.raises(UsageError, match="no feature set"):
        Store.create(tmp_path / "new", "mfcc")
    with pytest.raises(StoreError, match="no index"):
        Store.open(tmp_path / "new")
    assert sorted(tmp_path.iterdir()) == [path, notes]
    assert_holds(Store.create(path, exist_ok=True), ARRAYS)
