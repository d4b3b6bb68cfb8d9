"""Sources from format 1 have no spectral peaks, until `upgrade` gives them some."""

import shutil
from pathlib import Path

import pytest
from pytest import approx

import seqindex
from seqindex import audio
from seqindex.ingest import upsert
from seqindex.store import writer
from seqindex_tools.cli import main
from sounds import RATE, cut, join, music, noisy
from stores import strip_peaks, tune

SONGS = {name: music(seed, 20) for seed, name in enumerate("abc", 1)}


def drowned(samples):
    return noisy(cut(samples, 2, 12), -17)


def found(index, samples):
    return [Path(match.source).stem for match in index.find(samples, rate=RATE)]


@pytest.fixture
def old(tmp_path):
    """An index of files, with its sources as format 1 left them."""
    for name, samples in SONGS.items():
        audio.save(tmp_path / f"{name}.wav", samples)
    with seqindex.create(tmp_path / "old") as index:
        index.add(sorted(tmp_path.glob("*.wav")), metadata={"kept": True})
        strip_peaks(index.path)
        yield index


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "data" / "format-1.zip", tmp_path / "released")
    with seqindex.open(tmp_path / "released") as index:
        yield index


def test_upgrading_finds_what_was_drowned_and_changes_nothing_else(old):
    sources = old.sources()
    assert (found(old, cut(SONGS["b"], 2, 7)), found(old, drowned(SONGS["b"]))) == (["b"], [])
    assert old.upgrade().upgraded == tuple(source.name for source in sources)
    assert found(old, drowned(SONGS["b"])) == ["b"]
    assert old.sources() == sources
    assert old.upgrade() == seqindex.AddReport()
    assert seqindex.check(old.path) == seqindex.CheckReport(sources=3)


def test_files_that_are_gone_or_changed_are_named_and_kept(old, tmp_path, capsys):
    (tmp_path / "a.wav").unlink()
    audio.save(tmp_path / "b.wav", join(cut(SONGS["b"], 0, 15), music(9, 5)))
    assert main(["upgrade", str(old.path)]) == 1
    errors = capsys.readouterr().err
    assert "a.wav" in errors and "b.wav" in errors and "1 upgraded, 2 failed" in errors
    assert [found(old, cut(samples, 15, 20)) for samples in SONGS.values()] == [["a"], ["b"], ["c"]]
    assert [found(old, drowned(samples)) for samples in SONGS.values()] == [[], [], ["c"]]
    assert seqindex.check(old.path).ok


def test_an_upgrade_that_stops_half_way_through_a_source_goes_on_later(old, monkeypatch):
    monkeypatch.setattr(upsert, "_STEP_CHUNKS", 1)
    monkeypatch.setattr(writer, "_GROUP_SECONDS", 0)
    steps = iter(range(5))
    with pytest.raises(StopIteration):
        old.upgrade(progress=lambda _: next(steps))
    assert seqindex.check(old.path).ok
    assert found(old, cut(SONGS["b"], 2, 7)) == ["b"]
    assert [Path(name).stem for name in old.upgrade().upgraded] == ["b", "c"]
    assert [found(old, drowned(samples)) for samples in SONGS.values()] == [["a"], ["b"], ["c"]]


def test_a_file_that_grows_or_is_replaced_gets_its_peaks_from_the_start(old, tmp_path):
    audio.save(tmp_path / "a.wav", join(SONGS["a"], music(8, 7)))
    audio.save(tmp_path / "b.wav", join(cut(SONGS["b"], 0, 15), music(9, 5)))
    report = old.add(sorted(tmp_path.glob("*.wav")), replace=True)
    assert (len(report.extended), len(report.replaced), len(report.unchanged)) == (1, 1, 1)
    assert [found(old, drowned(samples)) for samples in SONGS.values()] == [["a"], ["b"], []]
    assert seqindex.check(old.path).ok


def test_format_1_gives_the_answer_that_its_release_gave(released):
    [match] = released.find(noisy(tune(3, 9)[4 * RATE :], 0), rate=RATE)
    assert (match.source, match.start, match.distance, match.confidence) == approx(
        ("tune 3", 4, 0.0553390, 0.9999999335), abs=1e-6
    )


def test_samples_are_upgraded_by_adding_them_again(released):
    released.add_array("tune 1", tune(1, 12), rate=RATE)
    with pytest.raises(seqindex.AddError, match="tune 3: it was not added from a file") as error:
        released.upgrade()
    assert len(error.value.report.failed) == 1


def test_old_and_new_sources_share_an_index_a_union_and_a_merge(released, index_of):
    new, merged = index_of(a=SONGS["a"]), index_of()
    merged.merge([released.path, new.path])
    with seqindex.open([released.path, new.path]) as union:
        for index in (merged, union):
            assert found(index, tune(3, 9)) == ["tune 3"]
            assert found(index, drowned(SONGS["a"])) == ["a"]
            heard = index.monitor(join(tune(1, 12), SONGS["a"]), rate=RATE)
            assert [(each.source, each.share) for each in heard] == [("tune 1", approx(1)), ("a", 1)]
    assert seqindex.check(merged.path).ok


def test_merging_a_longer_old_copy_leaves_no_half_of_a_track(released, index_of):
    index = index_of(**{"tune 1": tune(1, 12)[: 11 * RATE]})
    assert index.merge(released.path).extended == ("tune 1",)
    assert found(index, tune(1, 12)[7 * RATE :]) == ["tune 1"]
    assert seqindex.check(index.path).ok
