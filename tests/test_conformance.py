from dataclasses import dataclass
from itertools import count

import numpy as np
import pytest

from seqindex.reranking.contract import Reranker, Scorer
from seqindex.reranking.registry import reranker, rerankers
from seqindex.testing import check_reranker


@pytest.mark.parametrize("name", [info.name for info in rerankers()])
def test_every_installed_reranker_conforms(name):
    check_reranker(name)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("dtw", {"normalize": True}),
        ("dtw", {"cost": "cosine"}),
        ("dtw-whole", {"band": 5}),
        ("dtw-whole", {"band": 0, "normalize": True}),
        ("dtw-whole", {"normalize": True}),
        ("dtw-whole", {"cost": "cosine", "per_frame": True}),
        ("dtw-relaxed", {"direction": "mean"}),
        ("svr", {"direction": "mean"}),
        ("svr", {"direction": "min"}),
        ("svr", {"kernel": "poly"}),
    ],
)
def test_other_options_conform(name, options):
    check_reranker(reranker(name, **options))


@dataclass(frozen=True, kw_only=True)
class Faulty(Reranker):
    fault: str

    @property
    def proxy(self):
        return reranker("dtw-whole") if self.fault == "has a proxy that only scores" else None

    def prepare_candidates(self, candidates):
        return (
            reranker("dtw-whole").prepare_candidates(candidates) if self.fault == "has another set" else None
        )

    def prepare(self, query, context):
        return FaultyScorer(query, self.fault)


class FaultyScorer(Scorer):
    def __init__(self, query, fault):
        self.query, self.fault, self.calls = query, fault, count()

    def score(self, candidates, limit):
        distances = np.array([np.linalg.norm(c.frames.mean(0) - self.query.mean(0)) for c in candidates])
        match self.fault:
            case "backwards":
                return -distances
            case "drifts":
                return distances + next(self.calls)
            case "normalises":
                return distances - distances.mean()
            case "abandons ties":
                return np.where(distances < limit, distances, np.inf)
            case "writes":
                candidates[0].frames[0] = 0
            case "needs three frames":
                return distances + 0 * self.query[2, 0]
        return distances

    def slide(self, candidate, length, limit):
        return super().slide(candidate, length, limit) + (self.fault == "slides further")

    def bound(self, candidates):
        return np.full(len(candidates), 0.5 if self.fault == "bounds too high" else -np.inf)


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ("backwards", "planted match"),
        ("drifts", "deterministic"),
        ("normalises", "batching"),
        ("abandons ties", "only past the limit"),
        ("writes", "read-only"),
        ("bounds too high", "bounds from below"),
        ("slides further", "slides as it scores"),
        ("has another set", "many queries"),
        ("has a proxy that only scores", "does not locate"),
        ("needs three frames", "short input"),
    ],
)
def test_the_suite_names_each_fault(fault, named):
    with pytest.raises(AssertionError, match=named):
        check_reranker(Faulty(fault=fault))
