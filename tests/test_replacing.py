"""No output destroys a file, and none holds sound other than what was indexed."""

import errno
import os
import stat
import wave
from pathlib import Path

import pytest

from seqindex import DamagedIndexError, UsageError, audio
from seqindex_tools.cli import main
from seqindex_tools.output.replacing import FileKind
from sounds import cut, music

NOTE = FileKind("a note", b"note:")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command beside an index of today.wav and a clip from it. Returns the status and the errors."""
    monkeypatch.chdir(tmp_path)
    audio.save("today.wav", music(1, 20))
    audio.save("clip.wav", cut(music(1, 20), 5, 9))

    def run(line):
        return main(line.split()), capsys.readouterr().err

    run("add a.idx today.wav")
    return run


def contents():
    return {
        file: file.read_bytes() for file in Path().rglob("*") if file.is_file() and "a.idx" not in file.parts
    }


@pytest.mark.parametrize("target", ["clip.wav", "today.wav", "index.html", "link.html", "a.idx/data.mdb"])
def test_a_report_replaces_no_other_file(run, target):
    Path("index.html").write_text("<!doctype html><title>My site</title>")
    Path("link.html").symlink_to("today.wav")
    before = contents()
    status, errors = run(f"find a.idx --report {target} clip.wav")
    assert (status, contents()) == (2, before)
    assert f"{target} exists and is not a report" in errors


def test_every_output_replaces_its_own_kind(run):
    Path("r.html").touch()
    for _ in range(2):
        assert run("find a.idx clip.wav --report r.html --audacity out --extract out")[0] == 0
    assert sorted(file.suffix for file in Path("out").iterdir()) == [".txt", ".wav"]


def test_labels_and_extracts_keep_other_files_of_their_names(run):
    run("find a.idx clip.wav --audacity out --extract out")
    Path("out/today.labels.txt").write_text("Things to label\n")
    with wave.open(str(next(Path("out").glob("*.wav"))), "w") as mine:
        mine.setparams((1, 2, 16_000, 0, "NONE", ""))
        mine.writeframes(bytes(1000))
    before = contents()
    status, errors = run("find a.idx clip.wav --audacity out --extract out --report r.html")
    assert (status, errors.count("so it is kept")) == (1, 2)
    assert contents().items() > before.items()


@pytest.mark.parametrize("use", ["find a.idx clip.wav {}", "add a.idx {}"])
def test_an_extract_that_has_become_an_input_is_kept(run, use):
    run("find a.idx clip.wav --extract out")
    [extract] = Path("out").iterdir()
    os.link(extract, "linked.wav")
    if use.startswith("add"):
        run(use.format("linked.wav"))
        use = "find a.idx clip.wav"
    status, errors = run(f"{use.format('linked.wav')} --extract out")
    assert status == 1
    assert f"{extract} is one of the inputs" in errors
    assert extract.samefile("linked.wav")


def test_a_plot_replaces_only_a_plot(tmp_path):
    pytest.importorskip("matplotlib")
    from seqindex_tools.evaluation.curves import Curves

    for suffix in ("png", "SVG", "pdf"):
        for _ in range(2):
            Curves(tmp_path / f"curves.{suffix}").save({})
    (tmp_path / "photo.png").write_bytes(b"\x89PNG\r\n")
    with pytest.raises(UsageError, match="is not a plot"):
        Curves(tmp_path / "photo.png")


def test_a_write_that_fails_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    NOTE.write(tmp_path / "a", b"note: old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space") as raised:
        NOTE.write(tmp_path / "a", b"note: new")
    assert raised.value.filename == str(tmp_path / "a")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"note: old"]


def test_links_and_permissions_outlast_a_write_and_a_pipe_is_never_replaced(tmp_path):
    NOTE.write(tmp_path / "a", b"note: old")
    (tmp_path / "a").chmod(0o600)
    (tmp_path / "link").symlink_to("a")
    NOTE.write(tmp_path / "link", b"note: new")
    assert (tmp_path / "a").read_bytes() == b"note: new"
    assert stat.S_IMODE((tmp_path / "a").stat().st_mode) == 0o600
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UsageError, match="is not a note"):
        NOTE.write(tmp_path / "pipe", b"note:")


@pytest.mark.parametrize("command", ["find", "similar", "monitor"])
def test_a_search_that_failed_keeps_the_last_report_or_else_names_the_failure(run, command):
    run(f"{command} a.idx clip.wav --report good.html")
    good = Path("good.html").read_text()
    status, errors = run(f"{command} a.idx gone.wav --report good.html")
    assert (status, Path("good.html").read_text()) == (1, good)
    assert "good.html is left as it was" in errors
    for line in ("gone.wav --report first.html", "clip.wav gone.wav --report good.html"):
        assert run(f"{command} a.idx {line}")[0] == 1
        assert "gone.wav: No such file" in Path(line.split()[-1]).read_text()


def test_a_monitor_that_breaks_before_any_answer_keeps_the_last_report(run, monkeypatch):
    def break_down(*_):
        raise DamagedIndexError("damaged")

    run("monitor a.idx clip.wav --report good.html")
    good = Path("good.html").read_text()
    monkeypatch.setattr("seqindex_tools.cli.monitoring._Log.show", break_down)
    assert run("monitor a.idx clip.wav --report good.html")[0] == 1
    assert Path("good.html").read_text() == good


def test_a_feed_is_not_taken_for_a_file_of_its_name(run):
    assert run("monitor a.idx today.wav=clip.wav --report r.html")[0] == 2


def test_a_part_of_an_input_that_could_not_be_read_is_named_on_the_page(run):
    audio.save("stream.mp3", music(1, 20))
    data = Path("stream.mp3").read_bytes()
    Path("stream.mp3").write_bytes(data[:30_000] + bytes(6000) + data[36_000:])
    status, errors = run("monitor a.idx stream.mp3 --report r.html")
    assert status == 1
    assert errors.splitlines()[-1].removeprefix("error: ") in Path("r.html").read_text()


def test_a_file_that_has_changed_gives_no_sound(run):
    audio.save("today.wav", music(2, 30))
    status, errors = run("find a.idx clip.wav --extract out --report r.html")
    assert (status, list(Path("out").iterdir())) == (1, [])
    assert errors.count("today.wav: the file has changed since it was indexed") == 2
    assert Path("today.wav").absolute().as_uri() not in Path("r.html").read_text()
