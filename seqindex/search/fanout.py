"""How a search reaches an index that may lie in several parts."""

from collections.abc import Callable, Mapping
from typing import Protocol, TypeAlias, TypeVar

from seqindex.reader import StoreReader

Answer = TypeVar("Answer")
ReaderTask: TypeAlias = Callable[[str, StoreReader], Answer]
"""It is called with the name and the reader of a part. A copy of it may run on another machine."""


class FanOut(Protocol):
    def __call__(self, task: ReaderTask[Answer], /) -> Mapping[str, Answer]:
        """Run the task in every part, and return the answers by the name of the part."""
