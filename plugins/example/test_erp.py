import numpy as np
import pytest

import seqindex
from seqindex.testing import check_reranker


def test_it_keeps_the_contract():
    check_reranker("erp")


def test_an_unmatched_frame_costs_its_distance_from_the_gap():
    query, longer = np.array([1.0, 5, 2]), np.array([1.0, 5, 7, 2])
    for gap, expected in (0, 7), (4, 3):
        (match,) = seqindex.rerank(query, [longer], reranker=seqindex.reranker("erp", gap=gap))
        assert match.distance == pytest.approx(expected)
