"""The server's answers, its guards and its limits, over real connections on loopback."""

import asyncio
import http.client
import inspect
import io
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from http import HTTPStatus
from pathlib import Path

import numpy as np
import pytest

import seqindex
from seqindex import audio
from seqindex_tools.cli import COMMANDS, main
from seqindex_tools.server import jobs
from seqindex_tools.server.limits import Refusal
from seqindex_tools.server.pool import Pool, time_limit
from serving import serving
from sounds import cut, join, music, silence

TOKEN = "a token for the tests"
JINGLE = music(1, 5)
DAY = join(music(2, 10), JINGLE, music(3, 10))


def encoded(samples, format="wav"):
    audio.save(file := io.BytesIO(), samples, format=format)
    return file.getvalue()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    for name, samples in {"day": DAY, "jingle": JINGLE, "other": music(4, 8)}.items():
        audio.save(folder / f"{name}.wav", samples)
    with seqindex.create(folder / "day.idx") as index:
        index.add(folder / "day.wav", metadata={"station": "FIP", "at": 1700000000.1234567})
    with seqindex.create(folder / "other.idx") as index:
        index.add(folder / "other.wav", metadata={"station": "BBC"})
    with seqindex.create(folder / "clips.idx") as index:
        index.add(folder / "jingle.wav")
    return folder


@pytest.fixture(scope="module")
def archive(folder):
    """Serves a union, with the default guards."""
    with serving(folder / "day.idx", "--also", folder / "other.idx", "--workers", 1) as client:
        yield client


@pytest.fixture(scope="module")
def clips(folder):
    """Serves one index, which is writable, behind a token and with small limits."""
    limits = ["--workers", 1, "--queue", 1, "--streams", 1, "--max-upload", 1]
    with serving(folder / "clips.idx", "--writable", *limits, token=TOKEN) as client:
        yield client


def printed(capsys, *arguments):
    capsys.readouterr()
    assert main([*map(str, arguments), "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def assert_refused(answer, status, words):
    assert answer.status_code == status and words in answer.json()["detail"]


def begin(client, path, length=None):
    """Send the head of a POST, and return its connection once the server has asked for the body."""
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=300)
    connection.putrequest("POST", path)
    size = {"Transfer-Encoding": "chunked"} if length is None else {"Content-Length": str(length)}
    for name, value in (size | {"Authorization": f"Bearer {TOKEN}", "Expect": "100-continue"}).items():
        connection.putheader(name, value)
    connection.endheaders()
    assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")
    return closing(connection)


def send_chunk(connection, data):
    connection.send(b"%x\r\n%b\r\n" % (len(data), data))


@pytest.mark.parametrize(
    ("command", "typed", "options"),
    [
        ("find", "", {}),
        ("find", "-k 1 --exact --min-confidence 0.9", {"k": 1, "exact": True, "min_confidence": 0.9}),
        ("find", "--reranker dtw-relaxed --overlap 0.5", {"reranker": "dtw-relaxed", "overlap": 0.5}),
        ("similar", "--where station=BBC --per-source 1", {"where": "station=BBC", "per_source": 1}),
        ("similar", "--reranker histogram --max-distance 9", {"reranker": "histogram", "max_distance": 9}),
    ],
)
def test_a_search_gives_what_the_command_line_prints(archive, folder, capsys, command, typed, options):
    clip = folder / "jingle.wav"
    rows = printed(capsys, command, folder / "day.idx", clip, "--also", folder / "other.idx", *typed.split())
    answer = archive.post(f"/{command}", content=clip.read_bytes(), params=options | {"name": str(clip)})
    assert rows and answer.json()["matches"] == rows


def test_the_api_has_every_option_of_the_command_line(archive):
    about_the_index = {"path", "also", "cluster"}
    about_output = {"json", "csv", "report", "audacity", "extract", "effort", "summary"}
    about_pipes = {"reopen"}
    paths = archive.get("/openapi.json").json()["paths"]
    for command, body in {"find": "clips", "similar": "clips", "monitor": "streams"}.items():
        typed = (
            set(inspect.signature(COMMANDS[command]).parameters)
            - about_the_index
            - about_output
            - about_pipes
            - {body}
        )
        served = {each["name"] for each in paths[f"/{command}"]["post"]["parameters"]}
        assert typed == served - {"name", "alignment", "source", "start", "end"}


def test_a_dash_is_a_query_from_standard_input(folder, capsys, monkeypatch):
    for command in ("find", "similar"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(encoded(JINGLE))))
        expected = printed(capsys, command, folder / "day.idx", folder / "jingle.wav")
        rows = printed(capsys, command, folder / "day.idx", "-")
        assert rows and rows == [row | {"query": "-"} for row in expected]


def test_a_form_holds_several_queries(archive, folder):
    files = {"a": ("jingle.mp3", encoded(JINGLE, "mp3")), "b": ("other.wav", encoded(cut(music(4, 8), 2, 6)))}
    matches = archive.post("/find?alignment=true", files=files).json()["matches"]
    assert [(m["query"], round(m["start"])) for m in matches] == [("jingle.mp3", 10), ("other.wav", 2)]
    assert matches[0]["metadata"]["at"] == 1700000000.1234567
    assert np.array(matches[0]["alignment"]) @ [-1, 1] == pytest.approx(10, abs=0.3)
    together = archive.post("/similar?together=true", files=files).json()["matches"]
    assert {match["query"] for match in together} == {"jingle.mp3"}


def test_finds_that_wait_together_each_get_their_own_answer(archive):
    starts = [1, 4, None, 9, 13, 17, 20] * 3
    bodies = {start: encoded(cut(DAY, start, start + 3)) for start in starts if start}

    def find(start):
        answer = archive.post("/find", params={"name": f"at {start}"}, content=bodies[start])
        return [(m["query"], round(m["start"])) for m in answer.json().get("matches", [])], answer.status_code

    with ThreadPoolExecutor(len(starts)) as clients:
        for odd_one, status in {encoded(music(9, 3)): 200, b"some text": 422}.items():
            bodies[None] = odd_one
            expected = [([(f"at {start}", start)], 200) if start else ([], status) for start in starts]
            assert list(clients.map(find, starts)) == expected


def test_only_the_client_of_a_damaged_upload_is_warned(folder):
    whole = encoded(DAY)
    uploads = [jobs.Upload("upload", "", body) for body in (whole, whole[: len(whole) * 3 // 4])]
    with seqindex.open(folder / "clips.idx") as index:
        clean, damaged = map(json.loads, jobs.find(index, uploads, alignment=False))
    assert clean["matches"] and damaged["matches"]
    assert clean["warnings"] == [] and "cut off" in damaged["warnings"][0]


def test_a_form_keeps_every_byte():
    data = b"\r\n" + np.random.default_rng(0).bytes(100_000) + b"\n\r\r\n\r"
    head = 'Content-Disposition: form-data; name="a"; filename="café"'.encode()
    body = b"--edge\r\n%b\r\n\r\n%b\r\n--edge--\r\n" % (head, data)
    [file] = jobs.Upload("upload", "multipart/form-data; boundary=edge", body).files()
    assert (file.name, file.read()) == ("café", data)


def test_sources_come_in_pages(archive, folder, capsys):
    rows = printed(capsys, "list", folder / "day.idx", "--also", folder / "other.idx")
    assert archive.get("/sources").json() == {"total": 2, "sources": rows}
    assert archive.get("/sources?offset=1&limit=1").json() == {"total": 2, "sources": rows[1:]}
    for chosen in ({"contains": "OTHER.wav"}, {"where": "station=BBC"}, {"source": rows[1]["source"]}):
        assert archive.get("/sources", params=chosen).json() == {"total": 1, "sources": rows[1:]}
    assert archive.get("/info").json()["sources"] == 2


def test_a_span_of_a_source_can_be_heard_and_searched(archive, folder):
    span = {"source": str(folder / "day.wav"), "start": 10, "end": 15}
    sound = archive.get("/sound", params=span | {"format": "wav"})
    np.testing.assert_allclose(audio.load(io.BytesIO(sound.content)), JINGLE, atol=1e-3)
    assert archive.get("/sound", params=span).headers["content-type"] == "audio/mpeg"
    by_name = archive.post("/similar", params=span).json()
    assert by_name == archive.post("/similar", params={"name": span["source"]}, content=sound.content).json()
    assert_refused(archive.get("/sound", params=span | {"end": 611}), 400, "600 s")


def test_it_sees_what_others_add_and_never_plays_a_changed_file(archive, folder):
    path, query = folder / os.fsdecode(b"caf\xe9.wav"), encoded(music(5, 4))
    audio.save(path, music(5, 4))
    sound = f"/sound?source={folder}/caf%E9.wav"
    assert archive.post("/find", content=query).json()["matches"] == []
    assert archive.get(sound).status_code == 404
    with seqindex.open(folder / "other.idx") as index:
        index.add(path)
        assert [m["source"] for m in archive.post("/find", content=query).json()["matches"]] == [str(path)]
        assert archive.get(sound).status_code == 200
        audio.save(path, music(6, 4))
        assert archive.get(sound).status_code == 404
        index.remove(path)
    assert archive.post("/find", content=query).json()["matches"] == []


def test_writing_is_off_by_default(archive, folder):
    assert_refused(archive.post("/sources?name=new", content=encoded(JINGLE)), 405, "--writable")
    assert archive.delete("/sources", params={"source": str(folder / "day.wav")}).status_code == 405


def test_an_upload_is_added_under_a_name_that_is_never_a_path(clips, folder):
    name, body = str(folder / "other.wav"), (folder / "other.wav").read_bytes()
    added = clips.post("/sources", params={"name": name, "meta": "kind=song"}, content=body)
    assert added.json()["added"] == [name]
    [match] = clips.post("/find", content=body).json()["matches"]
    assert (match["source"], match["metadata"]) == (name, {"kind": "song"})
    assert clips.get("/sound", params={"source": name}).status_code == 404
    assert_refused(clips.post("/sources", params={"name": name}, content=encoded(DAY)), 422, "replace")
    assert_refused(clips.post("/sources?name=text", content=b"some text"), 422, "not audio")
    assert_refused(clips.delete("/sources", params={"source": str(folder)}), 404, "not in the index")
    assert clips.delete("/sources", params={"source": name}).json()["sources"][0]["source"] == name
    assert clips.get("/sources").json()["total"] == 1


def test_an_index_of_arrays_takes_npy_files_and_tables(tmp_path):
    pytest.importorskip("duckdb")

    def npy(array):
        np.save(file := io.BytesIO(), array)
        return file.getvalue()

    walk = np.random.default_rng(0).normal(size=(300, 2)).cumsum(axis=0)
    seqindex.create(tmp_path / "walks.idx", features="raw").close()
    with serving(tmp_path / "walks.idx", "--writable", "--workers", 1) as client:
        assert client.post("/sources?name=walk&rate=10", content=npy(walk)).json()["added"] == ["walk"]
        [match] = client.post("/find?k=1", content=npy(walk[100:140])).json()["matches"]
        assert (match["start"], match["end"], match["distance"]) == pytest.approx((10, 14, 0), abs=1e-3)
        assert_refused(client.post("/find", content=npy(np.array([{}], object))), 422, ".npy")
        table = "".join(f"{x},{y}\n" for x, y in [("x", "y"), *-walk])
        assert client.post("/sources?name=table", content=table).json()["added"] == ["table"]
        assert client.post("/find?k=1", content=table).json()["matches"][0]["source"] == "table"
        assert client.get("/sound?source=walk").status_code == 400


def test_an_upload_that_names_a_path_or_a_url_opens_nothing(clips, folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/jingle.wav"
        for target in (url, str(folder / "jingle.wav")):
            bodies = {
                "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\n{target}\n#EXT-X-ENDLIST\n",
                "a.ffconcat": f"ffconcat version 1.0\nfile '{target}'\n",
                "a.pls": f"[playlist]\nFile1={target}\n",
                target: target,
            }
            for name, body in bodies.items():
                for route in ("/find", "/similar", "/monitor", "/sources"):
                    answer = clips.post(route, params={"name": name}, content=body)
                    assert answer.status_code == 422
        live = clips.post("/monitor", content=iter([f"#EXTM3U\n#EXTINF:5,\n{url}\n".encode()]))
        assert "not audio" in live.json()["detail"]
        for source in (url, str(folder / "day.wav")):
            assert clips.get("/sound", params={"source": source}).status_code == 404
            assert clips.post("/similar", params={"source": source}).status_code == 404
        assert not select.select([listener], [], [], 0)[0]


def test_dates_and_tracks_reach_the_search(archive):
    assert_refused(archive.post("/find?since=soon", content=encoded(JINGLE)), 400, "soon")
    for route in ("/find", "/similar"):
        assert_refused(archive.post(f"{route}?track=2", content=encoded(JINGLE)), 422, "no sound track 2")


def test_a_bad_request_gets_its_cause(archive):
    body = encoded(JINGLE)
    assert_refused(archive.post("/find?min_confidense=1", content=body), 400, "min_confidense")
    assert_refused(archive.post("/find?k=0", content=body), 400, "k: ")
    assert_refused(archive.post("/find?reranker=nothing", content=body), 400, "nothing")
    assert_refused(archive.post("/similar?start=1", content=body), 400, "indexed source")
    assert_refused(archive.post("/find"), 422, "empty")
    assert_refused(archive.post("/find", content=encoded(np.zeros(32_000))), 422, "silent")
    assert_refused(archive.post("/find?name=cut.wav", content=body[:5000]), 422, "cut.wav")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1", "Origin": "http://[::1]:1", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.example", "Origin": "http://127.0.0.1.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_other_sites_are_refused(archive, headers, status):
    answer = archive.get("/info", headers=headers)
    assert answer.status_code == status
    assert answer.headers["cross-origin-resource-policy"] == "same-origin"


def test_every_route_needs_the_token(clips):
    for path, methods in clips.get("/openapi.json").json()["paths"].items():
        assert clips.options(path).headers["allow"].lower().split(", ") == list(methods)
        for method in methods:
            for wrong in ("", "Bearer wrong", TOKEN):
                assert clips.request(method, path, headers={"Authorization": wrong}).status_code == 401
    assert clips.get("/info", headers={"Host": "archive.example"}).status_code == 200
    assert clips.get("/info", headers={"Origin": "https://other.example"}).status_code == 403


def test_it_does_not_start_unsafely_or_without_an_index(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("SEQINDEX_TOKEN", raising=False)
    with monkeypatch.context() as patch:
        patch.setattr(socket, "create_server", None)  # Even if the guard failed, nothing would listen.
        assert main(["serve", str(tmp_path), "--host", "0.0.0.0"]) == 2
    assert "needs a token" in capsys.readouterr().err
    assert main(["serve", str(tmp_path / "none.idx"), "--port", "0", "--workers", "1"]) == 1
    assert "none.idx" in capsys.readouterr().err


def test_uploads_and_the_queue_have_limits(clips):
    assert_refused(clips.post("/find", content=bytes(1_000_001)), 413, "1 MB")
    assert_refused(clips.post("/find", content=iter([bytes(600_000)] * 2)), 413, "1 MB")
    body = encoded(JINGLE)
    with begin(clips, "/find", len(body)) as first, begin(clips, "/find", len(body)) as second:
        refused = clips.post("/find", content=body)
        assert_refused(refused, 503, "queue")
        assert refused.headers["retry-after"]
        for waiting in (first, second):
            waiting.send(body)
            assert len(json.load(waiting.getresponse())["matches"]) == 1


def test_a_file_is_monitored_as_on_the_command_line(clips, folder, capsys):
    audio.save(day := folder / "fip_2026-03-29_18.wav", join(DAY, silence(3), music(7, 2)))
    options = {"clock": "fip_%Y-%m-%d_%H", "timezone": "Europe/Paris", "dead_air": 2}
    typed = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    rows = printed(capsys, "monitor", folder / "clips.idx", day, "--events", *typed)
    assert [row["time"][:16] for row in rows if "source" in row] == ["2026-03-29T18:00"]
    assert {row.get("event") for row in rows} == {None, "dead_air", "ended"}
    options |= {"name": str(day), "events": True}
    answer = clips.post("/monitor", params=options, content=day.read_bytes())
    assert [json.loads(line) for line in answer.iter_lines()] == rows


def test_airings_arrive_while_the_feed_goes_on(clips):
    with begin(clips, "/monitor") as feed:
        send_chunk(feed, encoded(DAY))
        answer = feed.getresponse()
        assert json.loads(answer.readline())["query_start"] == pytest.approx(10, abs=0.2)
        assert_refused(clips.post("/monitor", content=b"more"), 503, "1 streams")
        assert clips.post("/find", content=encoded(JINGLE)).json()["matches"]
        send_chunk(feed, b"")
        assert answer.read() == b""


def test_sigterm_lets_requests_finish(folder):
    body = encoded(JINGLE)
    with ExitStack() as stack:
        client = stack.enter_context(serving(folder / "clips.idx", "--workers", 1, token=TOKEN))
        search = stack.enter_context(begin(client, "/find", len(body)))
        feed = stack.enter_context(begin(client, "/monitor"))
        send_chunk(feed, encoded(join(DAY, JINGLE)))
        airings = feed.getresponse()
        assert json.loads(airings.readline())["query_start"] == pytest.approx(10, abs=0.2)
        client.server.terminate()
        assert json.loads(airings.read().splitlines()[-1]) == {"detail": "the server is stopping"}
        search.send(body)
        assert len(json.load(search.getresponse())["matches"]) == 1
        assert client.server.wait() == -signal.SIGTERM


def test_a_worker_that_crashes_or_overruns_is_replaced():
    async def run():
        # In place of an index these workers hold the number 300, so a job can sleep or exit with it.
        with closing(Pool(partial(int, 300), size=1, seconds=300)) as pool:
            with pytest.raises(Refusal, match="ended unexpectedly"):
                await pool.run(os._exit)
            assert await pool.run(str) == "300"
            with pytest.raises(Refusal, match="the test took longer"):
                async with time_limit(0.05, HTTPStatus.REQUEST_TIMEOUT, "the test"):
                    await pool.run(time.sleep)
            assert await pool.run(str) == "300"
        with closing(Pool(partial(int, 300), size=1, seconds=0.05)) as pool:
            refusals = await asyncio.gather(*(pool.run(time.sleep) for _ in range(3)), return_exceptions=True)
            assert {refusal.status for refusal in refusals} == {503}
            assert "the search took longer" in str(refusals[0]) and "the wait" in str(refusals[2])

    asyncio.run(run())


def test_the_server_keeps_to_its_own_schema(clips, tmp_path):
    pytest.importorskip("schemathesis")
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        str(clips.base_url.join("/openapi.json")),
    ]
    command += ["-H", f"Authorization: Bearer {TOKEN}", "--seed", "1", "--max-examples", "10"]
    # A schema cannot say which bytes are audio, so valid requests may be refused.
    command += ["--phases", "fuzzing", "--exclude-checks", "positive_data_acceptance"]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"NO_PROXY": "*"}
    )
    assert done.returncode == 0, done.stdout


def test_real_answers_fit_the_schema(clips, folder):
    schemathesis = pytest.importorskip("schemathesis")
    schema = schemathesis.openapi.from_dict(clips.get("/openapi.json").json())
    answers = [clips.get("/info"), clips.get("/sources")]
    answers += [clips.post(route, content=encoded(DAY)) for route in ("/find?alignment=true", "/similar")]
    answers += [clips.post("/sources?name=new", content=encoded(DAY)), clips.delete("/sources?source=new")]
    for answer in answers:
        assert answer.status_code == 200
        schema[answer.url.path][answer.request.method].validate_response(answer)
