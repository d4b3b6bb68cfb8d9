"""`seqindex find` and `seqindex similar`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

from typer import Argument, Option

from seqindex import InputError, UsageError
from seqindex.base.text import printable
from seqindex_tools.cli import options
from seqindex_tools.cli.outputs import Outputs
from seqindex_tools.cli.terminal import explain_compiling, say
from seqindex_tools.output.results import MATCH_FIELDS, Search, match_row
from seqindex_tools.output.rows import counted, table_lines, time_format, time_of_day
from seqindex_tools.settings import library_options

if TYPE_CHECKING:
    from seqindex import Matches, Searchable

_BATCH = 64

Clips = Annotated[
    list[str], Argument(metavar="CLIP", help="Files to look for, folders of them, or - for standard input.")
]

MaxDistance = Annotated[
    str | None,
    Option(metavar="NUMBER|auto", help="Only matches this near. auto is the reranker's own threshold."),
]
Exact = Annotated[bool, Option("--exact", help="Skip the prefilter: the answer of a full scan.")]
Prefilter = Annotated[str | None, Option(metavar="NAME", help="histograms, embeddings or both.")]
ShowEffort = Annotated[
    bool, Option("--effort", help="Say how many candidates were fetched, pruned and scored.")
]


def _k(default: str) -> Any:
    return Option("-k", min=1, metavar="N", help=f"How many matches for each clip. Default: {default}.")


def _reranker(default: str) -> Any:
    return Option(metavar=options.PLUGIN, help=f"One of `seqindex rerankers`. Default: {default}.")


def find(
    path: options.IndexPath,
    clips: Clips,
    k: Annotated[int | None, _k("all, or 10 where there is no confidence")] = None,
    where: options.Where = None,
    since: Annotated[
        str | None, Option(metavar="DATE", help="Only from this date or time on, as in 2026-03-29T18:00.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="DATE", help="Only up to the end of this date, or before this time.")
    ] = None,
    min_confidence: options.MinConfidence = None,
    reranker: Annotated[str | None, _reranker("dtw")] = None,
    max_distance: MaxDistance = None,
    overlap: Annotated[
        float | None, Option(metavar="SHARE", help="How much two matches by distance may share. Default: 0.")
    ] = None,
    exact: Exact = False,
    prefilter: Prefilter = None,
    effort: ShowEffort = False,
    track: options.Track = None,
    also: options.Also = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
    csv: options.Csv = False,
    report: options.Report = None,
    audacity: options.Audacity = None,
    extract: options.Extract = None,
) -> None:
    """Find every occurrence of each clip."""
    settings = library_options(
        k=k,
        where=where,
        since=since,
        until=until,
        min_confidence=min_confidence,
        overlap=overlap,
        reranker=reranker,
        max_distance=max_distance,
        exact=exact,
        prefilter=prefilter,
        track=track,
    )
    search = Search("find", settings)
    outputs = Outputs(search, json=json, csv=csv, report=report, audacity=audacity, extract=extract)
    with options.open_index(path, also, cluster) as index, explain_compiling():
        queries = outputs.expand(index, clips)
        answers = _in_batches(index, queries, settings, outputs)
        _deliver(index, answers, outputs, effort)
        outputs.finish(index)


def similar(
    path: options.IndexPath,
    clips: Clips,
    k: Annotated[int | None, _k("10, or all within --max-distance")] = None,
    where: options.Where = None,
    together: Annotated[bool, Option("--together", help="Take the clips as examples of one sound.")] = False,
    per_source: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Spans that one recording may give. Default: a third of -k, or more in a tiny index.",
        ),
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="KEY", help="Sharpen by the classes in this metadata.")
    ] = None,
    reranker: Annotated[str | None, _reranker("texture, or dtw-whole for arrays")] = None,
    max_distance: MaxDistance = None,
    exact: Exact = False,
    prefilter: Prefilter = None,
    effort: ShowEffort = False,
    track: options.Track = None,
    also: options.Also = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
    csv: options.Csv = False,
    report: options.Report = None,
    audacity: options.Audacity = None,
    extract: options.Extract = None,
) -> None:
    """Find what sounds like each clip."""
    settings = library_options(
        k=k,
        where=where,
        per_source=per_source,
        labels=labels,
        reranker=reranker,
        max_distance=max_distance,
        exact=exact,
        prefilter=prefilter,
        track=track,
    )
    search = Search("similar", settings | ({"together": True} if together else {}))
    outputs = Outputs(search, json=json, csv=csv, report=report, audacity=audacity, extract=extract)
    with options.open_index(path, also, cluster) as index, explain_compiling():
        queries = outputs.expand(index, clips)
        if not together:
            answers = _one_by_one(partial(index.similar, **settings), queries, outputs)
        elif not index.is_audio:
            raise UsageError("--together is for audio, but this index holds arrays")
        else:
            answers = _one_by_one(
                lambda _: index.similar([*map(_file, queries)], **settings), queries[:1], outputs
            )
        _deliver(index, answers, outputs, effort)
        outputs.finish(index)


def _file(query: str) -> Any:
    """Return what the library takes for a CLIP: its path, or the stream that `-` stands for."""
    return sys.stdin.buffer if query == options.STANDARD_INPUT else query


def _in_batches(
    index: Searchable, queries: Sequence[str], settings: dict[str, Any], outputs: Outputs
) -> Iterator[tuple[str, Matches]]:
    """A batch that holds a bad clip is searched again one by one, to answer for the others."""
    if options.STANDARD_INPUT in queries:  # It cannot be read a second time.
        yield from _one_by_one(partial(index.find, **settings), queries, outputs)
        return
    for first in range(0, len(queries), _BATCH):
        batch = queries[first : first + _BATCH]
        try:
            yield from zip(batch, index.find_many(batch, **settings), strict=True)
        except InputError:
            yield from _one_by_one(partial(index.find, **settings), batch, outputs)


def _one_by_one(
    search: Callable[[str | BinaryIO], Matches], queries: Sequence[str], outputs: Outputs
) -> Iterator[tuple[str, Matches]]:
    for query in queries:
        try:
            yield query, search(_file(query))
        except InputError as error:
            outputs.fail(query, error)


def _deliver(
    index: Searchable, answers: Iterator[tuple[str, Matches]], outputs: Outputs, effort: bool
) -> None:
    outputs.start(index, MATCH_FIELDS)
    time = time_format(index.is_audio)
    for query, matches in answers:
        outputs.send([match_row(query, match) for match in matches], partial(_table, query, matches, time))
        outputs.searched(query)
        if effort:
            work = matches.effort
            say(f"{query}: {work.fetched:,} fetched, {work.pruned:,} pruned, {work.scored:,} scored")


def _table(query: str, matches: Matches, time: Callable[[float], str]) -> list[str]:
    if not matches:
        return [f"{printable(query)}: no match"]
    score = "distance" if matches[0].confidence is None else "confidence"
    rows = [
        (*map(time, (m.start, m.end, m.query_start, m.query_end)), f"{getattr(m, score):.3f}", m.source)
        for m in matches
    ]
    header = ["start", "end", "query start", "query end", score, "source"]
    if any(match.time for match in matches):
        header.insert(0, "time")
        rows = [(time_of_day(m.time) if m.time else "", *row) for m, row in zip(matches, rows, strict=True)]
    lines = table_lines(header, rows)
    return [f"{printable(query)}: {counted(len(matches), 'match')}", *(f"  {line}" for line in lines)]
