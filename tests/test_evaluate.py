import json
from collections import Counter
from pathlib import Path

import pytest

import seqindex
from seqindex import Match, Occurrence, audio
from seqindex_tools.cli import main
from seqindex_tools.evaluation.classes import Clip, Judge, read_clips, sample_queries
from seqindex_tools.evaluation.scoring import Ranking
from seqindex_tools.evaluation.truth import read_truth
from sounds import join, music
from textures import KINDS, take


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    for kind in KINDS:
        (folder / kind).mkdir()
        for seed in range(4):
            audio.save(folder / kind / f"{kind}{seed // 2}-{seed}.wav", take(kind, seed, 2))
    return folder


@pytest.fixture
def broadcast(tmp_path, monkeypatch):
    """An index of a recording that holds jingle.wav at 5 s and at 15 s."""
    monkeypatch.chdir(tmp_path)
    audio.save("jingle.wav", jingle := music(1, 3))
    audio.save("absent.wav", music(2, 3))
    audio.save("day.wav", join(music(3, 5), jingle, music(4, 7), jingle, music(5, 10)))
    with seqindex.create("index") as index:
        index.add("day.wav")


def evaluate(capsys, *arguments):
    assert main(["evaluate", *map(str, arguments), "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_rerankers_stand_side_by_side(classes, tmp_path, capsys):
    names, plot = ["texture", "histogram:distance=kl,levels=16", "dtw"], tmp_path / "curves.png"
    rows = evaluate(capsys, classes, *(f"--reranker={name}" for name in names), "-k", 4, "--plot", plot)
    assert [row["reranker"] for row in rows] == names
    assert (rows[0]["mean_average_precision"], rows[0]["precision_at_k"]) == (1, 3 / 4)
    assert rows[0]["classes"]["hiss"] == {"recall": 1, "precision": 1}
    assert rows[2]["recall"] is None
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_the_default_reranker_is_that_of_the_features(classes, capsys, monkeypatch):
    monkeypatch.setattr("seqindex.features.base.DEFAULT_RERANKERS", {"similar": "histogram"})
    assert [row["reranker"] for row in evaluate(capsys, classes)] == ["histogram"]


def test_a_large_folder_is_ranked_whole_for_a_sample_of_each_class(classes, capsys):
    [row] = evaluate(capsys, classes, "--queries", len(KINDS), "-k", 4)
    assert (row["queries"], row["precision_at_k"], set(row["classes"])) == (len(KINDS), 3 / 4, set(KINDS))
    clips = [Clip(Path(str(n)), label, "") for n, label in enumerate("a" * 900 + "b" * 99 + "c")]
    assert Counter(clip.label for clip in sample_queries(clips, 100)) == {"a": 90, "b": 10, "c": 1}


def test_the_table_has_the_classes(classes, capsys):
    assert main(["evaluate", str(classes)]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[1][:3] == ["texture", "1.000", "100%"]
    assert ["hiss", "100%", "/", "100%"] in lines


def test_clips_of_one_recording_do_not_count(classes):
    clips = read_clips(classes, recording="(.*)-")
    matches = [Match(str(clips[place].path), 0, 1, 0, 1, 0) for place in (0, 1, 2, 2, 4, 3)]
    assert Judge(clips)(clips[0], matches) == Ranking((True, False, True), 2, "barks")


def test_find_is_measured_against_its_own_kind_of_output(broadcast, capsys):
    main(["find", "index", "jingle.wav", "--json"])
    missed = {"query": "jingle.wav", "source": "day.wav", "start": 22, "end": 25}
    Path("truth").write_text(f'{capsys.readouterr().out}\n{json.dumps(missed)}\n{{"query": "absent.wav"}}')
    [row] = evaluate(capsys, "index", "truth")
    assert (row["queries"], row["recall"], row["precision"]) == (2, pytest.approx(2 / 3), 1)
    [row] = evaluate(capsys, "index", "truth", "--reranker", "dtw-relaxed")
    assert row["first_right"] == 1


def test_the_truth_may_spell_a_path_in_any_way(broadcast):
    Path("linked").symlink_to(".")
    lines = [
        {"query": query, "source": "linked/day.wav", "start": start, "end": start + 3}
        for query, start in (("jingle.wav", 5), ("./jingle.wav", 15))
    ]
    Path("truth").write_text("\r\n".join(map(json.dumps, lines)), encoding="utf-8-sig")
    query, source = str(Path.cwd() / "jingle.wav"), str(Path.cwd() / "linked/day.wav")
    assert read_truth(Path("truth"), {source}) == {
        query: [Occurrence(source, 5, 8), Occurrence(source, 15, 18)]
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "is empty"),
        ("{", "line 1 is not JSON"),
        ('{"query": "gone.wav"}', "line 1: the query 'gone.wav' is no file"),
        ('{"query": "jingle.wav", "file": "day.wav", "start": 5, "end": 8}', "line 1 is not a match"),
        ('{"query": "jingle.wav", "source": "day.wav"}', "line 1 is not a match"),
        ('{"query": "jingle.wav", "source": "day.wav", "start": 2, "end": 1}', "runs from 2 to 1"),
        (
            '{"query": "jingle.wav", "source": "night.wav", "start": 1, "end": 2}',
            "night.wav is not in the index",
        ),
    ],
)
def test_a_bad_truth_file_is_explained(broadcast, capsys, line, message):
    Path("truth").write_text(line)
    assert main(["evaluate", "index", "truth"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("folder", "options", "status", "message"),
    [
        ("hiss", [], 1, "expected a folder for each"),
        ("nowhere", [], 1, "is not a folder"),
        (".", ["--reranker", "hmm:states"], 2, "expected KEY=VALUE"),
        (".", ["--recording", "("], 2, "regular expression"),
        (".", ["--plot", "curves.doc"], 2, ".png"),
    ],
)
def test_wrong_usage_is_explained(classes, capsys, folder, options, status, message):
    assert main(["evaluate", str(classes / folder), *options]) == status
    assert message in capsys.readouterr().err
