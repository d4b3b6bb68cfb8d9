"""Deciding which repeated spans are items of their own.

Groups are collected from the longest link down, so that a link inside two occurrences of one group is known
to be a loop or a fragment without a search. Then each group loses whatever at its edges also airs without it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from heapq import heapify, heappop, heappush

import numpy as np

from seqindex.search.repeats.collecting import collect, first_turn
from seqindex.search.repeats.links import Link, scan
from seqindex.search.repeats.spans import EDGE_FRAMES, Span, SpanTable
from seqindex.search.repeats.tracks import Tracks

_SILENCE_DB = 50
_SCRAP_FRAMES = 25
"""What is left of a group between others is nothing of its own unless it is longer than this."""


@dataclass(eq=False)
class Group:
    spans: list[Span]
    nested: bool = False
    is_split: bool = False
    """Whether it turned out to be several items, which have their own groups."""

    @property
    def frames(self) -> int:
        return self.spans[0].frames


def groups(tracks: Tracks, min_frames: float, nested: bool) -> list[Group]:
    grouper = _Grouper(tracks, min_frames)
    inner = grouper.add_links(_untangled(scan(tracks, min_frames)))
    grouper.split()
    found = [group for group in grouper.groups if not group.is_split and not grouper.parent(group)]
    if not nested:
        return found
    for link in inner:
        grouper.add(link.one)
    for group in grouper.groups:
        parent = None if group.is_split else grouper.parent(group)
        # A part that occurs just once in each occurrence of its parent is no loop.
        group.nested = parent is not None and len(group.spans) > len(parent.spans)
    return list(dict.fromkeys(found + [group for group in grouper.groups if group.nested]))


def _untangled(links: Iterable[Link]) -> list[Link]:
    """A link that overlaps itself is a run of turns. It stands for one turn, and for the whole run.

    A run is only worth a search if most of it is linked to somewhere else.
    """
    found, runs, linked = [], [], SpanTable[None]()
    for link in links:
        forward = min(link, link.swapped)
        one, other, _ = forward
        if one.shared(other).frames > EDGE_FRAMES:
            runs.append(one._replace(end=other.end))
            found.append(forward.part(one.start, other.start))
        else:
            found.append(link)
            linked.add(one, None)
            linked.add(other, None)
    for run in runs:
        if any(2 * run.shared(span).frames > run.frames + EDGE_FRAMES for span, _ in linked.overlapping(run)):
            found.append(Link(run, run))
    return found


class _Grouper:
    def __init__(self, tracks: Tracks, min_frames: float) -> None:
        self._tracks, self._min_frames = tracks, min_frames
        self.groups: list[Group] = []
        self._occurrences, self._tried = SpanTable[Group](), SpanTable[None]()

    def add_links(self, links: Iterable[Link]) -> list[Link]:
        """Make the groups of these links. Return the links that lie within one group, which are left out."""
        queue, inner = [(-link.one.frames, link) for link in links], []
        heapify(queue)
        while queue:
            _, link = heappop(queue)
            if link.one.frames < self._min_frames:
                break
            if self._holders(link.one) & self._holders(link.other):
                inner.append(link)
            elif parts := self._uncrossed(link):
                for part in parts:
                    heappush(queue, (-part.one.frames, part))
            else:
                self.add(link.one)
        return inner

    def add(self, template: Span) -> None:
        """Make the group of a span, unless it is too short, occurs once or has a group already."""
        while template.frames >= self._min_frames:
            template = self._tracks.trimmed(template, _SILENCE_DB)
            if template.frames < self._min_frames or self._is_known(template):
                return
            self._tried.add(template, None)
            spans = collect(self._tracks, template)
            if not (turn := first_turn(spans)):
                if len(spans) > 1:
                    self._register(spans)
                return
            template = turn

    def split(self) -> None:
        """Where a group begins or ends with another that also airs without it, make a group of the rest."""
        queue = [(group.frames, number) for number, group in enumerate(self.groups)]
        heapify(queue)
        while queue:
            group = self.groups[heappop(queue)[1]]
            rest = self._rest(group)
            if rest == group.spans[0] or _SCRAP_FRAMES < rest.frames < self._min_frames:
                continue
            group.is_split, count = True, len(self.groups)
            if rest.frames > _SCRAP_FRAMES:
                self.add(rest)
            for number in range(count, len(self.groups)):
                heappush(queue, (self.groups[number].frames, number))

    def parent(self, group: Group) -> Group | None:
        """Return the shortest longer group whose occurrences hold all of this one's."""
        longer = {each for each in self._holders(group.spans[0]) if each.frames > group.frames}
        for span in group.spans[1:] if longer else ():
            longer &= self._holders(span)
        return min(longer, key=lambda each: (each.frames, each.spans[0]), default=None)

    def _register(self, spans: list[Span]) -> None:
        """Start a group, or add to one that has the same edges, and that its own search did not finish."""
        same = [
            [each for own, each in self._occurrences.overlapping(span) if own.matches(span)] for span in spans
        ]
        known = next((each[0] for each in same if each), None)
        group = known or Group([])
        for span, owners in zip(spans, same, strict=True):
            crossed = (own for own, each in self._occurrences.overlapping(span) if each is group)
            if not owners and all(span.shared(own).frames <= EDGE_FRAMES for own in crossed):
                group.spans.append(span)
                self._occurrences.add(span, group)
        if not known:
            self.groups.append(group)

    def _rest(self, group: Group) -> Span:
        """Return what is left of the first occurrence without the independent items at its edges."""
        rest = whole = group.spans[0]
        parts = [
            span
            for span, other in self._occurrences.overlapping(whole)
            if whole.holds(span)
            and other.frames < group.frames
            and not other.is_split
            and any(group not in self._holders(each) for each in other.spans)
        ]
        while rest.frames > _SCRAP_FRAMES:
            inside = [span for span in parts if span.shared(rest).frames > EDGE_FRAMES]
            start = max(
                (span.end for span in inside if span.start <= rest.start + EDGE_FRAMES), default=rest.start
            )
            end = min((span.start for span in inside if span.end >= rest.end - EDGE_FRAMES), default=rest.end)
            if (start, end) == rest[1:]:
                break
            sounding = whole.start + np.flatnonzero(self._tracks.sounding(whole, _SILENCE_DB))
            left = sounding[(sounding >= start) & (sounding < end)].tolist() or [start]
            rest = Span(rest.source, left[0], left[-1] + 1)
        return rest

    def _uncrossed(self, link: Link) -> list[Link]:
        """Cut a link in two where it runs out of an occurrence. Return nothing if it does not."""
        for side in (link, link.swapped):
            _, start, end = side.one
            for own, _ in self._occurrences.overlapping(side.one):
                for edge in own[1:]:
                    if min(edge - start, end - edge) > _SCRAP_FRAMES and not side.one.holds(own):
                        return [side.part(start, edge), side.part(edge, end)]
        return []

    def _holders(self, span: Span) -> set[Group]:
        middle = (span.start + span.end) // 2
        near = self._occurrences.overlapping(Span(span.source, middle, middle + 1))
        return {group for own, group in near if own.holds(span) and not group.is_split}

    def _is_known(self, span: Span) -> bool:
        tables = self._occurrences, self._tried
        return any(own.matches(span) for table in tables for own, _ in table.overlapping(span))
