"""Files with several sound tracks, with damage, or that change under an index, from adding to extracting."""

import json
from pathlib import Path

import numpy as np
import pytest

import seqindex
from media import RATE, encoded, with_tracks
from seqindex import audio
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


def test_a_damaged_query_is_answered_and_names_the_part_that_was_not_read(run):
    run("add a.idx clip.wav")
    Path("bad.mp3").write_bytes(damaged_mp3())
    for command in "find", "monitor":
        status, matches, said = run(f"{command} a.idx bad.mp3 --json")
        assert (status, len(matches)) == (1, 1)
        assert said.count("error: bad.mp3: no sound could be read from 0:00:0") == 1
