"""Widening a prefilter's shortlist until a longer one would add little."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from seqindex.base.types import Ints
from seqindex.reranking.contract import Hits
from seqindex.results import Effort

MIN_WITNESSES = 10
"""A shortlist is judged by where at least this many of the best matches ranked, however few are wanted."""


class Attempt(NamedTuple):
    hits: Hits
    effort: Effort
    is_enough: bool = True


def widen(search: Callable[[int | None], Attempt], size: int, max_size: float, *, growth: int = 4) -> Attempt:
    """Search shortlists that grow from `size`. Past `max_size`, search everything, as a size of None."""
    effort = Effort()
    while True:
        hits, spent, is_enough = search(size if size < max_size else None)
        effort += spent
        if is_enough or size >= max_size:
            return Attempt(hits, effort)
        size *= growth


def is_long_enough(ranks: Ints, head: int) -> bool:
    """Return whether so few matches rank past the `head` of a shortlist that hardly any lie past its end."""
    return bool(np.sum(ranks >= head) <= len(ranks) // 40)
