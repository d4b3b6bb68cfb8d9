import importlib
import json
import sys
from dataclasses import dataclass, field

import numpy as np
import pytest

import seqindex
from seqindex import UsageError, audio
from seqindex.base import plugins
from seqindex.plugin import Extractor, Track
from seqindex.testing import check_extractor
from seqindex_tools.cli import main
from sounds import RATE, join, music

PLUGIN = """
from dataclasses import dataclass
from test_extractors import Bands

@dataclass(frozen=True, kw_only=True)
class Installed(Bands):
    name = "installed"
"""


@dataclass(frozen=True, kw_only=True)
class Bands(Extractor):
    name = "bands"
    hop_samples = 512
    margin_frames = 0
    chunk_frames = 64

    count: int = 32
    device: object = field(default="cpu", compare=False)

    def extract(self, samples):
        hops = np.pad(samples, (0, -len(samples) % 512)).reshape(-1, 512)
        spectra = np.abs(np.fft.rfft(hops * np.hanning(512)))[:, :128]
        return np.log1p(spectra.reshape(len(hops), self.count, -1).sum(axis=2))


def variant(**attributes):
    return type("Variant", (Bands,), attributes)()


def clip(seed):
    return np.array(music(seed, 3))


def build(path, features, seed=1, **options):
    with seqindex.create(path, features=features, **options) as index:
        index.add_array(f"day {seed}", join(music(10 + seed, 8), clip(seed), music(20 + seed, 4)), rate=RATE)
    return path


def assert_found(index, seed=1, **options):
    [match] = index.find(clip(seed), rate=RATE, k=1, **options)
    assert (match.source, match.start) == (f"day {seed}", pytest.approx(8, abs=0.3))


@pytest.fixture
def uninstall(tmp_path, monkeypatch):
    """Install a plugin, and return a function that removes it."""
    (package := tmp_path / "site" / "my_bands-1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: my-bands\nVersion: 1\n")
    (points := package / "entry_points.txt").write_text(
        "[seqindex.features]\ninstalled = my_bands:Installed\n"
    )
    (package.parent / "my_bands.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(package.parent)
    plugins.installed.cache_clear()

    def remove():
        points.unlink(missing_ok=True)
        sys.modules.pop("my_bands", None)
        plugins.installed.cache_clear()

    yield remove
    remove()


def test_an_instance_has_every_search(tmp_path):
    with seqindex.open(build(tmp_path, Bands()), features=Bands(device=object())) as index:
        for reranker in None, "dtw:cost=cosine", "dtw-whole":
            assert_found(index, reranker=reranker)
        assert 7 < index.similar(clip(1), rate=RATE, k=1)[0].start < 11
        assert index.find(clip(1)[:100], rate=RATE, k=1)[0].query_end == 512 / RATE
        assert len(index.vectors().ids) == 8
        assert index.add_array("blip", clip(2)[:999], rate=RATE).too_short == ()
        with pytest.raises(UsageError, match="default features"):
            index.repeats()


def test_an_index_of_an_instance_asks_for_it(tmp_path):
    with (
        seqindex.open(build(tmp_path, Bands())) as index,
        pytest.raises(UsageError, match="pass its instance"),
    ):
        index.find(clip(1), rate=RATE)
    for other in Bands(count=8), variant(version=2), variant(hop_samples=256), "helen":
        with pytest.raises(UsageError, match="has 'bands:count=32' features, not"):
            seqindex.open(tmp_path, features=other)


def test_without_its_plugin_an_index_lists_and_checks_and_says_what_to_install(tmp_path, uninstall):
    path = build(tmp_path / "index", "installed:count=16")
    build(path, "installed", seed=2, exist_ok=True)
    uninstall()
    for segment in path.rglob("*.faiss"):
        segment.unlink()
    assert seqindex.check(path).ok
    with seqindex.open(path) as index:
        assert {"options": {"count": 16}, "version": 1}.items() <= index.info().settings.items()
        for needs_it in (
            index.find,
            index.similar,
            lambda *sound, rate: index.add_array("x", *sound, rate=rate),
        ):
            with pytest.raises(UsageError, match="install the package 'my-bands'"):
                needs_it(clip(1), rate=RATE)
        index.remove("day 2")
        assert [source.name for source in index.sources()] == ["day 1"]


def test_opening_imports_no_plugin(tmp_path, uninstall):
    path = build(tmp_path / "index", "installed")
    del sys.modules["my_bands"]
    with seqindex.open(path) as index:
        assert index.sources() and "my_bands" not in sys.modules
        assert_found(index)


def test_a_name_is_never_taken_for_a_module(tmp_path, uninstall):
    path = build(tmp_path / "index", variant(name="my_bands"))
    with seqindex.open(path) as index, pytest.raises(UsageError, match="not installed"):
        index.find(clip(1), rate=RATE)
    assert "my_bands" not in sys.modules


def test_another_version_is_refused(tmp_path, uninstall, monkeypatch):
    path = build(tmp_path / "index", "installed")
    monkeypatch.setattr(importlib.import_module("my_bands").Installed, "version", 2)
    with seqindex.open(path) as index, pytest.raises(UsageError, match=r"version 1 of .*\(version 2\)"):
        index.find(clip(1), rate=RATE)


def test_only_indexes_with_equal_options_are_searched_as_one(tmp_path):
    paths = [build(tmp_path / str(seed), Bands(count=count), seed) for seed, count in enumerate((32, 32, 16))]
    with seqindex.open(paths[:2], features=Bands()) as union:
        assert_found(union, 0)
        assert_found(union, 1)
    with pytest.raises(UsageError, match="count=16"):
        seqindex.open(paths)
    with pytest.raises(UsageError, match="chunk_frames"):
        seqindex.open([paths[0], build(tmp_path / "edited", variant(chunk_frames=50))])


def test_the_command_line_takes_options_and_cuts_sound(tmp_path, uninstall, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    audio.save("day.wav", join(music(11, 8), clip(1), music(21, 4)))
    audio.save("clip.wav", clip(1))
    assert not main(["add", "first", "day.wav", "--features", "installed:count=16"])
    assert not main(["merge", "second", "first"])
    assert not main(["features", "--json"])
    assert {"count": 32, "device": "cpu"} in [
        json.loads(each)["options"] for each in capsys.readouterr().out.splitlines()
    ]
    assert not main(
        ["find", "second", "clip.wav", "-k", "1", "--json", "--extract", "cuts", "--report", "a.html"]
    )
    assert json.loads(capsys.readouterr().out)["start"] == pytest.approx(8, abs=0.1)
    [cut] = (tmp_path / "cuts").iterdir()
    assert len(audio.load(cut)) == pytest.approx(3 * RATE, rel=0.05)


class Unrecorded(Bands):
    def __init__(self, size=3):
        pass


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("mfcc", "no feature set 'mfcc'; the installed ones are: default, helen"),
        ("default:size=3", "no options"),
        ("helen:size=3", "no option 'size'"),
        (Bands, "expected a name or an instance"),
        (variant(name=None), "name is None"),
        (variant(name="helen"), "belongs to"),
        (variant(hop_samples=0.5), "hop_samples is 0.5"),
        (Bands(count=[1]), "can record"),
        (Unrecorded(), "frozen dataclass"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_index(features, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        seqindex.create(tmp_path / "index", features=features)
    assert not (tmp_path / "index").exists()


def spoilt(change):
    return variant(extract=lambda self, samples: change(Bands.extract(self, samples), samples))


def test_bad_frames_are_never_stored(tmp_path):
    with seqindex.create(tmp_path, features=spoilt(lambda frames, _: frames * np.nan)) as index:
        with pytest.raises(UsageError, match="NaN"):
            index.add_array("clip", clip(1), rate=RATE)
        assert not index.sources()


@pytest.mark.parametrize("extractor", [Bands(), "helen", "tavenard"])
def test_good_extractors_pass_the_checks(extractor):
    check_extractor(extractor)


@pytest.mark.parametrize(
    ("extractor", "promise"),
    [
        (spoilt(lambda frames, samples: frames[: len(samples) // 512]), "a frame for each started hop"),
        (spoilt(lambda frames, samples: frames + (0 if samples.any() else np.inf)), "copes with silence"),
        (variant(track=Track(name="frames", dtype="int8", step=1000)), "tells sounds apart"),
        (spoilt(lambda frames, _: frames + np.random.default_rng().random()), "is deterministic"),
        (spoilt(lambda frames, _: frames - frames.mean(axis=0)), "where blocks are cut"),
        (spoilt(lambda frames, _: np.diff(frames, axis=0, prepend=0)), "where blocks are cut"),
        (variant(default_rerankers={"find": "dtw-whole"}), "locates no spans"),
    ],
)
def test_the_checks_catch_a_broken_promise(extractor, promise):
    with pytest.raises(AssertionError, match=promise):
        check_extractor(extractor)
