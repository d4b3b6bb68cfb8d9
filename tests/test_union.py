import json

import numpy as np
import pytest

import seqindex
from clusters import assert_same
from seqindex.index.union.part_reader import GlobalStats, open_part_reader
from seqindex.reader import open_reader
from seqindex.search.detection import confidence
from seqindex.search.query import read_query
from seqindex_tools.cli import main
from sounds import RATE, cut, join, music, noisy

JINGLE = music(90, 4)
MONTHS = {
    "january": {"a": join(music(1, 8), JINGLE, music(2, 5)), "b": noisy(music(3, 16), 0)},
    "february": {"c": 0.1 * music(4, 17), "d": join(music(5, 3), noisy(JINGLE, 10), music(6, 9))},
    "march": {},
}


def build(folder, features, months=MONTHS, rate=RATE):
    """The months as a union, and merged into one index."""
    for month, recordings in months.items():
        with seqindex.create(folder / month, features=features) as index:
            for name, data in recordings.items():
                index.add_array(name, data, rate=rate, metadata={"month": month})
    paths = [folder / month for month in months]
    one = seqindex.create(folder / "one", features=features)
    one.merge(paths)
    return seqindex.open(paths), one


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    union, one = build(tmp_path_factory.mktemp("months"), "default")
    with union, one:
        yield union, one


@pytest.mark.parametrize(
    "options", [{}, {"k": 1}, {"where": {"month": "february"}}, {"reranker": "dtw-relaxed", "exact": True}]
)
def test_find_answers_as_one_index(both, options, monkeypatch):
    monkeypatch.setattr(confidence, "_CALIBRATED_FRAMES", 1e-3)  # So that the size of the archive counts.
    if "reranker" not in options:
        options = options | {"min_confidence": 1e-4}
    assert_same(*(index.find(noisy(JINGLE, 5, seed=1), rate=RATE, **options) for index in both))


@pytest.mark.parametrize(
    "options", [{}, {"k": 3}, {"reranker": "histogram"}, {"labels": "month"}, {"max_distance": 1e9}]
)
def test_similar_answers_as_one_index(both, options):
    assert_same(*(index.similar(music(7, 5), rate=RATE, **options) for index in both))


def test_standardised_features_are_scaled_by_the_whole(tmp_path):
    union, one = build(tmp_path, "tavenard")
    clip = cut(MONTHS["february"]["c"], 6, 8)
    assert_same(*(index.find(clip, rate=RATE, k=5, exact=True) for index in (union, one)))
    assert_same(*(index.similar(clip, rate=RATE, reranker="histogram") for index in (union, one)))


def test_a_prefilter_is_asked_in_the_scale_of_its_own_index(tmp_path):
    with seqindex.create(tmp_path / "index", features="tavenard") as index:
        index.add_array("a", JINGLE, rate=RATE)
        with open_reader(index._store) as alone:
            own = read_query(alone, JINGLE, RATE).frames("timbre")
        halved = {"mfcc": np.outer([0, 2], np.ones(own.shape[1], np.float32))}
        with open_part_reader(index._store, None, GlobalStats(10**6, "other", halved)) as part:
            query = read_query(part, JINGLE, RATE)
            assert np.array_equal(query.prefilter_frames("timbre"), own)
            assert np.array_equal(query.frames("timbre"), part.frames("timbre", 1))
            assert not np.allclose(query.frames("timbre"), own, atol=0.1)


def test_arrays_answer_as_one_index_and_ties_go_to_the_first(tmp_path):
    walks = np.random.default_rng(0).normal(size=(6, 40, 3)).cumsum(1)
    months = {"first": {"z": walks[0], "y": walks[1]}, "second": {"x": walks[0], "w": walks[2]}}
    union, one = build(tmp_path, "raw", months, None)
    assert_same(union.similar(walks[0], k=3), one.similar(walks[0], k=3))
    assert [match.source for match in union.similar(walks[0], k=2)] == ["z", "x"]
    with seqindex.create(tmp_path / "wider", features="raw") as wider:
        wider.add_array("v", np.ones((9, 4)))
    with pytest.raises(seqindex.UsageError, match=r"first has 3 and .*wider has 4"):
        seqindex.open([tmp_path / "first", tmp_path / "wider"]).similar(walks[0])


def test_a_clip_in_one_index_explains_away_its_fragment_in_another(tmp_path):
    advert, other = join(music(20, 6), JINGLE), join(music(21, 6), JINGLE)
    union, one = build(tmp_path, "default", {"first": {"advert": advert}, "second": {"other": other}})
    stream = join(music(22, 5), advert, music(23, 5))
    assert_same(*(list(index.monitor(stream, rate=RATE)) for index in (union, one)))
    assert [airing.source for airing in union.monitor(stream, rate=RATE)] == ["advert"]
    assert [airing.source for airing in seqindex.open(tmp_path / "second").monitor(stream, rate=RATE)] == [
        "other"
    ]


def test_repeats_reach_across_indexes(both):
    union, one = both
    [repeat] = union.repeats()
    assert [each.source for each in repeat.occurrences] == ["a", "d"]
    assert [repeat] == one.repeats()
    assert union.repeats(where={"month": "january"}) == []


def test_a_source_in_two_indexes_is_given_once(both):
    one = both[1]
    with seqindex.open([one.path, one.path.with_name("january"), one.path]) as union:
        assert sorted(match.source for match in union.find(JINGLE, rate=RATE)) == ["a", "d"]
        assert len(union.repeats()) == 1


def test_a_source_that_has_grown_in_another_index_counts_once_and_a_namesake_twice(tmp_path):
    recording = join(music(1, 8), JINGLE, music(2, 18))
    months = {"early": {"a": recording[: 20 * RATE]}, "late": {"a": recording, "b": music(3, 9)}}
    union, one = build(tmp_path, "default", months)
    for search in ("find", "similar", "monitor"):
        assert_same(
            *(list(getattr(index, search)(recording[: 15 * RATE], rate=RATE)) for index in (union, one))
        )
    assert [source.name for source in union.sources()] == ["a", "b"]
    assert (union.info().sources, union.info().frames) == (2, one.info().frames)
    assert len(union.find(JINGLE, rate=RATE, where={"month": "early"})) == 1
    with seqindex.open(tmp_path / "early") as early:
        early.add_array("b", join(JINGLE, music(4, 5)), rate=RATE)
    assert sorted(match.source for match in union.find(JINGLE, rate=RATE)) == ["a", "b"]


def test_a_union_sees_what_is_added_later(tmp_path):
    union, one = build(tmp_path, "default")
    union.similar(JINGLE, rate=RATE)
    for index in (seqindex.open(tmp_path / "march"), one):
        index.add_array("e", music(8, 60), rate=RATE)
    assert_same(union.similar(JINGLE, rate=RATE), one.similar(JINGLE, rate=RATE))


def test_sources_and_info_add_up(both):
    union, one = both
    assert [source.name for source in union.sources()] == ["a", "b", "c", "d"]
    assert len({source.id for source in union.sources()}) == len(set(union.sources())) == 4
    assert (union.info().sources, union.info().frames) == (4, one.info().frames)


def test_what_cannot_be_joined_is_refused(both, tmp_path):
    seqindex.create(tmp_path / "arrays", features="raw").close()
    with pytest.raises(seqindex.UsageError, match="has the features 'raw'"):
        seqindex.open([both[1].path, tmp_path / "arrays"])
    with pytest.raises(seqindex.StoreError, match=r"no index at .*absent"):
        seqindex.open([both[1].path, tmp_path / "absent"])
    with pytest.raises(seqindex.UsageError, match="empty"):
        seqindex.open([])


def test_the_command_line_takes_more_indexes(both, capsys):
    january, february = (str(both[1].path.with_name(month)) for month in ("january", "february"))
    assert main(["repeats", january, "--also", february, "--json"]) == 0
    assert [json.loads(line)["source"] for line in capsys.readouterr().out.splitlines()] == ["a", "d"]
    assert main(["list", january, "--also", february, "--json"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 4
