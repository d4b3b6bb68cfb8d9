"""Live feeds: pipes, Icecast and HLS, several at once, and what goes wrong with them."""

import os
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import repeat

import numpy as np
import pytest
from pytest import approx

import seqindex
from radio import broadcast, endless, icecast, icecast_source, reserved_port, web_server
from seqindex import Airing, audio
from seqindex.broadcast import feed, wall_clock, web
from seqindex.broadcast.wall_clock import WallClock
from sounds import RATE, cut, join, music, silence

ADVERT, STING = music(1, 10), music(3, 2)
SHOW = join(music(10, 3), STING, music(11, 3), ADVERT, music(12, 6))
"""The sting airs at 3 s, and the advert from 8 s to 18 s."""
AIRED = [
    ("sting", approx(3, abs=0.4), approx(5, abs=0.4)),
    ("advert", approx(8, abs=0.4), approx(18, abs=0.4)),
]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    with seqindex.create(tmp_path_factory.mktemp("clips")) as index:
        index.add_array("advert", ADVERT, rate=RATE)
        index.add_array("sting", STING, rate=RATE)
        yield index


@pytest.fixture(scope="module")
def mp3():
    return broadcast(SHOW, b="32k")


@pytest.fixture
def server():
    with web_server() as server:
        yield server


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(feed, "RETRY_SECONDS", [0.02])
    monkeypatch.setattr(feed, "OUTAGE_SECONDS", 100)
    monkeypatch.setattr(feed, "BRIDGE_SECONDS", 100)
    monkeypatch.setattr(feed, "_STOP_SECONDS", 0.4)
    monkeypatch.setattr(wall_clock, "_SETTLED_SECONDS", 0.1)


@contextmanager
def guarded(watch):
    """Stop the watch if a test waits for what never comes, so that it fails rather than hangs."""
    timer = threading.Timer(120, watch.stop)
    timer.start()
    try:
        with watch:
            yield watch
    finally:
        timer.cancel()


def until(watch, is_last):
    """Return every result, having stopped the watch at the first for which `is_last` holds."""
    results = []
    with guarded(watch):
        for result in watch:
            results.append(result)
            if is_last(result):
                watch.stop()
    return results


def to_the_end(watch):
    return until(watch, lambda _: False)


def is_advert(result):
    return isinstance(result, Airing) and result.source == "advert"


def rows(results, stream=None):
    found = (each for each in results if isinstance(each, Airing) and stream in (None, each.stream))
    return [(each.source, each.query_start, each.query_end) for each in found]


def events(results, kind):
    return [each for each in results if getattr(each, "kind", None) == kind]


def playlist(names, first=0, end=""):
    lines = "".join(f"{name}\n" if name[0] == "#" else f"#EXTINF:6,\n{name}\n" for name in names)
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:{first}\n{lines}{end}"


class FakeTime:
    """A feed whose sound at position 0 was broadcast at the Unix time 1,000."""

    def __init__(self, monkeypatch):
        self.now, self.clock = 1000.0, WallClock(UTC)
        monkeypatch.setattr(wall_clock, "time", lambda: self.now)
        monkeypatch.setattr(wall_clock, "monotonic", lambda: self.now)

    def hear(self, seconds, *, pace=1.0, block=0.2):
        for _ in range(round(seconds / block)):
            self.now += block * pace
            self.clock.note(block)

    def at(self, seconds):
        return (moment := self.clock.at(seconds)) and moment.timestamp()


def test_the_wall_clock_sees_through_a_burst_a_delay_and_lost_sound(monkeypatch):
    feed = FakeTime(monkeypatch)
    feed.now += 16
    feed.hear(16, pace=0)
    feed.hear(14)
    feed.now += 8
    feed.hear(8, pace=0)
    feed.hear(12)
    feed.now += 600
    feed.hear(10)
    assert [feed.at(each) for each in (2, 20, 33, 49, 51)] == approx([1002, 1020, 1033, 1049, 1651], abs=0.05)


@pytest.mark.parametrize("pace", [1.0002, 0.9998])
def test_the_wall_clock_follows_a_drifting_sound_card_for_a_week(monkeypatch, pace):
    feed, week = FakeTime(monkeypatch), 7 * 86_400
    feed.hear(week, pace=pace, block=20)
    assert feed.at(week - 30) == approx(1000 + (week - 30) * pace, abs=0.05)
    assert len(feed.clock._steps) < 1000


def test_a_recording_in_a_pipe_has_no_time_but_a_feed_that_jumped_recovers(monkeypatch):
    feed = FakeTime(monkeypatch)
    feed.hear(600, pace=0.01)
    assert feed.at(590) is None
    feed.hear(30)
    assert feed.at(625) == approx(feed.now - 5, abs=0.05)


def test_monitor_dates_a_feed_but_not_a_recording(clips, mp3):
    before = datetime.now(UTC).timestamp()
    sting, _ = clips.monitor(iter(np.array_split(SHOW, 100)), rate=RATE, timezone="Asia/Kolkata")
    assert before - 24 < sting.time.timestamp() < datetime.now(UTC).timestamp()
    assert sting.time.isoformat().endswith("+05:30")
    assert [airing.time for airing in [*clips.monitor(SHOW, rate=RATE), *clips.monitor(mp3)]] == [None] * 4


def test_ctrl_c_comes_after_the_airing_that_had_ended(clips):
    def interrupted():
        yield cut(SHOW, 0, 5.5)
        raise KeyboardInterrupt

    airings = clips.monitor(interrupted(), rate=RATE)
    assert next(airings).source == "sting"
    with pytest.raises(KeyboardInterrupt):
        next(airings)


def test_bad_feeds_hold_up_no_other(clips, server, mp3, tmp_path):
    def broken():
        yield music(20, 1)
        raise RuntimeError("the tuner is gone")

    os.mkfifo(unwritten := tmp_path / "unwritten")
    server.routes = {
        "/good": endless(mp3),
        "/stalled": endless(b"", then_stalls=True),
        "/page": "<html>" * 99,
    }
    feeds = {name: f"{server.url}/{name}" for name in ("stalled", "missing", "page", "good")}
    results = until(clips.follow({"pipe": unwritten, "broken": broken(), **feeds}, rate=RATE), is_advert)
    assert rows(results, "good")[:2] == AIRED
    assert {each.stream: each.cause for each in events(results, "failed")} == {
        "broken": "the tuner is gone",
        "page": "not audio in a known format, or damaged",
    }
    assert ("missing", "the server answered 404 Not Found") in [
        (e.stream, e.cause) for e in events(results, "outage")
    ]
    assert {each.stream for each in events(results, "ended")} == {"pipe", "stalled", "missing", "good"}


def test_an_airing_is_one_row_across_a_reconnection_that_repeats_its_burst(clips, server, mp3):
    first, second = mp3[: len(mp3) // 2], mp3[len(mp3) // 24 :]
    server.routes["/live"] = [endless(first), 503, endless(second), 404]
    results = until(clips.follow({"fip": f"{server.url}/live"}), is_advert)
    assert rows(results) == AIRED
    began, ended, *_ = events(results, "outage")
    assert (began.duration, began.cause) == (None, "the server closed the connection")
    assert (ended.position, ended.time, ended.duration > 0) == (approx(12, abs=0.3), began.time, True)


def test_a_stop_hangs_up_on_a_server_that_has_stalled(clips, server, mp3, monkeypatch):
    hung_up = threading.Event()

    def stalling(handler):
        handler.answer(200, mp3)
        handler.rfile.read()
        hung_up.set()

    monkeypatch.setattr(web, "_TIMEOUT_SECONDS", 1000)
    server.routes["/live"] = stalling
    assert rows(until(clips.follow({"fip": f"{server.url}/live"}), is_advert)) == AIRED
    assert hung_up.wait(60)


def test_a_stream_that_stops_making_sense_is_opened_again(clips, server, mp3, monkeypatch):
    def babbling(handler):
        handler.answer(200, mp3[: len(mp3) // 12])
        while not server.closing.wait(0.01):
            handler.wfile.write(bytes(100))

    monkeypatch.setattr(web, "_MAX_SOUNDLESS_SECONDS", 0.2)
    server.routes["/live"] = [babbling, 404]
    results = until(clips.follow({"fip": f"{server.url}/live"}), lambda _: True)
    assert results[0].cause == "the server sends no sound that can be decoded"


def test_a_long_outage_gives_up_the_airing_that_had_ended(clips, monkeypatch):
    monkeypatch.setattr(feed, "OUTAGE_SECONDS", 0)
    monkeypatch.setattr(feed, "BRIDGE_SECONDS", 0.1)
    reported = threading.Event()

    def stalling():
        yield cut(SHOW, 0, 5.5)
        reported.wait(120)
        yield cut(SHOW, 5.5, 24)

    results = until(
        clips.follow({"fip": stalling()}, rate=RATE), lambda each: rows([each]) and reported.set()
    )
    assert rows(results) == AIRED
    assert events(results, "outage")[-1].position == approx(5.5)


def test_dead_air_is_told_when_it_begins_and_when_it_ends(clips):
    sound = join(music(10, 2), silence(2), music(11, 1), silence(4) + 0.01, music(12, 1))
    results = to_the_end(clips.follow({"fip": iter([sound])}, rate=RATE, dead_air=3))
    assert [(each.position, each.duration) for each in events(results, "dead_air")] == [
        (approx(5, abs=0.2), None),
        (approx(5, abs=0.2), approx(4, abs=0.2)),
    ]


def test_a_pipe_ends_with_its_writer_unless_it_is_reopened(clips, mp3, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")

    def write(_=None):
        threading.Thread(target=pipe.write_bytes, args=[mp3], daemon=True).start()

    write()
    assert rows(to_the_end(clips.follow({"studio": pipe}))) == AIRED
    write()
    outages = []

    def is_second_outage(result):
        if events([result], "outage") and result.duration is None and "closed" in result.cause:
            outages.append(result)
            return len(outages) > 1 or write()
        return False

    results = until(clips.follow({"studio": pipe}, reopen=True), is_second_outage)
    assert [name for name, _, _ in rows(results)] == ["sting", "advert"] * 2


@pytest.mark.parametrize(("format", "suffix"), [("mpegts", "ts"), ("adts", "aac")])
def test_a_live_playlist_is_followed_through_a_failure(clips, server, format, suffix):
    whole, names = broadcast(SHOW, format, "aac"), [f"{number}.{suffix}" for number in range(4)]
    size = -(-len(whole) // 4 // 188) * 188 + 188
    server.routes = {f"/hls/low/{name}": whole[n * size : (n + 1) * size] for n, name in enumerate(names)}
    server.routes |= {
        "/fip.m3u": f"{server.url}/moved\r\n",
        "/moved": lambda handler: handler.answer(302, headers={"Location": "/hls/master.m3u8"}),
        "/hls/master.m3u8": '\ufeff#EXTM3U\r\n#EXT-X-STREAM-INF:CODECS="a,b"\r\nlow/live.m3u8\r\n',
        "/hls/low/live.m3u8": [
            playlist(names[:2]),
            500,
            playlist(names[1:3], 1),
            playlist(names[2:], 2, "#EXT-X-ENDLIST"),
        ],
    }
    results = to_the_end(clips.follow({"fip": f"{server.url}/fip.m3u"}))
    assert rows(results) == AIRED
    assert all(each.time for each in results)
    assert [path for path, _ in server.requests if path.endswith(suffix)] == [
        f"/hls/low/{name}" for name in names
    ]
    assert [each.cause for each in events(results, "outage")] == [
        "the server answered 500 Internal Server Error"
    ] * 2


def test_a_finished_playlist_of_byte_ranges_and_two_encodings_is_a_recording(clips, server):
    flags = {"movflags": "empty_moov+default_base_moof+skip_trailer", "frag_duration": "2000000"}
    mp4 = broadcast(cut(SHOW, 0, 7), "mp4", "aac", muxer=flags)
    header = mp4.index(b"moof") - 4
    server.routes = {"/a.mp4": mp4, "/b.mp4": broadcast(cut(SHOW, 7, 24), "mp4", "flac", muxer=flags)}
    later = server.routes["/b.mp4"].index(b"moof") - 4
    server.routes["/master"] = (
        '#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,DEFAULT=YES,URI="sound"\n#EXT-X-STREAM-INF:\nvideo'
    )
    server.routes["/sound"] = playlist(
        [
            *(f'#EXT-X-MAP:URI="a.mp4",BYTERANGE="{header}@0"', f"#EXT-X-BYTERANGE:999@{header}", "a.mp4"),
            *(f"#EXT-X-BYTERANGE:{len(mp4) - header - 999}", "a.mp4", "#EXT-X-DISCONTINUITY"),
            *(f'#EXT-X-MAP:URI="b.mp4",BYTERANGE="{later}@0"', f"#EXT-X-BYTERANGE:9999999@{later}", "b.mp4"),
        ],
        end="#EXT-X-ENDLIST",
    )
    results = to_the_end(clips.follow({"podcast": f"{server.url}/master"}))
    assert rows(results) == AIRED
    assert [each.time for each in results if isinstance(each, Airing)] == [None, None]


def test_a_remote_playlist_does_not_lead_to_a_local_file(clips, server, tmp_path):
    audio.save(local := tmp_path / "local.wav", SHOW)
    server.routes = {
        "/segment": playlist([local.as_uri()]),
        "/header": playlist([f'#EXT-X-MAP:URI="{local.as_uri()}"', "0.mp4"]),
        "/variant": f"#EXTM3U\n#EXT-X-STREAM-INF:\n{local.as_uri()}\n",
        "/pls": f"[playlist]\nFile1={local.as_uri()}\n",
        "/path": playlist([str(local)], end="#EXT-X-ENDLIST"),
        "/concat": f"ffconcat version 1.0\nfile '{local}'\n",
        "/encrypted": playlist([f'#EXT-X-KEY:METHOD=AES-128,URI="{local.as_uri()}"', "0.ts"]),
        "/loop": "#EXTM3U\nloop\n",
        "/redirect": lambda handler: handler.answer(302, headers={"Location": local.as_uri()}),
    }
    refused = {}

    def is_last(result):
        refused.setdefault(result.stream, result.cause)
        return len(refused) == len(server.routes)

    results = until(clips.follow({path[1:]: server.url + path for path in server.routes}), is_last)
    assert rows(results) == []
    assert all("must begin with http" in refused[name] for name in ("segment", "header", "variant", "pls"))
    assert ("404" in refused["path"], "302" in refused["redirect"]) == (True, True)
    assert ("encrypted" in refused["encrypted"], "leads through" in refused["loop"]) == (True, True)


def test_only_follow_opens_an_address(clips, index_of, server, mp3, tmp_path):
    server.routes["/live"] = mp3
    (local := tmp_path / "list.m3u8").write_text(playlist([f"{server.url}/live"], end="#EXT-X-ENDLIST"))
    for name in (f"{server.url}/live", local):
        for operation in (index_of().add, clips.find, lambda name: list(clips.monitor(name))):
            with pytest.raises(seqindex.InputError):
                operation(name)
    assert len(events(to_the_end(clips.follow({"list": local})), "failed")) == 1
    assert server.requests == []


def test_a_password_goes_only_to_the_feeds_own_server(clips, server, mp3):
    def protected(body):
        def answer(handler):
            if handler.headers["Authorization"] == "Basic bWU6cEBzcw==":
                return handler.answer(200, body, {"Content-Length": len(body)})
            return handler.answer(401, headers={"WWW-Authenticate": 'Basic realm="Icecast"'})

        return answer

    with web_server() as other:
        other.routes["/0.mp3"] = protected(mp3)
        elsewhere = playlist([f"{other.url}/0.mp3"], end="#EXT-X-ENDLIST").encode()
        server.routes = {"/own": protected(mp3), "/other": protected(elsewhere)}
        url = server.url.replace("//", "//me:p%40ss@")
        results = to_the_end(clips.follow({"own": f"{url}/own", "other": f"{url}/other"}))
    assert rows(results) == rows(results, "own") == AIRED
    assert [headers["Authorization"] for _, headers in other.requests] == [None]


def test_a_real_icecast_is_followed_through_a_restart(clips, tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "_BURST_SECONDS", 0)  # These sources send all their sound at once.
    sound = join(SHOW, music(13, 8))
    mounts = {
        "mp3": ("audio/mpeg", broadcast(sound, b="16k")),
        "ogg": ("application/ogg", broadcast(sound, "ogg", "libopus", b="16k")),
    }
    results = []

    def wait_for(is_counted, count):
        while sum(map(is_counted, results)) < count:
            results.append(next(watch))

    def begins_outage(result):
        return bool(events([result], "outage")) and result.duration is None

    with reserved_port() as port:
        feeds = {name: f"http://127.0.0.1:{port}/{name}" for name in mounts}
        with guarded(clips.follow(feeds)) as watch:
            for turn in (1, 2):
                with ExitStack() as sources, icecast(tmp_path, port):
                    wait_for(begins_outage, 2 * turn)
                    for name, (content_type, data) in mounts.items():
                        sources.enter_context(icecast_source(port, f"/{name}", content_type)).sendall(data)
                    wait_for(is_advert, 2 * turn)
    for name in mounts:
        assert rows(results, name)[:2] == AIRED
        assert [clip for clip, _, _ in rows(results, name)] == ["sting", "advert"] * 2
    assert all(abs(each.time.timestamp() - time.time()) < 600 for each in results)


def test_leaving_early_ends_every_thread_that_searches(clips):
    with clips.follow({name: repeat(cut(SHOW, 0, 6)) for name in "ab"}, rate=RATE) as watch:
        next(watch)
    for thread in threading.enumerate():
        if thread.name.startswith("seqindex monitor"):
            thread.join(60)
            assert not thread.is_alive()
