import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from seqindex import Occurrence
from seqindex_tools.evaluation import scoring
from seqindex_tools.evaluation.scoring import Ranking, judge_spans


def test_a_second_match_for_one_span_is_wrong():
    truths = [Occurrence("a", 10, 15), Occurrence("a", 15, 20), Occurrence("b", 0, 5)]
    matches = [
        Occurrence("a", 10, 15),
        Occurrence("a", 11, 14),
        Occurrence("c", 0, 5),
        Occurrence("a", 14, 21),
        Occurrence("b", 4, 9),
    ]
    assert judge_spans(matches, truths) == Ranking((True, False, False, True, False), 3)


def test_a_match_takes_the_span_that_it_overlaps_most():
    truths = [Occurrence("a", 0, 4), Occurrence("a", 2, 6)]
    assert judge_spans([Occurrence("a", 2, 6), Occurrence("a", 0, 3)], truths).hits == (True, True)


def test_average_precision_equals_scikit_learn():
    hits = np.random.default_rng(0).random((20, 50)) < 0.3
    expected = np.mean([average_precision_score(row, -np.arange(50)) for row in hits])
    rankings = [Ranking(tuple(row), row.sum()) for row in hits]
    assert scoring.mean_average_precision(rankings) == pytest.approx(expected)


def test_a_class_with_nothing_to_find_has_no_scores():
    assert scoring.class_scores([Ranking((True,), 2, "x"), Ranking((False,), 0, "y")]) == {"x": (1 / 2, 1)}


def test_results_that_were_never_returned_count():
    rankings = [Ranking((True, False, True), 4, "x"), Ranking((), 1, "y"), Ranking((False,), 0, "x")]
    assert scoring.mean_average_precision(rankings) == pytest.approx((1 + 2 / 3) / 4 / 2)
    assert scoring.recall(rankings) == 2 / 5
    assert scoring.precision(rankings) == 2 / 4
    assert scoring.precision_at(rankings, 2) == 1 / 4
    assert scoring.class_scores(rankings) == {"x": (2 / 4, 2 / 4), "y": (0, 0)}
    assert scoring.precision_curve(rankings[:1], [0, 0.25, 0.5, 0.75]) == [1, 1, 2 / 3, 0]
