"""The frames of a span that a listener would judge it by.

`has_timbre` says, here and throughout this package, that frames are laid out as in `features.default.timbre`.
"""

from collections.abc import Sequence

import numpy as np

from seqindex.base.types import Frames, Ints
from seqindex.features.default.timbre import LEVEL, LEVEL_STEP_DB, SILENT_LEVEL

RANGE_DB = 50
"""A frame this far under the loudest one of its span counts as silence."""

_SCRAP_FRAMES = 3
_DITHER_LEVEL = SILENT_LEVEL + 22 / LEVEL_STEP_DB  # Just above the noise of 16-bit samples.


def is_silent(frames: Frames, has_timbre: bool) -> bool:
    """Tell whether a span holds no sound. Only timbre frames have a level to go by."""
    return has_timbre and bool(frames[:, LEVEL].max() <= _DITHER_LEVEL)


def informative(
    sample: Sequence[Frames], has_timbre: bool, labels: Sequence[str | None] = ()
) -> tuple[Sequence[Frames], Sequence[str | None]]:
    """Drop the unlabelled chunks that would skew a fit: silence, and a few frames at the end of a file."""
    kept = [
        number
        for number, chunk in enumerate(sample)
        if (labels and labels[number] is not None)
        or (len(chunk) > _SCRAP_FRAMES and not is_silent(chunk, has_timbre))
    ] or range(len(sample))
    return [sample[number] for number in kept], labels and [labels[number] for number in kept]


def drop_silence(spans: Sequence[Frames], has_timbre: bool) -> tuple[Frames, Ints]:
    """Return the frames of the spans end to end, and the offsets at which each starts and the last ends.

    Timbre frames lose their silence, and have their level counted from the loudest of their span.
    """
    frames, offsets = np.concatenate(spans), np.cumsum([0, *map(len, spans)])
    if not has_timbre:
        return frames, offsets
    levels = frames[:, LEVEL].copy()
    levels -= np.maximum.reduceat(levels, offsets[:-1]).repeat(np.diff(offsets))
    frames[:, LEVEL] = levels
    heard = np.flatnonzero(levels > -RANGE_DB / LEVEL_STEP_DB)
    return frames if len(heard) == len(frames) else frames.take(heard, 0), heard.searchsorted(offsets)


def audible_span(frames: Frames, has_timbre: bool) -> tuple[int, int]:
    """Return the half-open range of frames that is left when silence is cut from both ends."""
    if not has_timbre:
        return 0, len(frames)
    levels = frames[:, LEVEL]
    [heard] = (levels > levels.max() - RANGE_DB / LEVEL_STEP_DB).nonzero()
    return int(heard[0]), int(heard[-1]) + 1
