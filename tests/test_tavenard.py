import numpy as np
import pytest

import seqindex
from seqindex.features.registry import new_features
from seqindex.features.stream import analyse_stream
from seqindex.features.tavenard import TavenardFeatures
from sounds import RATE, join, music, noisy, silence


def notes(seed, seconds):
    random = np.random.default_rng(seed)
    pitches = random.uniform(150, 3000, (3, 5 * seconds)).repeat(RATE // 5, axis=1)
    chords = np.sin(2 * np.pi * pitches.cumsum(axis=1) / RATE).sum(axis=0)
    return (0.1 * chords + random.normal(0, 0.003, len(chords))).astype(np.float32)


def test_there_are_twelve_coefficients_every_ten_milliseconds_whatever_the_blocks():
    samples = np.concatenate([notes(0, 6), np.zeros(RATE, np.float32), notes(1, 70)[:-77] / 1000])
    whole = TavenardFeatures().extract(samples)
    streamed = [part["mfcc"] for part in analyse_stream(new_features("tavenard"), np.array_split(samples, 7))]
    assert whole.shape == (7700, 12)
    np.testing.assert_allclose(np.concatenate(streamed), whole, atol=1e-2)


@pytest.mark.parametrize("name", ["dtw", "dtw-relaxed", "svr"])
def test_a_clip_across_two_chunks_is_one_match(tmp_path, name):
    samples = notes(0, 14)
    with seqindex.create(tmp_path / "paper.idx", features="tavenard") as index:
        index.add_array("notes", samples, rate=RATE)
        first, second = index.find(samples[4 * RATE : 7 * RATE], rate=RATE, reranker=name, k=2)
    assert (first.start, first.end) == pytest.approx((4, 7), abs=0.05)
    assert second.end <= first.start or second.start >= first.end
    assert second.distance > 1.3 * first.distance


def test_silence_does_not_beat_a_copy_by_aligning_with_a_pause(index_of):
    clip = join(music(1, 2), silence(1.5), music(2, 2))
    index = index_of(copy=noisy(join(music(3, 4), clip), 30), quiet=silence(20))
    matches = index.find(clip, rate=RATE, reranker="dtw-relaxed", exact=True)
    assert (matches[0].source, matches[0].start) == ("copy", pytest.approx(4, abs=0.1))
    assert "quiet" not in {match.source for match in matches}
