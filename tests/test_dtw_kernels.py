import numpy as np
import pytest

import naive_dtw
from seqindex.reranking.contract import Candidate, Context
from seqindex.reranking.registry import reranker


def walks(seed, lengths, dims=3):
    random = np.random.default_rng(seed)
    return [random.normal(size=(length, dims)).cumsum(axis=0) for length in lengths]


def prepared(name, query, **options):
    return reranker(name, **options).prepare(query, Context())


def distances(scorer, arrays, limit=np.inf):
    return scorer.score([Candidate(frames) for frames in arrays], limit)


@pytest.mark.parametrize("band", [None, 0, 1, 4, 100])
@pytest.mark.parametrize("length", [1, 2, 17])
def test_whole_equals_its_twin_at_any_lengths(band, length):
    query, *arrays = walks(length, [length, *range(30, 0, -1), 17, 17, 60])
    scorer = prepared("dtw-whole", query, band=band)
    expected = [naive_dtw.whole(query, frames, band) for frames in arrays]
    np.testing.assert_allclose(distances(scorer, arrays), expected, rtol=1e-5)
    for frames, distance in zip(arrays, expected, strict=True):
        path = scorer.path(frames)
        assert path[0].tolist() == [0, 0] and path[-1].tolist() == [length - 1, len(frames) - 1]
        assert {tuple(step) for step in np.diff(path, axis=0)} <= {(0, 1), (1, 0), (1, 1)}
        assert np.linalg.norm(query[path[:, 0]] - frames[path[:, 1]]) == pytest.approx(distance, rel=1e-5)


WHOLE_OPTIONS = [{}, {"normalize": True}, {"cost": "cosine"}, {"per_frame": True}]


@pytest.mark.parametrize("options", WHOLE_OPTIONS, ids=str)
@pytest.mark.parametrize("band", [None, 0, 3])
def test_whole_bounds_and_abandons_without_changing_a_distance(band, options):
    query, *arrays = walks(1, [25, *range(15, 40), *[25] * 10])
    query[3] = arrays[0][5] = arrays[1][:] = 0
    scorer = prepared("dtw-whole", query, band=band, **options)
    expected = np.array([naive_dtw.whole(query, frames, band, **options) for frames in arrays])
    assert (scorer.bound([Candidate(frames) for frames in arrays]) <= expected).all()
    for limit in np.quantile(expected, [0.1, 0.5, 1]) + 1e-3:
        found = distances(scorer, arrays, limit)
        np.testing.assert_allclose(found[expected <= limit], expected[expected <= limit], rtol=1e-5)
        assert (found[expected > limit] > limit).all()


@pytest.mark.parametrize("options", WHOLE_OPTIONS, ids=str)
@pytest.mark.parametrize(("length", "band"), [(1, 0), (21, 0), (9, 2), (9, None)])
def test_sliding_equals_the_twin_on_every_window(length, band, options):
    query, frames = walks(2, [length, 200], dims=2)
    frames[40:70], frames[100, 0], frames[150:, 1] = 3, 1e9, 1e6 + frames[150:, 1]
    scorer = prepared("dtw-whole", query, band=band, **options)
    windows = [frames[start : start + length] for start in range(201 - length)]
    expected = np.array([naive_dtw.whole(query, window, band, **options) for window in windows])
    for limit in np.quantile(expected, 0.05) + 1e-3, np.inf:
        found = scorer.slide(Candidate(frames), length, limit)
        np.testing.assert_allclose(
            found[expected <= limit], expected[expected <= limit], rtol=1e-5, atol=1e-7
        )
        assert (found[expected > limit] > limit).all()


def test_long_windows_keep_their_precision_through_the_fft():
    query, frames = walks(2, [130, 3000], dims=2)
    frames[100:300], frames[700, 0], frames[2000:2130] = 3, 1e12, query * 5 - 1e4
    found = prepared("dtw-whole", query, band=0, normalize=True).slide(Candidate(frames), 130, np.inf)
    windows = (naive_dtw.z_scores(frames[start : start + 130]) for start in range(2871))
    expected = [np.linalg.norm(window - naive_dtw.z_scores(query)) for window in windows]
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "costs"),
    [({"normalize": True}, naive_dtw.normalized_costs), ({"cost": "cosine"}, naive_dtw.cosine_costs)],
)
def test_other_subsequence_costs_equal_their_twins(options, costs):
    query, *arrays = walks(3, [8, 5, 8, 530], dims=2)
    arrays[2][300:] += 1e6 * ("normalize" in options)
    hits = prepared("dtw", query, **options).locate([Candidate(frames) for frames in arrays], np.inf)
    spans = [span for frames in arrays for span in naive_dtw.spans(query, frames, costs)]
    assert hits.end_frames.tolist() == [end for _, _, end in spans]
    np.testing.assert_allclose(hits.distances, [distance for distance, _, _ in spans], rtol=1e-4)


@pytest.mark.parametrize("length", [1, 2, 13])
def test_relaxed_equals_its_twin_in_each_direction(length):
    query, *arrays = walks(length, [length, *range(20, 0, -1)])
    first = np.array([naive_dtw.relaxed(frames, query) for frames in arrays])
    second = np.array([naive_dtw.relaxed(query, frames) for frames in arrays])
    expected = {"candidate-in-query": first, "query-in-candidate": second}
    expected |= {"mean": (first + second) / 2, "min": np.minimum(first, second)}
    for direction, values in expected.items():
        scorer = prepared("dtw-relaxed", query, direction=direction)
        np.testing.assert_allclose(distances(scorer, arrays), values, rtol=1e-5)


def test_relaxed_divides_by_the_length_of_the_path():
    scorer = prepared("dtw-relaxed", np.c_[[0.0, 1, 12]], direction="query-in-candidate")
    assert distances(scorer, [np.c_[[0.0, 1, 1, 1, 1, 2]]]) == pytest.approx(10 / 6)


@pytest.mark.parametrize("length", [1, 2, 3, 12])
@pytest.mark.parametrize("share_kept", [1, 0.3, 0.02])
def test_subsequence_hits_equal_the_twin_across_strips(length, share_kept):
    random = np.random.default_rng(length)
    query, *arrays = (random.normal(size=(n, 2)) for n in [length, 1, 5, 6, 64, 512, 513, 1100])
    arrays[-1][507 : 507 + length] = query + 0.1
    spans = [(owner, *span) for owner, frames in enumerate(arrays) for span in naive_dtw.spans(query, frames)]
    limit = np.quantile([span[1] for span in spans], share_kept) + 1e-4
    owners, expected, starts, ends = np.array([span for span in spans if span[1] <= limit]).T
    hits = prepared("dtw", query).locate([Candidate(frames) for frames in arrays], limit)
    np.testing.assert_array_equal(
        [hits.candidates, hits.start_frames, hits.end_frames], [owners, starts, ends]
    )
    np.testing.assert_allclose(hits.distances, expected, rtol=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_a_subsequence_path_has_the_distance_and_keeps_the_slope(seed):
    query, frames = walks(seed, [20, 70])
    scorer = prepared("dtw", query)
    rows, columns = scorer.path(frames).T
    steps = np.diff(columns)
    assert rows.tolist() == list(range(20))
    assert set(steps) <= {0, 1, 2} and (steps[1:] + steps[:-1]).min() > 0
    cost = np.linalg.norm(query - frames[columns], axis=1).mean()
    assert cost == pytest.approx(distances(scorer, [frames])[0], rel=1e-5)


def test_a_candidate_under_half_the_query_is_infinitely_far():
    query, enough, too_short = walks(0, [10, 5, 4])
    assert np.isfinite(distances(prepared("dtw", query), [enough, too_short])).tolist() == [True, False]


@pytest.mark.parametrize("name", ["dtw", "dtw-whole", "dtw-relaxed"])
@pytest.mark.parametrize(("offset", "scale"), [(1000, 1), (1e9, 1), (0, 1e-30), (0, 1e12)])
def test_distances_do_not_depend_on_where_the_data_sits(name, offset, scale):
    query, *arrays = walks(0, [40, 40, 50])
    moved = distances(prepared(name, query * scale + offset), [frames * scale + offset for frames in arrays])
    np.testing.assert_allclose(moved / scale, distances(prepared(name, query), arrays), rtol=1e-5)


@pytest.mark.parametrize(("name", "options"), [("dtw", {}), ("dtw-whole", {}), ("dtw-whole", {"band": 0})])
@pytest.mark.parametrize("spread", [1, 1e6])
def test_rounding_never_lifts_a_tight_bound_over_the_distance(name, options, spread):
    random = np.random.default_rng(0)
    for length in 1, 2, 300:
        query = random.normal(size=(length, 4)) * spread
        arrays = [query + shift for shift in (0, 1e-9, 1e-3, 1, 1e7)]
        arrays += [np.full((length, 4), level) for level in (0.0, 0.1, 1e7)]
        scorer = prepared(name, query, **options)
        assert (scorer.bound([Candidate(frames) for frames in arrays]) <= distances(scorer, arrays)).all()
