"""Any sequence of operations leaves the index equal to a dict."""

import shutil
import tempfile

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from seqindex.ingest import indexing
from seqindex.ingest.add import add_array
from seqindex.ingest.check import check
from seqindex.ingest.maintenance import compact, remove
from seqindex.reader.listing import sources
from seqindex.reports import AddError, CheckReport
from seqindex.store import writer
from seqindex.store.store import Store
from stores import assert_holds, names, nearest_wholes, walk


class IndexAndDict(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.store = Store.create(tempfile.mkdtemp(), "raw")
        self.reader = Store.open(self.store.path)
        self.model = {}
        self.last_id = 0

    def teardown(self):
        shutil.rmtree(self.store.path)

    @rule(
        name=st.sampled_from("abcde"),
        seed=st.integers(0, 1),
        frames=st.sampled_from([1, 40, 256, 257, 600]),
        tag=st.integers(0, 1),
        replace=st.booleans(),
    )
    def add(self, name, seed, frames, tag, replace):
        old = self.model.get(name)
        continues = old and old["seed"] == seed and old["frames"] <= frames
        try:
            add_array(self.store, name, walk(seed, frames), metadata={"tag": tag}, replace=replace)
        except AddError:
            assert old and not continues and not replace
            return
        assert not old or continues or replace
        self.last_id += not continues
        self.model[name] = {
            "id": old["id"] if continues else self.last_id,
            "seed": seed,
            "frames": frames,
            "tag": tag,
        }

    @precondition(lambda self: self.model)
    @rule(data=st.data())
    def remove(self, data):
        name = data.draw(st.sampled_from(sorted(self.model)))
        assert [source.id for source in remove(self.store, [name])] == [self.model.pop(name)["id"]]

    @rule()
    def compact(self):
        compact(self.store)

    @rule()
    def reopen(self):
        self.store.close()
        assert check(self.store.path) == CheckReport(sources=len(self.model))
        self.store = Store.open(self.store.path)

    @rule(tag=st.integers(0, 1))
    def query_through_a_handle_that_lags(self, tag):
        expected = sorted(name for name, source in self.model.items() if source["tag"] == tag)
        assert sorted(names(self.reader, {"tag": tag})) == expected
        assert sorted(nearest_wholes(self.reader, walk(0, 40), {"tag": tag})) == expected

    @invariant()
    def lmdb_and_faiss_hold_the_model(self):
        assert_holds(
            self.store, {name: walk(each["seed"], each["frames"]) for name, each in self.model.items()}
        )
        assert [source.id for source in sources(self.store)] == sorted(
            each["id"] for each in self.model.values()
        )
        assert sorted(nearest_wholes(self.store, walk(0, 40))) == sorted(self.model)


@pytest.mark.parametrize("young_chunks", [0, indexing._YOUNG_CHUNKS], ids=["rare refits", "frequent refits"])
def test_the_index_follows_a_simple_model(monkeypatch, young_chunks):
    for name, value in {"MIN_FLUSH_CHUNKS": 2, "_SMALL_ROWS": 1, "_YOUNG_CHUNKS": young_chunks}.items():
        monkeypatch.setattr(indexing, name, value)
    monkeypatch.setattr(writer, "_RECENT", 3)
    options = settings(
        max_examples=10, stateful_step_count=30, deadline=None, derandomize=True, database=None
    )
    run_state_machine_as_test(IndexAndDict, settings=options)
