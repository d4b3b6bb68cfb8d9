import numpy as np
import pytest
from pytest import approx
from scipy import signal

import seqindex
from sounds import RATE, cut, in_a_room, join, music, noisy, on_the_telephone, resampled, silence

JINGLE = music(1, 5)


def spans(matches):
    return np.array(sorted((m.start, m.end, m.query_start, m.query_end) for m in matches))


def near(*rows, within=0.15):
    return approx(np.array(rows), abs=within)


@pytest.fixture(scope="module")
def radio(tmp_path_factory):
    with seqindex.create(tmp_path_factory.mktemp("radio")) as index:
        index.add_array("monday", join(music(2, 31.3), JINGLE, music(3, 40)), rate=RATE, metadata={"day": 1})
        index.add_array("tuesday", music(4, 90), rate=RATE, metadata={"day": 2})
        yield index


@pytest.mark.parametrize(
    "query",
    [
        JINGLE,
        JINGLE / 100,
        noisy(JINGLE, 0),
        JINGLE + music(9, 5),
        in_a_room(JINGLE),
        on_the_telephone(JINGLE),
        *(music(1, 5, tempo) for tempo in (0.8, 0.9, 1.1, 1.25)),
        *(resampled(JINGLE, percent) for percent in (-5, -2, 2, 4, 5)),
    ],
    ids=lambda _: "",
)
def test_a_damaged_copy_is_found_once_and_placed(radio, query):
    [match] = radio.find(query, rate=RATE)
    pace = len(JINGLE) / len(query)
    assert match.source == "monday"
    assert match.start == approx(31.3 + pace * match.query_start, abs=0.1)
    assert match.end == approx(31.3 + pace * match.query_end, abs=0.1)
    assert match.end - match.start > 4


def test_what_is_absent_is_not_found(radio):
    assert not any(radio.find_many([music(seed, 5) for seed in range(100, 130)], rate=RATE))


def test_a_match_has_its_metadata_its_path_and_its_effort(radio):
    matches = radio.find(music(1, 5, 1.25), rate=RATE)
    query_times, source_times = matches[0].alignment.T
    assert source_times == approx(31.3 + 1.25 * query_times, abs=0.1)
    assert matches[0].metadata == {"day": 1}
    assert matches.effort.fetched == matches.effort.pruned + matches.effort.scored > 0


@pytest.mark.parametrize("options", [{"exact": True}, {"prefilter": "histograms"}, {"prefilter": "both"}])
def test_other_prefilters_find_the_same(radio, options):
    assert spans(radio.find(JINGLE, rate=RATE, **options)) == near((31.3, 36.3, 0, 5))


@pytest.mark.parametrize("rate", [8_000, 22_050, 44_100, 96_000])
def test_times_hold_at_any_sample_rate(index_of, rate):
    index = index_of()
    index.add_array("day", signal.resample_poly(join(music(2, 20), JINGLE), rate, RATE), rate=rate)
    assert spans(index.find(signal.resample_poly(JINGLE, 3, 1), rate=48_000)) == near((20, 25, 0, 5))


@pytest.mark.parametrize("seconds", [1, 2, 5, 12])
def test_back_to_back_airings_are_separate_matches(index_of, seconds):
    clip = music(5, seconds)
    index = index_of(day=join(music(2, 10), clip, clip, music(3, 10)))
    assert spans(index.find(clip, rate=RATE)) == near(
        (10, 10 + seconds, 0, seconds), (10 + seconds, 10 + 2 * seconds, 0, seconds), within=0.2
    )


@pytest.mark.parametrize(("bar_seconds", "bars"), [(0.52, 10), (1.3, 4), (2.1, 10)])
def test_one_airing_of_rhythmic_music_is_one_match(index_of, bar_seconds, bars):
    clip, length = np.tile(music(6, bar_seconds), bars), bar_seconds * bars
    index = index_of(day=join(music(2, 10), clip, music(3, 10)))
    assert spans(index.find(noisy(clip, 20), rate=RATE)) == near((10, 10 + length, 0, length), within=0.2)


def test_five_thousand_airings_are_five_thousand_matches(index_of):
    clip = music(7, 1.5)
    gaps = [cut(music(8, 30), at, at + 0.3 + at / 100) for at in range(20)]
    index = index_of(month=(block for turn in range(5000) for block in (clip, gaps[turn % 20])))
    starts = np.cumsum([0] + [len(clip) + len(gaps[turn % 20]) for turn in range(4999)]) / RATE
    assert sorted(match.start for match in index.find(clip, rate=RATE)) == approx(starts, abs=0.2)
    assert len(index.find(clip, rate=RATE, k=7)) == 7


def test_clean_airings_do_not_crowd_out_damaged_ones(index_of):
    versions = [JINGLE] * 40 + [noisy(JINGLE, 0), resampled(JINGLE, 4), in_a_room(JINGLE)]
    index = index_of(day=join(*(part for version in versions for part in (version, music(2, 3)))))
    assert len(index.find(JINGLE, rate=RATE)) == len(versions)


@pytest.mark.parametrize("part_seconds", [1.3, 4, 7])
@pytest.mark.parametrize("cut_is_the_query", [False, True])
def test_an_advert_with_its_pauses_cut_out_is_one_match(index_of, part_seconds, cut_is_the_query):
    first, second, third = (music(seed, part_seconds) for seed in (11, 12, 13))
    query, aired = join(first, silence(1), second, silence(1), third), join(first, second, third)
    if cut_is_the_query:
        query, aired = aired, query
    matches = index_of(day=join(music(2, 10), aired, music(3, 10))).find(query, rate=RATE)
    assert spans(matches) == near((10, 10 + len(aired) / RATE, 0, len(query) / RATE), within=0.25)


@pytest.mark.parametrize("at", [1.5, 2.5, 5.6, 8])
def test_a_copy_with_an_insertion_is_one_match(index_of, at):
    advert = music(14, 5 if at < 5 else 12)
    length = len(advert) / RATE
    aired = join(cut(advert, 0, at), music(15, 0.25), cut(advert, at, length))
    matches = index_of(day=join(music(2, 10), aired, music(3, 10))).find(advert, rate=RATE)
    assert spans(matches) == near((10, 10.25 + length, 0, length))
    assert matches[0].confidence > 0.99


@pytest.mark.parametrize("at", [4, 7, 9])
def test_a_long_cut_or_insertion_leaves_one_match(index_of, at):
    advert = music(14, 18)
    shorter = join(cut(advert, 0, at), cut(advert, at + 2.5, 18))
    assert spans(index_of(day=shorter).find(advert, rate=RATE)) == near((0, 15.5, 0, 18), within=0.3)
    assert spans(index_of(day=advert).find(shorter, rate=RATE)) == near((0, 18, 0, 15.5), within=0.3)


def test_an_airing_that_is_drowned_out_for_a_while_is_one_match(index_of):
    song = music(16, 40)
    aired = join(cut(song, 0, 12), music(17, 15), cut(song, 27, 40))
    assert spans(index_of(day=join(music(2, 10), aired)).find(song, rate=RATE)) == near((10, 50, 0, 40))


@pytest.mark.parametrize("before", [0, 3.3, 9, 11.5, 20])
def test_a_query_that_is_partly_present_gives_that_part(radio, before):
    query = join(music(20, before), cut(music(4, 90), 50, 56), music(21, 20 - before))
    assert spans(radio.find(query, rate=RATE)) == near((50, 56, before, before + 6), within=0.3)


@pytest.mark.parametrize("before", [0, 1.7, 4.9, 8])
def test_a_query_finds_a_shorter_recording_inside_it(index_of, before):
    query = join(music(20, before), music(22, 2), music(21, 8 - before))
    matches = index_of(sting=music(22, 2), other=music(2, 30)).find(query, rate=RATE)
    assert spans(matches) == near((0, 2, before, before + 2), within=0.25)


def steady(*hertz, seconds, seed=0, noise=0.0):
    random, time = np.random.default_rng(seed), np.arange(seconds * RATE) / RATE
    tones = sum(0.2 / n * np.sin(2 * np.pi * (f * time + random.random())) for n, f in enumerate(hertz, 1))
    return (tones + noise * random.standard_normal(len(time))).astype(np.float32)


@pytest.mark.parametrize("noise", [0, 0.003])
@pytest.mark.parametrize(
    "hertz",
    [
        (440,),
        (1000,),
        (50, 100, 150, 200, 250),
        tuple(range(60, 1200, 60)),
        (350, 440),
        (440, 443),
        (440, 480),
    ],
    ids=str,
)
def test_hum_and_tones_match_nothing(index_of, hertz, noise):
    index = index_of(day=join(music(2, 5), silence(10), steady(*hertz, seconds=30, noise=noise), silence(10)))
    query = steady(*hertz, seconds=5, seed=1, noise=noise)
    assert not index.find(query, rate=RATE, exact=True)
    assert not index.find(join(silence(2), query, silence(2)), rate=RATE)


def test_a_held_note_that_wavers_is_no_steady_tone(index_of):
    def held(seed):
        knots = np.random.default_rng(seed).uniform(0.3, 1, 40)
        return steady(300, seconds=5) * np.interp(np.linspace(0, 39, 5 * RATE), np.arange(40), knots)

    index = index_of(day=join(music(2, 10), held(1), music(3, 10), held(2), music(4, 10)))
    assert spans(index.find(held(1), rate=RATE)) == near((10, 15, 0, 5), within=0.5)


def test_silence_around_other_sound_is_no_match(index_of):
    index = index_of(day=join(silence(20), music(2, 1), silence(20)))
    assert not index.find(join(silence(4), music(3, 1), silence(4)), rate=RATE)


def test_times_are_right_ten_hours_into_a_recording(index_of):
    minute = silence(60)
    index = index_of(night=iter([*[minute] * 600, music(2, 1.234), JINGLE, music(3, 2)]))
    assert spans(index.find(JINGLE, rate=RATE)) == near((36_001.234, 36_006.234, 0, 5), within=0.05)


def test_the_same_input_gives_the_same_output(index_of):
    day = join(music(2, 50), JINGLE, music(3, 20), noisy(JINGLE, 5))
    whole, in_blocks = index_of(day=day), index_of(day=iter(np.array_split(day, 37)))
    assert whole.find(JINGLE, rate=RATE) == whole.find(JINGLE, rate=RATE) == in_blocks.find(JINGLE, rate=RATE)


def test_a_match_does_not_depend_on_where_chunks_and_blocks_end(index_of):
    leads = [35, 37.6, 38.8, 40]  # Whole frames, around a border of both.
    index = index_of(
        **{f"{lead}": join(silence(lead - 3), music(2, 3), JINGLE, music(3, 3)) for lead in leads}
    )
    matches = index.find(noisy(JINGLE, 5), rate=RATE)
    assert [match.start - float(match.source) for match in matches] == approx([0] * 4, abs=0.02)
    assert [match.distance for match in matches] == approx([matches[0].distance] * 4, abs=1e-3)


def test_the_filter_applies_inside_the_search(index_of):
    index = index_of(many=np.tile(join(JINGLE, music(2, 1)), 60), one=join(music(3, 9), noisy(JINGLE, 3)))
    assert [match.source for match in index.find(JINGLE, rate=RATE, k=1, where={"name": "one"})] == ["one"]
    assert not index.find(JINGLE, rate=RATE, where={"name": "none"})


@pytest.mark.parametrize("seed", range(40, 46))
def test_the_better_copy_comes_first(index_of, seed):
    clip = music(seed, 5)
    index = index_of(noisy=noisy(clip, -3), mixed=clip + music(9, 5), room=in_a_room(clip), clean=clip)
    assert index.find(clip, rate=RATE)[0].source == "clean"


def test_min_confidence_moves_the_threshold(index_of):
    index = index_of(clean=JINGLE, faint=noisy(JINGLE, -12))
    clean, faint = index.find(JINGLE, rate=RATE, min_confidence=0)[:2]
    assert (clean.source, faint.source) == ("clean", "faint")
    between = (clean.confidence + faint.confidence) / 2
    assert index.find(JINGLE, rate=RATE, min_confidence=between) == [clean]


@pytest.mark.parametrize(
    ("query", "options", "error", "message"),
    [
        (silence(5), {}, seqindex.InputError, "is silent"),
        (silence(5) + 0.25, {}, seqindex.InputError, "is silent"),
        (cut(JINGLE, 0, 0.25), {}, seqindex.InputError, "at least 0.3 s"),
        (silence(0), {}, seqindex.InputError, "no samples"),
        ("missing.wav", {}, seqindex.InputError, "missing.wav"),
        (JINGLE, {"rate": None}, seqindex.UsageError, "rate="),
        (JINGLE, {"k": 0}, seqindex.UsageError, "k is 0"),
        (JINGLE, {"min_confidence": 50}, seqindex.UsageError, "from 0 to 1"),
        (JINGLE, {"prefilter": "hash"}, seqindex.UsageError, "histograms"),
        (JINGLE, {"reranker": "dtw-relaxed", "min_confidence": 0.5}, seqindex.UsageError, "max_distance"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_query_says_what_is_wrong(radio, query, options, error, message):
    with pytest.raises(error, match=message):
        radio.find(query, **{"rate": RATE} | options)


def test_a_clear_match_ends_the_search_early(radio):
    present, absent = (radio.find(query, rate=RATE) for query in (JINGLE, music(100, 5)))
    assert present and not absent and present.effort.fetched < absent.effort.fetched


def test_an_empty_index_has_no_matches(index_of):
    assert index_of().find(JINGLE, rate=RATE) == []


@pytest.mark.parametrize("tempo", [0.88, 1.08, 1.2])
def test_a_full_scan_gives_a_match_whole_though_some_places_cut_it_short(radio, tempo):
    query = on_the_telephone(music(1, 5, tempo))
    usual, scanned = (radio.find(query, rate=RATE, exact=exact) for exact in (False, True))
    assert spans(scanned) == approx(spans(usual), abs=0.15)


@pytest.mark.parametrize("options", [{}, {"prefilter": "both"}, {"reranker": "dtw-whole", "k": 2}])
def test_a_batch_gives_what_its_queries_give_alone(radio, options, monkeypatch):
    monkeypatch.setattr("seqindex.search.query._BATCH_BYTES", 1 << 20)
    queries = [JINGLE, music(100, 5), music(4, 20), cut(JINGLE, 1, 2), noisy(JINGLE, 0)] * 3
    alone = [radio.find(query, rate=RATE, **options) for query in queries]
    together = radio.find_many(iter(queries), rate=RATE, **options)
    assert together == alone and any(alone)
    assert [each.effort for each in together] == [each.effort for each in alone]
    assert radio.find_many([]) == []


@pytest.mark.parametrize("query", [None, ["a.mp3"]])
def test_what_is_no_query_is_named(radio, query):
    with pytest.raises(seqindex.UsageError, match="expected one path, or samples"):
        radio.find(query)
