"""What `add` makes of files that are new, known, grown, moved, overwritten or unreadable."""

import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from seqindex.audio import decoder_pool, save
from seqindex.errors import InputError, UsageError
from seqindex.ingest import add
from seqindex.ingest.add import add_array, add_files
from seqindex.ingest.maintenance import remove
from seqindex.ingest.merge import merge
from seqindex.reader.listing import info, sources
from seqindex.reports import AddError, AddReport
from seqindex.store import encoding, writer
from seqindex.store.store import Store
from stores import RATE, assert_holds, contents, keys, names, record, tune


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "index")


@pytest.fixture
def audio(tmp_path):
    return tmp_path / "audio"


def forbid_decoding(monkeypatch):
    def decode(name, **_):
        raise AssertionError(f"{name} was decoded")
        yield

    monkeypatch.setattr(add, "decode", decode)


@pytest.fixture
def started(monkeypatch):
    """The child processes that decode, which here start for the smallest file."""
    processes, popen = [], decoder_pool.subprocess.Popen
    monkeypatch.setattr(decoder_pool, "_WORTH_STARTING_BYTES", 0)
    monkeypatch.setattr(
        decoder_pool.subprocess, "Popen", lambda *a, **k: processes.append(popen(*a, **k)) or processes[-1]
    )
    return processes


def test_child_processes_give_the_same_frames_and_errors_and_are_ended(store, audio, tmp_path, started):
    audio.mkdir()
    for seed, name in enumerate(["a.flac", "b.mp3", os.fsdecode(b"c\xe9.mp3"), "e.opus", "f.flac"]):
        save(audio / name, tune(seed, 4))
    (audio / os.fsdecode(b"d\xe9.mp3")).write_text("no sound")
    alone, reports = Store.create(tmp_path / "alone"), []
    for target, workers in ((alone, 1), (store, 2)):
        with pytest.raises(AddError, match="not audio") as raised:
            add_files(target, [audio], workers=workers)
        reports.append(raised.value.report)
    assert reports[0] == reports[1] and len(reports[0].added) == 5
    assert_holds(store, contents(alone))
    assert 1 <= len(started) <= 2 and all(process.returncode is not None for process in started)


def test_a_decoder_that_dies_or_is_left_costs_only_its_file(tmp_path, started):
    save(path := str(tmp_path / "long.flac"), tune(0, 60))
    decoders = decoder_pool.Decoders()
    killed, left = decoders.decode(path, 1), decoders.decode(path, 1)
    next(killed), next(left)
    started[0].kill()
    with pytest.raises(InputError, match=r"long\.flac: its decoder ended with status -9"):
        list(killed)
    left.close()
    assert started[1].returncode is not None
    assert sum(map(len, decoders.decode(path, 1))) == 60 * RATE
    decoders.close()


def test_threads_change_neither_ids_nor_frames(store, audio, tmp_path, monkeypatch):
    monkeypatch.setattr(add, "_AHEAD_BYTES", 1)
    files = [record(audio / f"{seed}.wav", seed, seconds) for seed, seconds in enumerate([95, 0.2, 7, 2.01])]
    seen = []
    report = add_files(store, [audio], workers=3, progress=seen.append)
    assert report == AddReport(added=tuple(files), too_short=(files[1],), seconds=pytest.approx(104.21))
    assert [(source.id, source.duration) for source in sources(store)] == [
        (1, 95),
        (2, 0.2),
        (3, 7),
        (4, 2.01),
    ]
    assert (seen[-1].done, seen[-1].total, seen[-1].seconds) == (4, 4, report.seconds)
    assert info(store).hours == pytest.approx(104.21 / 3600)
    serial = Store.create(tmp_path / "serial")
    add_files(serial, [audio], workers=1)
    assert_holds(store, contents(serial))


def test_an_unchanged_file_is_not_decoded_and_nothing_is_written(store, audio, monkeypatch):
    name = record(audio / "a.wav", 1, 6)
    add_files(store, [audio])
    before = (store.path / "data.mdb").read_bytes()
    forbid_decoding(monkeypatch)
    assert (
        add_files(store, [audio]) == add_files(store, [audio], replace=True) == AddReport(unchanged=(name,))
    )
    assert (store.path / "data.mdb").read_bytes() == before


def test_a_touched_file_is_compared_once(store, audio, monkeypatch):
    name = record(audio / "a.wav", 1, 6)
    add_files(store, [audio])
    os.utime(name, (1, 1))
    assert add_files(store, [audio]).unchanged == (name,)
    forbid_decoding(monkeypatch)
    assert add_files(store, [audio]).unchanged == (name,)


def test_new_metadata_is_merged_into_the_old(store, audio):
    record(audio / "a.wav", 1, 2)
    add_files(store, [audio], metadata={"station": "FIP", "year": 2020, "draft": True})
    add_files(store, [audio], metadata={"year": 2021, "draft": None})
    assert [source.metadata for source in sources(store)] == [{"station": "FIP", "year": 2021}]


@pytest.mark.parametrize("suffix", ["wav", "mp3"])
@pytest.mark.parametrize(("before", "after"), [(0.6, 3), (10, 10.5), (12.3, 61)])
def test_a_grown_file_is_extended_as_if_added_whole(store, audio, tmp_path, suffix, before, after):
    name = record(audio / f"log.{suffix}", 1, before)
    add_files(store, [audio], metadata={"station": "FIP"})
    record(Path(name), 1, after)
    assert add_files(store, [audio]).extended == (name,)
    assert [(source.id, source.metadata) for source in sources(store)] == [(1, {"station": "FIP"})]
    whole = Store.create(tmp_path / "whole")
    add_files(whole, [audio])
    np.testing.assert_allclose(contents(store)[name], contents(whole)[name], atol=0.01)


def test_growth_by_less_than_a_frame_is_no_conflict(store, audio):
    name = record(audio / "a.wav", 1, 8.005)
    add_files(store, [audio])
    record(Path(name), 1, 8.035)
    assert add_files(store, [audio]).unchanged == (name,)


@pytest.mark.parametrize(
    ("seconds", "other"),
    [
        (20, tune(2, 20)),
        (20, tune(2, 30)),
        (20, tune(1, 12)),
        (20, tune(1, 19.9)),
        (0.5, tune(2, 9)),
        (20, np.concatenate([tune(1, 19.5), tune(2, 0.5)])),
        (350, np.concatenate([tune(1, 330), tune(2, 30)])),
    ],
    ids=["other", "longer", "cut off", "barely cut", "after a short one", "other ending", "late"],
)
def test_other_content_under_a_known_name_needs_replace(store, audio, tmp_path, seconds, other):
    name = record(audio / "monday.wav", 1, seconds)
    add_files(store, [audio])
    before = contents(store)
    save(name, other)
    with pytest.raises(AddError, match=r"monday\.wav.*--replace"):
        add_files(store, [audio])
    assert_holds(store, before)
    assert add_files(store, [audio], replace=True).replaced == (name,)
    assert [source.id for source in sources(store)] == [2]
    fresh = Store.create(tmp_path / "fresh")
    add_files(fresh, [audio])
    assert_holds(store, contents(fresh))


def test_other_content_of_the_same_size_and_time_is_noticed(store, audio):
    name = record(audio / "a.wav", 1, 9)
    os.utime(name, (1, 1))
    add_files(store, [audio])
    os.utime(record(Path(name), 2, 9), (1, 1))
    with pytest.raises(AddError, match="other"):
        add_files(store, [audio])


def test_an_emptied_file_erases_nothing_even_with_replace(store, audio):
    name = record(audio / "a.wav", 1, 3)
    add_files(store, [audio])
    Path(name).write_bytes(b"")
    with pytest.raises(AddError, match=r"a\.wav"):
        add_files(store, [audio], replace=True)
    assert names(store) == [name]


def test_a_renamed_folder_is_relinked_without_decoding(store, audio, monkeypatch):
    for seed in range(3):
        add_files(store, [record(audio / f"{seed}.wav", seed, 2)], metadata={"seed": seed})
    moved = audio.rename(audio.with_name("moved"))
    forbid_decoding(monkeypatch)
    assert len(add_files(store, [moved]).moved) == 3
    expected = [(seed + 1, str(moved / f"{seed}.wav"), {"seed": seed}) for seed in range(3)]
    assert [(source.id, source.name, source.metadata) for source in sources(store)] == expected


def test_a_copy_is_its_own_source_until_the_original_is_gone(store, audio):
    original = record(audio / "a.wav", 1, 6)
    add_files(store, [audio])
    copy = shutil.copy2(original, str(audio / "b.wav"))
    assert add_files(store, [audio]).added == (copy,)
    converted = record(audio / "c.aiff", 1, 6)
    Path(original).unlink()
    assert add_files(store, [audio]).moved == (converted,)
    assert names(store) == [converted, copy]
    assert {encoding.first_number(key) for key in keys(store, encoding.CHUNK)} == {1, 2}


def rotate(audio, ages, move):
    for age in reversed(ages):
        move(audio / f"log{age}.wav", audio / f"log{age + 1}.wav")
    record(audio / "log0.wav", 9, 3)


def add_logs(store, audio, count):
    for age in range(count):
        add_files(store, [record(audio / f"log{age}.wav", age, 3)], metadata={"seed": age})


def listed(store):
    return [(source.id, Path(source.name).stem, source.metadata.get("seed")) for source in sources(store)]


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("move", [os.rename, shutil.copy])
def test_rotated_logs_follow_their_content(store, audio, move, replace):
    add_logs(store, audio, 3)
    rotate(audio, range(3), move)
    report = add_files(store, [audio], replace=replace)
    assert (len(report.added), len(report.moved), report.replaced) == (1, 3, ())
    assert listed(store) == [(1, "log1", 0), (2, "log2", 1), (3, "log3", 2), (4, "log0", None)]


@pytest.mark.parametrize(
    ("count", "kept", "replace"), [(1, 1, False), (3, 3, False), (3, 3, True), (2, 1, True)]
)
def test_a_log_that_grew_before_it_was_rotated_is_extended(store, audio, count, kept, replace):
    add_logs(store, audio, count)
    record(audio / "log0.wav", 0, 8)
    rotate(audio, range(kept), os.rename)
    assert add_files(store, [audio], replace=replace).extended == (str(audio / "log1.wav"),)
    rotated = [(age + 1, f"log{age + 1}", age) for age in range(kept)]
    assert listed(store) == [*rotated, (count + 1, "log0", None)]
    assert sources(store)[0].duration == 8


@pytest.mark.parametrize("seconds", [3, 7])
def test_a_recording_that_grew_and_was_moved_away_is_extended(store, audio, seconds):
    add_files(store, [record(audio / "live.wav", 0, seconds)], metadata={"seed": 0})
    add_files(store, [record(audio / "deleted.wav", 1, seconds)], metadata={"seed": 1})
    Path(record(audio / "live.wav", 0, 12)).rename(audio / "monday.wav")
    Path(record(audio / "deleted.wav", 2, 12)).rename(audio / "other.wav")
    assert add_files(store, [audio]).extended == (str(audio / "monday.wav"),)
    assert listed(store) == [(1, "monday", 0), (2, "deleted", 1), (3, "other", None)]
    assert sources(store)[0].duration == 12


def test_a_longer_copy_does_not_take_the_place_of_a_log_that_is_still_growing(store, audio):
    add_logs(store, audio, 1)
    record(audio / "log0.wav", 0, 8)
    record(audio / "copy.wav", 0, 7)
    add_files(store, [audio], replace=True)
    assert listed(store) == [(1, "log0", 0), (2, "copy", None)]


def test_a_rotation_that_drops_the_oldest_log_needs_replace(store, audio):
    add_logs(store, audio, 3)
    before = listed(store)
    rotate(audio, range(2), os.rename)
    with pytest.raises(AddError, match="--replace"):
        add_files(store, [audio])
    assert listed(store) == before
    add_files(store, [audio], replace=True)
    assert listed(store) == [(1, "log1", 0), (2, "log2", 1), (4, "log0", None)]


def test_two_files_can_swap_names(store, audio):
    add_logs(store, audio, 2)
    for old, new in ("0x", "10", "x1"):
        (audio / f"log{old}.wav").rename(audio / f"log{new}.wav")
    assert len(add_files(store, [audio]).moved) == 2
    assert listed(store) == [(1, "log1", 0), (2, "log0", 1)]


def test_an_edit_that_keeps_the_size_and_time_of_a_long_file_is_noticed(store, audio):
    path = Path(record(audio / "a.wav", 1, 300))
    os.utime(path, (1, 1))
    add_files(store, [audio])
    with path.open("r+b") as file:
        file.seek(20_000)
        file.write(bytes(200_000))
    os.utime(path, (1, 1))
    assert add_files(store, [audio], replace=True).replaced == (str(path),)


@pytest.mark.parametrize("values", [(1, True, 1.0, 1), ([0], [False])])
def test_metadata_keeps_its_type_when_it_changes_to_an_equal_value(store, values):
    for value in values:
        add_array(store, "a", tune(1, 1), rate=RATE, metadata={"flag": value})
        assert repr(sources(store)[0].metadata["flag"]) == repr(value)


@pytest.mark.parametrize("workers", [1, 2])
def test_bad_files_are_named_and_the_rest_are_added(store, audio, workers):
    good = [record(audio / name, 1, 2) for name in ("a.wav", "z.wav")]
    (audio / "empty.mp3").touch()
    (audio / "text.wav").write_text("not sound")
    with pytest.raises(AddError, match=r"empty\.mp3.*2 more") as raised:
        add_files(store, [audio, audio / "missing.wav"], workers=workers)
    failed = raised.value.report.failed
    assert [Path(failure.name).name for failure in failed] == ["empty.mp3", "text.wav", "missing.wav"]
    assert all(failure.name in failure.message for failure in failed)
    assert names(store) == list(raised.value.report.added) == good


def test_a_source_that_fails_late_leaves_no_chunk(store, monkeypatch):
    monkeypatch.setattr(writer, "_GROUP_BYTES", 1)
    with pytest.raises(InputError):
        add_array(store, "live", iter([tune(1, 20)] * 50 + [np.full(9, np.nan)]), rate=RATE)
    assert keys(store, encoding.CHUNK) == names(store) == []


def test_an_interrupt_stops_the_threads_that_read_ahead(store, audio, monkeypatch):
    def decode(name, **_):
        yield from (
            [tune(1, 1)] if name.endswith("a.wav") else itertools.repeat(np.zeros(RATE, np.float32), 10_000)
        )
        finished.append(Path(name).name)

    def interrupt(progress):
        raise KeyboardInterrupt

    finished = []
    monkeypatch.setattr(add, "decode", decode)
    monkeypatch.setattr(add, "_AHEAD_BYTES", 1 << 30)
    with pytest.raises(KeyboardInterrupt):
        add_files(store, [audio / "a.wav", audio / "b.wav"], workers=2, progress=interrupt)
    assert finished == ["a.wav"]


def test_any_name_round_trips(store, audio):
    odd = ["A B.WAV", "take:1.wav", "[red]x.wav", "-dash.wav", "日本語.wav", os.fsdecode(b"caf\xe9.wav")]
    files = [audio / name for name in odd] + [audio.joinpath(*["d" * 200] * 4, "deep.wav")]
    for seed, path in enumerate(files):
        record(path, seed, 1)
    add_files(store, [audio], metadata={odd[-1]: odd[-1]})
    store.close()
    store = Store.open(store.path)
    assert sorted(names(store, {odd[-1]: odd[-1]})) == sorted(map(str, files))
    assert len(remove(store, files)) == len(files)


def test_remove_takes_gone_files_relative_paths_and_folders(store, audio, monkeypatch):
    files = [
        record(audio / name, seed, 1) for seed, name in enumerate(["a.wav", "s/b.wav", "s/c.wav", "s2.wav"])
    ]
    add_files(store, [audio])
    shutil.rmtree(audio)
    monkeypatch.chdir(audio.parent)
    for unknown in ("other.wav", ""):
        with pytest.raises(InputError, match="nothing was removed"):
            remove(store, ["audio/a.wav", unknown])
    assert [source.name for source in remove(store, ["audio/a.wav", "audio/s"])] == files[:3]
    assert names(store) == files[3:]


def test_samples_give_the_same_frames_whole_or_in_blocks(store):
    add_array(store, "whole", tune(1, 50), rate=RATE)
    add_array(store, 17, iter(np.array_split(tune(1, 50), 37)), rate=RATE)
    np.testing.assert_array_equal(contents(store)["17"], contents(store)["whole"])
    with pytest.raises(UsageError, match="rate"):
        add_array(store, "no rate", tune(1, 1))


def test_merge_gives_what_one_add_would_without_the_files(store, audio, tmp_path):
    one, other = Store.create(tmp_path / "one"), Store.create(tmp_path / "other")
    files = [record(audio / f"{name}.wav", seed, 7) for name, seed in zip("abc", [1, 2, 1], strict=True)]
    add_files(one, files[:2], metadata={"month": 1})
    add_files(other, files[1:], metadata={"month": 2})
    shutil.rmtree(audio)
    report = merge(store, [one.path, other.path])
    assert (report.added, report.unchanged) == (tuple(files), (files[1],))
    assert_holds(store, contents(one) | contents(other))
    assert names(store, {"month": 2}) == files[1:]
    for path, cause in [(store.path, "itself"), (Store.create(tmp_path / "raw", "raw").path, "features")]:
        with pytest.raises(UsageError, match=cause):
            merge(store, [path])
