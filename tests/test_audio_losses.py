"""Sound that is easily lost or misread. It is all heard, or else the user is told which part is not."""

import io
import re
import struct

import numpy as np
import pytest

from media import RATE, Trickle, assert_heard, encoded, id3_tag, pcm, warble, wav, with_tracks
from seqindex import audio
from seqindex.errors import InputError, UsageError
from sounds import music

VORBIS = {"format": "ogg", "codec": "vorbis", "strict": "experimental"}
OPUS = {"format": "ogg", "codec": "libopus", "rate": 48_000, "compression_level": "0"}
MP2 = {"format": "mpegts", "codec": "mp2"}
ADTS = {"format": "adts", "codec": "aac", "aac_coder": "fast"}
MP3 = {"format": "mp3", "codec": "mp3"}

as_file_or_feed = pytest.mark.parametrize(
    "source", [io.BytesIO, lambda data: Trickle(data, step=101)], ids=["file", "feed"]
)


def heard(source, **options):
    """Return the samples, and the (start, end) in seconds of each span that was reported as lost."""
    notices = []
    samples = np.concatenate(list(audio.decode(source, on_notice=notices.append, **options)))
    assert all(notice.is_loss for notice in notices)
    spans = re.findall(r"0:00:([\d.]+) to 0:00:([\d.]+)", " ".join(notice.message for notice in notices))
    return samples, [(float(start), float(end)) for start, end in spans]


@as_file_or_feed
@pytest.mark.parametrize(
    ("usual", "other"),
    [
        (VORBIS, VORBIS | {"rate": 48_000}),
        (VORBIS, OPUS),
        (OPUS, OPUS | {"layout": "mono"}),
        (OPUS, {"format": "ogg", "codec": "flac", "rate": 22_050}),
        (MP2, ADTS | {"format": "mpegts"}),
        (MP2, MP2 | {"muxer": {"mpegts_start_pid": "900"}}),
        (MP2, MP2 | {"picture": True, "codec": "ac3"}),
        (
            MP2,
            MP2
            | {"muxer": {"mpegts_service_id": "7", "mpegts_pmt_start_pid": "99", "mpegts_start_pid": "900"}},
        ),
    ],
)
def test_a_stream_whose_format_changes_is_heard_throughout(usual, other, source):
    data = b"".join(encoded(2, start=2 * number, **form) for number, form in enumerate([usual, other, usual]))
    samples, lost = heard(source(data))
    for moment in 1, 3, 5:
        assert_heard(samples, moment)
    assert not lost


@as_file_or_feed
def test_a_transport_stream_keeps_its_clock_when_its_codec_changes(source):
    samples, lost = heard(source(encoded(2, **MP2) + encoded(2, "mpegts", "ac3", start=3, delay=3)))
    assert_heard(samples, 4)
    assert lost == [pytest.approx((2, 3), abs=0.1)]


@as_file_or_feed
def test_a_link_that_cannot_be_decoded_is_reported_and_keeps_its_length(source):
    first, second, third = (encoded(3, start=start, vbr="off", **OPUS) for start in (0, 3, 6))
    samples, lost = heard(source(first + second.replace(b"OpusHead", b"Nonsense") + third))
    assert_heard(samples, 8, within=0.2)
    assert lost == [pytest.approx((3, 6), abs=0.2)]


@as_file_or_feed
def test_damage_in_raw_aac_takes_time_and_tags_do_not(source):
    first, second = encoded(4, **ADTS), encoded(4, start=4, **ADTS)
    samples, lost = heard(source(id3_tag(900) + first + id3_tag(9000) + second))
    assert_heard(samples, 7)
    assert not lost
    samples, lost = heard(source(first[: len(first) // 2] + bytes(len(first) // 2) + second))
    assert_heard(samples, 7, within=0.25)
    assert lost == [pytest.approx((2, 4), abs=0.25)]


@pytest.mark.parametrize("form", [MP3, MP2, {"format": "flac", "codec": "flac"}, OPUS | {"b": "256000"}])
def test_an_end_that_cannot_be_read_is_reported(form):
    data = encoded(12, **form)
    _, lost = heard(io.BytesIO(data[: len(data) // 2] + bytes(len(data) // 2)))
    assert lost == [pytest.approx((6, 12), abs=1.1)]


@pytest.mark.parametrize(
    "form", [("wav", "pcm_s16le"), ("wav", "pcm_s24le"), ("mp3", "mp3"), ("flac", "flac")]
)
def test_a_cut_off_file_names_the_part_that_is_lost(form, caplog):
    data = encoded(6, *form)
    audio.load(io.BytesIO(data[: len(data) // 2]))
    [record] = caplog.records
    assert re.search(r"cut off at 0:00:0[23].* promises 0:00:06", record.message)
    assert record.levelname == "ERROR"


def test_a_pause_that_a_recorder_left_is_no_loss():
    samples, lost = heard(io.BytesIO(encoded(5, "matroska", "pcm_s16le", pause=(1, 3))))
    assert_heard(samples, 4)
    assert not lost


def test_a_pause_of_over_an_hour_keeps_its_length():
    data = encoded(1, "matroska", "flac", rate=RATE, picture=True, delay=4000)
    assert sum(map(len, audio.decode(io.BytesIO(data)))) / RATE == pytest.approx(4001, abs=0.1)


def test_a_large_tag_at_the_end_is_no_loss():
    tag = b"cover" * 12_000 + struct.pack("<8sII16x", b"APETAGEX", 2000, 60_032)
    assert not heard(io.BytesIO(encoded(3, muxer={"write_xing": "0"}, **MP3) + tag))[1]


@pytest.mark.parametrize("codec", ["pcm_s16le", "pcm_s24le"])
@pytest.mark.parametrize("stale", [[b"RIFF"], [b"RIFF", b"data"]])
def test_a_wav_file_with_stale_sizes_is_read_whole(stale, codec):
    data = bytearray(encoded(4, "wav", codec))
    for chunk in stale:
        struct.pack_into("<I", data, data.index(chunk) + 4, 120_000)
    assert len(heard(io.BytesIO(data))[0]) == 4 * RATE


@pytest.mark.parametrize(
    "following", [b"LIST\x10\x27\0\0" + bytes(10_000), id3_tag(10_000)], ids=["chunk", "tag"]
)
def test_what_follows_the_data_of_a_wav_file_is_not_sound(following):
    assert len(heard(io.BytesIO(wav(pcm(warble(1))) + following))[0]) == RATE


@as_file_or_feed
@pytest.mark.parametrize(("format", "codec"), [("spdif", "ac3"), ("ac3", "ac3")])
def test_compressed_sound_that_a_wav_file_calls_pcm(format, codec, source):
    data = encoded(3, format, codec)
    assert_heard(heard(source(wav(data, channels=2, rate=44_100)))[0], 2)


def test_the_end_of_a_wma_file_is_drained_before_any_seek():
    whole = encoded(3, "asf", "wmav2", b="128000")
    longer = bytearray(whole)
    play_duration = longer.index(bytes.fromhex("a1dcab8c47a9cf11")) + 64
    struct.pack_into(
        "<Q", longer, play_duration, struct.unpack_from("<Q", longer, play_duration)[0] + 9 * 10**6
    )
    assert len(audio.load(io.BytesIO(longer))) == len(audio.load(io.BytesIO(whole)))


def crc(data, polynomial, bits):
    register = 0
    for bit in np.unpackbits(np.frombuffer(data, np.uint8)).tolist():
        register = (register << 1) % 2**bits ^ (polynomial if register >> bits - 1 != bit else 0)
    return register.to_bytes(bits // 8)


def test_flac_that_numbers_its_samples_without_saying_so():
    sizes = [576, 1152, 576] * 7
    samples = np.frombuffer(pcm(warble(2)), "<i2")[: sum(sizes)]
    info = struct.pack(">HH6xQ16x", min(sizes), max(sizes), RATE << 44 | 15 << 36 | len(samples))
    data = b"fLaC\x80" + len(info).to_bytes(3) + info
    for first, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        header = b"\xff\xf8\x75\x08" + chr(first).encode() + (size - 1).to_bytes(2)
        frame = header + crc(header, 0x07, 8) + b"\2" + samples[first : first + size].astype(">i2").tobytes()
        data += frame + crc(frame, 0x8005, 16)
    np.testing.assert_array_equal(heard(io.BytesIO(data))[0], samples / 2**15)


@pytest.mark.parametrize("layout", ["mono", "stereo"])
@pytest.mark.parametrize("rate", [22_050, 44_100])
@pytest.mark.parametrize("placeholder", ["ffmpeg", "lame"])
def test_an_mp3_that_is_being_recorded_has_its_final_times(placeholder, rate, layout):
    options = MP3 | {"rate": rate, "layout": layout, "muxer": {"id3v2_version": "0", "flush_packets": "1"}}
    growing = encoded(3, finished=False, **options)
    if placeholder == "lame":
        size = growing.index(growing[:2], 100)
        growing = growing[:4] + bytes(size - 4) + growing[size:]
    assert_heard(heard(io.BytesIO(growing))[0], 1, within=0.0001)


@as_file_or_feed
@pytest.mark.parametrize("seconds", [0.8, 6])
def test_stereo_with_one_channel_inverted_is_heard(seconds, source):
    sound = warble(seconds)
    samples, _ = heard(source(wav(pcm(np.c_[sound, -sound]), channels=2)))
    np.testing.assert_allclose(samples, sound, atol=1e-4)


def test_only_the_inverted_passage_of_real_stereo_is_turned_back():
    mid, side = np.array(music(1, 30)), 0.3 * np.array(music(2, 30))
    stereo = np.c_[mid + side, mid - side]
    stereo[10 * RATE : 20 * RATE, 1] *= -1
    wrong = np.flatnonzero(np.abs(audio.resample(stereo, RATE) - mid) > 1e-5) / RATE
    assert ((np.abs(wrong - 10) < 0.4) | (np.abs(wrong - 20) < 0.4)).all()


def test_wide_stereo_and_a_moment_out_of_phase_stay_the_mean():
    left, right = np.array(music(1, 10)), np.array(music(2, 10))
    right[5 * RATE : 6 * RATE] = -left[5 * RATE : 6 * RATE]
    np.testing.assert_array_equal(audio.resample([left, right], RATE), (left + right) / 2)


def test_a_rare_format_is_read_from_a_path_only(tmp_path):
    (path := tmp_path / "a.adx").write_bytes(encoded(2, "adx", "adpcm_adx"))
    assert_heard(audio.load(path), 1)
    with pytest.raises(InputError, match="known format"):
        audio.load(io.BytesIO(path.read_bytes()))


def test_other_sound_tracks_are_mentioned_and_can_be_chosen(tmp_path, caplog):
    (path := tmp_path / "a.mkv").write_bytes(with_tracks(warble(12), warble(12, start=20)))
    assert_heard(audio.load(path, track=2), 21, at=1)
    assert_heard(next(audio.load_spans(path, [(8, 10)], duration=12, track=2)), 29, at=1)
    assert not caplog.records
    assert_heard(audio.load(path), 1)
    assert "several sound tracks (1, 2), and 1 is used; choose with --track" in caplog.text
    with pytest.raises(InputError, match="no sound track 3: it has 2"):
        audio.load(path, track=3)
    with pytest.raises(UsageError, match="counted from 1"):
        audio.load(path, track=0)
