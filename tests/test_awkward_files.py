"""Files with several sound tracks, with damage, or that change under an index, from adding to extracting."""

import io
import json
import os
from pathlib import Path

import av
import numpy as np
import pytest

import seqindex
from media import RATE, encoded, with_tracks
from seqindex import audio
from seqindex.ingest import add
from seqindex_tools.cli import main
from sounds import music


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command beside film.mkv, whose second sound track holds clip.wav from 4 s on."""
    monkeypatch.chdir(tmp_path)
    Path("film.mkv").write_bytes(with_tracks(music(1, 12), music(2, 12)))
    audio.save("clip.wav", np.array(music(2, 12)[4 * RATE : 8 * RATE]))

    def run(command):
        status = main(command.split())
        printed, said = capsys.readouterr()
        return status, [json.loads(line) for line in printed.splitlines() if "--json" in command], said

    return run


def damaged_mp3():
    data = encoded(12, "mp3", "mp3", rate=RATE, sound=lambda *_: np.array(music(2, 12)))
    return data[: len(data) * 3 // 4] + bytes(len(data) // 12) + data[len(data) * 5 // 6 :]


def test_a_query_may_choose_its_sound_track(run):
    run("add a.idx clip.wav")
    status, matches, said = run("find a.idx film.mkv --json")
    assert (status, matches, "--track" in said) == (0, [], True)
    _, [match], said = run("find a.idx film.mkv --json --track 2")
    assert (match["query_start"], "--track" in said) == (pytest.approx(4, abs=0.3), False)
    with seqindex.open("a.idx") as index, pytest.raises(seqindex.UsageError, match="is an array"):
        index.find(music(1, 3), rate=RATE, track=1)


def test_a_query_for_another_database_may_choose_its_sound_track(run):
    run("add a.idx clip.wav")
    second = audio.load("film.mkv", track=2)
    with seqindex.open("a.idx") as index:
        np.testing.assert_array_equal(index.embed("film.mkv", track=2), index.embed(second, rate=RATE))
        ids = index.vectors().ids.tolist()
        [chosen] = index.rerank("film.mkv", ids, track=2, reranker="texture")
        assert [chosen] == index.rerank(second, ids, rate=RATE, reranker="texture")


def test_a_damaged_query_is_answered_and_names_the_part_that_was_not_read(run):
    run("add a.idx clip.wav")
    Path("bad.mp3").write_bytes(damaged_mp3())
    for command in "find", "monitor":
        status, matches, said = run(f"{command} a.idx bad.mp3 --json")
        assert (status, len(matches)) == (1, 1)
        assert said.count("error: bad.mp3: no sound could be read from 0:00:0") == 1


def assert_extracted(folder):
    [extract] = Path(folder).iterdir()
    start = round(float(extract.stem.split("_")[1].split("-")[0]) * RATE)
    heard, wanted = audio.load(extract)[:RATE], music(2, 12)[start - 200 : start + RATE + 200]
    assert np.correlate(wanted, heard).max() > 0.95 * (heard @ heard)


def test_the_chosen_sound_track_stays_with_its_source(run):
    assert "several sound tracks" in run("add a.idx film.mkv")[2]
    assert run("find a.idx clip.wav --json")[1] == []
    status, _, said = run("add a.idx film.mkv --track 2")
    assert (status, "--replace" in said) == (1, True)
    assert run("add a.idx film.mkv --track 2 --replace")[0] == 0
    Path("film.mkv").rename("moved.mkv")
    assert "1 moved" in run("add a.idx moved.mkv")[2]
    os.utime("moved.mkv", (0, 0))
    assert "1 unchanged" in run("add a.idx moved.mkv")[2]
    run("merge b.idx a.idx")
    assert run("list b.idx --json")[1][0]["track"] == 2
    run("find b.idx clip.wav --extract found")
    assert_extracted("found")


@pytest.mark.parametrize("workers", [1, 2])
def test_a_damaged_file_is_added_and_reported(workers, run, monkeypatch):
    monkeypatch.setattr("seqindex.audio.decoder_pool._WORTH_STARTING_BYTES", 0)
    Path("bad.mp3").write_bytes(damaged_mp3())
    with seqindex.create("a.idx") as index:
        report = index.add(["bad.mp3", "film.mkv"], workers=workers)
    assert len(report.added) == 2
    assert [Path(each.name).name for each in (*report.incomplete, *report.warnings)] == [
        "bad.mp3",
        "film.mkv",
    ]
    status, _, said = run("add b.idx bad.mp3")
    assert (status, said.count("no sound could be read from"), "1 added" in said) == (1, 1, True)


def saved_from_radio(seconds, *form, finished):
    """Return what `ffmpeg -c copy` has written of a feed that it joined after the start."""
    feed, file = io.BytesIO(encoded(seconds, *form, muxer={"write_xing": "0"})), io.BytesIO()
    with av.open(feed) as source, av.open(file, "w", format="mp3") as target:
        stream = target.add_stream_from_template(source.streams.audio[0])
        for packet in list(source.demux())[20:]:
            if packet.size:
                packet.stream = stream
                target.mux(packet)
        unfinished = file.getvalue()
    return file.getvalue() if finished else unfinished


@pytest.mark.parametrize("recorder", [encoded, saved_from_radio])
def test_an_mp3_that_was_added_while_it_was_recorded_is_extended(recorder, run):
    for seconds, outcome in (8, "1 added"), (12, "1 extended"):
        Path("a.mp3").write_bytes(recorder(seconds, "mp3", "mp3", finished=seconds == 12))
        status, _, said = run("add a.idx a.mp3")
        assert (status, outcome in said) == (0, True)


def test_a_file_is_recognised_by_a_decoder_that_trims_its_end(run, monkeypatch):
    run("add a.idx clip.wav")
    monkeypatch.setattr(add, "decode", lambda path, **_: [audio.load(path)[:-1000]])
    os.utime("clip.wav", (0, 0))
    assert "1 unchanged" in run("add a.idx clip.wav")[2]
