"""Analysing sound of any length in constant memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from seqindex.arrays import Frames, Samples
from seqindex.features.base import AudioFeatures
from seqindex.threads import ordered_map

_BLOCK_CHUNKS = 8

# Once it has freed something this large, glibc keeps as much at hand. Until then it hands each block's
# memory back and faults it in again, which takes a third of the time. These pages are never touched.
np.empty(30 << 20, np.uint8)


class _Block(NamedTuple):
    samples: Samples
    keep: slice
    """The frames that are not margin."""


def analyse_stream(
    features: AudioFeatures, blocks: Iterable[Samples], *, workers: int = 1, block_frames: int | None = None
) -> Iterator[dict[str, Frames]]:
    """Frames by track name, `block_frames` at a time (by default, some whole chunks), and then the rest.

    The sound is cut again at fixed places, so the result does not depend on how `blocks` was cut.
    """

    def analyse(block: _Block) -> dict[str, Frames]:
        return {name: frames[block.keep] for name, frames in features.analyse(block.samples).items()}

    recut = _recut(features, blocks, block_frames or _BLOCK_CHUNKS * features.chunk_frames)
    return ordered_map(analyse, recut, workers=workers)


def _recut(features: AudioFeatures, blocks: Iterable[Samples], block_frames: int) -> Iterator[_Block]:
    hop, margin = features.hop_samples, features.margin_frames
    held: list[Samples] = []
    held_samples = lead_frames = 0
    for block in blocks:
        held.append(block)
        held_samples += len(block)
        while held_samples >= (wanted := (lead_frames + block_frames + margin) * hop):
            samples = held[0] if len(held) == 1 else np.concatenate(held)
            end = lead_frames + block_frames
            yield _Block(samples[:wanted], slice(lead_frames, end))
            lead_frames = min(margin, end)
            held = [samples[(end - lead_frames) * hop :]]
            held_samples = len(held[0])
    if held_samples > lead_frames * hop:
        yield _Block(np.concatenate(held), slice(lead_frames, None))
