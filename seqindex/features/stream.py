"""Analysing sound of any length in constant memory."""

from collections.abc import Iterable, Iterator
from itertools import count

from seqindex.base.streams import cut
from seqindex.base.threads import ordered_map
from seqindex.base.types import Frames, Samples
from seqindex.features.base import AudioFeatures

_BLOCK_CHUNKS = 16


def analyse_stream(
    features: AudioFeatures, blocks: Iterable[Samples], *, workers: int = 1, block_frames: int | None = None
) -> Iterator[dict[str, Frames]]:
    """Yield frames by track name, `block_frames` at a time (by default, some whole chunks)."""
    size = block_frames or _BLOCK_CHUNKS * features.chunk_frames

    def analyse(block: tuple[Samples, int, int]) -> dict[str, Frames]:
        samples, _, lead = block
        return {name: frames[lead : lead + size] for name, frames in features.analyse(samples).items()}

    return ordered_map(analyse, with_margins(features, blocks, size), workers=workers)


def with_margins(
    features: AudioFeatures, blocks: Iterable[Samples], size: int
) -> Iterator[tuple[Samples, int, int]]:
    """Yield the samples behind each `size` frames, the first of those frames, and how many lead up to it.

    The sound is cut again at fixed offsets, so the result does not depend on how `blocks` was cut.
    """
    hop, margin = features.hop_samples, features.margin_frames
    spans = ((max(start - margin, 0) * hop, (start + size + margin) * hop) for start in count(0, size))
    for start, samples in zip(count(0, size), cut(blocks, spans)):
        if len(samples) <= (lead := min(start, margin)) * hop:
            return
        yield samples, start, lead
