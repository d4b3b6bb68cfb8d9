"""Dropping matches that are real likenesses, but that better matches of the same query show up as scraps."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from seqindex.search.detection.chaining import PATIENCE_FRAMES, Chain
from seqindex.search.detection.confidence import SAME_COSINE

_BEAT_FRAMES, _BEAT_SHARE = 50, 0.4
_FAINT_COSINE, _FAINT_SHARE = 0.5, 0.35
_LOOP_TURNS = 3


def without_scraps(chains: Sequence[Chain]) -> list[Chain]:
    scraps = _beats(chains) | _turns_of_faint_loops(chains)
    return [chain for chain in chains if chain not in scraps]


def _beats(chains: Sequence[Chain]) -> set[Chain]:
    """A match of a second or two, in a source that has a far longer one, is a beat that recurs."""
    longest: dict[int, int] = defaultdict(int)
    for chain in chains:
        longest[chain.source] = max(longest[chain.source], chain.query_frames)
    return {c for c in chains if c.query_frames <= min(_BEAT_FRAMES, _BEAT_SHARE * longest[c.source])}


def _turns_of_faint_loops(chains: Sequence[Chain]) -> set[Chain]:
    """Beside a clear copy, a run of faint matches is a loop under other sound. Only its best turn is kept."""
    clear = max((chain.evidence for chain in chains if chain.cosine > SAME_COSINE), default=0)
    faint = [c for c in chains if c.cosine < _FAINT_COSINE and c.evidence < _FAINT_SHARE * clear]
    runs: list[list[Chain]] = []
    for chain in sorted(faint, key=attrgetter("source", "source_span")):
        if runs and _follows(runs[-1][-1], chain):
            runs[-1].append(chain)
        else:
            runs.append([chain])
    loops = (sorted(run, key=attrgetter("evidence")) for run in runs if len(run) >= _LOOP_TURNS)
    return {chain for turns in loops for chain in turns[:-1]}


def _follows(earlier: Chain, later: Chain) -> bool:
    return earlier.source == later.source and later.source_span[0] - earlier.source_span[1] <= PATIENCE_FRAMES
