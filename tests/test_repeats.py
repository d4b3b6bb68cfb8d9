import json

import numpy as np
import pytest
from pytest import approx

import seqindex
from seqindex import audio
from seqindex.features.default.evidence import NORM_PENALTY
from seqindex.reader import StoreReader
from seqindex.search.repeats import extension, links
from seqindex.search.repeats.tracks import Excerpt
from seqindex_tools.cli import main
from sounds import RATE, cut, join, music, noisy, resampled, silence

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


def test_duplicates_may_be_padded_with_any_silence(index_of):
    song = join(music(3, 8), silence(3), music(4, 9))
    hiss = np.random.default_rng(0).normal(0, 1e-4, 15 * RATE).astype(np.float32)
    index = index_of(
        plain=song,
        padded=join(silence(30), song, silence(7)),
        hissing=join(hiss, song + np.resize(hiss, len(song)), hiss),
        longer=join(song, music(5, 6)),
        other=join(silence(30), music(6, 20), silence(7)),
    )
    [repeat] = index.repeats(whole=True)
    assert [each.source for each in repeat.occurrences] == ["plain", "padded", "hissing"]


def episodes(*breaks):
    """Each break begins at 6 s, between sound that occurs nowhere else."""
    return {str(n): join(music(20 + n, 6), *parts, music(40 + n, 6)) for n, parts in enumerate(breaks)}


@pytest.mark.parametrize("has_peaks", [True, False])
def test_an_item_that_only_ever_follows_another_has_its_own_group(index_of, monkeypatch, has_peaks):
    index = index_of(**episodes([ADVERT, JINGLE], [ADVERT, JINGLE], [ADVERT], [ADVERT]))
    monkeypatch.setattr(StoreReader, "has_peaks", lambda *_: has_peaks)
    assert groups(index) == [group(14, *((name, 6) for name in "0123")), group(5, ("0", 20), ("1", 20))]


def test_items_that_never_air_alone_come_apart(index_of):
    a, b, c = music(60, 9), music(61, 5), music(62, 7)
    assert groups(index_of(**episodes([a, b], [a, b], [a, b, c], [b, c], [b, c]))) == [
        group(5, ("0", 15), ("1", 15), ("2", 15), ("3", 6), ("4", 6)),
        group(9, ("0", 6), ("1", 6), ("2", 6)),
        group(7, ("2", 20), ("3", 11), ("4", 11)),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_items_in_any_order_come_apart(index_of, seed):
    random, lengths = np.random.default_rng(seed), [4, 5.3, 7.1, 9]
    orders = [[item] for item in range(4)] + [random.integers(4, size=4) for _ in range(5)]
    index = index_of(**episodes(*([music(60 + item, lengths[item]) for item in order] for order in orders)))
    airings = [[] for _ in lengths]
    for number, order in enumerate(orders):
        for item, start in zip(order, np.cumsum([6, *np.take(lengths, order)]), strict=False):
            airings[item].append((str(number), start))
    assert sorted(groups(index)) == [
        group(length, *own) for length, own in zip(lengths, airings, strict=True)
    ]


@pytest.mark.parametrize(("times", "pause"), [(2, 0), (3, 0), (4, 0), (7, 0), (3, 2)])
def test_a_clip_aired_several_times_running_counts_each_time(index_of, times, pause):
    index = index_of(**episodes([JINGLE, silence(pause)] * times))
    assert groups(index) == [group(5, *(("0", 6 + (5 + pause) * turn) for turn in range(times)))]


@pytest.mark.parametrize("intro", [0, 3])
def test_loops_inside_an_item_are_nested(index_of, capsys, intro):
    item = [music(7, 3)] * bool(intro) + [music(8, 4)] * 4
    index = index_of(**episodes(item, item, item))
    whole = group(intro + 16, *((name, 6) for name in "012"))
    loop = group(4, *((name, 6 + intro + 4 * turn) for name in "012" for turn in range(4)))
    assert groups(index) == [whole]
    assert groups(index, nested=True) == [loop, whole]
    assert main(["repeats", str(index.path), "--nested", "--json"]) == 0
    rows = map(json.loads, capsys.readouterr().out.splitlines())
    assert [row["nested"] for row in rows] == [True] * 12 + [False] * 3


@pytest.mark.parametrize(
    ("copy", "seconds"),
    [
        (lambda: music(2, 14, tempo=1.05), 14 / 1.05),
        (lambda: music(2, 14, tempo=0.92), 14 / 0.92),
        (lambda: resampled(ADVERT, 2), 14 / 1.02),
        (lambda: ADVERT + join(silence(9), music(9, 5)), 14),
    ],
    ids=["faster", "slower", "resampled", "talked over"],
)
def test_a_changed_copy_keeps_its_edges(index_of, copy, seconds):
    [repeat] = index_of(**episodes([ADVERT], [copy()])).repeats()
    edges = [(each.start, each.end) for each in repeat.occurrences]
    assert edges == [approx((6, 20), abs=0.4), approx((6, 6 + seconds), abs=0.4)]


def test_an_airing_whose_last_moment_is_drowned_does_not_shorten_the_others(index_of):
    drowned = join(cut(ADVERT, 0, 13.25), music(9, 0.75))
    [repeat] = index_of(**episodes([ADVERT], [ADVERT], [drowned], [ADVERT])).repeats()
    assert [(each.start, each.end) for each in repeat.occurrences] == [approx((6, 20), abs=0.5)] * 4


def test_other_voices_on_the_same_bed_are_other_items(index_of):
    one, other = (music(seed, 14) + ADVERT / 5 for seed in (7, 8))
    assert groups(index_of(**episodes([one], [other], [one]))) == [group(14, ("0", 6), ("2", 6))]


def test_the_work_on_a_long_loop_is_linear(index_of, monkeypatch):
    index, turn, compared = index_of(), music(8, 4)[:-123], []
    extend = links.extend
    monkeypatch.setattr(
        links, "extend", lambda one, *rest: compared.append(len(one.frames)) or extend(one, *rest)
    )
    totals = []
    for turns in (30, 300):
        index.add_array(str(turns), np.tile(turn, turns), rate=RATE, metadata={"turns": turns})
        [repeat] = index.repeats(where={"turns": turns})
        assert (len(repeat.occurrences), repeat.length) == (turns, approx(4, abs=0.2))
        totals.append(sum(compared) / turns)
        compared.clear()
    assert totals[1] < 4 * totals[0]  # It would be 10 if every pair of turns were compared.


def naive_evidence(one, other, bias):
    """Return the evidence of every pair of frames."""
    u, v = one.frames[:, None], other.frames[None]
    own, others = np.broadcast_arrays(np.vecdot(u, u), np.vecdot(v, v))
    common = np.array([[len(set(a) & set(b) - {0}) for b in other.bins] for a in one.bins])
    peaks = 0.04 * (np.minimum(common, 6) - 0.8) * np.outer(one.bins[:, 0] > 0, other.bins[:, 0] > 0)
    dead_air = np.maximum(np.maximum(own, others) - 4 * np.minimum(own, others), 0)
    frames = np.vecdot(u, v) - NORM_PENALTY * own * others
    return frames + (bias + peaks) * np.minimum(own * others / 0.04, 1) - 0.15 * dead_air - 0.002


@pytest.mark.parametrize("seed", range(4))
def test_the_extension_finds_the_best_path(seed):
    random = np.random.default_rng(seed)
    frames = (random.normal(0, 0.13, (170, 32)) * random.choice([0.1, 1, 1, 1], (170, 1))).astype(np.float32)
    bins = np.array([random.permutation(400)[:16] for _ in frames], np.uint16)
    rows = np.r_[0:20, 21:40, 39:60, 100:170]  # It skips one frame, holds another, and then is other sound.
    one, other = Excerpt(frames[:100], bins[:100]), Excerpt(frames[rows], bins[rows])
    evidence = naive_evidence(one, other, -0.025)
    scores = np.full(evidence.shape, -np.inf)
    scores[0, 0] = 0
    for row in range(1, len(scores)):
        for column in range(scores.shape[1]):
            steps = [scores[row - 1, column - n] - 0.7 * (n != 1) for n in range(3) if n <= column]
            scores[row, column] = max(steps) + evidence[row, column]
    expected = (approx(scores.max(), abs=1e-3), *np.unravel_index(scores.argmax(), scores.shape))
    assert extension.extend(one, other, 1, -0.025)[:3] == expected
    backwards = (Excerpt(each.frames[::-1].copy(), each.bins[::-1].copy()) for each in (one, other))
    assert extension.extend(*backwards, -1, -0.025)[:3] == expected
    evidence = naive_evidence(one, other, 0)
    totals = {shift: np.trace(evidence, shift) for shift in range(-3, 4)}
    best = max(totals, key=totals.get)
    score, row, column = extension.anchor(one, other, 0, 3)
    assert (score, column - row) == (approx(totals[best], abs=1e-3), best)
    assert evidence[row, column] == np.diagonal(evidence, best).max()
