import gc
import http.server
import io
import os
import re
import threading
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import seqindex
from media import RATE, Trickle, assert_heard, encoded, id3_tag, silent_film, time_of, warble, wav
from seqindex import audio
from seqindex.errors import InputError
from seqindex_tools import synthesis

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

VBR = {"flags": "+qscale", "global_quality": "472"}
FORMS = {
    "8-bit.wav": ("wav", "pcm_u8", {"rate": 8000, "layout": "mono"}),
    "16-bit.wav": ("wav", "pcm_s16le", {"rate": 16_000, "layout": "mono"}),
    "one-live-channel.wav": ("wav", "pcm_s16le", {"live": 1}),
    "24-bit.wav": ("wav", "pcm_s24le", {"rate": 96_000}),
    "32-bit.wav": ("wav", "pcm_s32le", {"rate": 192_000, "layout": "mono"}),
    "float.wav": ("wav", "pcm_f32le", {"rate": 22_050}),
    "double.wav": ("wav", "pcm_f64le", {"rate": 11_025}),
    "mu-law.wav": ("wav", "pcm_mulaw", {"rate": 8000, "layout": "mono"}),
    "5.1.wav": ("wav", "pcm_s16le", {"rate": 48_000, "layout": "5.1", "live": 2}),
    "rf64.wav": ("wav", "pcm_s16le", {"muxer": {"rf64": "always"}}),
    "a.aiff": ("aiff", "pcm_s16be", {}),
    "a.flac": ("flac", "flac", {}),
    "a.mp3": ("mp3", "mp3", {}),
    "headerless-vbr.mp3": ("mp3", "mp3", {"muxer": {"write_xing": "0"}, **VBR}),
    "a.m4a": ("ipod", "aac", {"aac_coder": "fast"}),
    "7.1.m4a": ("ipod", "alac", {"layout": "7.1(wide)", "rate": 16_000}),
    "a.aac": ("adts", "aac", {"aac_coder": "fast"}),
    "a.ogg": ("ogg", "vorbis", {"strict": "experimental"}),
    "a.opus": ("opus", "libopus", {"rate": 48_000, "compression_level": "0"}),
    "a.wma": ("asf", "wmav2", {"b": "128000"}),
    "a.ac3": ("ac3", "ac3", {"rate": 48_000, "layout": "5.1(side)"}),
    "ircam.snd": ("ircam", "pcm_s16le", {}),
    "video.mp4": ("mp4", "aac", {"picture": True, "aac_coder": "fast"}),
    "video.mkv": ("matroska", "mp2", {"picture": True}),
    "video.ts": ("mpegts", "mp2", {"picture": True}),
}

COMPRESSED = [name for name in FORMS if not name.endswith(("wav", "aiff", "snd"))]


@cache
def form(name, seconds=4):
    format, codec, options = FORMS[name]
    return encoded(seconds, format, codec, **options)


@pytest.fixture
def load(tmp_path):
    def load(name, data):
        (tmp_path / name).write_bytes(data)
        return audio.load(tmp_path / name)

    return load


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_sound_at_the_same_time(name, load, caplog):
    samples = load(name, form(name))
    assert not caplog.records
    assert samples.dtype == np.float32
    assert len(samples) / RATE == pytest.approx(4, abs=0.1)
    assert_heard(samples, 3, within=0.06)


def test_every_form_gives_the_same_match_at_the_same_time(tmp_path):
    tune = synthesis.broadcast()[: 8 * RATE]

    def sound(seconds, rate, start):
        return np.interp(start + np.arange(round(seconds * rate)) / rate, np.arange(len(tune)) / RATE, tune)

    files = {name: encoded(8, *kind, sound=sound, **options) for name, (*kind, options) in FORMS.items()}
    files["joined.mp3"] = b"".join(
        encoded(seconds, "mp3", "mp3", sound=sound, start=start, rate=rate)
        for start, seconds, rate in ((0, 3, 44_100), (3, 5, 48_000))
    )
    (tmp_path / "in").mkdir()
    for name, data in files.items():
        (tmp_path / "in" / name).write_bytes(data)
    with seqindex.create(tmp_path / "index") as index:
        index.add(tmp_path / "in")
        matches = index.find(tune[4 * RATE : 7 * RATE], rate=RATE)
    times = {Path(match.source).name: match.start - match.query_start for match in matches}
    assert times == pytest.approx(dict.fromkeys(files, 4), abs=0.1)


@pytest.mark.parametrize("name", ["16-bit.wav", "one-live-channel.wav"])
def test_plain_wav_is_read_as_ffmpeg_reads_it(name, load):
    np.testing.assert_allclose(load(name, form(name)), audio.load(io.BytesIO(form(name))), atol=1e-6)


@pytest.mark.parametrize("claimed", [b"\0\0\0\0", b"\xff\xff\xff\xff"])
def test_wav_whose_recorder_never_finished_the_header(claimed, load):
    data = bytearray(form("16-bit.wav"))
    place = data.index(b"data") + 4
    data[4:8] = data[place : place + 4] = claimed
    assert len(load("a.wav", data)) == 4 * RATE


def test_channels_are_averaged(load):
    assert load("a.flac", form("a.flac")).std() == pytest.approx(warble(4).std(), rel=0.01)


def test_cover_art_and_latin_1_tags(load):
    assert_heard(load("a.mp3", id3_tag(200_000) + form("headerless-vbr.mp3")), 3)
    tagged = encoded(4, "wav", "pcm_s24le", tags={"title": "CafX"}).replace(b"CafX", b"Caf\xe9")
    assert_heard(load("a.wav", tagged), 3)


@pytest.mark.parametrize("between", [b"", b"TAG".ljust(128) + id3_tag(100_000)], ids=["bare", "tagged"])
def test_two_mp3_files_joined(between, load, caplog):
    second = encoded(3, "mp3", "mp3", start=4, muxer={"id3v2_version": "0"})
    assert_heard(load("a.mp3", form("a.mp3") + between + second), 6)
    assert not caplog.records


@pytest.mark.parametrize(
    ("format", "codec", "later"),
    [
        ("mp3", "mp3", {"rate": 32_000, "layout": "mono"}),
        ("mp3", "mp3", {"rate": 48_000, "layout": "mono"}),
        ("adts", "aac", {"rate": 32_000}),
        ("mpegts", "mp2", {"rate": 32_000}),
        ("ogg", "libopus", {"rate": 48_000}),
    ],
)
def test_a_stream_that_changes_its_rate_or_starts_its_clock_again(format, codec, later, load):
    data = encoded(3, format, codec, rate=48_000) + encoded(3, format, codec, start=3, **later)
    samples = load("stream", data)
    assert_heard(samples, 1)
    assert_heard(samples, 5, within=0.12)


def test_sound_that_starts_after_the_picture(load, caplog):
    assert_heard(load("a.mkv", encoded(3, "matroska", "flac", picture=True, delay=1.5)), 1, at=2.5)
    assert not caplog.records


@pytest.mark.parametrize("filler", ["zeros", "noise"])
@pytest.mark.parametrize("name", [*COMPRESSED, "float.wav"])
def test_damage_is_reported_and_does_not_shift_later_times(name, filler, load, caplog):
    data = bytearray(form(name, 12))
    first, count = len(data) // 3, len(data) // 16
    data[first : first + count] = bytes(count) if filler == "zeros" else np.random.default_rng(1).bytes(count)
    samples = load(name, data)
    assert np.isfinite(samples).all()
    assert_heard(samples.clip(-1, 1) * (np.arange(len(samples)) > 6 * RATE), 11)
    if name != "float.wav":  # Any bytes are valid samples.
        assert re.search(r"no sound could be read from 0:00:0[34]\.\d\d to 0:00:0[456]", caplog.text)


@pytest.mark.parametrize("seed", [13, 60], ids=["av-19", "av-18"])
def test_damage_that_would_silence_the_aac_decoder(seed, load):
    data, generator = bytearray(form("a.m4a", 12)), np.random.default_rng(seed)
    first, count = int(generator.uniform(0.2, 0.4) * len(data)), len(data) // 5
    data[first : first + count] = generator.bytes(count)
    assert_heard(load("a.m4a", data)[9 * RATE :], 11, at=2)


def test_a_damaged_length_in_a_wma_file_is_not_its_end(load):
    data = bytearray(form("a.wma", 12))
    packet = data.index(b"\x82\0\0\x09", len(data) // 3)
    data[packet + 3 : packet + 9] = bytes.fromhex("605d0000000f")
    assert_heard(load("a.wma", data), 11)


@pytest.mark.parametrize("name", ["16-bit.wav", "a.mp3", "a.flac", "a.opus", "a.wma"])
def test_a_cut_off_file_gives_what_it_has(name, load):
    assert_heard(load(name, form(name)[: len(form(name)) * 2 // 3]), 1)


@pytest.mark.parametrize("name", ["a.flac", "16-bit.wav"])
@pytest.mark.parametrize("stem", ["take:1", "-n [x] %d", "ラジオ", os.fsdecode(b"caf\xe9"), "concat:a|b"])
def test_any_file_name(stem, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / f"{stem}{name.upper()}").write_bytes(form(name))
    samples = audio.load(f"{stem}{name.upper()}")
    audio.save(f"{stem}.wav", samples)
    np.testing.assert_allclose(audio.load(f"{stem}.wav"), samples, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.mp3", b"", "the file is empty"),
        ("a.mp3", b"<html>not found</html>" * 50, "not audio in a known format"),
        ("a.wav", b"RIFF\0\0\0\0WAVEfmt ", "not audio in a known format"),
        ("a.wav", form("16-bit.wav")[:78], "no sound"),
        ("a.m4a", form("a.m4a")[:9000], "or damaged"),
        ("a.wav", wav(bytes(40_000), bits=36), "FFmpeg cannot decode"),
        ("a.mkv", silent_film(), "no sound track"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_its_cause(name, data, cause, load):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        load(name, data)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match=r"gone\.wav: No such file"):
        audio.load(tmp_path / "gone.wav")
    with pytest.raises(InputError, match="Is a directory"):
        audio.load(tmp_path)


def test_urls_and_playlists_are_never_followed(tmp_path, load):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    (tmp_path / "real.mp3").write_bytes(form("a.mp3"))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/real.mp3"
        with pytest.raises(InputError, match="expected a local file"):
            audio.load(url)
        for target in (url, "real.mp3"):
            hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{target}\n#EXT-X-ENDLIST\n"
            for name, text in (
                ("a.m3u8", hls),
                ("a.mp3", hls),
                ("b.mp3", f"ffconcat version 1.0\nfile {target}\n"),
            ):
                with pytest.raises(InputError):
                    load(name, text.encode())
        server.shutdown()
    assert not requests


@pytest.mark.parametrize("name", ["16-bit.wav", "mu-law.wav", "a.mp3", "a.aac", "video.ts"])
def test_a_live_feed_is_delivered_as_it_arrives(name):
    feed = Trickle(form(name, 12))
    heard, lags = 0, []
    for block in audio.decode(feed):
        lags.append(12 * feed.sent / len(feed.data) - heard)
        heard += len(block) / RATE
    assert heard == pytest.approx(12, abs=0.1)
    assert lags[0] < 2.5
    assert max(lags[len(lags) // 3 :]) < 1


def test_a_live_wav_feed_outlasts_its_header():
    assert len(audio.load(Trickle(form("16-bit.wav") + bytes(2 * RATE)))) == 5 * RATE


def test_ctrl_c_is_not_taken_for_the_end_of_a_feed():
    with pytest.raises(KeyboardInterrupt):
        audio.load(Trickle(form("a.mp3"), interrupt_at=20_000))


def test_decoding_leaves_nothing_for_the_garbage_collector(load):
    gc.collect()
    load("a.mp3", form("a.mp3"))
    gc.collect()
    load("a.mp3", form("a.mp3"))
    assert gc.collect() == 0


def test_a_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=(form("a.mp3"),)).start()
    assert_heard(audio.load(tmp_path / "pipe"), 3)


def test_spans_are_slices_of_the_whole(tmp_path, load):
    whole = load("a.mp3", form("a.mp3", 12))
    spans = [(0, 1), (0.5, 11), (4.9, 5.2), (7, 7), (11, 99), (11.5, None), (50, 60)]
    for (start, end), samples in zip(spans, audio.load_spans(tmp_path / "a.mp3", spans), strict=True):
        np.testing.assert_array_equal(samples, whole[round(start * RATE) : end and round(end * RATE)])


@pytest.mark.parametrize("damaged", [False, True])
@pytest.mark.parametrize("name", [*COMPRESSED, "16-bit.wav"])
def test_seeking_finds_what_decoding_does(name, damaged, tmp_path, load):
    data = bytearray(form(name, 12))
    if damaged:
        data[len(data) // 3 : len(data) * 2 // 5] = bytes(len(data) * 2 // 5 - len(data) // 3)
    whole = load(name, data)
    spans = [(0.5, 2), (2, 3.5), (8, 10), (8.5, None)]
    found = audio.load_spans(tmp_path / name, spans, duration=len(whole) / RATE)
    for (start, end), samples in zip(spans, found, strict=True):
        wanted = whole[round(start * RATE) : end and round(end * RATE)]
        assert len(samples) == pytest.approx(len(wanted), abs=0.04 * RATE)
        assert_heard(samples, start + 0.5, at=time_of(wanted, start + 0.5)[0], within=0.04)


@pytest.mark.parametrize("name", ["a.mp3", "headerless-vbr.mp3", "a.m4a", "a.flac", "a.opus", "a.ogg"])
def test_a_sound_file_is_not_decoded_from_its_beginning(name, tmp_path, load, monkeypatch):
    duration = len(load(name, form(name, 12))) / RATE
    monkeypatch.delattr(audio.files, "decode")
    assert_heard(next(audio.load_spans(tmp_path / name, [(8, 10)], duration=duration)), 9, at=1)


@pytest.mark.parametrize(
    "dress",
    [
        lambda x: x.astype(np.float64),
        lambda x: x.tolist(),
        lambda x: (x * 2**15).astype(">i2"),
        lambda x: (x * 2**31).astype(np.int32),
        lambda x: np.rint(x * 128 + 128).astype(np.uint8),
        lambda x: np.stack([x, x]),
        lambda x: np.stack([2 * x, 0 * x], axis=1),
    ],
)
def test_samples_of_any_type_and_shape(dress):
    samples = audio.resample(dress(warble(1, 44_100)), 44_100)
    assert len(samples) == RATE
    np.testing.assert_allclose(samples[100:-100], warble(1)[100:-100], atol=0.01)


def test_resampling_does_not_depend_on_the_blocks():
    stereo = np.stack([warble(1, 22_050)] * 2, axis=1)
    blocks = audio.resample_blocks(np.split(stereo, [700, 701, 701, 9000]), 22_050)
    np.testing.assert_array_equal(np.concatenate(list(blocks)), audio.resample(stereo, 22_050))


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        ([0.0, 0.0, np.nan], RATE, "sample 2 is nan"),
        ([0.0, 1e300], RATE, "sample 1 is inf"),
        ([1, 2, 3], RATE, "int64"),
        (["a"], RATE, "expected floats"),
        ([[0.0], [0.0, 1.0]], RATE, "different lengths"),
        (np.zeros((2, 2, 2)), RATE, r"shape \(2, 2, 2\)"),
        (np.zeros((500, 128)), RATE, "128 channels"),
        (np.zeros(9), 44.1, "rate is 44.1"),
        (np.zeros(9), None, "rate is None"),
        (np.zeros(9), np.nan, "rate is nan"),
    ],
)
def test_bad_samples_are_refused(samples, rate, message):
    with pytest.raises(InputError, match=message):
        audio.resample(samples, rate)
