import os
import shutil

import numpy as np
import pytest

import seqindex
from media import encoded
from seqindex import InputError, audio
from sounds import RATE, cut, join, music, silence

SPANS = [(0, 1), (12.13, 15.5), (19, 20)]
SOUND = join(music(1, 8), silence(2), music(2, 10))


@pytest.fixture
def today(tmp_path):
    audio.save(tmp_path / "today.wav", SOUND)
    return str(tmp_path / "today.wav")


@pytest.fixture(params=["default", "tavenard"])
def index(request, tmp_path, today):
    with seqindex.create(tmp_path / "a.idx", features=request.param) as index:
        index.add(today)
        yield index


def copy_over(name):
    shutil.move(shutil.copyfile(name, f"{name}.copy"), name)


@pytest.mark.parametrize(
    "change", [len, os.utime, copy_over, lambda name: audio.save(name, join(SOUND, music(3, 5)))]
)
def test_a_file_that_was_touched_copied_or_extended_still_gives_its_sound(index, today, change):
    change(today)
    spans = [(0, 1), (7, 11), (8.5, 9.5), (12.13, 15.5), (19, 22), (30, 31)]
    index.check_spans(today, spans)
    for span, samples in zip(spans, index.load_spans(today, spans), strict=True):
        np.testing.assert_allclose(samples, cut(SOUND, *span), atol=1e-4)


@pytest.mark.parametrize(
    "now",
    [
        music(4, 20),
        music(4, 30),
        silence(20),
        cut(SOUND, 0, 14),
        join(silence(0.5), SOUND),
        join(cut(SOUND, 0, 13), music(5, 0.25), cut(SOUND, 13.25, 20)),
    ],
    ids=["other", "longer", "silent", "cut short", "shifted", "edited in place"],
)
def test_other_sound_under_the_name_is_refused(index, today, now):
    audio.save(today, now)
    with pytest.raises(InputError, match=r"today\.wav: the file has changed"):
        next(index.load_spans(today, SPANS[1:]))
    with pytest.raises(InputError, match="has changed"):
        index.check_spans(today, SPANS)


@pytest.mark.parametrize(
    ("format", "codec", "rate"),
    [("mp3", "mp3", 44_100), ("ipod", "aac", 44_100), ("webm", "libopus", 48_000)],
)
def test_seeking_in_a_touched_compressed_file_is_no_change(index, tmp_path, format, codec, rate):
    file = tmp_path / "packed"
    file.write_bytes(encoded(16, format, codec, rate=rate, layout="mono"))
    index.add(file)
    os.utime(file, (0, 0))
    spans = [(3.31, 4), (9.07, 12), (15, 16)]
    lengths = [len(samples) / RATE for samples in index.load_spans(str(file), spans)]
    assert lengths == pytest.approx([0.69, 2.93, 1], abs=0.01)


def test_a_seek_that_misses_is_not_taken_for_a_change(index, today, monkeypatch):
    def load_spans(name, spans, duration, **_):
        miss = 0.03 if duration else 0
        return (cut(SOUND, start + miss, end + miss) for start, end in spans)

    os.utime(today, (0, 0))
    monkeypatch.setattr(audio, "load_spans", load_spans)
    np.testing.assert_array_equal(next(index.load_spans(today, [(3, 5)])), cut(SOUND, 3, 5))


def test_only_the_files_of_sources_are_opened(index_of, today):
    index = index_of(**{today: SOUND})
    with pytest.raises(InputError, match="not added from a file"):
        index.load_spans(today, SPANS)
    with pytest.raises(InputError, match="not in the index"):
        index.load_spans(__file__, SPANS)


def test_a_file_that_is_gone(index, today):
    os.remove(today)  # noqa: PTH107
    with pytest.raises(InputError, match="has moved"):
        index.check_spans(today, [])


def test_a_union_gives_no_sound_for_a_name_that_its_parts_know_differently(tmp_path, today):
    with seqindex.create(tmp_path / "monday.idx") as monday:
        monday.add(today)
    audio.save(today, music(4, 20))
    with seqindex.create(tmp_path / "tuesday.idx") as tuesday:
        tuesday.add(today)
    with (
        seqindex.open([tmp_path / "tuesday.idx", tmp_path / "monday.idx"]) as both,
        pytest.raises(InputError, match="has changed"),
    ):
        both.check_spans(today, SPANS)
