import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import seqindex
from seqindex import AddError, InputError
from seqindex.base.tables import ALL_COLUMNS, TableOptions, read_table
from seqindex_tools.cli import main

CLEAN = """time,heat,flow
2024-03-11 06:00:00,20.5,1.25
2024-03-12 06:00:00,-2.5,1.5
2024-03-13 06:00:00,19.75,3.75
"""
FRAMES = [[20.5, 1.25], [-2.5, 1.5], [19.75, 3.75]]


def read(folder, text, options=ALL_COLUMNS):
    (path := folder / "log [1].csv").write_text(text)
    return read_table(path, "log", options)


def dates(pattern):
    text = CLEAN
    for day in 11, 12, 13:
        text = text.replace(f"2024-03-{day} 06:00:00", datetime(2024, 3, day, 6).strftime(pattern))
    return text


@pytest.fixture
def log():
    """Readings a minute apart, with 26 days missing after the first 300."""
    times = pd.date_range("2024-01-01", periods=600, freq="min")
    times = times[:300].append(times[300:] + pd.Timedelta(days=26))
    return pd.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), times, ["heat", "flow"])


@pytest.fixture
def index(tmp_path):
    with seqindex.create(tmp_path / "raw.idx", features="raw") as index:
        yield index


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        "Boiler report,,\n,,\n" + CLEAN + ",,\n\n",
        "Boiler report\n\n" + CLEAN,
        "# Exported: 2024-04-01\n# By: boiler\n" + CLEAN,
        CLEAN.replace("flow\n", "flow\n,C,l/s\n"),
        "".join(
            f"{at - 1 if at else ''},{row},{'ok' if at else 'note'}\n"
            for at, row in enumerate(CLEAN.splitlines())
        ),
        "\n".join(CLEAN.splitlines()[at] for at in (0, 3, 2, 1)),
        CLEAN + "2024-03-14 06:00:00,NA,1\n",
        CLEAN.replace("time,", "date,time,").replace(" ", ","),
        dates("%m/%d/%Y %I:%M %p"),
        dates("%d.%m.%Y %H:%M"),
        dates("%d %b %Y %H:%M:%S"),
    ],
    ids=lambda text: text[:40],
)
def test_tables_as_people_save_them_read_alike(tmp_path, text):
    frames, columns, times = read(tmp_path, text)
    assert (frames.tolist(), columns) == (FRAMES, ["heat", "flow"])
    assert [times.date(each) for each in times.times] == [datetime(2024, 3, day, 6) for day in (11, 12, 13)]


@pytest.mark.parametrize(
    "text", ["20.5,1.25\n-2.5,1.5\n19.75,3.75", ",0,1\n0,20.5,1.25\n1,-2.5,1.5\n2,19.75,3.75"]
)
def test_columns_need_no_names(tmp_path, text):
    frames, columns, times = read(tmp_path, text)
    assert (frames.tolist(), columns, times) == (FRAMES, None, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("-2.5", "broken"), "'broken' in the column 'heat'"),
        ('flow\n"1,040"\n"1,250"\n', "'1,040' in the column 'flow'"),
        (CLEAN.replace("03-12", "03-11"), "2024-03-11T06:00:00.* twice"),
        (CLEAN.replace("2024-03-12 06:00:00", ""), "no time in row 2"),
        ("heat,flow\n1,2\n3,\n5,6\n", "no value in row 2 of the column 'flow'"),
        ("day,heat\n01/02/2024,1\n02/02/2024,2\n", "the day or the month may come first"),
        ("a,b\n1,2\n3,4\n6,7,1\n8,9,1\n8,9,2\n", "different numbers of cells"),
        ("a,b\n1,2\n3,4\n5", "different numbers of cells"),
        ("a,A\n1,2\n", "two columns of one name"),
        ("time,heat\n", "no column of numbers"),
        ("", "no column of numbers"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_one_column_with_decimal_commas_stays_one(tmp_path):
    assert read(tmp_path, "heat\n1,5\n3,25\n").frames.tolist() == [[1.5], [3.25]]


def test_options_settle_the_dates_and_choose_the_columns(tmp_path):
    options = TableOptions(columns=["Heat"], date_format="%d/%m/%Y")
    frames, _, times = read(tmp_path, "day,id,heat\n01/02/2024,1a,5\n02/02/2024,2b,6\n", options)
    assert (frames.tolist(), times.date(times.times[1])) == ([[5], [6]], datetime(2024, 2, 2))


@pytest.mark.parametrize("kind", ["frame", "csv", "parquet"])
@pytest.mark.parametrize("reranker", ["dtw", "dtw-whole"])
def test_a_match_has_its_own_time_and_never_crosses_a_gap(index, log, tmp_path, kind, reranker):
    def given(frame, name):
        if kind == "frame":
            return frame
        getattr(frame, f"to_{kind}")(path := tmp_path / f"{name}.{kind}")
        return path

    index.add_array("log", log) if kind == "frame" else index.add(given(log, "log"))
    [best] = index.find(given(log[400:430][["flow", "heat"]], "query"), k=1, reranker=reranker)
    assert best.distance == pytest.approx(0, abs=1e-6)
    assert (best.time, best.start, best.end - best.start) == (log.index[400], 26 * 86_400 + 400 * 60, 1800)
    assert best.alignment[-1].tolist() == pytest.approx([29 * 60, best.end - 60])
    across = index.find(log[285:315].to_numpy(), k=50, reranker=reranker)
    assert len(across) > 10 and max(match.end - match.start for match in across) < 3600


def test_the_command_line_adds_and_finds_tables(log, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    log.assign(spare=1).to_csv("log.csv", date_format="%d/%m/%Y %H:%M")
    (log[400:430] * 3 + 7).to_csv("query.csv", sep=";", decimal=",")
    assert (
        main(["add", "i", "log.csv", "--column=flow", "--column=heat", "--date-format=%d/%m/%Y %H:%M"]) == 0
    )
    search = ["find", "i", "query.csv", "-k", "2", "--overlap", "0.5", "--reranker", "dtw:normalize=true"]
    assert main(search) == main([*search, "--json"]) == 0
    _, _, best, _, best_json, _ = capsys.readouterr().out.splitlines()
    assert best.strip().startswith("2024-01-27 06:40:00")
    assert json.loads(best_json)["time"].startswith("2024-01-27T06:40:00")


def test_since_and_until_go_by_the_dates_of_a_table(index, log):
    index.add_arrays({"log": log, "earlier": log.shift(-30, "D")})
    found = index.find(log[10:40], k=3, since="2024-01-27T06:00+09:00", until="2024-01-27")
    assert [(match.source, match.time >= datetime(2024, 1, 27, 6)) for match in found] == [("log", True)] * 3


def test_weekends_are_no_gaps_and_offsets_become_utc(index):
    days = pd.bdate_range("2024-03-01", periods=60, tz="America/New_York")
    prices = pd.Series(np.random.default_rng(0).normal(size=60), days)
    index.add_array("prices", prices)
    [best] = index.find(prices[20:40], k=1)
    assert (best.distance, best.time) == (0, datetime(2024, 3, 29, 4, tzinfo=UTC))


def test_a_numeric_time_column_gives_the_times(index):
    frame = pd.DataFrame({"t": 5 + np.arange(100) / 50, "x": np.random.default_rng(0).normal(size=100)})
    index.add_array("trial", frame)
    [best] = index.find(frame.to_csv(index=False).encode(), k=1)
    assert (best.start, best.end, best.query_end, best.time) == (5, pytest.approx(7), 2, None)


def test_columns_match_by_name_when_adding_querying_and_merging(index, log, tmp_path):
    index.add_arrays({"first": log[:50], "second": log[50:100][["flow", "heat"]].rename(columns=str.upper)})
    [best] = index.find(log[60:80].assign(other=1), k=1)
    assert (best.source, best.distance) == ("second", 0)
    with pytest.raises(InputError, match="no numbers in a column 'flow', only in: heat, level"):
        index.find(log.rename(columns={"flow": "level"}))
    with pytest.raises(AddError, match="has the columns heat, flow, other"):
        index.add_array("wider", log.assign(other=1))
    with seqindex.create(tmp_path / "other.idx", features="raw") as other:
        other.add_array("swapped", log[["flow", "heat"]])
        with pytest.raises(AddError, match="other columns"):
            index.merge(other.path)


def test_rerank_matches_columns_by_name(log):
    candidates = {"swapped": log[["flow", "heat"]].reset_index(), "other": -log}
    [best] = seqindex.rerank(log[20:50], candidates, k=1)
    assert (best.source, best.start, best.distance) == ("swapped", 20, 0)
    assert seqindex.rerank_many([log[20:50], log[20:50][["flow", "heat"]]], candidates, k=1) == [[best]] * 2


def test_a_log_that_has_grown_keeps_its_times(index, log):
    index.add_array("log", log[:280])
    assert index.add_array("log", log).extended == ("log",)
    assert index.find(log[500:520], k=1)[0].time == log.index[500]
