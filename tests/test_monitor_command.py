"""`seqindex monitor` with clocks, named feeds, summaries and signals."""

import csv
import io
import json
import signal
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
from pytest import approx

from radio import broadcast, web_server
from seqindex import audio
from seqindex_tools.cli import main
from sounds import cut, join, music, silence

ADVERT = music(1, 10)
DAY = join(music(10, 4), ADVERT, music(11, 2), silence(6), music(12, 3), ADVERT, music(13, 9))
CLOCK = "--clock fip_%Y%m%d-%H%M%S --timezone Europe/Paris"
OLD_COLUMNS = "query source start end query_start query_end distance confidence share metadata"


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studio")
    (folder / "log").mkdir()
    audio.save(folder / "log/fip_20260329-015930.wav", cut(DAY, 0, 30))
    audio.save(folder / "log/fip_20260329-030000.wav", cut(DAY, 30, 44))
    audio.save(folder / "advert.wav", ADVERT)
    audio.save(folder / "unaired.wav", music(2, 4))
    assert main(["add", *(str(folder / name) for name in ("clips.idx", "advert.wav", "unaired.wav"))]) == 0
    return folder


@pytest.fixture
def run(in_studio, capsys):
    def run(line):
        capsys.readouterr()
        return main(line.split()), *capsys.readouterr()

    return run


def seconds_past(text, origin="2026-03-29T01:59:30+01:00"):
    return (datetime.fromisoformat(text) - datetime.fromisoformat(origin)).total_seconds()


def test_rows_have_their_time_and_events_stay_out_of_them(run):
    status, out, err = run(f"monitor clips.idx log {CLOCK} --csv --summary summary.csv")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert (status, list(rows[0])[:10]) == (0, OLD_COLUMNS.split())
    assert [seconds_past(row["time"]) for row in rows] == approx([4, 25], abs=0.3)
    assert "fip_20260329-015930.wav: dead air at 2026-03-29 01:59:4" in err
    aired, unaired = csv.DictReader(io.StringIO(Path("summary.csv").read_text()))
    assert [seconds_past(time) for time in json.loads(aired["times"])] == approx([4, 25], abs=1)
    assert (aired["airings"], int(aired["complete"]) + int(aired["incomplete"])) == ("2", 2)
    assert (Path(unaired["clip"]).name, unaired["airings"], unaired["first"]) == ("unaired.wav", "0", "")


def test_the_table_and_the_printed_summary(run):
    lines = run(f"monitor clips.idx log {CLOCK} --summary -")[1].splitlines()
    assert (lines[0].split()[0], lines[2][:18]) == ("time", "2026-03-29 01:59:5")
    assert lines[-1].split()[:4] == ["0", "0", "0", "never"]


def test_a_name_that_does_not_fit_fails_alone(run):
    for command in ("monitor clips.idx", "add new.idx"):
        status, out, err = run(f"{command} advert.wav log {CLOCK}")
        assert (status, err.count("error: ")) == (1, 1)
        assert "the name 'advert' does not fit the clock 'fip_%Y%m%d-%H%M%S'" in err
        assert out.count("advert.wav") == 2 or "2 added" in err


def test_find_gives_times_within_a_range(run):
    run("add day.idx log")
    assert "--clock" in run("find day.idx advert.wav --since 2026-01-01")[2]
    run(f"add day.idx log {CLOCK}")
    out = run("find day.idx advert.wav --since 2026-03-29T01:59:40 --until 2026-03-29 --json")[1]
    [row] = map(json.loads, out.splitlines())
    assert (seconds_past(row["time"]), row["end"]) == approx((25, 35), abs=0.3)
    assert row["continuation"][0]["source"].endswith("fip_20260329-030000.wav")
    assert "2026-03-29 01:59:3" in run("find day.idx advert.wav")[1]


def test_named_feeds_and_their_events(run):
    with web_server() as server:
        server.routes = {"/fip.mp3": broadcast(DAY), "/page": "<html>" * 99}
        secret = server.url.replace("//", "//me:secret@")
        status, out, err = run(f"monitor clips.idx fip={server.url}/fip.mp3 {secret}/page --json --events")
    rows = [json.loads(line) for line in out.splitlines()]
    assert [row["query"] for row in rows if "event" not in row] == ["fip", "fip"]
    assert [row["event"] for row in rows if "event" in row and row["query"] == "fip"] == ["dead_air"] * 2 + [
        "ended"
    ]
    assert (status, err) == (1, f"error: {server.url}/page: not audio in a known format, or damaged\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("monitor clips.idx a=advert.wav a=unaired.wav", "two feeds are called 'a'"),
        ("monitor clips.idx a=- b=-", "given twice"),
        ("monitor clips.idx a=log", "is a folder"),
        ("monitor clips.idx log --events", "--json"),
        ("monitor clips.idx log --dead-air 0", "above 0"),
        ("monitor clips.idx log --csv --timezone CEST", "IANA"),
        ("monitor clips.idx log --summary advert.wav", "is not a summary"),
        ("add new.idx log --clock %H", "whole date"),
    ],
)
def test_a_mistake_is_refused_before_any_work(run, line, cause):
    status, out, err = run(line)
    assert (status, out, cause in err, Path("new.idx").exists()) == (2, "", True, False)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda each: each.name)
def test_a_signal_keeps_the_airing_that_had_ended_and_every_output(studio, tmp_path, number):
    """The feed stalls half a second after the advert. Its dead air shows that the monitor has read so far."""
    audio.save(tmp_path / "feed.wav", join(music(10, 4), ADVERT, silence(0.7)))
    start = "import signal as s, sys; s.signal(1, s.SIG_DFL); s.signal(2, s.default_int_handler)"
    outputs = ["--json", "--report", "r.html", "--audacity", ".", "--summary", "s.csv", "--dead-air", "0.2"]
    command = [sys.executable, "-c", f"{start}; from seqindex_tools.cli import main; sys.exit(main())"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [*command, "monitor", studio / "clips.idx", "-", *outputs], cwd=tmp_path, **pipes
    ) as run:
        run.stdin.write((tmp_path / "feed.wav").read_bytes())
        run.stdin.flush()
        next(line for line in run.stderr if b"dead air" in line)
        run.send_signal(number)
        [row] = map(json.loads, run.stdout)
        assert run.wait() == 128 + number
    assert (row["query_start"], row["query_end"]) == approx((4, 14), abs=0.3)
    assert (tmp_path / "recording.labels.txt").read_text().count("advert.wav") == 1
    assert "advert.wav" in (tmp_path / "r.html").read_text()
    assert 'advert.wav",1,' in (tmp_path / "s.csv").read_text()
