import numpy as np
import pytest
from pytest import approx

import seqindex
from sounds import RATE, cut, in_a_room, join, music, noisy, resampled, silence

JINGLE, SONG, STING = music(1, 5), music(2, 40), music(3, 1.6)
ADVERT = join(music(4, 4), silence(3), music(5, 4))


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    with seqindex.create(tmp_path_factory.mktemp("clips")) as index:
        for name, clip in {"jingle": JINGLE, "song": SONG, "sting": STING, "advert": ADVERT}.items():
            index.add_array(name, clip, rate=RATE, metadata={"name": name})
        yield index


@pytest.fixture(params=["whole", "live"])
def heard(request, clips):
    def monitor(*parts, index=clips, **options):
        stream = join(*parts)
        if request.param == "live":
            stream = iter(np.array_split(stream, len(stream) // 3000))
        return [
            (a.source, a.query_start, a.query_end, a.share)
            for a in index.monitor(stream, rate=RATE, **options)
        ]

    return monitor


def rows(*expected):
    return [
        (name, approx(start, abs=0.3), approx(end, abs=0.3), approx(share, abs=0.08))
        for name, start, end, share in expected
    ]


def test_each_airing_is_one_row_in_time_order(heard):
    assert heard(music(10, 7), JINGLE, SONG, music(11, 3), ADVERT, music(12, 2.5), noisy(JINGLE, 5)) == rows(
        ("jingle", 7, 12, 1), ("song", 12, 52, 1), ("advert", 55, 66, 1), ("jingle", 68.5, 73.5, 1)
    )


def test_a_clip_that_is_cut_short_gives_its_share(heard):
    assert heard(music(10, 4), cut(SONG, 10, 20), JINGLE, music(11, 40)) == rows(
        ("song", 4, 14, 0.25), ("jingle", 14, 19, 1)
    )


@pytest.mark.parametrize(("name", "clip"), [("sting", STING), ("jingle", JINGLE)], ids=["sting", "jingle"])
def test_back_to_back_airings_are_separate_rows(heard, name, clip):
    length = len(clip) / RATE
    assert heard(music(10, 3), *[clip] * 5, music(11, 3)) == rows(
        *((name, 3 + turn * length, 3 + (turn + 1) * length, 1) for turn in range(5))
    )


def test_damaged_airings_are_heard(heard):
    found = heard(music(10, 3), resampled(JINGLE, 4), music(11, 3), in_a_room(JINGLE), music(1, 5, 1.1))
    assert [row[0] for row in found] == ["jingle"] * 3


def test_a_song_that_repeats_its_chorus_is_one_row(heard, index_of):
    song = join(music(20, 8), music(21, 8), music(22, 8), music(21, 8), music(21, 8))
    assert heard(music(10, 3), song, music(11, 8), index=index_of(song=song)) == rows(("song", 3, 43, 1))


def test_a_part_shared_with_another_clip_is_not_its_airing(heard, index_of):
    long, other = join(music(20, 10), JINGLE), join(music(21, 10), JINGLE)
    assert heard(music(10, 3), long, music(11, 8), index=index_of(long=long, other=other)) == rows(
        ("long", 3, 18, 1)
    )


def advert(phrase):
    """A bed under a voice, of which one second differs from version to version."""
    return music(40, 20) / 2 + join(cut(music(41, 20), 0, 9), music(phrase, 1), cut(music(41, 20), 10, 20))


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    with seqindex.create(tmp_path_factory.mktemp("versions")) as index:
        clips = {f"version {phrase}": advert(phrase) for phrase in (50, 51, 52)}
        index.add_arrays(
            clips | {"cut": cut(advert(50), 0, 8), "other voice": music(40, 20) / 2 + music(42, 20)},
            rate=RATE,
        )
        yield index


def verdicts(index, *parts):
    """Every row must be the same whether the sound comes as a file or as a live feed."""
    stream = noisy(join(music(10, 6), *parts, music(11, 6)), 25)
    whole, live = (
        list(index.monitor(each, rate=RATE)) for each in (stream, iter(np.array_split(stream, 199)))
    )
    assert [(a.source, a.complete, a.missing) for a in whole] == [
        (a.source, a.complete, a.missing) for a in live
    ]
    assert [(a.query_start, a.query_end) for a in whole] == [
        approx((a.query_start, a.query_end), abs=0.01) for a in live
    ]
    return whole


def test_each_airing_is_one_row_for_the_version_that_aired(versions):
    found = verdicts(versions, advert(51), cut(advert(50), 0, 8), advert(50), advert(52))
    assert [(a.source, a.query_start, a.complete, a.share, a.missing) for a in found] == [
        (name, approx(start, abs=0.1), True, 1, ())
        for name, start in [("version 51", 6), ("cut", 26), ("version 50", 34), ("version 52", 54)]
    ]


def test_a_version_that_is_not_indexed_is_an_incomplete_airing_of_a_sibling(versions):
    [airing] = verdicts(versions, advert(53))
    assert airing.source.startswith("version") and not airing.complete
    assert airing.missing == (approx((9, 10), abs=0.3),)


@pytest.mark.parametrize("middle", [silence(10), music(12, 10)], ids=["dead air", "other sound"])
def test_a_gap_is_missing_from_one_airing(versions, middle):
    [airing] = verdicts(versions, cut(advert(50), 0, 5), middle, cut(advert(50), 15, 20))
    assert (airing.query_start, airing.query_end, airing.share) == approx((6, 26, 0.5), abs=0.05)
    assert airing.missing == (approx((5, 15), abs=0.3),) and not airing.complete


def test_talk_over_an_advert_leaves_it_complete(versions):
    [airing] = verdicts(versions, advert(51) + join(silence(12), music(13, 8)))
    assert (airing.source, airing.complete) == ("version 51", True)


def test_a_jingle_over_a_song_is_an_airing_of_each(heard):
    assert sorted(heard(SONG + join(silence(12), JINGLE, silence(23)))) == rows(
        ("jingle", 12, 17, 1), ("song", 0, 40, 1)
    )


def test_a_spot_is_never_taken_for_its_cut_wherever_the_steps_fall(index_of):
    spot = music(30, 12)
    index = index_of(spot=spot, cut=cut(spot, 0, 6))
    # Each airing starts one frame later within a step of 64 than the one before.
    found = verdicts(index, *[spot, silence(3.4)] * 64)
    assert [(a.source, a.complete) for a in found] == [("spot", True)] * 64


def looped(seed, seconds, bar=2):
    return np.resize(music(seed, bar), round(seconds * RATE))


@pytest.mark.parametrize("seed", [60, 70, 80])
@pytest.mark.parametrize("kept", [0, 1], ids=["a layer is missing", "layers are added"])
def test_music_built_on_the_same_loop_is_no_airing(index_of, seed, kept):
    clip = looped(seed, 6) + looped(seed + 1, 6)
    piece = looped(seed, 30) + kept * looped(seed + 1, 30) + looped(seed + 2, 30) + looped(seed + 3, 30, 4)
    index = index_of(clip=clip)
    assert index.find(piece, rate=RATE)
    *shared, airing = verdicts(index, piece, music(12, 5), clip)
    assert (airing.query_start, airing.complete) == (approx(41, abs=0.1), True)
    # With a layer missing it may count as another version, like an advert's bed under another voice.
    assert not (shared if kept else any(each.complete for each in shared))


def test_a_lower_threshold_lists_shared_loops_but_never_as_complete(index_of):
    piece = looped(60, 30) + looped(62, 30) + looped(63, 30, 4)
    found = list(index_of(clip=looped(60, 6)).monitor(piece, rate=RATE, min_confidence=1e-6))
    assert found and not any(airing.complete or airing.confidence > 0.5 for airing in found)


@pytest.mark.parametrize("cover", [np.zeros_like, lambda x: noisy(x, 0) - x], ids=["plain", "in noise"])
def test_a_clip_is_complete_within_the_looped_piece_that_it_was_cut_from(index_of, cover):
    piece = looped(60, 30) / 2 + music(61, 30)
    found = verdicts(index_of(clip=cut(piece, 12, 18)), piece + cover(piece))
    assert [(a.query_start, a.complete) for a in found] == [(approx(18, abs=0.1), True)]


def test_back_to_back_airings_in_a_room_are_not_taken_for_a_loop(clips):
    found = verdicts(clips, in_a_room(np.tile(JINGLE, 3)))
    assert [(a.source, a.complete) for a in found] == [("jingle", True)] * 3


def test_a_jingle_under_unrelated_sound_from_start_to_end_is_complete(clips):
    [airing] = verdicts(clips, music(13, 15) + join(silence(5), JINGLE, silence(5)))
    assert (airing.source, airing.complete) == ("jingle", True)


def test_drowned_and_shifted_airings_are_heard(clips):
    found = verdicts(clips, noisy(cut(SONG, 0, 20), -15) / 5, music(12, 30), resampled(JINGLE, 25))
    assert [(a.source, a.pitch) for a in found] == [("song", 1), ("jingle", approx(1.25, abs=0.01))]


def test_other_sound_and_silence_give_nothing(heard):
    assert heard(music(30, 60), silence(20)) == []


def test_where_chooses_the_clips(heard):
    assert heard(JINGLE, ADVERT, where={"name": "advert"}) == rows(("advert", 5, 16, 1))


@pytest.mark.parametrize("lead", [3, 3.5, 4, 4.5])
@pytest.mark.parametrize("played", [5, 3], ids=["whole", "cut"])
def test_a_live_airing_is_reported_within_five_seconds_of_its_time_being_up(clips, lead, played):
    stream, fed = join(music(10, lead), cut(JINGLE, 0, played), music(11, 20)), []

    def feed():
        for start in range(0, len(stream), 1600):
            fed.append((start + 1600) / RATE)
            yield stream[start : start + 1600]

    airing = next(clips.monitor(feed(), rate=RATE))
    assert airing.query_end < fed[-1] < lead + 5 + 5


def test_clips_may_come_and_go_during_a_feed(index_of):
    index = index_of(song=SONG)

    def feed():
        yield cut(SONG, 0, 20)
        index.remove("song")
        index.add_array("jingle", JINGLE, rate=RATE)
        yield join(cut(SONG, 20, 30), JINGLE)

    assert [airing.source for airing in index.monitor(feed(), rate=RATE)] == ["jingle"]


def test_monitor_needs_default_features_and_a_rate(clips, tmp_path):
    with pytest.raises(seqindex.UsageError, match="rate="):
        clips.monitor(JINGLE)
    with (
        seqindex.create(tmp_path, features="raw") as index,
        pytest.raises(seqindex.UsageError, match="default features"),
    ):
        index.monitor(JINGLE, rate=RATE)
