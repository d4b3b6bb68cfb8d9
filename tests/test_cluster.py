"""One cluster serves all of these, and each test leaves it as it found it: workers `left` and `right`."""

import json
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import dask
import numpy as np
import pytest

import seqindex
from clusters import Machines, assert_same, wait_until
from seqindex import audio
from seqindex.index.cluster import placement
from seqindex.index.cluster.manifest import Manifest
from seqindex.index.cluster.worker import File
from seqindex.plugin import Extractor
from seqindex_tools.cli import main
from serving import serving
from sounds import RATE, join, music, noisy
from stores import strip_peaks, walk

JINGLE = music(90, 4)


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    with closing(Machines(tmp_path_factory.mktemp("disks"))) as machines:
        with ThreadPoolExecutor() as pool:
            list(pool.map(machines.start, ["left", "right"]))
        yield machines


@pytest.fixture(scope="module")
def built(machines, tmp_path_factory):
    """Four recordings with a jingle in each, in two shards and in one index."""
    folder = tmp_path_factory.mktemp("built")
    recordings = record(folder / "recordings", 4)
    audio.save(folder / "jingle.wav", JINGLE)
    with (
        seqindex.create(folder / "sharded", cluster=machines.client) as sharded,
        seqindex.create(folder / "one") as one,
    ):
        reports = [index.add(folder / "recordings", metadata={"side": "a"}) for index in (sharded, one)]
        for index in (sharded, one):
            index.add(recordings[1:3], metadata={"side": "b"})
        yield SimpleNamespace(sharded=sharded, one=one, reports=reports, jingle=folder / "jingle.wav")


@pytest.fixture
def fresh(machines, tmp_path):
    with seqindex.create(tmp_path / "sharded", cluster=machines.client) as index:
        yield index


def record(folder, count):
    folder.mkdir()
    paths = [folder / f"{number}.wav" for number in range(count)]
    for number, path in enumerate(paths):
        audio.save(
            path, join(music(number, 4 + number), noisy(JINGLE, 30 - 4 * number), music(50 + number, 3))
        )
    return list(map(str, paths))


def names(index):
    return [source.name for source in index.sources()]


def shard_on(machines, index, disk):
    [shard] = [name for name in index.info().settings["shards"] if (machines.folder / disk / name).exists()]
    return shard


def test_the_server_answers_for_a_cluster(machines, built):
    with serving(built.sharded.path, "--cluster", machines.address, "--workers", 1) as client:
        matches = client.post("/find", content=built.jingle.read_bytes()).json()["matches"]
        assert len(matches) == 4
        assert matches == [{"query": "upload"} | each.to_dict() for each in built.sharded.find(built.jingle)]
        assert client.get("/sound", params={"source": matches[0]["source"], "end": 1}).status_code == 200


def test_each_worker_builds_an_ordinary_index(machines, built):
    assert built.reports[0].added == built.reports[1].added
    assert built.sharded.sources() == built.one.sources()
    assert built.sharded.info().frames == built.one.info().frames
    for disk in ("left", "right"):
        report = seqindex.check(machines.folder / disk / shard_on(machines, built.sharded, disk))
        assert (report.ok, report.sources) == (True, 2)


@pytest.mark.parametrize(
    ("search", "options"),
    [
        ("find", {}),
        ("find", {"k": 1, "where": {"side": "b"}}),
        ("similar", {}),
        ("similar", {"labels": "side", "k": 5}),
    ],
)
def test_answers_are_those_of_one_index(built, search, options):
    assert_same(*(getattr(index, search)(built.jingle, **options) for index in (built.sharded, built.one)))


@pytest.mark.parametrize("live", [False, True])
def test_monitor_answers_as_one_index(built, live):
    stream = join(music(70, 3), *(audio.load(name) for name in names(built.one)[:2]))
    given = np.array_split(stream, 9) if live else stream
    assert_same(*(list(index.monitor(given, rate=RATE)) for index in (built.sharded, built.one)))


@pytest.mark.parametrize(("where", "count"), [(None, 4), ({"side": "b"}, 2)])
def test_repeats_are_those_of_one_index(built, where, count):
    [repeat] = built.sharded.repeats(where=where)
    assert len(repeat.occurrences) == count
    assert [repeat] == built.one.repeats(where=where)


def test_adding_twice_and_renaming_double_nothing(fresh, tmp_path):
    paths = record(tmp_path / "in", 3)
    fresh.add(paths[:1])
    report = fresh.add(tmp_path / "in")
    assert (report.unchanged, report.added) == (tuple(paths[:1]), tuple(paths[1:]))
    (tmp_path / "in").rename(tmp_path / "out")
    assert len(fresh.add(tmp_path / "out").moved) == 3
    assert names(fresh) == [path.replace("/in/", "/out/") for path in paths]


def rename_folder(folder):
    return folder.rename(folder.with_name("out"))


def copy_and_delete(folder):
    shutil.copytree(folder, out := folder.with_name("out"), copy_function=shutil.copy)
    shutil.rmtree(folder)
    return out


def rotate(folder, move=os.rename, count=3):
    for number in reversed(range(count)):
        move(folder / f"{number}.wav", folder / f"{number + 1}.wav")
    audio.save(folder / "0.wav", music(99, 4))
    return folder


def grow(folder):
    audio.save(folder / "0.wav", join(audio.load(folder / "0.wav"), music(98, 4)))
    return folder


def grow_and_rotate(folder):
    return rotate(grow(folder))


def grow_and_rename(folder):
    return rename_folder(grow(folder))


@pytest.mark.parametrize(
    "change",
    [
        rename_folder,
        copy_and_delete,
        rotate,
        grow_and_rotate,
        grow_and_rename,
        lambda folder: rotate(folder, shutil.copy, 2),
    ],
)
def test_moved_sources_keep_their_ids_and_metadata_as_in_one_index(fresh, tmp_path, change):
    paths, one = record(tmp_path / "in", 3), seqindex.create(tmp_path / "one")
    for index in (fresh, one):
        for number, path in enumerate(paths):
            index.add(path, metadata={"number": number})
    folder = change(tmp_path / "in")
    reports = [index.add(folder, metadata={"seen": True}, replace=True) for index in (fresh, one)]
    assert [(set(each.moved), each.added, each.replaced) for each in reports[1:]] == [
        (set(reports[0].moved), reports[0].added, ())
    ]
    assert fresh.sources() == one.sources()
    assert [source.id for source in fresh.sources()[:2]] == [1, 2]
    assert len(fresh.add(folder).unchanged) == len(fresh._manifest.claims())


def test_the_next_writer_finishes_the_moves_of_a_killed_client(fresh, tmp_path, monkeypatch):
    fresh.add(record(tmp_path / "in", 3))
    folder = rotate(tmp_path / "in")
    finish_moves, calls = Manifest.finish_moves, iter([False, True])
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(
            Manifest, "finish_moves", lambda self: sys.exit() if next(calls) else finish_moves(self)
        )
        fresh.add(folder)
    fresh.add(folder)
    assert [(each.id, each.name[-5]) for each in fresh.sources()] == [(1, "1"), (2, "2"), (3, "3"), (4, "0")]


def test_remove_takes_all_or_nothing(fresh, tmp_path):
    paths = record(tmp_path / "in", 3)
    fresh.add(paths)
    with pytest.raises(seqindex.InputError, match="'absent' is not in the index"):
        fresh.remove([paths[0], "absent"])
    assert [source.name for source in fresh.remove(paths[1:])] == paths[1:]
    assert [match.source for match in fresh.find(JINGLE, rate=RATE)] == paths[:1]
    assert fresh.add(paths).added == tuple(paths[1:])
    assert len(fresh.remove(tmp_path / "in")) == 3
    assert fresh.similar(JINGLE, rate=RATE) == []


def test_a_bad_file_fails_alone_whatever_its_name(fresh, tmp_path):
    [good] = record(tmp_path / "in", 1)
    odd = shutil.copy(good, os.fsdecode(os.fsencode(tmp_path) + b"/in/caf\xe9.wav"))
    (tmp_path / "in" / "bad.wav").write_text("words")
    with pytest.raises(seqindex.AddError, match=r"bad\.wav") as raised:
        fresh.add([tmp_path / "in", tmp_path / "absent.wav"])
    assert len(raised.value.report.failed) == 2
    assert [match.source for match in fresh.find(JINGLE, rate=RATE)] == [good, odd]
    with pytest.raises(seqindex.InputError, match="is silent"):
        fresh.find(np.zeros(RATE), rate=RATE)


def test_all_shards_of_arrays_have_the_same_dimensions(machines, tmp_path):
    for name, dims in {"a": 3, "b": 4}.items():
        np.save(tmp_path / f"{name}.npy", np.ones((20, dims)))
    with seqindex.create(tmp_path / "sharded", features="raw", cluster=machines.client) as index:
        with pytest.raises(seqindex.AddError, match=r"b\.npy has shape \(20, 4\)"):
            index.add([tmp_path / "a.npy", tmp_path / "b.npy"])
        index.add_array("c", np.zeros((20, 3)))
        assert [match.source for match in index.similar(np.zeros((20, 3)))] == ["c", str(tmp_path / "a.npy")]


def test_many_arrays_are_shared_out_with_their_metadata(machines, tmp_path):
    arrays = {seed: walk(seed, 40) for seed in range(5)}
    with seqindex.create(tmp_path / "sharded", features="raw", cluster=machines.client) as index:
        assert index.add_arrays(arrays, metadata=lambda key: {"seed": key}).added == tuple("01234")
        assert len(index._manifest.shards()) == 2
        nearest = [index.similar(frames, k=1)[0] for frames in arrays.values()]
        assert [(each.source, each.metadata) for each in nearest] == [(str(n), {"seed": n}) for n in arrays]
        assert index.add_arrays(arrays).unchanged == tuple("01234")


def test_every_shard_is_upgraded_although_a_file_is_gone(machines, fresh, tmp_path):
    paths = record(tmp_path / "in", 3)
    fresh.add(paths)
    for disk in ("left", "right"):
        strip_peaks(machines.folder / disk / shard_on(machines, fresh, disk))
    away = (tmp_path / "in/0.wav").rename(tmp_path / "away.wav")
    with pytest.raises(seqindex.AddError, match=r"0\.wav") as error:
        fresh.upgrade()
    assert sorted(error.value.report.upgraded) == paths[1:]
    away.rename(paths[0])
    assert fresh.upgrade().upgraded == (paths[0],)
    assert fresh.upgrade() == seqindex.AddReport()
    assert sorted(match.source for match in fresh.find(JINGLE, rate=RATE)) == paths


def test_the_command_line(machines, built, tmp_path, capsys, monkeypatch):
    def run(*arguments):
        assert main([*map(str, arguments), "--cluster", machines.address]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    paths, index = record(tmp_path / "in", 2), tmp_path / "index"
    monkeypatch.chdir(tmp_path)
    shards = set(machines.folder.glob("*/shard-*"))
    assert main(["add", str(index), "absent.wav", "--cluster", machines.address]) == 1
    assert not index.exists() and set(machines.folder.glob("*/shard-*")) == shards
    run("add", index, "in")
    for command in ("find", "similar"):
        assert {row["source"] for row in run(command, index, built.jingle, "--json")} == set(paths)
    assert [row["source"] for row in run("monitor", index, paths[1], "--json")] == paths[1:]
    run("remove", index, "in/0.wav")
    assert [row["source"] for row in run("list", index, "--json")] == paths[1:]
    assert run("info", index, "--json")[0]["sources"] == 1
    assert main(["list", str(index)]) == 2
    assert "give --cluster" in capsys.readouterr().err
    assert main(["list", str(built.one.path), "--cluster", machines.address]) == 2
    assert "leave out --cluster" in capsys.readouterr().err


def test_a_shard_that_is_out_of_date_or_lost_is_named_and_can_be_given_up(machines, fresh, tmp_path):
    paths = record(tmp_path / "in", 4)
    fresh.add(paths[:2])
    shard = shard_on(machines, fresh, "right")
    folder = machines.folder / "right" / shard
    shutil.copytree(folder, tmp_path / "backup")
    fresh.add(paths)
    with pytest.raises(seqindex.UsageError, match="can be reached"):
        fresh.forget(shard)
    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "backup", machines.folder / "left" / shard)
    with pytest.raises(seqindex.StoreError, match=f"{shard} .* out of date"):
        fresh.find(JINGLE, rate=RATE)
    lost = fresh.forget(shard)
    assert len(lost) == 2
    assert fresh.add(paths).added == tuple(lost)
    assert sorted(names(fresh)) == paths


def test_a_worker_killed_during_a_build_loses_and_doubles_nothing(machines, fresh, tmp_path, monkeypatch):
    paths = record(tmp_path / "in", 6)
    monkeypatch.setattr(placement, "_BATCH_FILES", 2)
    # A pipe holds its worker inside the batch, until the test has killed it.
    pipe, sound = tmp_path / "pipe.wav", (tmp_path / "in" / "0.wav").read_bytes()
    os.mkfifo(pipe)

    def kill_the_reader():
        with pipe.open("wb"):
            owner = fresh._manifest.claims()[str(pipe)].shard
            pipe.unlink()
            pipe.write_bytes(sound)
            machines.kill("left" if (machines.folder / "left" / owner).exists() else "right")

    before = set(machines.client.nthreads())
    threading.Thread(target=kill_the_reader, daemon=True).start()
    with dask.config.set({"distributed.comm.timeouts.connect": "120s"}):
        report = fresh.add([*paths, pipe])
    assert len(set(machines.client.nthreads()) - before) == 1
    assert list(report.added) == names(fresh) == [*paths, str(pipe)]
    assert sorted(match.source for match in fresh.find(JINGLE, rate=RATE)) == names(fresh)


def test_an_unreachable_shard_fails_by_name_until_a_worker_takes_it_up(machines, built, fresh, tmp_path):
    paths = record(tmp_path / "in", 4)
    fresh.add(paths[:2])
    shard, other = (shard_on(machines, index, "right") for index in (built.sharded, fresh))
    expected = built.sharded.find(built.jingle)
    machines.stop("right")
    try:
        for search in (built.sharded.find, built.sharded.similar, lambda s: list(built.sharded.monitor(s))):
            with pytest.raises(seqindex.StoreError, match=f"{shard} of .* cannot be reached"):
                search(built.jingle)
        with (
            dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
            pytest.raises(seqindex.StoreError, match=f"{other} .* run the same add again"),
        ):
            fresh.add(paths)
    finally:
        machines.start("right")
    wait_until(lambda: len(machines.client.nthreads()) == 2)
    assert built.sharded.find(built.jingle) == expected
    assert fresh.add(paths).unchanged == tuple(paths)
    assert names(fresh) == paths


def test_workers_that_share_a_disk_fill_a_shard_each():
    holders = {"full": ["a", "b"], "young": ["a", "b"], "old": ["a", "b"], "far": ["c"]}
    frames = {"full": 9, "young": 1, "old": 5, "far": 7}
    assert placement.pair_off(["a", "b", "c", "d"], holders, frames) == {"a": "young", "b": "old", "c": "far"}


def test_files_are_shared_out_by_size():
    files = [File(str(size), size) for size in (1, 2, 3, 6)]
    assert placement.share_out(files, ["a", "b"]) == {"6": "a", "3": "b", "2": "b", "1": "b"}


def test_a_shard_vouches_for_the_sound_of_a_file(fresh, tmp_path):
    audio.save(name := str(tmp_path / "today.wav"), music(1, 6))
    fresh.add(name)
    audio.save(name, join(music(1, 6), JINGLE))
    assert len(next(fresh.load_spans(name, [(2, 3)]))) == 16_000
    audio.save(name, music(2, 6))
    with pytest.raises(seqindex.InputError, match="has changed"):
        fresh.check_spans(name, [(2, 3)])


def test_an_instance_of_an_extractor_is_sent_to_the_workers(machines, tmp_path):
    class Loudness(Extractor):
        name, hop_samples, margin_frames = "loudness", 160, 0

        def extract(self, samples):
            return np.abs(np.pad(samples, (0, -len(samples) % 160))).reshape(-1, 2, 80).mean(axis=2)

    with seqindex.create(tmp_path / "index", features=Loudness(), cluster=machines.client) as index:
        index.add_array("day", join(music(1, 5), JINGLE), rate=RATE)
    with seqindex.open(tmp_path / "index", features=Loudness(), cluster=machines.client) as index:
        assert index.find(JINGLE, rate=RATE, k=1)[0].start == pytest.approx(5, abs=0.02)


def test_an_occurrence_across_two_files_is_one_row_whichever_shards_hold_them(fresh, tmp_path):
    paths = [tmp_path / name for name in ("20260329-015955.wav", "20260329-030000.wav")]
    for path, samples in zip(paths, np.split(join(music(1, 3), JINGLE, music(2, 3)), 2), strict=True):
        audio.save(path, samples)
    fresh.add(paths, clock="%Y%m%d-%H%M%S", timezone="Europe/Paris")
    [match] = fresh.find(JINGLE, rate=RATE, since="2026-03-29")
    assert (match.start, match.end) == pytest.approx((3, 7), abs=0.3)
    assert match.time.isoformat().startswith("2026-03-29T01:59:5")
