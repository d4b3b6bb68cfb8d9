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
from seqindex_tools.cli.outputs import Outputs, named
from seqindex_tools.cli.terminal import explain_compiling, say
from seqindex_tools.output.findings import MATCH_FIELDS, match_finding
from seqindex_tools.output.rows import counted, table_lines, time_format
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


def _most(default: str) -> Any:
    return Option("-k", min=1, metavar="N", help=f"How many matches for each clip. Default: {default}.")


def _reranker(default: str) -> Any:
    return Option(metavar=options.RERANKER, help=f"One of `seqindex rerankers`. Default: {default}.")


def find(
    path: options.IndexPath,
    clips: Clips,
    k: Annotated[int | None, _most("all, or 10 where there is no confidence")] = None,
    where: options.Where = None,
    min_confidence: options.MinConfidence = None,
    reranker: Annotated[str | None, _reranker("dtw")] = None,
    max_distance: MaxDistance = None,
    exact: Exact = False,
    prefilter: Prefilter = None,
    effort: ShowEffort = False,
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
        min_confidence=min_confidence,
        reranker=reranker,
        max_distance=max_distance,
        exact=exact,
        prefilter=prefilter,
    )
    delivery = Outputs(json=json, csv=csv, report=report, audacity=audacity, extract=extract)
    with options.open_index(path, also, cluster) as index, explain_compiling():
        queries = delivery.expand(index, clips)
        answers = _in_batches(index, queries, settings, delivery)
        _deliver(index, answers, delivery, effort)
        delivery.finish(index, f"Occurrences of {named(queries, 'clip')}", settings.get("where"))


def similar(
    path: options.IndexPath,
    clips: Clips,
    k: Annotated[int | None, _most("10, or all within --max-distance")] = None,
    where: options.Where = None,
    together: Annotated[bool, Option("--together", help="Take the clips as examples of one sound.")] = False,
    per_source: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Spans that one recording may give. Default: a third of -k."),
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="KEY", help="Sharpen by the classes in this metadata.")
    ] = None,
    reranker: Annotated[str | None, _reranker("texture, or dtw-whole for arrays")] = None,
    max_distance: MaxDistance = None,
    exact: Exact = False,
    prefilter: Prefilter = None,
    effort: ShowEffort = False,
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
    )
    delivery = Outputs(json=json, csv=csv, report=report, audacity=audacity, extract=extract)
    with options.open_index(path, also, cluster) as index, explain_compiling():
        queries = delivery.expand(index, clips)
        if not together:
            answers = _one_by_one(partial(index.similar, **settings), queries, delivery)
        elif index.features == "raw":
            raise UsageError("--together is for audio, but this index holds arrays")
        else:
            answers = _one_by_one(
                lambda _: index.similar([*map(_file, queries)], **settings), queries[:1], delivery
            )
        _deliver(index, answers, delivery, effort)
        delivery.finish(index, f"Sounds like {named(queries, 'clip')}", settings.get("where"))


def _file(query: str) -> Any:
    """Return what the library takes for a CLIP: its path, or the stream that `-` stands for."""
    return sys.stdin.buffer if query == options.STANDARD_INPUT else query


def _in_batches(
    index: Searchable, queries: Sequence[str], settings: dict[str, Any], delivery: Outputs
) -> Iterator[tuple[str, Matches]]:
    """A batch that holds a bad clip is searched again one by one, to answer for the others."""
    if options.STANDARD_INPUT in queries:  # It cannot be read a second time.
        yield from _one_by_one(partial(index.find, **settings), queries, delivery)
        return
    for first in range(0, len(queries), _BATCH):
        batch = queries[first : first + _BATCH]
        try:
            yield from zip(batch, index.find_many(batch, **settings), strict=True)
        except InputError:
            yield from _one_by_one(partial(index.find, **settings), batch, delivery)


def _one_by_one(
    search: Callable[[str | BinaryIO], Matches], queries: Sequence[str], delivery: Outputs
) -> Iterator[tuple[str, Matches]]:
    for query in queries:
        try:
            yield query, search(_file(query))
        except InputError as error:
            delivery.fail(error)


def _deliver(
    index: Searchable, answers: Iterator[tuple[str, Matches]], delivery: Outputs, effort: bool
) -> None:
    delivery.start(index, MATCH_FIELDS)
    time = time_format(index.features)
    for query, matches in answers:
        delivery.send(
            [match_finding(query, match) for match in matches], partial(_table, query, matches, time)
        )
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
    lines = table_lines(("start", "end", "query start", "query end", score, "source"), rows)
    return [f"{printable(query)}: {counted(len(matches), 'match')}", *(f"  {line}" for line in lines)]
