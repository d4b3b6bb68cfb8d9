"""`find` on what users really bring: drowned, shifted, very short and very plain sounds."""

import numpy as np
import pytest
from pytest import approx

import seqindex
from media import wav
from sounds import RATE, cut, in_a_room, join, music, noisy, resampled, silence

SONG = music(4, 90)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with seqindex.create(tmp_path_factory.mktemp("library")) as index:
        index.add_arrays({"song": SONG, "other": music(2, 90)}, rate=RATE)
        yield index


def placed(matches):
    return [(match.source, match.start - match.query_start * match.tempo) for match in matches]


@pytest.mark.parametrize(
    "damage", [lambda x: noisy(x, -17), lambda x: noisy(in_a_room(x), -13), lambda x: x + 5 * music(9, 10)]
)
def test_music_far_under_the_noise_is_found(library, damage):
    assert placed(library.find(damage(cut(SONG, 30, 40)), rate=RATE)) == [("song", approx(30, abs=0.1))]


def test_faint_evidence_adds_up_over_a_long_clip(library):
    def found(seconds):
        queries = [noisy(cut(SONG, start, start + seconds), -22, start) for start in range(0, 60, 10)]
        return sum(bool(matches) for matches in library.find_many(queries, rate=RATE))

    assert found(3) <= 2 and found(30) == 6


@pytest.mark.parametrize("percent", [-29, -20, -8, 0, 2, 8, 25, 41])
@pytest.mark.parametrize("tempo", [0.52, 1, "as the pitch", 1.9])
def test_any_pitch_and_tempo_are_found_and_measured(library, percent, tempo):
    pitch = 1 + percent / 100
    tempo = pitch if tempo == "as the pitch" else tempo
    query = resampled(cut(music(4, 90, tempo / pitch), 30 * pitch / tempo, 38 * pitch / tempo), percent)
    [match] = library.find(query, rate=RATE)
    assert placed([match]) == [("song", approx(30, abs=0.2))]
    assert (match.pitch, match.tempo) == (approx(pitch, rel=0.004), approx(tempo, rel=0.02))
    assert match.end - match.start > 7


def test_one_clear_airing_hides_neither_a_faint_nor_a_fast_one(index_of):
    clip = music(1, 8)
    versions = [clip, noisy(clip, -11), resampled(clip, 30)]
    index = index_of(
        day=join(*(part for number, each in enumerate(versions) for part in (music(number + 5, 7), each)))
    )
    assert sorted(match.start for match in index.find(clip, rate=RATE)) == approx([7, 22, 37], abs=0.5)


def test_airings_at_many_speeds_are_all_found(index_of):
    clip, percents = music(1, 5), [-26, -20, -13, -8, 9, 15, 22, 30, 38]
    index = index_of(day=join(*(join(music(50 + each, 4), resampled(clip, each)) for each in percents)))
    found = sorted(index.find(clip, rate=RATE), key=lambda match: match.start)
    assert [100 / match.pitch - 100 for match in found] == approx(percents, abs=1)


@pytest.mark.parametrize("seconds", [0.3, 0.5])
def test_a_fraction_of_a_second_is_enough(library, seconds):
    found = library.find_many([cut(SONG, start, start + seconds) for start in range(5, 85, 10)], rate=RATE)
    right = [[("song", approx(start, abs=0.1))] for start in range(5, 85, 10)]
    assert all(placed(matches) in (each, []) for matches, each in zip(found, right, strict=True))
    assert sum(map(bool, found)) >= (8 if seconds > 0.3 else 7)  # One of the shortest lies inside a note.


def partials(seconds, *hertz):
    time = np.arange(round(seconds * RATE)) / RATE
    return sum(0.2 / number * np.sin(2 * np.pi * each * time) for number, each in enumerate(hertz, 1))


def bell(hertz, seconds):
    return partials(seconds, hertz, 2.4 * hertz, 4.1 * hertz) * np.logspace(
        0, -1.5 * seconds, round(seconds * RATE)
    )


PLAIN = {
    "chime": join(bell(784, 0.5), bell(587, 1.3)),
    "one bell": bell(1175, 1),
    "beeps": np.tile(join(partials(0.25, 2100, 4200), silence(0.2)), 4),
    "pips": np.tile(join(partials(0.1, 1000), silence(0.9)), 3),
}


@pytest.mark.parametrize("name", PLAIN)
def test_chimes_and_beeps_are_found_and_heard(index_of, name):
    room = join(
        *(part for each in PLAIN.values() for part in (silence(8), each, silence(7 - len(each) / RATE)))
    )
    room = np.tile(room, 2) + np.random.default_rng(0).normal(0, 0.003, 2 * len(room))
    expected = approx([8 + 15 * list(PLAIN).index(name) + start for start in (0, 60)], abs=0.15)
    assert sorted(start for _, start in placed(index_of(room=room).find(PLAIN[name], rate=RATE))) == expected
    assert [airing.query_start for airing in index_of(clip=PLAIN[name]).monitor(room, rate=RATE)] == expected


def test_what_can_never_be_found_says_so(index_of, caplog):
    index, hum = index_of(), partials(6, 50, 100, 150)
    report = index.add_arrays(
        {"hum": hum, "quiet": silence(6), "click": music(1, 0.2), "song": SONG}, rate=RATE
    )
    assert (report.too_steady, report.too_short) == (("hum", "quiet"), ("click",))
    assert not index.find(cut(hum, 1, 4), rate=RATE)
    assert "never changes" in caplog.text


def test_a_beat_that_recurs_beside_an_airing_is_no_match(index_of):
    clip = music(1, 5)
    index = index_of(day=join(music(2, 9), clip, music(3, 1), cut(clip, 1, 2), music(5, 9)))
    assert placed(index.find(clip, rate=RATE)) == [("day", approx(9, abs=0.1))]


def test_a_loop_in_itself_takes_linear_work(index_of):
    def work(bars):
        matches = index_of(loop=(loop := np.tile(music(5, 2), bars))).find(loop, rate=RATE, k=1)
        assert (matches[0].start, matches[0].end) == approx((0, 2 * bars), abs=0.2)
        return matches.effort.fetched

    assert work(240) < 6 * work(60)


@pytest.mark.parametrize("seed", range(4))
def test_of_the_repeats_in_a_track_the_one_that_was_played_comes_first(index_of, seed):
    verses = [music(seed, 6) + 0.5 * music(20 + verse, 6) for verse in range(6)]
    query = in_a_room(verses[3]) + music(40 + seed, 6)
    assert placed(index_of(song=join(*verses)).find(query, rate=RATE))[0] == ("song", approx(18, abs=0.1))


@pytest.mark.parametrize(("turns", "faint_matches"), [(2, 2), (6, 1)])
def test_beside_a_clear_airing_a_faint_loop_is_one_match(index_of, turns, faint_matches):
    clip = music(1, 6)
    loop = noisy(np.tile(clip, turns), -13)
    first, *faint = index_of(day=join(clip, music(2, 40), loop, music(3, 5))).find(clip, rate=RATE)
    assert (first.start, len(faint)) == (approx(0, abs=0.1), faint_matches)
    assert all(45 < match.start < 46 + 6 * turns for match in faint)


@pytest.mark.parametrize(("clock", "stops_early"), [(None, True), ("%Y-%m-%d_%H", False)])
def test_only_a_track_in_a_library_ends_the_search_early(tmp_path, clock, stops_early):
    clip, folder = cut(SONG, 30, 40), tmp_path / "aired"
    folder.mkdir()
    (folder / "2026-03-01_09.wav").write_bytes(wav((SONG * 2**15).astype("<i2").tobytes(), rate=RATE))
    with seqindex.create(tmp_path / "index") as index:
        index.add(folder, clock=clock)
        index.add_arrays({"filler": np.tile(music(8, 60), 60), "fast": resampled(clip, 20)}, rate=RATE)
        assert ("fast" in [match.source for match in index.find(clip, rate=RATE)]) != stops_early
