"""An index that this format's first release wrote must keep working.

`python tests/test_store_format.py` writes the stored one. After a release, that is only for a new format.
"""

import shutil
import tempfile
from pathlib import Path

import pytest

import seqindex
from seqindex.features.default import DefaultFeatures
from stores import RATE, tune

STORED = Path(__file__).parent / "data" / "format-1.zip"


def test_a_stored_index_works_with_its_own_weights(tmp_path, monkeypatch):
    monkeypatch.delattr(DefaultFeatures, "shipped_weights")
    shutil.unpack_archive(STORED, tmp_path)
    assert seqindex.check(tmp_path) == seqindex.CheckReport(sources=2)
    with seqindex.open(tmp_path) as index:
        assert [(source.id, source.name, source.duration) for source in index.sources()] == [
            (1, "tune 1", 12),
            (3, "tune 3", 12),
        ]
        [match] = index.find(tune(3, 9)[4 * RATE :], rate=RATE, where={"seed": 3})
        assert (match.source, match.start - match.query_start) == ("tune 3", pytest.approx(4, abs=0.1))
        assert index.similar(tune(1, 5), rate=RATE)[0].source == "tune 1"
        assert index.add_array("tune 1", tune(1, 20), rate=RATE).extended == ("tune 1",)
        index.add_array("tune 4", tune(4, 5), rate=RATE)
        assert index.sources()[-1].id == 4


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with seqindex.create(folder) as index:
            for seed in (1, 2, 3):
                index.add_array(f"tune {seed}", tune(seed, 12), rate=RATE, metadata={"seed": seed})
            index.remove("tune 2")
            index.compact()
        (Path(folder) / "lock.mdb").unlink(missing_ok=True)
        shutil.make_archive(STORED.with_suffix(""), "zip", folder)
