import numpy as np
import pytest
from sklearn.svm import SVR

from seqindex.errors import UsageError
from seqindex.reranking.contract import Candidate, Chunk, Context
from seqindex.reranking.registry import reranker
from seqindex_plugins.svr import regression

UNSCALED = Context(model={"mean": np.zeros(3), "deviation": np.ones(3)})
NEIGHBOURS = 6


def waves(seed, length):
    random = np.random.default_rng(seed)
    phases = random.normal(0.5, 0.4, (length, 3)).cumsum(axis=0)
    return (1.5 * np.sin(phases) + random.normal(0, 0.3, (length, 3))).astype(np.float32)


def neighbourhoods(values):
    half = NEIGHBOURS // 2
    padded = np.pad(np.float64(values), half)
    return [[padded[half + t + lag] for lag in range(-half, half + 1) if lag] for t in range(len(values))]


def twin(modelled, target, **options):
    """Equation 16, by scikit-learn alone."""
    svr = SVR(C=2, epsilon=0.5, tol=0.005, gamma=1 / NEIGHBOURS, **options)
    pairs = zip(modelled.T, target.T, strict=True)
    return np.transpose([svr.fit(neighbourhoods(a), a).predict(neighbourhoods(b)) for a, b in pairs])


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def score(svr, query, frames, chunks, limit=np.inf):
    models = [Chunk(start, chunk, svr.fit_chunk(chunk, UNSCALED)) for start, chunk in chunks]
    return svr.prepare(query, UNSCALED).score([Candidate(frames, lambda: models)], limit)[0]


@pytest.mark.parametrize(("kernel", "coef0"), [("rbf", 0), ("linear", 0), ("poly", 1), ("sigmoid", -1)])
def test_predictions_equal_scikit_learns(kernel, coef0):
    svr = reranker("svr", kernel=kernel, neighbours=NEIGHBOURS)
    modelled, target, settings = waves(0, 150), waves(1, 131), svr.settings(UNSCALED)
    series = [regression.series(frames, UNSCALED.model, settings) for frames in (modelled, target)]
    predicted = regression.predict(svr.fit_chunk(modelled, UNSCALED), *series, settings)
    expected = twin(modelled, target, kernel=kernel, degree=2, coef0=coef0)
    np.testing.assert_allclose(predicted.T, expected, atol=1e-4)


def test_each_direction_is_the_root_mean_square_error():
    query, frames = waves(0, 70), waves(1, 90)
    forward, backward = rms(twin(frames, query) - query), rms(twin(query, frames) - frames)
    expected = {"candidate-predicts-query": forward, "query-predicts-candidate": backward}
    expected |= {"mean": (forward + backward) / 2, "min": min(forward, backward)}
    for direction, distance in expected.items():
        svr = reranker("svr", direction=direction, neighbours=NEIGHBOURS)
        assert score(svr, query, frames, [(0, frames)]) == pytest.approx(distance, abs=1e-5)
        assert score(svr, query, frames, [(0, frames)], limit=distance / 2) == np.inf


def test_across_a_border_each_chunk_predicts_its_share_of_the_query():
    source, query = waves(0, 200), waves(1, 40)
    predicted = np.vstack([twin(source[:100], query)[:10], twin(source[100:], query)[10:]])
    chunks = [(-80, source[:100]), (20, source[100:])]
    distance = score(reranker("svr", neighbours=NEIGHBOURS), query, source[80:160], chunks)
    assert distance == pytest.approx(rms(predicted - query), abs=1e-5)


def test_a_short_query_gets_the_best_chunk_of_a_long_candidate():
    source = waves(0, 300)
    query, chunks = source[110:170], [(start, source[start : start + 100]) for start in (0, 100, 200)]
    distance = score(reranker("svr", neighbours=NEIGHBOURS), query, source, chunks)
    assert distance == pytest.approx(rms(twin(source[100:200], query) - query), abs=1e-5)


def test_a_model_is_a_bit_a_value_and_a_number_a_support_vector():
    model = reranker("svr").fit_chunk(waves(0, 400), UNSCALED)
    assert model["support"].nbytes == 3 * 400 / 8
    assert model["weights"].nbytes == 4 * np.unpackbits(model["support"]).sum() > 0


def test_models_are_shared_between_directions_and_nothing_else():
    assert reranker("svr").model_key == reranker("svr", direction="min").model_key
    assert reranker("svr").model_key != reranker("svr", c=1).model_key


@pytest.mark.parametrize("options", [{"neighbours": 5}, {"gamma": 0}, {"c": -1}, {"tolerance": "inf"}])
def test_options_out_of_range_are_refused(options):
    with pytest.raises(UsageError, match=f"svr's {next(iter(options))} is"):
        reranker("svr", **options)
