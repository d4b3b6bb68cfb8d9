"""Sources that are the same sound from start to end, apart from any silence around it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from seqindex.features.default.evidence import audible_mask
from seqindex.prefilter.window_embedding import SPAN_FRAMES
from seqindex.search.repeats.collecting import NEIGHBOURS, NEIGHBOURS_PER_OCCURRENCE
from seqindex.search.repeats.links import LENIENT, Link, follow
from seqindex.search.repeats.seeds import Probes, Seed
from seqindex.search.repeats.spans import Span
from seqindex.search.repeats.tracks import Tracks

_SILENCE_DB = 35  # Hiss and room tone count as silence too.
_SPARE_SHARE, _SPARE_FRAMES = 0.1, 5


def duplicates(tracks: Tracks, min_frames: float) -> Iterator[list[Span]]:
    wholes = {source: Span(source, 0, length) for source, length in tracks.lengths.items()}
    sound_of = cache(lambda source: tracks.trimmed(wholes[source], _SILENCE_DB))
    grouped: set[int] = set()
    for source in wholes:
        if source not in grouped and sound_of(source).frames >= min_frames:
            grouped.add(source)
            if twins := _twins(tracks, sound_of(source), sound_of, grouped):
                grouped |= twins
                yield [wholes[each] for each in (source, *twins)]


def _twins(tracks: Tracks, sound: Span, sound_of: Callable[[int], Span], grouped: set[int]) -> set[int]:
    probes, spare, k = Probes(tracks, sound), _SPARE_SHARE * sound.frames + _SPARE_FRAMES, 0
    twins: set[int] = set()
    while k < NEIGHBOURS_PER_OCCURRENCE * (len(twins) + 1):
        k, seeds = max(4 * k, NEIGHBOURS), defaultdict(list)
        for seed in probes.seeds(k):
            if seed.other not in grouped and seed.other not in twins:
                other = sound_of(seed.other)
                offset = seed.other_frame - other.start - (seed.frame - sound.start)
                if max(abs(offset), abs(other.frames - sound.frames)) <= spare:
                    seeds[seed.other].append(seed)
        for source, own in seeds.items():
            links = _links(tracks, sound, own)
            swapped = [link.swapped for link in links]
            if links and _covers(tracks, sound, links) and _covers(tracks, sound_of(source), swapped):
                twins.add(source)
    return twins


def _links(tracks: Tracks, sound: Span, seeds: list[Seed]) -> list[Link]:
    """Follow each seed that lies outside the links so far."""
    links: list[Link] = []
    for seed in seeds:
        is_new = not any(link.one.start <= seed.frame < link.one.end for link in links)
        if is_new and (link := follow(tracks, seed, sound, LENIENT)) and link.is_sure:
            links.append(link)
    return links


def _covers(tracks: Tracks, sound: Span, links: list[Link]) -> bool:
    """Tell whether nine tenths of a sound match. A gap is tried on the diagonal of the nearest link."""
    left = tracks.sounding(sound, _SILENCE_DB)
    spare, missed = _SPARE_SHARE * np.count_nonzero(left) + _SPARE_FRAMES, 0

    def strike(span: Span) -> None:
        left[max(span.start - sound.start, 0) : max(span.end - sound.start, 0)] = False

    for link in links:
        strike(link.one)
    for start in range(0, sound.frames, SPAN_FRAMES):
        if not (rows := left[start : start + SPAN_FRAMES]).any():
            continue
        window = Span(sound.source, sound.start + start, sound.start + start + len(rows))
        frame = window.start + len(rows) // 2
        near = max(links, key=lambda link: link.one.shared(window).frames)
        edge = min(max(frame, near.one.start), near.one.end)
        seed = Seed(sound.source, frame, near.other.source, near.projected(edge) + frame - edge)
        if (found := follow(tracks, seed, sound, LENIENT)) and found.is_sure:
            strike(found.one)
        missed += int(np.count_nonzero(rows & audible_mask(tracks.read(window).frames)))
        if missed > spare:
            return False
    return True
