import gc
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import naive_dtw
import seqindex
from seqindex.base.validation import load_array
from seqindex.errors import InputError, UsageError
from seqindex.reranking.contract import Candidate, Context, Hits
from seqindex.reranking.pruning import nearest
from seqindex.search.nearest.suppression import non_max_suppression

BOUNDED = [("dtw", {}), ("dtw-whole", {}), ("dtw-whole", {"band": 0}), ("dtw-whole", {"band": 2})]
seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def staircases(seed, count, dims=2):
    """Small whole numbers, so that many distances tie."""
    random = np.random.default_rng(seed)
    shapes = [(random.integers(1, 9), dims) for _ in range(count)]
    return [random.integers(-1, 2, shape).cumsum(axis=0) + random.integers(3.0) * 1.0 for shape in shapes]


@pytest.mark.parametrize(("name", "options"), [*BOUNDED, ("dtw-relaxed", {})])
@seeded
@given(seed=st.integers(0, 999), k=st.none() | st.integers(1, 40), rank=st.none() | st.integers(0, 60))
def test_pruning_changes_nothing_even_at_ties(name, options, seed, k, rank):
    query, *arrays = staircases(seed, 150, dims=1 + seed % 2)
    reranker = seqindex.reranker(name, **options)
    scan = reranker.prepare(query, Context()).score([Candidate(frames) for frames in arrays], np.inf)
    limit = None if rank is None else np.sort(scan)[rank]
    expected = sorted((d, at) for at, d in enumerate(scan) if d < np.inf and (limit is None or d <= limit))
    matches = seqindex.rerank(query, arrays, reranker=reranker, k=k, max_distance=limit)
    assert [(match.distance, match.source) for match in matches] == expected[:k]


def test_svr_abandons_without_changing_the_answer():
    query, *arrays = np.random.default_rng(0).normal(size=(50, 30, 1)).cumsum(axis=1)
    everything = seqindex.rerank(query, arrays, reranker="svr")
    assert seqindex.rerank(query, arrays, reranker="svr", k=3) == everything[:3]
    assert (
        seqindex.rerank(query, arrays, reranker="svr", max_distance=everything[5].distance) == everything[:6]
    )


@pytest.mark.parametrize(("name", "options"), BOUNDED)
def test_each_bound_prunes_and_the_effort_says_so(name, options):
    random = np.random.default_rng(0)
    query, *arrays = random.normal(size=(1001, 30, 3)).cumsum(axis=1) + random.normal(0, 9, (1001, 1, 3))
    effort = seqindex.rerank(query, arrays, reranker=seqindex.reranker(name, **options), k=3).effort
    assert effort.fetched == effort.pruned + effort.scored == 1000
    assert effort.pruned > 700


def test_a_stream_in_several_blocks_ranks_like_a_list(monkeypatch):
    monkeypatch.setattr("seqindex.reranking.pruning._BLOCK_VALUES", 3000)
    query, *arrays = staircases(0, 300)
    scorer, candidates = (
        seqindex.reranker("dtw-whole").prepare(query, Context()),
        list(map(Candidate, arrays)),
    )
    streamed, listed = nearest(scorer, iter(candidates), k=20), nearest(scorer, candidates, k=20)
    assert streamed.positions.tolist() == listed.positions.tolist()


@pytest.mark.parametrize("overlap", [0, 0.5, 0.75])
@seeded
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1), st.integers(0, 30), st.integers(1, 9))))
def test_spans_are_taken_best_first_without_too_much_overlap(overlap, rows):
    hits = [(distance, source, start, start + length) for distance, source, start, length in rows]
    distances, *columns = np.array(hits, np.int64).reshape(-1, 4).T.copy()
    taken = non_max_suppression(Hits(*columns, distances * 1.0), k=None, overlap=overlap)
    assert list(zip(taken.distances, *taken[:3], strict=True)) == naive_dtw.non_max_suppression(hits, overlap)


@pytest.mark.parametrize(
    ("name", "options"), [*BOUNDED, ("dtw-whole", {"normalize": True, "per_frame": True})]
)
@pytest.mark.parametrize("limits", [{}, {"k": 1}, {"k": 7}, {"max_distance": 2}, {"k": 5, "max_distance": 1}])
def test_rerank_many_gives_what_rerank_gives_for_each(name, options, limits):
    queries, arrays = staircases(0, 6), dict(enumerate(staircases(1, 70), 100))
    settings = {"reranker": seqindex.reranker(name, **options), **limits}
    expected = [seqindex.rerank(query, arrays, **settings) for query in queries]
    assert seqindex.rerank_many(queries, arrays, **settings) == expected


def test_arrays_that_look_transposed_are_questioned(caplog):
    query, *cases = np.random.default_rng(0).normal(size=(4, 3, 100))
    seqindex.rerank(query.T, [case.T for case in cases])
    assert not caplog.text
    seqindex.rerank(query, cases)
    assert "shape (3, 100)" in caplog.text and "transpose" in caplog.text


def test_a_match_has_its_key_its_span_and_its_alignment():
    series = np.random.default_rng(0).normal(size=(90, 2))
    best, _ = seqindex.rerank(series[40:60], {"other": -series, "source": series}, alignments=True)
    assert (best.source, best.start, best.end, best.query_end, best.distance) == ("source", 40, 60, 20, 0)
    assert best.alignment.tolist() == [[frame, 40 + frame] for frame in range(20)]


def test_any_numeric_layout_is_accepted():
    frames = np.arange(12).reshape(6, 2)
    layouts = [
        frames,
        frames.tolist(),
        np.asfortranarray(frames, float),
        frames.astype(">f4"),
        np.float16(frames),
    ]
    for name in "dtw", "dtw-whole", "dtw-relaxed":
        for layout in layouts:
            assert [match.distance for match in seqindex.rerank(layout, [layout], reranker=name)] == [0]
    assert seqindex.rerank(frames, []) == []


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        (np.array([[0, 0], [0, np.nan]]), "candidate 'b' has nan at frame 1, dimension 1"),
        (np.array([[-np.inf, 0]]), "has -inf at frame 0, dimension 0"),
        (np.array([[1e30, 0]]), "rescale"),
        (np.ma.masked_equal([[1.0, 2]], 2), "has nan at frame 0, dimension 1"),
        (np.zeros((2, 7)), r"shape \(2, 7\); expected \(frames, 2\): transpose it"),
        (np.zeros((0, 2)), "at least one"),
        (np.zeros((3, 2, 2)), r"shape \(3, 2, 2\)"),
        ([[1, 2], [3]], "different lengths"),
        (np.zeros((3, 2), complex), "complex128"),
    ],
)
def test_a_bad_candidate_is_named(candidate, message):
    with pytest.raises(InputError, match=message):
        seqindex.rerank(np.zeros((4, 2)), {"a": np.ones((4, 2)), "b": candidate})


@pytest.mark.parametrize(
    "options", [{"k": 0}, {"k": 1.5}, {"max_distance": np.nan}, {"max_distance": "auto"}, {"reranker": 3}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(UsageError, match=f"^{next(iter(options))} is"):
        seqindex.rerank(np.zeros((4, 2)), [np.ones((4, 2))], **options)


def test_no_reranker_means_the_default():
    query, *candidates = staircases(0, 5)
    assert seqindex.rerank(query, candidates, reranker=None) == seqindex.rerank(
        query, candidates, reranker="dtw"
    )


def test_threads_load_arrays_while_the_collector_switches_between_them(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((3, 2)))

    def load(depth):
        return load(depth - 1) if depth else load_array(tmp_path / "a.npy").sum()

    thresholds = gc.get_threshold()
    gc.callbacks.append(lambda *_: time.sleep(1e-5))
    gc.set_threshold(5, 10**6, 10**6)
    try:
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(load, [0, 5] * 20)) == [6] * 40
    finally:
        gc.callbacks.pop()
        gc.set_threshold(*thresholds)
