"""The list that a search returns."""

from collections.abc import Iterable

from seqindex.records import Effort, Match


class Matches(list[Match]):
    """Matches, best first, with the `effort` that finding them took."""

    def __init__(self, matches: Iterable[Match] = (), effort: Effort | None = None) -> None:
        super().__init__(matches)
        self.effort = effort or Effort()
