import csv
import io
import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from media import encoded
from seqindex import audio
from seqindex_tools import synthesis
from seqindex_tools.cli import COMMANDS, main

PROGRAM = [sys.executable, "-m", "seqindex_tools.cli"]
ODD_NAME = os.fsdecode(b"-[bold]caf\xe9 \x1b[31m=1:x.WAV")
ODD_NAME_SHOWN = r"-[bold]caf\xe9 \x1b[31m=1:x.WAV"


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def errors(self):
        return [line for line in self.err.splitlines() if line.startswith("error: ")]


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studio")
    broadcast = synthesis.broadcast()
    audio.save(folder / "day.wav", broadcast)
    audio.save(folder / "jingle.wav", broadcast[12 * 16_000 : 17 * 16_000])
    audio.save(folder / "noise.wav", np.random.default_rng(0).normal(0, 0.1, 48_000))
    assert main(["add", str(folder / "day.idx"), str(folder / "day.wav"), "--meta", "year=2020"]) == 0
    assert main(["add", str(folder / "clips.idx"), str(folder / "jingle.wav")]) == 0
    return folder


@pytest.fixture
def run(in_studio, capsys):
    def run(line, *more):
        capsys.readouterr()
        return Outcome(main([*line.split(), *more]), *capsys.readouterr())

    return run


def assert_airings(starts):
    assert sorted(starts) == pytest.approx(synthesis.AIRINGS, abs=0.3)


def test_the_demo_finds_its_three_airings(run):
    outcome = run("demo --keep kept")
    assert outcome.status == 0
    assert "jingle.wav: 3 matches" in outcome.out
    assert_airings(
        row["start"] - row["query_start"] for row in run("find kept/demo.idx kept/jingle.wav --json").rows
    )


def test_json_has_the_fields_and_the_query_as_typed(run, studio):
    rows = run("find day.idx ./jingle.wav --json").rows
    assert_airings(row["start"] for row in rows)
    assert " ".join(rows[0]) == (
        "query source start end query_start query_end distance confidence metadata "
        "time tempo pitch continuation"
    )
    assert {(row["query"], row["source"]) for row in rows} == {("./jingle.wav", str(studio / "day.wav"))}


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ("-k 2", 2),
        ("--where year=2020", 3),
        ("--where year=1999", 0),
        ("--where year=1999 --where year=2020", 3),
        ("--reranker dtw-relaxed -k 4 --exact", 4),
    ],
)
def test_options_reach_the_search(run, options, count):
    outcome = run(f"find day.idx jingle.wav --json {options}")
    assert (outcome.status, len(outcome.rows)) == (0, count)


def test_no_match_is_no_failure(run):
    assert run("find day.idx noise.wav") == Outcome(0, "noise.wav: no match\n", "")


@pytest.mark.parametrize("line", ["find day.idx jingle.wav", "monitor clips.idx day.wav", "repeats day.idx"])
def test_a_filter_that_keeps_no_source_is_pointed_out(run, line):
    assert "No source has the metadata" in run(f"{line} --where yaer=2020").err
    assert "No source" not in run("find day.idx noise.wav --where year=2020").err


def test_a_bad_clip_is_named_and_the_others_are_answered(run):
    audio.save("silent.wav", np.zeros(48_000))
    outcome = run("find day.idx gone.wav jingle.wav silent.wav --json")
    assert (outcome.status, len(outcome.rows)) == (1, 3)
    gone, silent = outcome.errors
    assert "gone.wav: No such file" in gone
    assert "silent.wav" in silent


def test_csv_has_one_header_for_all_clips(run):
    rows = list(csv.DictReader(io.StringIO(run("find day.idx noise.wav jingle.wav jingle.wav --csv").out)))
    assert_airings(float(row["start"]) for row in rows[3:])
    assert json.loads(rows[0]["metadata"]) == {"year": "2020"}


@pytest.mark.parametrize(
    "line", ["find day.idx jingle.wav", "monitor clips.idx day.wav", "repeats day.idx --min-seconds 4"]
)
def test_every_search_writes_a_report_labels_and_audio(run, line):
    assert run(f"{line} --report r.html --audacity labels --extract spans").status == 0
    assert_airings(
        float(label.split()[0]) for label in Path("labels/day.labels.txt").read_text().splitlines()
    )
    assert [len(audio.load(file)) / 16_000 for file in Path("spans").iterdir()] == pytest.approx(
        [5] * 3, abs=0.6
    )
    assert '"sound":' in Path("r.html").read_text()


def test_similar(run):
    outcome = run("similar day.idx jingle.wav noise.wav -k 1 --json --effort --report r.html")
    assert [row["query"] for row in outcome.rows] == ["jingle.wav", "noise.wav"]
    assert "scored" in outcome.err
    assert len(run("similar day.idx jingle.wav noise.wav -k 1 --json --together").rows) == 1


def test_monitor_answers_a_live_feed_before_it_ends(studio):
    command = [*PROGRAM, "monitor", studio / "clips.idx", "-", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write((studio / "day.wav").read_bytes()[: (17 + 5) * 32_000])
        process.stdin.flush()
        row = json.loads(process.stdout.readline())
    assert (row["query"], process.returncode) == ("-", 0)
    assert (row["query_start"], row["share"]) == pytest.approx((12, 1), abs=0.2)


def test_ctrl_c_in_the_middle_of_a_file_is_quiet(tmp_path):
    (tmp_path / "long.wav").write_bytes(encoded(900, "wav", "pcm_s16le", rate=8000, layout="mono"))
    script = """
import signal, sys
from seqindex_tools.cli import indexing, main
from contextlib import nullcontext
signal.signal(signal.SIGINT, signal.default_int_handler)
indexing.progress_bar = lambda: nullcontext(lambda _: signal.raise_signal(signal.SIGINT))
sys.exit(main())"""
    command = [sys.executable, "-c", script, "add", tmp_path / "new.idx", tmp_path / "long.wav"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "Compiling" not in line]) == (
        130,
        [],
    )


def test_monitor_reads_files_and_names_a_bad_one(run):
    outcome = run("monitor clips.idx gone.wav day.wav")
    assert (outcome.status, len(outcome.errors), outcome.out.count("jingle.wav")) == (1, 1, 3)
    assert (outcome.out.splitlines()[0], outcome.out.count("confidence")) == ("day.wav:", 1)
    assert run("monitor clips.idx noise.wav").out == "noise.wav: no airing\n"
    rows = csv.DictReader(io.StringIO(run("monitor clips.idx day.wav --csv").out))
    assert [float(row["share"]) for row in rows] == pytest.approx([1, 1, 1], abs=0.1)


def test_files_are_written_though_nobody_reads_the_rows(studio, tmp_path):
    command = [*PROGRAM, "find", studio / "day.idx", studio / "jingle.wav", "--audacity", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, (tmp_path / "day.labels.txt").read_text().count("jingle.wav")) == (0, 3)


def test_repeats_are_grouped(run):
    rows = run("repeats day.idx --min-seconds 4 --json").rows
    assert {(row["group"], row["count"]) for row in rows} == {(1, 3)}
    assert "3 times" in run("repeats day.idx --min-seconds 4").out
    table = csv.DictReader(io.StringIO(run("repeats day.idx --min-seconds 4 --csv").out))
    assert list(table) == [{name: str(value) for name, value in row.items()} for row in rows]


def test_a_folder_with_bad_and_oddly_named_files(run, tmp_path):
    Path("in").mkdir()
    shutil.copy("jingle.wav", f"in/{ODD_NAME}")
    Path("in/empty.mp3").touch()
    Path("in/notes.txt").touch()
    audio.save("in/blip.wav", audio.load("day.wav", start=30, end=30.2))
    added = run("add new.idx in --meta", "note=[red]\x07")
    assert added.status == 1
    assert "blip.wav: too short for `find`" in added.err
    assert "2 added, 1 failed" in added.err
    assert ["empty.mp3" in error for error in added.errors] == [True]
    assert str(tmp_path / "in" / ODD_NAME) in [row["source"] for row in run("list new.idx --json").rows]
    assert f"{ODD_NAME_SHOWN}  note=[red]\\x07" in run("list new.idx").out
    assert run("find new.idx --", f"in/{ODD_NAME}").out.count(ODD_NAME_SHOWN) == 2
    assert run("remove new.idx", f"in/{ODD_NAME}").err == "Removed 1 source.\n"


def test_a_failed_command_leaves_no_new_index_and_no_new_folder(run):
    Path("nothing").mkdir()
    Path("text.wav").write_text("words")
    for line in ("add deep/new.idx text.wav", "add deep/new.idx nothing", "add nothing text.wav"):
        assert run(line).status == 1
    assert not Path("deep").exists() and not any(Path("nothing").iterdir())
    assert run("add partly.idx text.wav jingle.wav").status == 1
    assert run("add partly.idx nothing").status == 0


def test_backing_up_and_restoring(run):
    for line in ("add kept.idx jingle.wav", "backup kept.idx copy.idx", "remove kept.idx jingle.wav"):
        assert run(line).status == 0
    assert run("restore kept.idx --from copy.idx").status == 0
    assert "jingle.wav" in run("list kept.idx").out


def test_looking_after_an_index(run):
    assert run("merge all.idx day.idx clips.idx").err.startswith("2 added")
    assert run("info all.idx --json").rows[0]["sources"] == 2
    jingle = run("list clips.idx --json").rows[0]["source"]
    assert run("add all.idx --meta kind=jingle", jingle).err.startswith("1 unchanged.\nThe metadata was")
    assert [row["source"] for row in run("list all.idx --where kind=jingle --json").rows] == [jingle]
    assert run("remove all.idx", run("list all.idx --where year=2020 --json").rows[0]["source"]).status == 0
    assert run("compact all.idx").err.startswith("Freed")
    assert run("fit all.idx svr:kernel=linear,c=1").err.endswith("Stored 2 new models.\n")
    assert run("fit all.idx svr:c=1,kernel=linear") == Outcome(0, "", "Stored 0 new models.\n")
    assert run("check all.idx") == Outcome(0, "", "Checked 1 source: no damage.\n")
    assert "features      default" in run("info all.idx").out
    os.truncate("all.idx/data.mdb", 8192)
    assert run("check all.idx").status == 1


def test_arrays(run):
    walk = np.random.default_rng(0).normal(size=(600, 3)).cumsum(axis=0)
    np.save("walk.npy", walk)
    np.save("steps.npy", walk[200:260])
    assert run("add gait.idx walk.npy").status == 0
    assert run("find gait.idx steps.npy -k 1 --exact --report r.html").out.splitlines()[2].split()[:2] == [
        "200",
        "260",
    ]
    assert run("find gait.idx steps.npy --extract spans").status == 2
    assert run("similar gait.idx steps.npy walk.npy --together").status == 2


def test_rerankers_are_listed_with_their_options(run):
    assert "band" in {row["name"]: row["options"] for row in run("rerankers --json").rows}["dtw-whole"]
    assert "band=None" in run("rerankers").out


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("find gone.idx jingle.wav", 1, "no index at"),
        ("add new.idx gone", 1, "gone: No such file"),
        ("add new.idx jingle.wav --features=", 2, "no feature set"),
        ("add . jingle.wav", 1, "holds other files"),
        ("remove day.idx other.wav", 1, "other.wav"),
        ("find day.idx jingle.wav --extract day.wav", 1, "day.wav: File exists"),
        ("search day.idx", 2, "search"),
        ("find day.idx", 2, "CLIP"),
        ("find day.idx jingle.wav --jsn", 2, "--jsn"),
        ("find day.idx jingle.wav -k 0", 2, "-k"),
        ("find day.idx jingle.wav noise.wav -k 1000001", 2, "past the limit"),
        ("similar day.idx jingle.wav noise.wav -k 1000001", 2, "past the limit"),
        ("find day.idx jingle.wav --where year", 2, "expected KEY=VALUE"),
        ("find day.idx jingle.wav --reranker x", 2, "dtw-relaxed"),
        ("find day.idx jingle.wav --reranker dtw-whole:width=3", 2, "band"),
        ("find day.idx jingle.wav --reranker dtw-whole:20", 2, "expected KEY=VALUE"),
        ("fit day.idx svr:c=1,c=2", 2, "more than once"),
        ("add new.idx jingle.wav --rate 100", 2, "states its own"),
        ("merge new.idx day.idx gone.idx", 1, "no index at"),
        ("find day.idx jingle.wav --max-distance near", 2, "expected a number"),
        ("find day.idx jingle.wav --json --csv", 2, "choose one"),
        ("find day.idx jingle.wav --report no/r.html", 2, "folder that exists"),
        ("add new.idx jingle.wav --features x", 2, "tavenard"),
        ("add new.idx jingle.wav --meta a=1 --meta a=2", 2, "more than once"),
        ("add day.idx jingle.wav --features raw", 2, "default"),
        ("monitor clips.idx - --extract spans", 2, "needs a file"),
    ],
)
def test_a_mistake_gives_one_line_and_makes_no_index(run, line, status, cause):
    outcome = run(line)
    assert (outcome.status, outcome.out, len(outcome.err.splitlines())) == (status, "", 1)
    assert cause in outcome.errors[0]
    assert not Path("new.idx").exists()


@pytest.mark.parametrize("line", ["add new.idx", "add day.idx", "find day.idx", "monitor clips.idx"])
def test_an_empty_path_is_not_the_working_folder(run, line):
    assert run(line, "") == Outcome(2, "", "error: a path is empty; expected a file or a folder\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(run, command):
    assert run(f"{command} --help").out.startswith(f"Usage: seqindex {command}")


def test_help_loads_nothing_heavy():
    script = "import sys; from seqindex_tools.cli import main; main(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "numba", "faiss", "av", "rich"} & set(loaded.split())


def test_a_terminal_gets_a_progress_bar(studio, tmp_path):
    ours, theirs = pty.openpty()
    command = [*PROGRAM, "add", tmp_path / "new.idx", studio / "jingle.wav"]
    shown = b""
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}), suppress(OSError):
        os.close(theirs)
        while piece := os.read(ours, 4096):
            shown += piece
    os.close(ours)
    assert b"1/1" in shown
    assert b"1 added" in shown
