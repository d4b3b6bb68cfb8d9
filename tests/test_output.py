import csv
import json
import os

import numpy as np
import pytest

import seqindex
from media import warble
from seqindex import audio
from seqindex.base.text import clock
from seqindex.results import Match, Occurrence
from seqindex_tools.output.files import Folders
from seqindex_tools.output.replacing import Inputs
from seqindex_tools.output.results import match_row
from seqindex_tools.output.rows import csv_line, json_line, table_lines


def finding(source, start, end, query="clips/jingle.wav"):
    return match_row(query, Match(str(source), start, end, 0, end - start, 0.1))


def write_labels(folder, rows, recordings=()):
    assert not list(Folders(rows, recordings, Inputs()).write_labels(folder))


@pytest.mark.parametrize(
    ("seconds", "shown"), [(0, "0:00:00.00"), (59.999, "0:01:00.00"), (90_123.45, "25:02:03.45")]
)
def test_clock(seconds, shown):
    assert clock(seconds) == shown


def test_a_table_is_aligned_and_holds_no_terminal_commands():
    assert table_lines(["a", "b"], [[1234, "[red]\x1b[0m"]]) == ["a     b", r"1234  [red]\x1b[0m"]


def test_json_keeps_any_name_and_is_always_valid():
    name = os.fsdecode(b"caf\xe9\n\x1b.wav")
    line = json_line(
        {"source": name, "start": 0.1 + 0.2, "end": np.float32(2), "distance": np.inf, "n": np.int64(3)}
    )
    assert line.isascii() and line.isprintable()
    assert json.loads(line) == {"source": name, "start": 0.3, "end": 2, "distance": None, "n": 3}


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-n.wav", "@SUM(A1)", "  =1", "\t=1", "\r=1", "\uff1d1"])
def test_no_csv_cell_is_a_formula(cell):
    [[read]] = csv.reader([csv_line([cell])])
    assert read[0] in "'\\"


def test_csv_quotes_text_and_leaves_numbers():
    assert csv_line(['a,"b"', -1.5, None, {"k": "é"}]) == '"a,""b""",-1.5,"","{""k"": ""é""}"'


def test_labels_are_one_file_for_each_recording(tmp_path):
    write_labels(
        tmp_path,
        [
            finding("/a/day.mp3", 9, 10),
            finding("/a/day.mp3", 1, 2.5, "x\ty.wav"),
            finding("/b/Day.wav", 3, 4),
        ],
    )
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {
        "day.labels.txt": "1.000000\t2.500000\tx\\ty.wav\n9.000000\t10.000000\tjingle.wav\n",
        "Day~2.labels.txt": "3.000000\t4.000000\tjingle.wav\n",
    }


def test_a_recording_keeps_its_file_name_whichever_others_have_a_match(tmp_path):
    recordings = ["/a/day.mp3", "/b/day.mp3"]
    for name in reversed(recordings):
        write_labels(tmp_path, [finding(name, 1, 2, query=f"{name[1]}.wav")], recordings)
    assert (tmp_path / "day.labels.txt").read_text().endswith("a.wav\n")
    assert (tmp_path / "day~2.labels.txt").read_text().endswith("b.wav\n")


def test_any_source_name_gives_a_file_of_its_own_inside_the_folder(tmp_path):
    names = ["..", "../../up", "", "-rf", "a:b", "a?b", "a_b~2", "é" * 400, os.fsdecode(b"\xe9"), "a\0b"]
    write_labels(tmp_path, [finding(name, 0, 1) for name in names])
    assert len(list(tmp_path.iterdir())) == len(names)


def test_extract_saves_what_it_can_and_names_what_it_cannot(tmp_path):
    source, folder = tmp_path / "day.flac", tmp_path / "out"
    folder.mkdir()
    audio.save(source, warble(8))
    findings = [
        finding(source, 6, 7.5),
        finding(source, 1, 2),
        finding(source, 20, 21),
        finding(tmp_path / "gone.wav", 0, 1),
    ]
    audio.save(tmp_path / "gone.wav", warble(2))
    with seqindex.create(tmp_path / "a.idx") as index:
        index.add([source, tmp_path / "gone.wav"])
        (tmp_path / "gone.wav").unlink()
        cut_short, gone = map(str, Folders(findings, [], Inputs()).extract(folder, index, {}))
    assert "now ends before 20.00 s" in cut_short
    assert "gone.wav: the file has moved" in gone
    assert sorted(file.name for file in folder.iterdir()) == [
        "day_00001.00-00002.00.wav",
        "day_00006.00-00007.50.wav",
    ]
    np.testing.assert_allclose(
        audio.load(folder / "day_00006.00-00007.50.wav"), warble(1.5, start=6), atol=1e-3
    )


def test_a_match_that_runs_into_the_next_file_is_extracted_whole_and_labelled_in_both(tmp_path):
    first, second, folder = str(tmp_path / "0600.wav"), str(tmp_path / "0700.wav"), tmp_path / "out"
    folder.mkdir()
    audio.save(first, warble(4))
    audio.save(second, warble(4, start=4))
    match = Match(first, 3, 6, 0, 3, 0.1, continuation=(Occurrence(second, 0, 2),))
    folders = Folders([match_row("ad.wav", match)], [first, second], Inputs())
    with seqindex.create(tmp_path / "a.idx") as index:
        index.add([first, second])
        assert not [*folders.extract(folder, index, {}), *folders.write_labels(folder)]
    np.testing.assert_allclose(
        audio.load(folder / "0600_00003.00-00006.00.wav"), warble(3, start=3), atol=1e-3
    )
    assert (folder / "0700.labels.txt").read_text() == "0.000000\t2.000000\tad.wav\n"
