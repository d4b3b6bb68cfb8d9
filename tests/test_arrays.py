import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import naive_dtw
import seqindex
from seqindex.errors import InputError, UsageError
from seqindex.reranking.contract import Candidate, Context

seeded = settings(max_examples=12, derandomize=True, deadline=None, database=None)


def walk(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).cumsum(axis=-2)


def raw_index(folder, arrays):
    index = seqindex.create(folder / "raw.idx", features="raw")
    for number, frames in enumerate(arrays):
        index.add_array(str(number), frames, metadata={"odd": number % 2})
    return index


def places(matches):
    return [(match.distance, int(match.source), match.start, match.end) for match in matches]


@pytest.fixture(scope="module")
def tied(tmp_path_factory):
    """Small whole numbers on drifting levels: many distances tie, and many tiles can be pruned."""
    random = np.random.default_rng(0)
    arrays = [random.integers(0, 3, (n, 1)) + np.c_[np.arange(n) // 200 + n % 7.0] for n in range(1, 700, 13)]
    with raw_index(tmp_path_factory.mktemp("tied"), arrays) as index:
        yield index, arrays


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    arrays = list(walk(0, 2, 50_000, 3))
    with raw_index(tmp_path_factory.mktemp("long"), arrays) as index:
        yield index, arrays


@seeded
@given(seed=st.integers(0, 999), k=st.none() | st.integers(1, 30), rank=st.integers(0, 40))
def test_exact_find_is_a_full_scan_whatever_the_tiles(tied, seed, k, rank):
    index, arrays = tied
    query = np.random.default_rng(seed).integers(0, 4, (2 + seed % 9, 1)) + seed % 5.0
    hits = seqindex.reranker("dtw").prepare(query, Context()).locate(list(map(Candidate, arrays)), np.inf)
    best = np.flatnonzero(hits.distances <= np.quantile(hits.distances, 0.04))
    expected = naive_dtw.non_max_suppression(
        zip(*(column[best].tolist() for column in (hits[3], *hits[:3])), strict=True)
    )
    limit = None if k and rank % 2 else expected[rank][0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("seqindex.search.nearest.scan._TILE_VALUES", 1)
        found = index.find(query, k=k, max_distance=limit, exact=True)
    assert places(found) == [hit for hit in expected if limit is None or hit[0] <= limit][:k]


@seeded
@given(seed=st.integers(0, 999), k=st.none() | st.integers(1, 30), band=st.none() | st.integers(0, 5))
def test_exact_similar_is_a_full_scan(tied, seed, k, band):
    index, arrays = tied
    query, whole = arrays[seed % 8] + seed % 3, seqindex.reranker("dtw-whole", band=band)
    scan = places(seqindex.rerank(query, arrays, reranker=whole))
    limit = None if k else scan[seed % 20][0]
    found = index.similar(query, reranker=whole, k=k, max_distance=limit, exact=True)
    assert places(found) == [hit for hit in scan if k or hit[0] <= limit][:k]


@pytest.mark.parametrize("is_outlined", [True, False])
@pytest.mark.parametrize("length", [5, 16, 41, 300])
def test_the_prefilter_keeps_the_exact_best_at_any_query_length(long, length, is_outlined, monkeypatch):
    index, arrays = long
    monkeypatch.setattr("seqindex.search.nearest.subsequences._MIN_OFFSETS", 16)
    if not is_outlined:
        monkeypatch.setattr("seqindex.search.nearest.subsequences.MAX_VALUES", 0)
    query = arrays[1][1020 : 1020 + length] + walk(1, length, 3) / 20
    found, exact = index.find(query), index.find(query, exact=True)
    assert (found[0].source, found[0].start) == ("1", pytest.approx(1020, abs=2))
    assert len(set(places(found)) & set(places(exact))) >= 9
    assert (found.effort.fetched < exact.effort.fetched) == (length >= 16)


def test_the_shortlist_grows_when_outlines_say_little(tmp_path):
    query, *arrays = np.split(np.random.default_rng(0).normal(size=(60_020, 3)), [20, 30_000])
    with raw_index(tmp_path, arrays) as index:
        assert len(set(index.find(query)) & set(index.find(query, exact=True))) >= 9


@pytest.mark.parametrize("name", ["dtw-whole", "dtw-relaxed", "svr"])
def test_a_reranker_that_cannot_locate_finds_one_match_across_a_chunk_border(tmp_path, name):
    series = np.random.default_rng(0).normal(size=(1000, 2))
    with raw_index(tmp_path, [series]) as index:
        first, *others = index.find(series[220:300], reranker=name, k=4)
    assert (first.start, first.end) == (220, 300)
    assert len(others) == 3 and all(match.end <= 220 or match.start >= 300 for match in others)


def test_relaxed_dtw_finds_a_source_that_is_a_small_part_of_the_query(tmp_path):
    query = walk(0, 100, 2)
    with raw_index(tmp_path, [walk(1, 300, 2), query[30:50], *walk(2, 40, 9, 2)]) as index:
        assert places(index.find(query, reranker=seqindex.reranker("dtw-relaxed", direction="min"), k=1)) == [
            (0, 1, 0, 20)
        ]


def test_a_threshold_widens_the_prefilter_until_it_has_every_occurrence(tmp_path):
    random = np.random.default_rng(0)
    pattern, series = walk(1, 20, 2), random.normal(0, 3, (700, 80, 2))
    series[:, :20] = pattern + random.normal(0, 0.01, (700, 20, 2))
    with raw_index(tmp_path, [series.reshape(-1, 2)]) as index:
        assert sorted(match.start for match in index.find(pattern, max_distance=0.05)) == [
            *range(0, 56_000, 80)
        ]


def test_similar_scores_a_shortlist_and_keeps_the_exact_best(tmp_path):
    queries, arrays = np.split(walk(0, 3005, 100, 2), [5])
    for number, frames in enumerate(arrays):
        np.save(tmp_path / f"{number}.npy", frames)
    with seqindex.create(tmp_path / "raw.idx", features="raw") as index:
        index.add(tmp_path.glob("*.npy"))
        found = [index.similar(query) for query in queries]
        assert found == [index.similar(query, exact=True) for query in queries]
        assert np.median([matches.effort.fetched for matches in found]) < len(arrays) / 2


def test_a_filter_applies_inside_the_search(long):
    index, arrays = long
    for exact in False, True:
        found = index.find(arrays[1][500:530], where={"odd": 0}, exact=exact)
        assert [match.source for match in found] == ["0"] * 10
        assert index.find(arrays[1][500:530], where={"odd": 2}, exact=exact) == []


def test_times_are_seconds_with_a_rate_and_no_precision_is_lost(tmp_path):
    series = 1e9 + walk(0, 600, 2) / 1000
    with seqindex.create(tmp_path / "raw.idx", features="raw") as index:
        index.add_array("timed", series, rate=50)
        (match,) = index.find(series[250:300], k=1)
    assert (match.start, match.end, match.query_end, match.distance) == (5, 6, 1, 0)
    assert match.alignment[[0, -1]].tolist() == [[0, 5], [0.98, 5.98]]


def test_stored_models_give_the_answer_of_those_fitted_for_the_query(tmp_path, monkeypatch):
    series = walk(0, 900, 2)
    with raw_index(tmp_path, [series]) as index:
        unstored = index.find(series[400:480], reranker="svr")
        assert index.fit("svr") == 4 + 1  # The chunks, and the scaling.
    monkeypatch.delattr("seqindex_plugins.svr.regression.fit")
    with seqindex.open(tmp_path / "raw.idx") as index:
        assert index.find(series[400:480], reranker="svr") == unstored


def test_a_bad_query_or_prefilter_is_named(long):
    index, _ = long
    with pytest.raises(InputError, match=r"expected \(frames, 3\)"):
        index.find(np.zeros((20, 2)))
    with pytest.raises(InputError, match="frame 0, dimension 2"):
        index.similar(np.array([[0, 0, np.nan]]))
    with pytest.raises(UsageError, match="only 'embeddings'"):
        index.find(np.zeros((20, 3)), prefilter="histograms")
