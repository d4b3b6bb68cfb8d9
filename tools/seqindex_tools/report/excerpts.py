"""Chooses and encodes the sound that a report carries inside it."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from seqindex import InputError, Searchable, audio
from seqindex.base.threads import cores, ordered_map
from seqindex.base.types import Samples
from seqindex_tools.output.results import ResultRow, Span
from seqindex_tools.output.sound import by_file, can_read_again, load_spans

MAX_EXCERPT_SECONDS = 60
BUDGET_SECONDS = 3000
"""This makes about 12 MB of page."""


def excerpts_of(row: ResultRow, example_seconds: float | None) -> tuple[Span, Span]:
    """Return what to play for the example and for what was found.

    Where a good part of a short clip matched, the whole clip is played, and as much around the match. That
    lets the listener hear what stood in place of the rest, and the matches of a clip share one excerpt.
    """
    example, found = row.example, row.found
    if example_seconds and example_seconds <= min(MAX_EXCERPT_SECONDS, 3 * (example.end - example.start)):
        before, after = example.start, max(example_seconds - example.end, 0)
        found = replace(found, start=max(found.start - before, 0), end=found.end + after)
        example = replace(example, start=0, end=example_seconds)
    return _shortened(example), _shortened(found)


def _shortened(span: Span) -> Span:
    start = round(span.start, 2)
    return replace(span, start=start, end=min(round(span.end, 2), start + MAX_EXCERPT_SECONDS))


def within_budget(rows: Sequence[ResultRow], excerpts: Sequence[tuple[Span, Span]]) -> set[Span]:
    """Choose excerpts in turns. In each, every clip or group gets its next row and its next most doubtful."""
    groups = defaultdict(list)
    for number, row in enumerate(rows):
        groups[row.label, row.example.name].append(number)
    turns: dict[int, int] = {}
    for numbers in groups.values():
        turns |= {number: turn for turn, number in enumerate(numbers)}
        for turn, number in enumerate(sorted(numbers, key=lambda number: _certainty(rows[number]))):
            turns[number] = min(turns[number], turn + 1)
    is_readable = cache(can_read_again)
    chosen: set[Span] = set()
    seconds = 0.0
    for number in sorted(turns, key=turns.__getitem__):
        if seconds >= BUDGET_SECONDS:
            break
        new = set(excerpts[number]) - chosen
        chosen |= new
        seconds += sum(span.end - span.start for span in new if is_readable(span.name))
    return chosen


def _certainty(row: ResultRow) -> tuple[bool, float]:
    return row.fields.get("complete", True), row.fields.get("confidence") or 0


@dataclass
class Sounds:
    """The excerpts as MP3 in base64, and why a file gave none, by (name, is_indexed)."""

    encoded: dict[Span, str] = field(default_factory=dict)
    problems: dict[tuple[str, bool], str] = field(default_factory=dict)


def read_sounds(
    index: Searchable,
    chosen: set[Span],
    others: Iterable[Span],
    durations: Mapping[str, float],
    track: int | None,
) -> Sounds:
    """Encode the chosen excerpts, and check that the files still hold the others, which the page links to."""
    sounds = Sounds()

    def loaded() -> Iterable[tuple[Span, Samples]]:
        for spans in by_file([*chosen, *others]):
            name, is_indexed = spans[0].name, spans[0].is_indexed
            try:
                if is_indexed:
                    index.check_spans(name, [(span.start, span.end) for span in spans if span not in chosen])
                if wanted := [span for span in spans if span in chosen]:
                    samples = load_spans(index, wanted, durations.get(name), track)
                    yield from (pair for pair in zip(wanted, samples, strict=True) if len(pair[1]))
            except InputError as error:
                sounds.problems[name, is_indexed] = str(error)

    sounds.encoded = dict(ordered_map(_encode, loaded(), workers=cores()))
    return sounds


def _encode(excerpt: tuple[Span, Samples]) -> tuple[Span, str]:
    span, samples = excerpt
    audio.save(file := io.BytesIO(), samples, format="mp3")
    return span, base64.b64encode(file.getvalue()).decode()
