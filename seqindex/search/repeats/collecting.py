"""From one occurrence of a sound to all of them."""

from itertools import pairwise
from operator import attrgetter
from statistics import median_high, median_low

from seqindex.search.repeats.links import LENIENT, Link, follow, tightened
from seqindex.search.repeats.seeds import Probes
from seqindex.search.repeats.spans import EDGE_FRAMES, Span, SpanTable
from seqindex.search.repeats.tracks import Tracks

NEIGHBOURS = 24
NEIGHBOURS_PER_OCCURRENCE = 12
"""The search widens until each window has this many neighbours for each occurrence that was found."""

_EDGE_VOTERS = 5
_NEARLY = 0.8
_DROWNED_FRAMES = 20
"""An airing still counts if this much at an edge cannot be heard, as happens under talk."""
_PATIENCE = 12
"""A round ends after this many matches in a row that have only a part of the sound."""


def collect(tracks: Tracks, template: Span) -> list[Span]:
    """Return the spans that hold the whole template, in order.

    If two of them overlap then the template is several turns of a loop, and the search stopped there.
    """
    links, partial = _search(tracks, template)
    if not links:
        return [template]
    if any(link.one.frames >= _NEARLY * template.frames for link in partial):
        # The template may be the airing that is damaged, so the best of the others is tried in its place.
        other = max(links, key=attrgetter("score")).other
        if len((again := _search(tracks, other))[0]) > len(links):
            template, (links, partial) = other, again
    # Every occurrence gets the same edges, which are those that a sample of the links agrees on.
    stride = -(-len(links) // _EDGE_VOTERS)
    votes = [
        tightened(tracks, link) for link in sorted(links, key=attrgetter("score"))[stride // 2 :: stride]
    ]
    start, end = median_low(span.start for span in votes), median_high(span.end for span in votes)
    spans = [
        Span(template.source, start, end),
        *(tracks.clipped(*link.part(start, end).other) for link in links),
    ]
    for link in partial:
        if max(link.one.start - start, end - link.one.end) <= _DROWNED_FRAMES:
            reach = _DROWNED_FRAMES // 2  # It may be other sound instead, so only some of it is taken in.
            span = tracks.clipped(
                *link.part(max(start, link.one.start - reach), min(end, link.one.end + reach)).other
            )
            if not any(_overlap(span, each) for each in spans):
                spans.append(span)
    return sorted(spans)


def _search(tracks: Tracks, template: Span) -> tuple[list[Link], list[Link]]:
    """Return the links that have all of the template, and those that have a part."""
    probes, followed, k = Probes(tracks, template), SpanTable[Link](), 0
    links, partial, found = list[Link](), list[Link](), SpanTable[None]()
    found.add(template, None)
    while k < NEIGHBOURS_PER_OCCURRENCE * (len(links) + 1):
        k, misses = max(4 * k, NEIGHBOURS), 0
        for seed in probes.seeds(k):
            if any(each.passes(seed.other_frame, seed.source, seed.frame) for each in followed.at(*seed[2:])):
                continue
            if not (link := follow(tracks, seed, template, LENIENT)):
                continue
            followed.add(link.other, link.swapped)
            if not (link.is_sure and link.one.holds(template)):
                partial += [link] * link.is_sure
                if (misses := misses + 1) == _PATIENCE:
                    break
                continue
            rivals = [span for span, _ in found.overlapping(link.other)]
            if any(abs(span.start - link.other.start) < EDGE_FRAMES for span in rivals):
                continue
            links.append(link)
            found.add(link.other, None)
            misses = 0
            if any(_overlap(span, link.other) for span in rivals):
                return links, []
    return links, partial


def first_turn(spans: list[Span]) -> Span | None:
    """Return one turn of the loop that these ordered occurrences lie in, if any of them overlap."""
    turns = (
        Span(one.source, one.start, other.start) for one, other in pairwise(spans) if _overlap(one, other)
    )
    return next(turns, None)


def _overlap(one: Span, other: Span) -> bool:
    return one.shared(other).frames > EDGE_FRAMES
