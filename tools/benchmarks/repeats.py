"""`repeats` on benchmark B's audio, with items of several lengths planted alone and next to one another."""

import argparse
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from tempfile import TemporaryDirectory

import numpy as np

import seqindex
from benchmarks import corpus, distractors
from benchmarks.corpus import Recording
from benchmarks.distortions import Generator, mix, mp3, pink_noise, stretch_of, unclipped
from benchmarks.systems import pin_to_one_core
from benchmarks.tables import print_table
from seqindex import Occurrence, Repeat
from seqindex.base.types import SAMPLE_RATE, Samples

_SECONDS = (5, 30, 10, 15, 60, 20, 8)
_PATTERNS = {
    "Alone": ["a"] * 6,
    "Back to back": ["aaa", "a", "aa"],
    "Always adjacent": ["ab"] * 3,
    "Sometimes adjacent": ["ab", "a", "ab", "a"],
    "In any order": ["abc", "ba", "ca", "b", "cb"],
}
"""The breaks in which a set of items airs, with a letter for each item."""
_SETS_PER_HOUR = 4
_PLANTED_HOURS = 6
_HOUR = 3600 * SAMPLE_RATE
_EDGE_SECONDS, _REACH_SECONDS = 0.5, 1.0
_TALK_SECONDS = 2


@dataclass(frozen=True)
class Airing:
    pattern: str
    item: str
    span: Occurrence
    in_break: Occurrence
    """All the planted sound that it is a part of."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--hours", type=int, nargs="+", default=[10, 100])
    arguments = parser.parse_args()
    pin_to_one_core()
    with TemporaryDirectory(dir=corpus.CACHE) as scratch, seqindex.create(scratch) as index:
        airings = plant(index, min(*arguments.hours, _PLANTED_HOURS), np.random.default_rng(arguments.seed))
        index.repeats(where={"hour": 0})  # This loads the kernels.
        for hours in arguments.hours:
            distractors.fill(index, hours)
            started = time.process_time()
            groups = index.repeats()
            seconds = time.process_time() - started
            print_table(f"{hours} hours", judge(groups, airings))
            print(f"{len(groups):,} groups, in {seconds / hours:.2f} s for each hour\n")


def plant(index: seqindex.Index, hours: int, generator: Generator) -> list[Airing]:
    """Add hours of sound, in which the breaks are spread at random with at least 5 s between them."""
    archive, left_out = corpus.leave_out(corpus.recordings(), generator)
    talk = np.concatenate([corpus.read(each.path) for each in left_out if each.is_speech])
    spoken = [each for each in archive if each.is_speech][::2]
    voices = np.concatenate([corpus.read(each.path) for each in spoken])
    archive = [each for each in archive if each not in spoken]
    items = _items([each for each in left_out if not each.is_speech], voices, generator)
    breaks = []
    for number, pattern in zip(range(hours * _SETS_PER_HOUR), cycle(_PATTERNS)):
        orders = _PATTERNS[pattern]
        sounds = {letter: next(items) for letter in sorted(set("".join(orders)))}
        if pattern == "Always adjacent":  # Nothing tells where one ends, so the two count as one item.
            sounds, orders = {"a": np.concatenate(list(sounds.values()))}, ["a"] * len(orders)
        breaks += [(pattern, [(f"{number}{each}", sounds[each]) for each in order]) for order in orders]
    paths, stream = (archive[each].path for each in generator.permutation(len(archive))), np.zeros(0, "f")
    airings = []
    for hour, chosen in enumerate(np.array_split(generator.permutation(len(breaks)), hours)):
        while len(stream) < _HOUR:
            stream = np.concatenate([stream, corpus.read(next(paths))])
        samples, stream, name = stream[:_HOUR], stream[_HOUR:], f"hour {hour}"
        lengths = [sum(len(sound) for _, sound in breaks[each][1]) for each in chosen]
        gaps = generator.dirichlet(np.ones(len(chosen) + 1)) * (
            _HOUR - sum(lengths) - 5 * SAMPLE_RATE * len(chosen)
        )
        at = 0
        for each, length, gap in zip(chosen, lengths, gaps, strict=False):
            at += int(gap) + 5 * SAMPLE_RATE
            pattern, parts = breaks[each]
            in_break = Occurrence(name, at / SAMPLE_RATE, (at + length) / SAMPLE_RATE)
            for item, sound in parts:
                samples[at : at + len(sound)] = _as_aired(sound, talk, generator)
                span = Occurrence(name, at / SAMPLE_RATE, (at + len(sound)) / SAMPLE_RATE)
                airings.append(Airing(pattern, item, span, in_break))
                at += len(sound)
        index.add_array(name, samples, rate=SAMPLE_RATE, metadata={"hour": hour})
    return airings


def _items(music: list[Recording], voices: Samples, generator: Generator) -> Iterator[Samples]:
    """Yield music, speech, and speech over music. Each can be heard at both of its edges.

    A track is the foreground of one item only, because two parts of it may hold the same loop.
    """
    tracks, spoken = [music[each].path for each in generator.permutation(len(music))], 0
    for number, seconds in enumerate(cycle(_SECONDS)):
        count = seconds * SAMPLE_RATE
        beds = [each.path for each in music if each.seconds > 2 * seconds]
        if number % 3 == 0 and (path := next((each for each in tracks if each in beds), None)):
            tracks.remove(path)
            track = corpus.read(path)
            while not _has_edges(item := stretch_of(track, count, generator)):
                pass
        else:
            while not _has_edges(item := voices[spoken : spoken + count]):
                spoken += SAMPLE_RATE // 10
            spoken += count
            if number % 3 != 1:
                path = beds[generator.integers(len(beds))]
                item = mix(
                    item, corpus.read(path, corpus.audible_start(path, seconds, generator), seconds), 12
                )
        yield item


def _has_edges(item: Samples) -> bool:
    edge = SAMPLE_RATE // 5
    return bool(min(item[:edge].std(), item[-edge:].std()) > max(corpus.AUDIBLE_RMS, item.std() / 4))


def _as_aired(item: Samples, talk: Samples, generator: Generator) -> Samples:
    """Change the level. Then a sixth each get talk as loud over their end, MP3 at 32 kbit/s, or noise."""
    aired = unclipped(item * np.float32(10 ** (generator.uniform(-12, 3) / 20)))
    match generator.integers(6):
        case 0:
            count = _TALK_SECONDS * SAMPLE_RATE
            aired[-count:] = mix(aired[-count:], stretch_of(talk, count, generator), 0)
        case 1:
            aired = np.resize(mp3(aired, 32), len(aired))
        case 2:
            aired = mix(aired, pink_noise(len(aired), generator), 15)
    return unclipped(aired)


def judge(groups: list[Repeat], airings: list[Airing]) -> dict[str, dict[str, str]]:
    """An airing is right if it has both edges in its item's group, which is the one that has most of them."""
    found = defaultdict(list)
    for number, group in enumerate(groups):
        for each in group.occurrences:
            found[each.source].append((number, each))
    homes: dict[str, Counter[int]] = defaultdict(Counter)
    exact, reaching = {}, set()
    for airing in airings:
        span, outer = airing.span, airing.in_break
        near = [(n, o) for n, o in found[span.source] if min(o.end, span.end) - max(o.start, span.start) > 1]
        exact[airing] = {
            n for n, o in near if max(abs(o.start - span.start), abs(o.end - span.end)) <= _EDGE_SECONDS
        }
        homes[airing.item].update(exact[airing])
        if any(max(outer.start - o.start, o.end - outer.end) > _REACH_SECONDS for _, o in near):
            reaching.add(airing)
    right = {each for each in airings if exact[each] and homes[each.item].most_common(1)[0][0] in exact[each]}
    rows = {pattern: {each for each in airings if each.pattern == pattern} for pattern in _PATTERNS}
    return {
        name: {
            "Airings": str(len(own)),
            "Both edges within 0.5 s": f"{len(own & right) / len(own):.1%}",
            "Over 1 s into other sound": str(len(own & reaching)),
        }
        for name, own in (rows | {"All": set(airings)}).items()
        if own
    }


if __name__ == "__main__":
    main()
