"""The airings of each clip."""

from collections.abc import Iterable
from dataclasses import replace

from seqindex.reports import Source
from seqindex.results import Airing, ClipSummary, StreamEvent


def summarise(results: Iterable[Airing | StreamEvent], clips: Iterable[Source]) -> list[ClipSummary]:
    """Return a summary for each clip, in the order given, and for any other clip that aired."""
    by_clip: dict[str, list[Airing]] = {clip.name: [] for clip in clips}
    for airing in results:
        if isinstance(airing, Airing):
            by_clip.setdefault(airing.source, []).append(replace(airing, alignment=None))
    return [ClipSummary(name, tuple(sorted(own, key=_when))) for name, own in by_clip.items()]


def _when(airing: Airing) -> float:
    """Airings that have no time come first, and keep their order."""
    return airing.time.timestamp() if airing.time else -float("inf")
