"""How a search is put to an archive that may lie in several parts."""

from collections.abc import Callable, Mapping
from typing import Protocol, TypeAlias, TypeVar

from seqindex.reader import IndexReader

Answer = TypeVar("Answer")
ReaderTask: TypeAlias = Callable[[str, IndexReader], Answer]
"""Takes the name of a part, and its archive. A copy of it may run on another machine."""


class FanOut(Protocol):
    def __call__(self, question: ReaderTask[Answer], /) -> Mapping[str, Answer]:
        """The answer of every part as it is now, by name."""
