"""Stereo with one channel inverted, whose mean is silence, or only what differed between the channels.

Where half the difference of the channels (the side) stays much louder than their mean (the mid), the side is
used instead. The change is found by a cumulative sum, and dated back to where that sum left zero. Sound is
held back only while the sum is above zero, which in ordinary stereo is seldom and brief.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from seqindex.audio.blocks import SampleBlock, mix_down, out_of_range
from seqindex.base.types import Samples

_WINDOW_SECONDS = 0.2
_STRIDE = 13
"""Powers are estimated from every so many samples. It is prime, so that few tones are in step with it."""
_SILENT_POWER = 1e-8
_MAX_DB = 20
_INVERT_DB = 4
"""Wide but healthy music keeps the side up to 3 dB over the mid."""
_RESTORE_DB = 1
_THRESHOLD = 20
"""In decibels times seconds. Two channels that cancel wholly reach it in 1.25 s."""
_SHORT_CLIP_DB = 5
"""A clip that is too short to reach the threshold needs this much a second."""
_MAX_HELD_SECONDS = 20


def correct_polarity(blocks: Iterable[SampleBlock]) -> Iterator[SampleBlock]:
    held: list[tuple[SampleBlock, SampleBlock]] = []
    is_inverted = False
    evidence = held_seconds = seconds = 0.0

    def release() -> Iterator[SampleBlock]:
        nonlocal evidence, held_seconds
        yield from (versions[is_inverted] for versions in held)
        held.clear()
        evidence = held_seconds = 0.0

    for block in blocks:
        mid, rate, right = block
        seconds += len(mid) / rate
        if right is None:
            yield from release()
            yield block
            continue
        step = round(_WINDOW_SECONDS * rate / _STRIDE) * _STRIDE
        levels = _side_over_mid(mid[::_STRIDE], mix_down([right[::_STRIDE]]), step // _STRIDE)
        if not (is_inverted or held or max(levels) > _INVERT_DB):
            yield block
            continue
        side = mid - mix_down([right])
        side[out_of_range(side)] = 0
        for start, level in zip(range(0, len(mid), step), levels, strict=True):
            window = slice(start, start + step)
            held.append((SampleBlock(mid[window], rate), SampleBlock(side[window], rate)))
            held_seconds += (duration := len(mid[window]) / rate)
            evidence += duration * (-level - _RESTORE_DB if is_inverted else level - _INVERT_DB)
            is_inverted ^= evidence >= _THRESHOLD
            if not 0 < evidence < _THRESHOLD or held_seconds > _MAX_HELD_SECONDS:
                yield from release()
    is_inverted ^= evidence > _SHORT_CLIP_DB * seconds
    yield from release()


def _side_over_mid(mid: Samples, right: Samples, window: int) -> list[float]:
    """Return the ratio of their powers in each window, in decibels. A window with NaN counts as in phase."""
    starts, floor = np.arange(0, len(mid), window), _SILENT_POWER * window
    with np.errstate(over="ignore"):
        sides, mids = (np.add.reduceat(np.square(each), starts).tolist() for each in (mid - right, mid))
    levels = (10 * math.log10((side + floor) / (mid + floor)) for side, mid in zip(sides, mids, strict=True))
    return [min(_MAX_DB, max(-_MAX_DB, level)) for level in levels]
