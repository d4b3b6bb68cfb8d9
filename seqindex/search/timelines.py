"""Searching recordings that have a time of day: dating matches, and joining one that spans several files."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from seqindex.base.times import MAX_GAP_SECONDS, SEAM_SECONDS, Period, Start
from seqindex.reader import IndexReader, StoreReader
from seqindex.results import Match, Matches, Occurrence
from seqindex.search.find import FindOptions, find
from seqindex.search.nearest.matches import wanted
from seqindex.search.query import LoadedQuery

_EDGE_SECONDS = 0.5
"""How far the edges of two matches may be out between them."""


class Extent(NamedTuple):
    """Where a source lies in its timeline."""

    start: Start
    duration: float


def dated(reader: IndexReader, matches: Matches) -> Matches:
    """Give a time to each match whose source has one."""
    extents = _extents(reader, matches)
    timed = (
        replace(each, time=extents[each.source].start.after(each.start)) if each.source in extents else each
        for each in matches
    )
    return Matches(timed, matches.effort)


def find_in_part(
    clips: Sequence[LoadedQuery], options: FindOptions, period: Period | None, reader: StoreReader
) -> tuple[list[Matches], dict[str, Extent]]:
    """Return each clip's dated matches in one part, and the extents that `across_files` needs.

    Copies are not capped at `k` here, since the other half of one may be weak, or lie in another part.
    """
    if not reader.has_times:
        return find(clips, options, reader), {}
    if options.reranker and period:
        return [_nearest_during(clip, options, period, reader) for clip in clips], {}
    found = find(clips, options if options.reranker else replace(options, k=None), reader)
    extents = {} if options.reranker else _extents(reader, chain.from_iterable(found))
    return [dated(reader, matches) for matches in found], extents


def across_files(matches: Matches, extents: Mapping[str, Extent]) -> Matches:
    """Join the matches that are parts of one occurrence. Each whole takes the rank of its best part."""
    timelines: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for rank, match in enumerate(matches):
        if extent := extents.get(match.source):
            timelines[extent.start.timeline].append((extent.start.timestamp + match.start, rank))
    joined = dict(enumerate(matches))
    for ordered in timelines.values():
        recent: list[tuple[int, Match]] = []
        for begins, rank in sorted(ordered):
            part = matches[rank]
            recent = [pair for pair in recent if _end_time(pair[1], extents) > begins - MAX_GAP_SECONDS]
            if earlier := next((pair for pair in recent if _continues(pair[1], part, extents)), None):
                recent.remove(earlier)
                whole = _extended(joined.pop(earlier[0]), joined.pop(rank), extents)
                rank = min(rank, earlier[0])
                joined[rank] = whole
            recent.append((rank, part))
    return Matches((joined[rank] for rank in sorted(joined)), matches.effort)


def during(matches: Matches, period: Period | None, k: int | None) -> Matches:
    """Return the first `k` matches that began in the period."""
    return Matches([each for each in matches if not period or each.time in period][:k], matches.effort)


def _nearest_during(clip: LoadedQuery, options: FindOptions, period: Period, reader: StoreReader) -> Matches:
    """The files at either end of the period also give spans outside it, so ask until `k` are left."""
    k = asked = wanted(options.k, options.max_distance)
    while True:
        [found] = find([clip], replace(options, k=asked), reader)
        kept = during(dated(reader, found), period, k)
        if not (k and asked) or len(kept) >= k or len(found) < asked:
            return kept
        asked *= 4


def _extents(reader: IndexReader, matches: Iterable[Match]) -> dict[str, Extent]:
    assert isinstance(reader, StoreReader)
    entries = (reader.entry(match.source) for match in matches) if reader.has_times else ()
    return {entry.name: Extent(entry.start, entry.duration) for entry in entries if entry and entry.start}


def _end_time(match: Match, extents: Mapping[str, Extent]) -> float:
    return extents[match.source].start.timestamp + match.end


def _offset(earlier: Extent, later: Extent) -> float:
    """Return the seconds from the start of one file to the start of another. Files that touch have no gap."""
    by_name = later.start.timestamp - earlier.start.timestamp
    return earlier.duration if abs(by_name - earlier.duration) <= SEAM_SECONDS else by_name


def _continues(earlier: Match, later: Match, extents: Mapping[str, Extent]) -> bool:
    """Tell whether the query moves on between two matches as far as the timeline does."""
    if (offset := _offset(extents[earlier.source], extents[later.source])) <= 0:
        return False
    in_time, in_query = offset + later.start - earlier.end, later.query_start - earlier.query_end
    # The same part of the query twice is two occurrences, unless the files overlap by as much.
    is_repeated = in_query < -_EDGE_SECONDS and in_time > -_EDGE_SECONDS
    return earlier.source != later.source and not is_repeated and abs(in_time - in_query) <= SEAM_SECONDS


def _extended(whole: Match, part: Match, extents: Mapping[str, Extent]) -> Match:
    offset = _offset(extents[whole.source], extents[part.source])
    if (heard_until := whole.end - offset) > part.end - _EDGE_SECONDS:
        return whole  # The files overlap, and the first holds it all.
    weights = [each.query_end - each.query_start for each in (whole, part)]
    alignment = whole.alignment
    if alignment is not None and part.alignment is not None:
        later = part.alignment[part.alignment[:, 0] > alignment[-1, 0]]
        alignment = np.concatenate([alignment, later + np.array([0, offset])])
    return replace(
        whole,
        end=offset + part.end,
        query_end=part.query_end,
        distance=float(np.average([whole.distance, part.distance], weights=weights)),
        confidence=max(whole.confidence or 0, part.confidence or 0),
        alignment=alignment,
        continuation=(*whole.continuation, Occurrence(part.source, max(heard_until, 0), part.end)),
    )
