"""An index of each format that was ever released must keep working.

`python tests/test_store_format.py` writes one in the newest format. Never replace one that was released.
"""

import shutil
import tempfile
from pathlib import Path

import pytest

import seqindex
from seqindex.features.default import DefaultFeatures
from seqindex.store.encoding import FORMAT
from stores import RATE, tune

DATA = Path(__file__).parent / "data"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_index_works_with_its_own_weights(tmp_path, monkeypatch, number):
    monkeypatch.delattr(DefaultFeatures, "shipped_weights")
    shutil.unpack_archive(DATA / f"format-{number}.zip", tmp_path)
    assert seqindex.check(tmp_path) == seqindex.CheckReport(sources=2)
    with seqindex.open(tmp_path) as index:
        assert [(source.id, source.name, source.duration) for source in index.sources()] == [
            (1, "tune 1", 12),
            (3, "tune 3", 12),
        ]
        [match] = index.find(tune(3, 9)[4 * RATE :], rate=RATE, where={"seed": 3})
        assert (match.source, match.start - match.query_start) == ("tune 3", pytest.approx(4, abs=0.1))
        assert index.similar(tune(1, 5), rate=RATE)[0].source == "tune 1"
        assert index.info().format == number
        assert index.add_array("tune 1", tune(1, 20), rate=RATE).extended == ("tune 1",)
        index.add_array("tune 4", tune(4, 5), rate=RATE)
        assert index.sources()[-1].id == 4
        assert index.info().format == FORMAT
    assert seqindex.check(tmp_path) == seqindex.CheckReport(sources=3)


@pytest.mark.parametrize("features", ["helen", "raw", "tavenard"])
def test_format_1_works_with_every_other_feature_set(tmp_path, features):
    shutil.unpack_archive(DATA / "format-1-other-features.zip", tmp_path)
    query = tune(2, 4)[RATE : 3 * RATE]
    query, rate = (query.reshape(-1, 640)[:, :4], 25) if features == "raw" else (query, RATE)
    with (
        seqindex.open(tmp_path / features) as old,
        seqindex.create(tmp_path / "new", features=features) as new,
    ):
        new.merge(old.path)
        for index in old, new:
            [match] = index.find(query, rate=rate, k=1)
            assert (match.source, match.start) == ("tune 2", pytest.approx(1, abs=0.1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with seqindex.create(folder) as index:
            for seed in (1, 2, 3):
                index.add_array(f"tune {seed}", tune(seed, 12), rate=RATE, metadata={"seed": seed})
            index.remove("tune 2")
            index.compact()
        (Path(folder) / "lock.mdb").unlink(missing_ok=True)
        shutil.make_archive(DATA / f"format-{FORMAT}", "zip", folder)
