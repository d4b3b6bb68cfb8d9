"""What one reranker achieved on a set of queries."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any, TypeVar

from seqindex_tools.evaluation import scoring
from seqindex_tools.evaluation.scoring import Ranking

Result = TypeVar("Result")


@dataclass(frozen=True)
class Trial:
    """The judged answers of one reranker, with an item in `ranked` and in `accepted` for each query.

    `ranked` goes as far down as the search would. `accepted` holds only the results that the search takes to
    be right, and is empty for a reranker that has no threshold. `seconds` are the times of single searches.
    """

    ranked: Sequence[Ranking]
    accepted: Sequence[Ranking]
    seconds: Sequence[float]

    def figures(self, k: int) -> dict[str, Any]:
        """Summarise the trial. Recall and precision are means over the classes, as in Helén and Lahti."""
        classes = scoring.class_scores(self.accepted)
        recalls, precisions = zip(*classes.values(), strict=True) if classes else ((), ())
        return {
            "queries": len(self.ranked),
            "mean_average_precision": scoring.mean_average_precision(self.ranked),
            "first_right": scoring.precision_at(self.ranked, 1),
            "k": k,
            "precision_at_k": scoring.precision_at(self.ranked, k),
            "recall": fmean(recalls) if classes else None,
            "precision": fmean(precisions) if classes else None,
            "ms_a_query": 1000 * median(self.seconds),
            "classes": {
                label: {"recall": recall, "precision": precision}
                for label, (recall, precision) in classes.items()
                if label
            },
        }


def timed(seconds: list[float], work: Callable[[], Result]) -> Result:
    """Do the work, and append the time that it took."""
    start = time.perf_counter()
    result = work()
    seconds.append(time.perf_counter() - start)
    return result
