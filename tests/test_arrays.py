from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.fft import dct

import naive_dtw
import seqindex
from seqindex.errors import InputError, UsageError
from seqindex.plugin import Candidate, Context, Reranker, Scorer
from seqindex.prefilter.shape_embedding import SEQUENCE_SHAPE, WINDOWS, principal

seeded = settings(max_examples=12, derandomize=True, deadline=None, database=None)


def walk(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).cumsum(axis=-2)


def raw_index(folder, arrays):
    index = seqindex.create(folder / "raw.idx", features="raw")
    index.add_arrays(dict(enumerate(arrays)), metadata=lambda number: {"odd": number % 2})
    return index


def spans_of(matches):
    return [(match.distance, int(match.source), match.start, match.end) for match in matches]


@pytest.fixture(autouse=True)
def prefilter_however_small(monkeypatch):
    monkeypatch.setattr("seqindex.search.nearest.subsequences._SCANNED_CELLS", 0)


@pytest.fixture(scope="module")
def tied(tmp_path_factory):
    """Small whole numbers on drifting levels: many distances tie, and many tiles can be pruned."""
    random = np.random.default_rng(0)
    arrays = [random.integers(0, 3, (n, 1)) + np.c_[np.arange(n) // 200 + n % 7.0] for n in range(1, 700, 13)]
    with raw_index(tmp_path_factory.mktemp("tied"), arrays) as index:
        yield index, arrays


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    arrays = list(walk(0, 3000, 100, 2))
    with raw_index(tmp_path_factory.mktemp("many"), arrays) as index:
        yield index, arrays


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    arrays = list(walk(0, 2, 50_000, 3))
    with raw_index(tmp_path_factory.mktemp("long"), arrays) as index:
        yield index, arrays


@seeded
@given(
    seed=st.integers(0, 999),
    k=st.none() | st.integers(1, 30),
    rank=st.integers(0, 40),
    overlap=st.sampled_from([0, 0.5]),
)
def test_exact_find_is_a_full_scan_whatever_the_tiles(tied, seed, k, rank, overlap):
    index, arrays = tied
    query = np.random.default_rng(seed).integers(0, 4, (2 + seed % 9, 1)) + seed % 5.0
    hits = seqindex.reranker("dtw").prepare(query, Context()).locate(list(map(Candidate, arrays)), np.inf)
    best = hits.within(np.quantile(hits.distances, 0.04))
    expected = naive_dtw.non_max_suppression(zip(*map(list, (best[3], *best[:3])), strict=True), overlap)
    limit = None if k and rank % 2 else expected[rank][0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("seqindex.search.nearest.scan._TILE_VALUES", 1)
        found = index.find(query, k=k, max_distance=limit, overlap=overlap, exact=True)
    assert spans_of(found) == [hit for hit in expected if limit is None or hit[0] <= limit][:k]


@pytest.mark.parametrize("name", ["dtw", "dtw-whole"])
def test_normalised_distances_do_not_depend_on_the_tiles(tmp_path, monkeypatch, name):
    query, series = np.split(walk(0, 1012, 2), [12])
    settings = {"reranker": seqindex.reranker(name, normalize=True), "k": 200, "overlap": 0.9, "exact": True}
    with raw_index(tmp_path, [series]) as index:
        expected = spans_of(index.find(query, **settings))
        monkeypatch.setattr("seqindex.search.nearest.scan._TILE_VALUES", 1)
        np.testing.assert_allclose(spans_of(index.find(query, **settings)), expected, rtol=1e-5)


@dataclass(frozen=True, kw_only=True)
class Mirrored(Reranker):
    """A plugin that finds the query upside down, which is the last thing that a prefilter would propose."""

    def prepare(self, query, context):
        return MirroredScorer(query)


@dataclass
class MirroredScorer(Scorer):
    query: np.ndarray

    def score(self, candidates, limit):
        sums = (each.frames.sum() + self.query.sum() for each in candidates)
        return np.abs(np.fromiter(sums, float))


@pytest.mark.parametrize(
    "reranker",
    [Mirrored(), seqindex.reranker("dtw-whole", band=2), seqindex.reranker("dtw-whole", normalize=True)],
)
def test_exact_find_scores_every_window_and_each_short_source(tmp_path, reranker):
    query, arrays = walk(0, 10, 2), [walk(1, 150, 2), walk(2, 7, 2), walk(3, 10, 2)]
    spans = [
        (at, start, min(start + 10, len(each)))
        for at, each in enumerate(arrays)
        for start in range(max(len(each) - 9, 1))
    ]
    scored = seqindex.rerank(
        query, {span: arrays[span[0]][span[1] : span[2]] for span in spans}, reranker=reranker
    )
    expected = naive_dtw.non_max_suppression((match.distance, *match.source) for match in scored)
    with raw_index(tmp_path, arrays) as index:
        np.testing.assert_allclose(
            spans_of(index.find(query, reranker=reranker, k=99, exact=True)), expected, rtol=1e-5
        )


def test_an_exact_find_is_never_worse_than_the_default_or_than_a_window(tmp_path):
    series, queries = walk(0, 400, 2), walk(1, 8, 20, 2)
    with raw_index(tmp_path, [series]) as index:
        for query in queries:
            windows = (series[start : start + 20] for start in range(381))
            [window] = seqindex.rerank(query, windows, reranker="dtw-relaxed", k=1)
            default, exact = (
                index.find(query, reranker="dtw-relaxed", exact=each)[0] for each in (False, True)
            )
            assert exact.distance <= min(window.distance, default.distance)


def test_a_plugin_is_given_no_prefilter_that_it_did_not_ask_for(long, many):
    index, arrays = long
    [best] = index.find(-arrays[0][7000:7020], reranker=Mirrored(), k=1, where={"odd": 0})
    assert (best.start, best.distance) == (7000, 0)
    index, arrays = many
    assert spans_of(index.similar(-arrays[7], reranker=Mirrored(), k=1)) == [(0, 7, 0, 100)]


@pytest.mark.parametrize("name", ["dtw", "dtw-whole"])
def test_the_prefilter_keeps_a_copy_at_another_gain_and_offset(long, name):
    index, arrays = long
    query, reranker = arrays[1][3001:3061] * [40, 0.01, 3] - 1000, seqindex.reranker(name, normalize=True)
    found, exact = (index.find(query, reranker=reranker, exact=each) for each in (False, True))
    assert spans_of(found)[0] == (pytest.approx(0, abs=1e-5), 1, 3001, 3061)
    assert len({each[1:] for each in spans_of(found)} & {each[1:] for each in spans_of(exact)}) >= 9


@pytest.mark.parametrize("held_values", [0, 1e9])
def test_similar_finds_a_copy_at_another_gain_and_offset(many, monkeypatch, held_values):
    monkeypatch.setattr("seqindex.search.nearest.sequences.HELD_VALUES", held_values)
    index, arrays = many
    [best] = index.similar(
        arrays[9] * 50 + 1000, reranker=seqindex.reranker("dtw-whole", normalize=True), k=1
    )
    assert (best.source, best.distance) == ("9", pytest.approx(0, abs=1e-5))


@seeded
@given(seed=st.integers(0, 999), k=st.none() | st.integers(1, 30), band=st.none() | st.integers(0, 5))
def test_exact_similar_is_a_full_scan(tied, seed, k, band):
    index, arrays = tied
    query, whole = arrays[seed % 8] + seed % 3, seqindex.reranker("dtw-whole", band=band)
    scan = spans_of(seqindex.rerank(query, arrays, reranker=whole))
    limit = None if k else scan[seed % 20][0]
    found = index.similar(query, reranker=whole, k=k, max_distance=limit, exact=True)
    assert spans_of(found) == [hit for hit in scan if k or hit[0] <= limit][:k]


@pytest.mark.parametrize("fits_memory", [True, False])
@pytest.mark.parametrize("length", [5, 20, 41, 90])
def test_the_prefilter_keeps_the_exact_best_at_any_query_length(long, length, fits_memory, monkeypatch):
    index, arrays = long
    if not fits_memory:
        monkeypatch.setattr("seqindex.search.nearest.subsequences.MAX_VALUES", 0)
    query = arrays[1][1020 : 1020 + length] + walk(1, length, 3) / 20
    found, exact = index.find(query), index.find(query, exact=True)
    assert (found[0].source, found[0].start) == ("1", pytest.approx(1020, abs=2))
    assert len(set(spans_of(found)) & set(spans_of(exact))) >= 9


@pytest.mark.parametrize("shapes", [SEQUENCE_SHAPE, *WINDOWS], ids=lambda shapes: shapes.name)
def test_shapes_are_cosine_coefficients_of_the_means_of_sixteen_segments(shapes):
    sequences = [walk(length, length, 3) for length in (1, 7, 100, 300)]
    model, expected = shapes.fit(sequences), []
    for frames in sequences:
        span = shapes.span_frames or len(frames)
        padded = np.pad(principal(frames, model), ((0, span), (0, 0)), "edge")
        for start in range(0, len(frames), shapes.hop_frames or span):
            means = padded[start : start + span].repeat(16, axis=0).reshape(16, span, 3).mean(1)
            expected.append(dct(means, norm="ortho", axis=0).ravel()[model["kept"]] / 4)
    np.testing.assert_allclose(shapes.embed(sequences, model), expected, atol=1e-6)


def test_the_prefilter_spares_most_of_a_long_series(long, monkeypatch):
    index, arrays = long
    read = []
    monkeypatch.setattr(
        "seqindex.search.nearest.scan.Candidate", lambda frames: read.append(len(frames)) or Candidate(frames)
    )
    index.find(arrays[1][1020:1060])
    assert 0 < sum(read) < sum(map(len, arrays)) / 2


def test_the_shortlist_grows_when_coarse_frames_say_little(tmp_path):
    query, *arrays = np.split(np.random.default_rng(0).normal(size=(60_020, 3)), [20, 30_000])
    with raw_index(tmp_path, arrays) as index:
        assert len(set(index.find(query)) & set(index.find(query, exact=True))) >= 9


@pytest.mark.parametrize("name", ["dtw-whole", "dtw-relaxed", "svr"])
def test_a_reranker_that_cannot_locate_finds_one_match_across_a_chunk_boundary(tmp_path, name):
    series = np.random.default_rng(0).normal(size=(1000, 2))
    with raw_index(tmp_path, [series]) as index:
        first, *others = index.find(series[220:300], reranker=name, k=4)
    assert (first.start, first.end) == (220, 300)
    assert len(others) == 3 and all(match.end <= 220 or match.start >= 300 for match in others)


def test_relaxed_dtw_finds_a_source_that_is_a_small_part_of_the_query(tmp_path):
    query = walk(0, 100, 2)
    with raw_index(tmp_path, [walk(1, 300, 2), query[30:50], *walk(2, 40, 9, 2)]) as index:
        assert spans_of(
            index.find(query, reranker=seqindex.reranker("dtw-relaxed", direction="min"), k=1)
        ) == [(0, 1, 0, 20)]


def test_a_threshold_widens_the_prefilter_until_it_has_every_occurrence(tmp_path):
    random = np.random.default_rng(0)
    pattern, series = walk(1, 20, 2), random.normal(0, 3, (700, 80, 2))
    series[:, :20] = pattern + random.normal(0, 0.01, (700, 20, 2))
    with raw_index(tmp_path, [series.reshape(-1, 2)]) as index:
        assert sorted(match.start for match in index.find(pattern, max_distance=0.05)) == [
            *range(0, 56_000, 80)
        ]


def test_similar_scores_a_shortlist_and_keeps_the_exact_best(many, monkeypatch):
    monkeypatch.setattr("seqindex.search.nearest.sequences.HELD_VALUES", 0)
    (index, arrays), queries = many, walk(1, 5, 100, 2)
    found = index.similar_many(queries)
    assert found == [index.similar(query, exact=True) for query in queries]
    assert np.median([matches.effort.fetched for matches in found]) < len(arrays) / 2


def test_similar_many_gives_what_similar_gives_under_each_filter(tied):
    index, arrays = tied
    for odd in 0, 1:
        found = index.similar_many(arrays[:6], k=3, where={"odd": odd})
        assert found == [index.similar(query, k=3, where={"odd": odd}) for query in arrays[:6]]
        assert {match.metadata["odd"] for matches in found for match in matches} == {odd}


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
        assert unstored and index.fit("svr") > 0 == index.fit("svr")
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
    with pytest.raises(UsageError, match="overlap is 1;"):
        index.find(np.zeros((20, 3)), overlap=1)


def test_float32_takes_half_the_room_and_float64_after_it_loses_nothing(tmp_path):
    narrow, sizes = walk(0, 20_000, 8).astype(np.float32), []
    for frames in narrow + np.float64(1e-9), narrow:
        with raw_index(tmp_path / str(frames.dtype), [frames]) as index:
            sizes.append((index.path / "data.mdb").stat().st_size)
    assert sizes[1] < 0.7 * sizes[0]
    grown = np.concatenate([narrow, 1e9 + walk(1, 100, 8) / 1000])
    with seqindex.open(index.path) as index:
        assert index.add_array(0, grown).extended == index.add_array(0, grown).unchanged == ("0",)
        for start in 100, 20_010:
            assert spans_of(index.find(grown[start : start + 30], k=1)) == [(0, 0, start, start + 30)]


def test_an_add_names_what_failed_what_looks_transposed_and_that_there_was_nothing(tmp_path, caplog):
    with seqindex.create(tmp_path / "raw.idx", features="raw") as index:
        assert index.add(index.path) == index.add_arrays({}) == seqindex.AddReport()
        assert caplog.text.count("nothing was added") == 2
        with pytest.raises(seqindex.AddError, match=r"other has shape \(3, 90\)") as caught:
            index.add_arrays({"wide": walk(0, 3, 100), "other": walk(0, 3, 90), 5: walk(0, 9, 100)})
        assert caught.value.report.added == ("wide", "5")
        assert caplog.text.count("transpose") == 1 and "wide has shape (3, 100)" in caplog.text
