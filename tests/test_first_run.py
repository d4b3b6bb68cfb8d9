"""The caches of compiled code, and what a new installation says."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import pytest
from numba.core import event

import seqindex
from seqindex.features.helen import HelenFeatures
from seqindex.features.tavenard import TavenardFeatures
from seqindex.kernels.third_party import import_librosa
from sounds import music

SEARCH_WITH_ALL = """
import sys, numba, numpy, seqindex
from numba.core import event
samples = numpy.load(sys.argv[1] + "/music.npy")
with event.install_recorder("numba:compile") as compiled, seqindex.create(sys.argv[2]) as index:
    index.add_array("music", samples, rate=16_000)
    for info in seqindex.rerankers():
        if info.name != "erp":
            search = index.similar if seqindex.reranker(info.name).reads == "timbre" else index.find
            assert search(samples[:48_000], rate=16_000, reranker=info.name)
loaded = set(sys.modules)
numba.njit(lambda: 1)()
print(len(compiled.buffer), any(name.startswith("numba.np") for name in set(sys.modules) - loaded))
"""

MODULES = {
    "sizes": "SCALE = 2\nOFFSETS = (10, 20)\nUNUSED = 0\n",
    "helpers": """
import sizes
from seqindex.kernels.jit import internal_kernel

@internal_kernel
def shifted(x):
    return x + sizes.OFFSETS[0]
""",
    "subject": """
from helpers import shifted
from seqindex.kernels.jit import kernel
from sizes import SCALE

@kernel
def scaled(x):
    return SCALE * shifted(x)
""",
}


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.check_output(command, text=True, env=os.environ | environment).split()


def test_every_kernel_runs_from_its_cache_without_the_compiler(tmp_path):
    np.save(tmp_path / "music.npy", music(1, 12))
    python(SEARCH_WITH_ALL, tmp_path, tmp_path / "first.idx")
    compilations, compiler_was_unloaded = python(SEARCH_WITH_ALL, tmp_path, tmp_path / "second.idx")
    assert (compilations, compiler_was_unloaded) == ("0", "True")


@pytest.fixture
def call_kernel(tmp_path, monkeypatch):
    """Returns a function that imports `MODULES` afresh, and gives the result and whether it was cached."""
    for name, text in MODULES.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

    def call():
        scaled = import_module("subject").scaled
        result = scaled(1)
        for name in MODULES:
            del sys.modules[name]
        return result, not scaled.stats.cache_misses

    return call


@pytest.mark.parametrize(
    ("module", "old", "new", "expected"),
    [
        ("sizes", "SCALE = 2", "SCALE = 3", (33, False)),
        ("sizes", "(10,", "(11,", (24, False)),
        ("helpers", "x + ", "x - ", (-18, False)),
        ("sizes", "UNUSED = 0", "UNUSED = 1", (22, True)),
        ("subject", "@kernel", "# A comment.\n@kernel", (22, True)),
    ],
)
def test_a_kernel_is_compiled_again_only_when_what_it_uses_changes(
    module, old, new, expected, call_kernel, tmp_path
):
    assert call_kernel() == (22, False)
    (tmp_path / f"{module}.py").write_text(MODULES[module].replace(old, new))
    assert call_kernel() == expected


@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:-200] + bytes(200)])
def test_a_damaged_cache_is_replaced(damage, call_kernel, tmp_path):
    call_kernel()
    [file] = tmp_path.glob("cache/*/*")
    file.write_bytes(damage(file.read_bytes()))
    assert [call_kernel(), call_kernel()] == [(22, False), (22, True)]


def test_the_public_cache_is_used_if_private_names_move(call_kernel, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "seqindex.kernels.cache", raising=False)
    monkeypatch.delattr("numba.core.caching.NullCache")
    assert [call_kernel(), call_kernel()] == [(22, False), (22, True)]
    assert list(tmp_path.glob("cache/*/*.nbi"))


def test_the_usual_compiler_is_used_if_private_names_move(call_kernel, monkeypatch):
    monkeypatch.delitem(sys.modules, "seqindex.kernels.compiler", raising=False)
    monkeypatch.delattr("numba.core.codegen.JITCodeLibrary")
    assert call_kernel() == (22, False)


def test_a_kernel_runs_with_nowhere_to_write(call_kernel, monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert [call_kernel(), call_kernel()] == [(22, False), (22, False)]


# This stands in for librosa, whose real kernels take too long to compile. It fails if two imports overlap.
LIBROSA = """
import os, time, numba
os.mkdir(os.environ["BUSY"])
try:
    time.sleep(0.5)
    @numba.njit("i8(i8)", cache=True)
    def same(x):
        return x
finally:
    os.rmdir(os.environ["BUSY"])
zero_crossings = autocorrelate = len
class util:
    localmax = int
"""
IMPORT_LIBROSA = "from seqindex.kernels.third_party import import_librosa; print(import_librosa().same(7))"


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "librosa/feature/spectral").mkdir(parents=True)
    (tmp_path / "librosa/__init__.py").write_text(LIBROSA)
    paths = {"PYTHONPATH": tmp_path, "NUMBA_CACHE_DIR": tmp_path / "cache", "BUSY": tmp_path / "busy"}
    return {name: str(path) for name, path in paths.items()}


def test_first_runs_take_turns_with_librosa_and_mend_its_cache(environment, tmp_path):
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda code: python(code, **environment), [IMPORT_LIBROSA] * 2)) == [["7"]] * 2
    [index] = tmp_path.glob("cache/**/*.nbi")
    index.write_bytes(b"")
    assert python(IMPORT_LIBROSA, **environment) == ["7"]
    assert index.read_bytes()


def test_librosa_is_imported_with_nowhere_to_write(environment):
    only_the_given_folder = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    assert python(IMPORT_LIBROSA, **environment | only_the_given_folder) == ["7"]


@pytest.mark.parametrize("features", [HelenFeatures, TavenardFeatures])
def test_librosa_compiles_nothing_after_its_turn(features):
    import_librosa()
    with event.install_recorder("numba:compiler_lock") as compiler:
        features().extract(np.array(music(1, 2)))
    assert not compiler.buffer


def test_compiling_is_explained_once():
    code = """
import sys, numba
from seqindex_tools.cli.terminal import explain_compiling
sys.stderr = sys.stdout
for step in range(2):
    with explain_compiling():
        numba.njit(lambda: 1)()
"""
    assert python(code).count("Compiling") == 1


def test_windows_is_refused_in_one_line():
    code = "import sys, lazy_loader; sys.platform = 'win32'; import seqindex_tools.cli"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert (done.returncode, "does not support Windows" in line) == (1, True)


def test_only_hmm_asks_for_hmmlearn(index_of, monkeypatch):
    monkeypatch.setitem(sys.modules, "hmmlearn", None)
    index = index_of(music=music(1, 12))
    assert index.similar(music(1, 4), rate=16_000)
    with pytest.raises(seqindex.UsageError, match=r"seqindex\[hmm\]"):
        index.similar(music(1, 4), rate=16_000, reranker="hmm")
