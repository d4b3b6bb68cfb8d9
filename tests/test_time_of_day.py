"""Times read from the names of files, and files that follow one another."""

import os
import shutil
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from pytest import approx

import seqindex
from seqindex import audio
from seqindex.broadcast import clock as clock_module
from seqindex.broadcast.clock import Clock
from sounds import RATE, cut, join, music, silence

ADVERT, STING = music(1, 10), music(3, 2)
PARIS = {"clock": "%Y-%m-%d_%H%M%S", "timezone": "Europe/Paris"}
DAY = join(music(10, 4), ADVERT, music(11, 11), ADVERT, music(12, 9))
"""The advert airs at 4 s and at 25 s. The second airing spans the seam at 30 s."""


def start_of(path, pattern, timezone="Europe/Paris"):
    return Clock(pattern, timezone).start_of(path).after(0).isoformat()


def at(text):
    return approx(datetime.fromisoformat(text).timestamp(), abs=0.3)


def record(folder, **sounds):
    """Each keyword is a time on the night when Paris puts its clocks forward, such as t015930."""
    folder.mkdir(exist_ok=True)
    for name, samples in sounds.items():
        audio.save(folder / f"2026-03-29_{name[1:]}.wav", samples)
    return folder


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    return record(tmp_path_factory.mktemp("fip"), t015930=cut(DAY, 0, 30), t030000=cut(DAY, 30, 44))


@pytest.fixture(scope="module")
def archive(station, tmp_path_factory):
    with seqindex.create(tmp_path_factory.mktemp("archive")) as index:
        index.add(station, **PARIS)
        yield index


@pytest.mark.parametrize(
    ("path", "pattern", "time"),
    [
        ("a/2026-07-01_0600.mp3", "%Y-%m-%d_%H%M", "2026-07-01T06:00:00+02:00"),
        ("fip 20260101 23.aac", "* %Y%m%d %H", "2026-01-01T23:00:00+01:00"),
        ("radio1-20260101-news.mp3", "*%Y%m%d*", "2026-01-01T00:00:00+01:00"),
        ("log/2026/1/2/fip.03.15.mp3", "%Y/%m/%d/*.%H.%M", "2026-01-02T03:15:00+01:00"),
        ("100%_2 Jan 26 3pm.wav", "100%%_%d %b %y %I%p", "2026-01-02T15:00:00+01:00"),
        ("20261025T0130Z.ts", "%Y%m%dT%H%M%z", "2026-10-25T02:30:00+01:00"),
        ("20261025-0230-CEST.ts", "%Y%m%d-%H%M-%Z", "2026-10-25T02:30:00+02:00"),
        ("20261025-0230-CET.ts", "%Y%m%d-%H%M-%Z", "2026-10-25T02:30:00+01:00"),
    ],
)
def test_a_name_gives_the_start(path, pattern, time):
    assert start_of(path, pattern) == time


def test_a_station_is_known_by_its_path_without_the_time():
    def timeline(path):
        return Clock("*_%Y%m%d%H", "UTC").start_of(path).timeline

    same = ["1/2025/12/31/fip_2025123123.mp3", "1/2026/01/01/fip_2026010100.aac"]
    others = ["2/2026/01/01/fip_2026010100.aac", "1/2026/01/01/fip2_2026010100.aac"]
    assert len({*map(timeline, same)}) == 1
    assert len({*map(timeline, same + others)}) == 3


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("notes", "does not fit"),
        ("2026032902", "does not fit"),
        ("fip202601010000", "does not fit"),
        ("202602300000", "out of range|must be in range"),
        ("202603290230", "there was no 2026-03-29 02:30:00 in Europe/Paris"),
    ],
)
def test_a_name_that_does_not_fit_is_shown(name, cause):
    with pytest.raises(seqindex.InputError, match=f"the name '{name}' .*({cause})"):
        start_of(f"{name}.mp3", "%Y%m%d%H%M")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"clock": "%H%M"}, "whole date"),
        ({"clock": "%Y%m%d%Q"}, "%Q"),
        ({"clock": "%Y%m%d", "timezone": "Paris"}, "IANA"),
        ({"timezone": "UTC"}, "needs clock"),
    ],
)
def test_wrong_options_are_refused(index_of, station, options, cause):
    with pytest.raises(seqindex.UsageError, match=cause):
        index_of().add(station, **options)


@pytest.mark.parametrize(
    ("files", "offsets"),
    [
        ({"0100.mp3": 60, "0200.mp3": 60, "0200_1.mp3": 60, "0300.mp3": 60}, [2, 2, 1, 1]),
        ({"0200.mp3": 60, "0200 (1).mp3": 60}, [2, 1]),
        ({"0200.aac": 60, "0200.mp3": 60, "0300.mp3": 60}, [2, 1, 1]),
        ({"0100.mp3": 60, "0200.mp3": 120, "0300.mp3": 60}, [2, 2, 1]),
        ({"0130.mp3": 45, "0215.mp3": 45, "0200.mp3": 45, "0245.mp3": 45}, [2, 2, 1, 1]),
        ({"0230.mp3": 15, "0245.mp3": 15, "0300.mp3": 15}, [1, 1, 1]),
    ],
    ids=["counter", "brackets", "extension", "appended", "interleaved", "begun-late"],
)
def test_files_of_the_repeated_hour_are_placed(files, offsets, tmp_path, monkeypatch, caplog):
    minutes = {str(tmp_path / f"20261025-{name}"): length for name, length in files.items()}
    for path in minutes:
        Path(path).touch()
    monkeypatch.setattr(clock_module, "_duration", lambda path: 60 * minutes[path])
    clock = Clock("%Y%m%d-%H%M", "Europe/Paris").for_files(sorted(minutes))
    assert [clock.start_of(path).utc_offset // 3600 for path in minutes] == offsets
    assert not caplog.records


def test_a_lone_file_of_the_repeated_hour_goes_by_when_it_was_written(index_of, tmp_path, caplog):
    path, index = tmp_path / "2026-10-25_023000.wav", index_of()
    audio.save(path, STING)
    second = datetime(2026, 10, 25, 1, 30, tzinfo=UTC)
    os.utime(path, (second.timestamp() + 2,) * 2)
    index.add(path, **PARIS)
    assert (index.sources()[0].time, caplog.records) == (second, [])
    path.touch()
    index.add(path, **PARIS)
    assert index.sources()[0].time == second - timedelta(hours=1)
    assert "came twice" in caplog.text


def test_the_offset_changes_within_a_recording(index_of, tmp_path):
    index = index_of()
    index.add(record(tmp_path / "long", t015950=DAY), **PARIS)
    times = sorted(match.time for match in index.find(ADVERT, rate=RATE))
    assert [each.timestamp() for each in times] == [
        at("2026-03-29T01:59:54+01:00"),
        at("2026-03-29T03:00:15+02:00"),
    ]
    assert [each.utcoffset().seconds for each in times] == [3600, 7200]
    assert (times[1] - times[0]).total_seconds() == approx(21, abs=0.3)


def test_a_time_can_be_added_later_and_is_kept(index_of, station, tmp_path):
    folder, index, merged = shutil.copytree(station, tmp_path / "copy"), index_of(), index_of()
    index.add(folder)
    assert [source.time for source in index.sources()] == [None, None]
    audio.save(folder / "notes.wav", STING)
    with pytest.raises(seqindex.AddError, match="the name 'notes' does not fit"):
        index.add(folder, **PARIS)
    (folder / "notes.wav").unlink()
    audio.save(folder / "2026-03-29_030000.wav", join(cut(DAY, 30, 44), music(13, 5)))
    assert index.add(folder).extended
    merged.merge(index.path)
    times = [source.time.isoformat() for source in merged.sources()]
    assert times == ["2026-03-29T01:59:30+01:00", "2026-03-29T03:00:00+02:00"]


def test_find_gives_one_row_across_two_files(archive, station):
    first, second = sorted(archive.find(ADVERT, rate=RATE), key=lambda match: match.start)
    assert (first.time.timestamp(), first.continuation) == (at("2026-03-29T01:59:34+01:00"), ())
    assert second.time.timestamp() == at("2026-03-29T01:59:55+01:00")
    assert (second.start, second.end, second.query_start, second.query_end) == approx(
        (25, 35, 0, 10), abs=0.3
    )
    [rest] = second.continuation
    assert (rest.source, rest.start, rest.end) == (
        str(station / "2026-03-29_030000.wav"),
        0,
        approx(5, abs=0.3),
    )
    assert second.alignment[-1] == approx((10, 35), abs=0.4)
    [only] = archive.find(cut(DAY, 15, 43), rate=RATE, k=1)
    assert (only.start, only.end) == approx((15, 43), abs=0.3)


def test_find_joins_files_that_lie_in_different_indexes(index_of, station):
    parts = [index_of(), index_of()]
    for part, file in zip(parts, sorted(station.iterdir()), strict=True):
        part.add(file, **PARIS)
    with seqindex.open([part.path for part in parts]) as union:
        assert sorted(match.end for match in union.find(ADVERT, rate=RATE)) == approx([14, 35], abs=0.3)


def test_find_keeps_apart_other_stations_and_airings_back_to_back(index_of, tmp_path):
    index = index_of()
    index.add(record(tmp_path / "radio1", t015930=cut(DAY, 0, 30)), **PARIS)
    index.add(record(tmp_path / "radio2", t030000=cut(DAY, 30, 44)), **PARIS)
    index.add(
        record(tmp_path / "radio3", t015955=join(music(20, 3), STING), t030000=join(STING, music(21, 3))),
        **PARIS,
    )
    assert len(index.find(ADVERT, rate=RATE)) == 3
    assert [match.continuation for match in index.find(STING, rate=RATE)] == [(), ()]


@pytest.mark.parametrize(
    ("dates", "starts"),
    [
        ({"since": "2026-03-29", "until": date(2026, 3, 29)}, [4, 25]),
        ({"until": "2026-03-28"}, []),
        ({"since": "2026-03-30"}, []),
        ({"since": "2026-03-29T01:59:40"}, [25]),
        ({"until": "2026-03-29T00:59:40Z"}, [4]),
        ({"since": datetime(2026, 3, 29, 3)}, []),
        ({"since": "2026-03-29 01:59:40", "k": 1}, [25]),
    ],
)
def test_find_takes_a_range_of_dates(archive, dates, starts):
    assert sorted(match.start for match in archive.find(ADVERT, rate=RATE, **dates)) == approx(
        starts, abs=0.3
    )


def test_searches_by_distance_have_times_too(archive):
    [match] = archive.find(
        cut(ADVERT, 0, 4), rate=RATE, reranker="dtw-relaxed", k=1, since="2026-03-29T03:00"
    )
    assert match.time.isoformat().startswith("2026-03-29T03:00")
    assert all(match.time for match in archive.similar(ADVERT, rate=RATE, k=2))


@pytest.mark.parametrize("dates", [{"since": "March"}, {"since": "2026-03-02", "until": "2026-03-01"}])
def test_a_wrong_range_is_refused(archive, dates):
    with pytest.raises(seqindex.UsageError, match="since is"):
        archive.find(ADVERT, rate=RATE, **dates)


@pytest.mark.parametrize("overlap", [0, 4])
def test_monitor_gives_one_row_across_two_files(index_of, tmp_path, overlap):
    folder = record(tmp_path / "fip", t015930=cut(DAY, 0, 30 + overlap), t030000=cut(DAY, 30, 44))
    files = sorted(map(str, folder.iterdir()))
    first, second = index_of(advert=ADVERT).monitor(files[::-1], **PARIS)
    assert (first.stream, first.time.timestamp()) == (files[0], at("2026-03-29T01:59:34+01:00"))
    assert (second.stream, second.time.timestamp()) == (files[0], at("2026-03-29T01:59:55+01:00"))
    assert (second.query_start, second.query_end, second.share) == approx((25, 35, 1), abs=0.3)
    [rest] = second.continuation
    assert (rest.source, rest.start, rest.end) == (files[1], approx(overlap, abs=0.01), approx(5, abs=0.3))


def test_files_without_a_clock_stay_apart(index_of, station):
    assert [airing.time for airing in index_of(advert=ADVERT).monitor(station)] == [None] * 3


def test_gaps_and_dead_air_in_recordings_are_events(index_of, tmp_path):
    folder = record(
        tmp_path / "fip", t100000=join(music(10, 2), silence(6), music(11, 2)), t110000=cut(DAY, 0, 16)
    )
    (folder / "2026-03-29_100100.wav").write_bytes(b"no sound")
    with index_of(advert=ADVERT).follow({"fip": folder}, **PARIS) as watch:
        results = list(watch)
    [airing] = [each for each in results if isinstance(each, seqindex.Airing)]
    assert (airing.query_start, airing.time.timestamp()) == (
        approx(4, abs=0.3),
        at("2026-03-29T11:00:04+02:00"),
    )
    events = [(each.kind, f"{each.time:%H:%M:%S}", each.duration) for each in results if each is not airing]
    assert events == [
        ("dead_air", "10:00:02", None),
        ("dead_air", "10:00:02", approx(6, abs=0.1)),
        ("outage", "10:00:10", None),
        ("outage", "10:00:10", approx(50)),
        ("ended", "10:00:10", None),
        ("failed", "10:01:00", None),
        ("ended", "11:00:16", None),
    ]


def test_the_summary_lists_every_clip(index_of, station):
    index = index_of(sting=STING, advert=ADVERT)
    sting, advert = index.summary(index.monitor(station, **PARIS))
    assert (sting.source, sting.airings, sting.complete, sting.incomplete) == ("sting", (), 0, 0)
    assert [airing.query_start for airing in advert.airings] == approx([4, 25], abs=0.3)
    assert advert.complete + advert.incomplete == 2
