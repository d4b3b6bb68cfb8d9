import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import seqindex
from seqindex.base import plugins
from seqindex.errors import UsageError
from seqindex.testing import check_reranker

EXAMPLE = Path(__file__).parents[1] / "plugins/example/seqindex_erp.py"


@pytest.fixture
def broken_plugins(tmp_path, monkeypatch):
    package = tmp_path / "broken-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[seqindex.rerankers]\nbroken = exploding:Kind\nodd = math:pi\n"
    )
    (tmp_path / "exploding.py").write_text("raise RuntimeError('no\\nGPU')")
    monkeypatch.syspath_prepend(tmp_path)
    plugins.installed.cache_clear()
    yield
    plugins.installed.cache_clear()


def test_a_broken_plugin_fails_only_when_it_is_chosen(broken_plugins):
    assert seqindex.reranker("dtw-whole").band is None
    errors = {info.name: info.error for info in seqindex.rerankers() if info.error}
    assert set(errors) == {"broken", "odd"}
    with pytest.raises(UsageError, match=r"'broken' failed to load \(RuntimeError: no GPU\)"):
        seqindex.reranker("broken")


def test_choosing_one_reranker_imports_no_other():
    code = "import seqindex, sys; seqindex.reranker('svr'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "seqindex_plugins.svr" in modules
    assert not {"seqindex_plugins.dtw.subsequence", "seqindex_plugins.hmm", "sklearn"} & set(modules)


def test_listing_them_imports_no_slow_library():
    code = "import seqindex, sys; seqindex.rerankers(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "seqindex_plugins.hmm" in modules
    assert not {"hmmlearn", "sklearn", "librosa", "faiss"} & set(modules)


def test_the_listing_has_a_summary_and_the_defaults():
    (info,) = (info for info in seqindex.rerankers() if info.name == "dtw-whole")
    assert info.summary.startswith("Classic DTW") and info.options["band"] is None


def test_options_are_read_from_text():
    typed = seqindex.reranker("svr", c="4", neighbours="10", gamma="none", kernel="poly")
    assert typed.model_key == seqindex.reranker("svr", c=4, neighbours=np.int64(10), kernel="poly").model_key


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("dwt", {}, "no reranker 'dwt'; the installed ones are: .*dtw, dtw-relaxed"),
        ("dtw-whole", {"window": 3}, "no option 'window'; its options are: .*band"),
        ("dtw-whole", {"band": "wide"}, "band is 'wide'; expected a whole number or none"),
        ("dtw-whole", {"band": 0.5}, "expected a whole number"),
        ("dtw-whole", {"band": True}, "expected a whole number"),
        ("dtw-whole", {"band": -1}, "0 frames or more"),
        ("svr", {"kernel": "cubic"}, "expected rbf, linear, poly, sigmoid"),
    ],
)
def test_a_mistake_lists_what_is_known(name, options, message):
    with pytest.raises(UsageError, match=message):
        seqindex.reranker(name, **options)


def test_the_example_is_short_and_works_without_being_installed():
    erp = runpy.run_path(str(EXAMPLE))["Erp"]()
    check_reranker(erp)
    assert seqindex.rerank([1, 5], [[9, 9], [1, 5, 2]], reranker=erp, k=1)[0].distance == 2
    assert len(EXAMPLE.read_text().splitlines()) < 50
