import shutil
import subprocess
import sys

import numpy as np
import pytest

import seqindex
from seqindex import audio
from seqindex.features import speech
from seqindex.testing import check_extractor
from sounds import RATE, music, noisy, on_the_telephone

WORDS = ["window", "garden", "coffee", "music", "yellow", "station"]


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="it needs espeak-ng")
def test_a_word_is_found_in_another_voice_on_the_telephone(tmp_path):
    def said(word, voice, speed):
        subprocess.run(["espeak-ng", "-v", voice, "-s", speed, "-w", tmp_path / "a.wav", word], check=True)
        return np.trim_zeros(audio.load(tmp_path / "a.wav").round(3))

    parts = [np.pad(said(word, "en-us+m3", "150"), (0, 1000)) for word in WORDS]
    ends = np.cumsum([len(part) for part in parts]) / RATE
    with seqindex.create(tmp_path / "index", features="speech") as index:
        index.add_array("talk", noisy(np.concatenate(parts), 30), rate=RATE)
        for word in WORDS:
            [match] = index.find(on_the_telephone(said(word, "en-gb+f2", "180")) / 10, rate=RATE, k=1)
            assert WORDS[ends.searchsorted((match.start + match.end) / 2)] == word


def test_it_keeps_the_contract():
    check_extractor("speech")


def test_frames_have_unit_length_and_ignore_level_and_offset():
    sound, extract = noisy(music(1, 2), 20).astype(np.float32), speech.SpeechFeatures().extract
    frames = extract(sound)
    np.testing.assert_allclose(np.linalg.norm(frames, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(extract(sound / 20), frames, atol=0.01)
    np.testing.assert_allclose(extract(sound + 0.1)[20:-20], frames[20:-20], atol=0.01)


def test_the_frames_of_version_1_never_change():
    """Stored frames are compared with those of new queries."""
    sweep = np.sin(np.arange(8000) ** 2 / 20_000).astype(np.float32)
    frames = speech.SpeechFeatures().extract(sweep)
    expected = [[-0.191, -0.103, 0.157], [-0.079, -0.051, -0.056], [0.041, -0.055, -0.106]]
    np.testing.assert_allclose(frames[[0, 12, 24], :3], expected, atol=0.003)


def test_a_short_query_is_found_without_librosa(tmp_path):
    code = (
        "import sys, numpy, seqindex; sound = numpy.random.default_rng(0).normal(size=16000);"
        f"index = seqindex.create({str(tmp_path)!r}, features='speech');"
        "index.add_array('a', sound, rate=16000);"
        "print(len(index.find(sound[:1000], rate=16000, k=1)), {'librosa', 'torch'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "1 set()\n"
