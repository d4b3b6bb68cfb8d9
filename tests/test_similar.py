import numpy as np
import pytest

import seqindex
from seqindex.errors import InputError, UsageError
from textures import KINDS, RATE, take

METHODS = ("texture", "histogram", "hmm", "lrt")
TAKES = 16


def fill(index, takes=TAKES):
    for kind in KINDS:
        for seed in range(takes):
            index.add_array(
                f"{kind} {seed}", take(kind, seed), rate=RATE, metadata={"kind": kind, "odd": seed % 2}
            )


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with seqindex.create(tmp_path_factory.mktemp("library") / "index") as index:
        fill(index)
        yield index


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    """A long recording with barks from 20 to 40 s, and then 5 s in every 15; and a clip of each kind."""
    plan = [("hiss", 20), ("barks", 20), *[("hiss", 10), ("barks", 5)] * 5]
    with seqindex.create(tmp_path_factory.mktemp("field") / "index") as index:
        index.add_array(
            "field", np.concatenate([take(kind, 50, seconds) for kind, seconds in plan]), rate=RATE
        )
        fill(index, 4)
        yield index


def search(index, kind, **options):
    return index.similar(take(kind, 99), rate=RATE, **options)


def kinds(matches):
    return [match.source.split()[0] for match in matches]


@pytest.mark.parametrize("prefilter", ["embeddings", "histograms", "both"])
@pytest.mark.parametrize("method", METHODS)
def test_a_new_take_retrieves_its_kind(library, method, prefilter):
    for kind in KINDS:
        matches = search(library, kind, k=3, reranker=method, prefilter=prefilter)
        assert kinds(matches) == [kind] * 3
        assert [match.distance for match in matches] == sorted(match.distance for match in matches)


@pytest.mark.parametrize("method", METHODS)
def test_the_threshold_gives_the_similar_and_no_others(library, method):
    matches = search(library, "barks", reranker=method, max_distance="auto")
    assert set(kinds(matches)) == {"barks"}
    assert len(matches) > TAKES / 2


def test_an_indexed_clip_is_its_own_first_match(library):
    [match] = library.similar(take("ticks", 3), rate=RATE, k=1)
    assert (match.source, match.start, match.end, match.confidence) == ("ticks 3", 0, 3, None)
    assert match.distance == pytest.approx(0, abs=1e-6)


def test_the_prefilter_scores_fewer_and_agrees_with_a_full_scan(library):
    quick, exact = (search(library, "barks", k=5, exact=exact) for exact in (False, True))
    assert [match.source for match in quick] == [match.source for match in exact]
    assert quick.effort.scored < exact.effort.scored == 4 * TAKES


def test_where_applies_inside_the_search(library):
    assert kinds(search(library, "barks", k=5, where={"kind": "whistle"})) == ["whistle"] * 5
    assert search(library, "barks", where={"kind": "none"}) == []


def test_several_examples_each_bring_their_kind(library):
    matches = library.similar([take("barks", 99), take("hiss", 99, 2)], rate=RATE, k=2 * TAKES)
    assert sorted(kinds(matches)) == ["barks"] * TAKES + ["hiss"] * TAKES
    assert {match.query_end for match in matches if match.source.startswith("hiss")} == {2}


@pytest.mark.parametrize("method", METHODS)
def test_padding_and_level_hardly_move_the_ranking(library, method):
    plain = search(library, "barks", reranker=method, k=TAKES)
    moved = library.similar(np.pad(take("barks", 99), 2 * RATE) / 10, rate=RATE, reranker=method, k=TAKES)
    assert {match.source for match in moved} == {match.source for match in plain}
    assert moved[0].source in [match.source for match in plain[:3]]
    assert moved[0].query_start == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("seconds", [0.2, 120])
@pytest.mark.parametrize("method", METHODS)
def test_a_query_may_be_a_hit_or_last_minutes(library, method, seconds):
    assert kinds(library.similar(take("whistle", 99, seconds), rate=RATE, reranker=method, k=1)) == [
        "whistle"
    ]


def test_neighbouring_chunks_merge(field):
    spans = sorted((m.start, m.end) for m in search(field, "barks", max_distance=0.7) if m.source == "field")
    np.testing.assert_allclose(
        spans, [(20, 40), *((start, start + 5) for start in range(50, 111, 15))], atol=0.5
    )


def test_one_recording_cannot_fill_the_list(field):
    def from_field(**options):
        return kinds(field.similar(take("barks", 50), rate=RATE, k=6, **options)).count("field")

    assert from_field() == 2
    assert from_field(per_source=1) == 1
    assert from_field(per_source=6) > 2


def test_the_only_recording_can_fill_the_list(index_of):
    gap = np.zeros(10 * RATE, np.float32)
    index = index_of(field=np.concatenate([part for seed in range(6) for part in (take("barks", seed), gap)]))
    assert len(index.similar(take("barks", 50), rate=RATE, k=6)) == 6


def test_the_search_widens_past_a_recording_that_crowds_the_prefilter(tmp_path):
    with seqindex.create(tmp_path / "index") as index:
        index.add_array("long", np.tile(take("hiss", 0, 5), 320), rate=RATE)
        for kind in "barks", "ticks":
            index.add_array(kind, take(kind, 0), rate=RATE)
        assert sorted(kinds(search(index, "hiss", k=3))) == ["barks", "long", "ticks"]
        [match] = index.similar(take("hiss", 0, 5), rate=RATE, max_distance="auto")
        assert (match.start, match.end) == (0, 1600)
        assert [(match.start, match.end) for match in search(index, "hiss", k=1)] == [(0, 1600)]


def test_silence_is_never_a_result_and_is_cut_from_spans(tmp_path):
    with seqindex.create(tmp_path / "index") as index:
        assert search(index, "hiss") == []
        index.add_array("silence", np.zeros(6 * RATE), rate=RATE)
        index.add_array("late", np.pad(take("hiss", 0, 2), (6 * RATE, 9 * RATE)), rate=RATE)
        for method in METHODS:
            [match] = search(index, "hiss", reranker=method)
            assert (match.start, match.end) == pytest.approx((6, 8), abs=0.1)
        with pytest.raises(InputError, match="silent"):
            index.similar(np.zeros(RATE), rate=RATE)


def test_a_few_frames_past_a_chunk_are_no_result_of_their_own(tmp_path):
    with seqindex.create(tmp_path / "index") as index:
        index.add_array("hiss", take("hiss", 0, 5.1), rate=RATE)
        matches = search(index, "ticks", per_source=10)
        assert [(match.start, match.end) for match in matches] == [(0, 5.1)]
        assert matches.effort.scored == 1


@pytest.mark.parametrize("method", ["texture", "lrt"])
def test_labels_teach_which_difference_matters(tmp_path, method):
    """The kinds differ most, but the labels are about a faint hum. Half of the clips have none."""

    def sound(seed):
        hum = 0.03 * np.sin(np.arange(RATE) * 2 * np.pi * 60 / RATE)
        return take(("hiss", "whistle")[seed // 2 % 2], seed, 1) + hum * (seed % 2)

    def right(**options):
        lists = {seed: index.similar(sound(seed), rate=RATE, k=12, **options) for seed in range(100, 108)}
        return np.mean([int(match.source) % 2 == seed % 2 for seed, each in lists.items() for match in each])

    with seqindex.create(tmp_path / "index") as index:
        for seed in range(48):
            metadata = {"hum": seed % 2} if seed < 24 else {"held out": True}
            index.add_array(str(seed), sound(seed), rate=RATE, metadata=metadata)
        options = {"reranker": method, "where": {"held out": True}}
        assert right(labels="hum", **options) > right(**options) + 0.1


def test_helen_features_answer_with_every_method(tmp_path):
    with seqindex.create(tmp_path / "index", features="helen") as index:
        fill(index, 3)
        for method in METHODS:
            assert kinds(search(index, "barks", k=2, reranker=method)) == ["barks"] * 2
            assert kinds(search(index, "ticks", k=1, reranker=method, labels="kind")) == ["ticks"]


def test_a_reranker_that_aligns_can_rank_too(library):
    assert library.similar(take("barks", 3)[:RATE], rate=RATE, k=1, reranker="dtw")[0].source == "barks 3"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prefilter": "all"}, "prefilter is .all."),
        ({"per_source": 0}, "per_source is 0"),
        ({"k": 0}, "k is 0"),
        ({"labels": "species"}, "'species' has 0 different values"),
        ({"labels": "kind", "reranker": "dtw"}, "learns nothing"),
    ],
)
def test_a_wrong_option_is_named(library, options, message):
    with pytest.raises(UsageError, match=message):
        search(library, "hiss", **options)
