"""The frames of a span that a listener would judge it by."""

from collections.abc import Sequence

import numpy as np

from seqindex.base.types import Frames, Ints
from seqindex.features.default.timbre import LEVEL, LEVEL_STEP_DB, SILENT_LEVEL

RANGE_DB = 50
"""A frame this far under the loudest one of its span counts as silence."""

_SCRAP_FRAMES = 3
_DITHER_LEVEL = SILENT_LEVEL + 22 / LEVEL_STEP_DB  # Just above the noise of 16-bit samples.


def has_timbre(features: str) -> bool:
    """Whether frames of the named features are laid out as in `seqindex.features.default.timbre`."""
    return features == "default"


def is_silent(frames: Frames, features: str) -> bool:
    """Only timbre frames can tell."""
    return has_timbre(features) and bool(frames[:, LEVEL].max() <= _DITHER_LEVEL)


def informative(
    sample: Sequence[Frames], features: str, labels: Sequence[str | None] = ()
) -> tuple[Sequence[Frames], Sequence[str | None]]:
    """The sample and labels less what would skew a fit: silence, and scraps at the ends of files."""
    kept = [
        place
        for place, chunk in enumerate(sample)
        if (labels and labels[place] is not None)
        or (len(chunk) > _SCRAP_FRAMES and not is_silent(chunk, features))
    ] or range(len(sample))
    return [sample[place] for place in kept], labels and [labels[place] for place in kept]


def drop_silence(spans: Sequence[Frames], features: str) -> tuple[Frames, Ints]:
    """The frames of spans end to end, and the borders between them.

    Timbre frames lose their silence, and have their level counted from the loudest of their span.
    """
    frames, borders = np.concatenate(spans), np.cumsum([0, *map(len, spans)])
    if not has_timbre(features):
        return frames, borders
    levels = frames[:, LEVEL].copy()
    levels -= np.maximum.reduceat(levels, borders[:-1]).repeat(np.diff(borders))
    frames[:, LEVEL] = levels
    heard = np.flatnonzero(levels > -RANGE_DB / LEVEL_STEP_DB)
    return frames if len(heard) == len(frames) else frames.take(heard, 0), heard.searchsorted(borders)


def audible_span(frames: Frames, features: str) -> tuple[int, int]:
    """The half-open range of frames that is left when silence is cut from both ends."""
    if not has_timbre(features):
        return 0, len(frames)
    levels = frames[:, LEVEL]
    [heard] = (levels > levels.max() - RANGE_DB / LEVEL_STEP_DB).nonzero()
    return int(heard[0]), int(heard[-1]) + 1
