"""The sound behind a result, whether it lies in an indexed source or in a file that was searched with."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from seqindex import InputError
from seqindex_tools.output.results import Span

if TYPE_CHECKING:
    from seqindex import Searchable
    from seqindex.base.types import Samples


def by_file(spans: Iterable[Span]) -> list[list[Span]]:
    """Group the distinct spans by their file, each group in the order that `load_spans` needs."""
    files = defaultdict(list)
    for span in sorted(set(spans)):
        files[span.name, span.is_indexed].append(span)
    return list(files.values())


def load_spans(
    index: Searchable, spans: Sequence[Span], duration: float | None, track: int | None
) -> Iterator[Samples]:
    """Yield the sound of spans that start in one file.

    For an input, `track` is the sound track that was searched, and the `duration` lets its decoder seek.
    """
    import numpy as np

    from seqindex.base.types import SAMPLE_RATE

    for span, samples in zip(spans, _load_from_one_file(index, spans, duration, track), strict=True):
        rest = [next(_load_from_one_file(index, [part], None, track)) for part in span.continuation]
        yield np.concatenate([samples, *rest])[: math.ceil((span.end - span.start) * SAMPLE_RATE)]


def _load_from_one_file(
    index: Searchable, spans: Sequence[Span], duration: float | None, track: int | None
) -> Iterator[Samples]:
    from seqindex import audio

    name, times = spans[0].name, [(span.start, span.end) for span in spans]
    if spans[0].is_indexed:
        return index.load_spans(name, times)
    if not can_read_again(name):
        raise InputError(f"{name}: this is not a file that can be read again")
    return audio.load_spans(name, times, duration=duration, track=track)


def can_read_again(name: str) -> bool:
    """Tell a file from standard input, a pipe or a feed, whose sound is gone once it has been searched."""
    return name != "-" and os.path.isfile(name)  # noqa: PTH113 (it never raises, whatever the name)
