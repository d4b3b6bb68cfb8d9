import numpy as np
import pytest
from pytest import approx

import seqindex
from seqindex import audio
from sounds import RATE, cut, join, music, noisy, silence

JINGLE, ADVERT = music(1, 5), music(2, 14)


def groups(index, **options):
    return [
        (repeat.length, [(each.source, each.start) for each in repeat.occurrences])
        for repeat in index.repeats(**options)
    ]


def group(length, *occurrences):
    return approx(length, abs=0.4), [(source, approx(start, abs=0.3)) for source, start in occurrences]


@pytest.fixture
def week(index_of):
    return index_of(
        monday=join(music(10, 9), JINGLE, music(11, 13), ADVERT, music(12, 4), JINGLE / 4, silence(20)),
        tuesday=join(silence(20), music(13, 6), ADVERT, music(14, 7), noisy(JINGLE, 5)),
    )


def test_repeats_are_grouped_with_the_most_aired_first(week):
    assert groups(week) == [
        group(5, ("monday", 9), ("monday", 45), ("tuesday", 47)),
        group(14, ("monday", 27), ("tuesday", 26)),
    ]


def test_a_minimum_length_and_a_filter(week):
    assert groups(week, min_seconds=8) == [group(14, ("monday", 27), ("tuesday", 26))]
    assert groups(week, where={"name": "monday"}) == [group(5, ("monday", 9), ("monday", 45))]
    with pytest.raises(seqindex.UsageError, match="min_seconds"):
        week.repeats(min_seconds=-1)


def test_a_jingle_inside_a_repeated_programme_counts_each_time(index_of):
    programme = join(music(10, 20), JINGLE, music(11, 20))
    index = index_of(
        a=programme, b=join(music(12, 10), programme), c=join(music(13, 7), JINGLE, music(14, 5))
    )
    assert groups(index) == [group(5, ("a", 20), ("b", 30), ("c", 7)), group(45, ("a", 0), ("b", 10))]


def test_many_airings_are_one_group(index_of):
    index = index_of(day=join(*(part for turn in range(150) for part in (JINGLE, music(100 + turn, 3)))))
    assert groups(index) == [group(5, *(("day", 8 * turn) for turn in range(150)))]


def test_silence_and_hum_form_no_group(index_of):
    hum = 0.1 * np.sin(2 * np.pi * 100 * np.arange(30 * RATE) / RATE)
    index = index_of(a=silence(30), b=silence(30), c=hum, d=hum)
    assert index.repeats() == index.repeats(whole=True) == []


def test_one_song_in_three_formats_is_one_group_of_duplicates(index_of, tmp_path):
    song = join(silence(5), music(3, 50))
    index = index_of(other=music(4, 55), half=join(cut(song, 0, 30), music(5, 25)), part=cut(song, 0, 40))
    files = [tmp_path / f"song.{extension}" for extension in ("flac", "mp3", "opus")]
    for file in files:
        audio.save(file, song)
    index.add(files)
    assert groups(index, whole=True) == [group(55, *((str(file), 0) for file in files))]


def test_episodes_that_only_open_and_close_alike_are_no_duplicates(index_of):
    episodes = {
        name: join(music(1, 8), music(seed, 40), music(2, 8)) for name, seed in {"a": 3, "b": 4}.items()
    }
    dead_air = join(music(1, 8), silence(40), music(2, 8))
    [repeat] = index_of(dead_air=dead_air, **episodes, c=noisy(episodes["a"], 10)).repeats(whole=True)
    assert [each.source for each in repeat.occurrences] == ["a", "c"]
