"""An index of many sources answers without reading every entry."""

import pytest

import seqindex
from seqindex.ingest import indexing
from seqindex.store import encoding, writer
from seqindex.store.schema import Entry
from stores import flipped, rewrite, walk


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_RECENT", 10)
    monkeypatch.setattr(indexing, "_MAX_UNSTORED_CHANGES", 8)
    with seqindex.create(tmp_path / "index", features="raw") as index:
        index.add_arrays(
            {seed: walk(seed, 20) for seed in range(60)}, metadata=lambda seed: {"odd": seed % 2}
        )
        index.remove("3")
        index.add_array(4, walk(4, 30))
    return index.path


def nearest(path, seed, frames, **options):
    with seqindex.open(path) as index:
        return index.similar(walk(seed, frames), k=1, **options)[0].source


def test_a_search_reads_only_the_entries_that_changed_lately_or_match(path, monkeypatch):
    loaded, load = [], Entry.load
    monkeypatch.setattr(Entry, "load", lambda fields: loaded.append(fields[1]) or load(fields))
    assert nearest(path, 7, 20) == "7"
    assert sorted(loaded) == ["4", "7"]
    assert nearest(path, 4, 30) == "4"
    assert nearest(path, 3, 20) != "3"
    assert int(nearest(path, 7, 20, where={"odd": 0})) % 2 == 0


def test_damaged_lengths_change_no_answer_and_are_rebuilt(path):
    rewrite(path, encoding.LENGTHS, flipped)
    assert nearest(path, 7, 20) == "7"
    assert seqindex.check(path) == seqindex.CheckReport(sources=59, rebuilt=("the table of lengths",))


def test_a_damaged_entry_is_an_error_for_the_search_that_needs_it(path):
    rewrite(path, encoding.key(encoding.SOURCE, 8), flipped)
    with pytest.raises(seqindex.DamagedIndexError, match="seqindex check"):
        nearest(path, 7, 20)
    with seqindex.open(path) as index:
        index.remove("7")
    assert seqindex.check(path) == seqindex.CheckReport(sources=58)
