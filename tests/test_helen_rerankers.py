import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM
from scipy.special import logsumexp

import naive_sound
import seqindex
from seqindex.errors import UsageError
from seqindex.reranking.contract import Candidate, Context
from seqindex.testing import check_reranker
from seqindex_plugins import gmm
from seqindex_plugins.hmm import forward, training
from seqindex_plugins.lrt import shortest_description


def clusters(count, frames=60, seed=0):
    random = np.random.default_rng(seed)
    return np.concatenate([random.normal(4 * centre, 0.7, (frames, 3)) for centre in range(count)])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(("histogram", {"distance": distance}) for distance in ("l2", "linf", "kl")),
        ("hmm", {"copies": 2, "states": 3, "densities": 1}),
        ("lrt", {"components": "mdl"}),
    ],
)
def test_variants_conform(name, options):
    check_reranker(seqindex.reranker(name, **options))


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [("histogram", "levels", 1), ("hmm", "states", 0), ("hmm", "noise", -1), ("lrt", "components", 0)],
)
def test_an_option_out_of_range_is_named(name, option, value):
    with pytest.raises(UsageError, match=f"{name}'s {option} is"):
        seqindex.reranker(name, **{option: value})


def prepared_histogram(**options):
    """Two codewords, and an example that is all the first."""
    low, high = np.zeros((40, 1), np.float32), np.ones((40, 1), np.float32)
    reranker = seqindex.reranker("histogram", levels=2, **options)
    context = Context(model=reranker.fit_corpus([low, high] * 100, Context()))
    return reranker.prepare(low, context), Candidate(np.concatenate([low[:30], high[:10]]))


@pytest.mark.parametrize(
    ("distance", "expected"),
    [("l1", 0.5), ("l2", 0.125**0.5), ("linf", 0.25), ("kl", 0.2375 * np.log(0.975 / 0.7375 * 10.5) / 2)],
)
def test_histogram_distances(distance, expected):
    scorer, candidate = prepared_histogram(distance=distance)
    assert scorer.score([candidate], np.inf) == pytest.approx([expected])


def test_the_histogram_threshold_is_c_deviations_below_the_mean_pair():
    # Half of the pairs are 0 apart and half are 2: the mean is 1, and so is the deviation.
    assert prepared_histogram(c=0.25)[0].threshold() == pytest.approx(0.75, abs=0.04)
    assert prepared_histogram(c=-0.25)[0].threshold() == pytest.approx(1.25, abs=0.04)


@pytest.mark.parametrize("components", [1, 2, 5])
def test_a_mixture_equals_its_twin(components):
    frames = clusters(3)
    mixture = gmm.fit_mixture(frames, components)
    twin = naive_sound.fit_mixture(frames, components, gmm.VARIANCE_FLOOR, gmm._ROUNDS)
    for found, expected in zip(mixture, twin, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)
    logs = naive_sound.component_logs(frames, *twin)
    assert mixture.log_likelihood(frames) == pytest.approx(logsumexp(logs, axis=1).sum())


@pytest.mark.parametrize("count", [1, 2, 4])
def test_mdl_counts_the_clusters(count):
    assert len(shortest_description(clusters(count)).weights) == count


def test_batched_likelihoods_equal_hmmlearn(caplog):
    model = training.train([clusters(4)], 5, 2)
    assert not caplog.records
    reference = GMMHMM(5, 2)
    for name, value in model.items():
        setattr(reference, name, value)
    sequences = [clusters(2, seed=1), clusters(4, 1), clusters(1, 1), 30 * clusters(3, 5)]
    assert forward.log_likelihoods(model, sequences) == pytest.approx(list(map(reference.score, sequences)))


def test_noisy_copies_widen_the_model_of_the_example():
    example, other = clusters(1), clusters(1) + 2

    def distance(**options):
        reranker = seqindex.reranker("hmm", **options)
        context = Context(model=reranker.fit_corpus([example, other], Context()))
        return reranker.prepare(example, context).score([Candidate(other)], np.inf)[0]

    assert distance(copies=4, noise=1.5) < distance()
