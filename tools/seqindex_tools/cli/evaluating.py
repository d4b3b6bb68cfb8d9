"""`seqindex evaluate`."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import seqindex
from seqindex import UsageError
from seqindex_tools.cli import options
from seqindex_tools.cli.terminal import explain_compiling, print_lines, progress_bar, say
from seqindex_tools.output.rows import json_line, table_lines

if TYPE_CHECKING:
    from seqindex.plugin import Reranker
    from seqindex_tools.evaluation.trial import Trial


def evaluate(
    path: Annotated[
        Path,
        Argument(metavar="FOLDER", help="Clips in a folder for each class; or with TRUTH, that of an index."),
    ],
    truth: Annotated[
        Path | None,
        Argument(metavar="TRUTH", help="Where each query occurs, in lines like those of --json."),
    ] = None,
    reranker: Annotated[
        list[str] | None,
        Option(metavar=options.PLUGIN, help="A reranker and its options. Repeat it to compare several."),
    ] = None,
    k: Annotated[int, Option("-k", min=1, metavar="N", help="For the precision at k.")] = 10,
    features: Annotated[str | None, Option(metavar="NAME", help="With which to index FOLDER.")] = None,
    recording: Annotated[
        str | None,
        Option(metavar="REGEX", help="Clips whose names agree in this part do not count for each other."),
    ] = None,
    queries: Annotated[
        int,
        Option(min=1, metavar="N", help="In a FOLDER of more clips, only a sample of about N are queries."),
    ] = 2000,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the precision-recall curves.")] = None,
    json: Annotated[bool, Option("--json", help="Print one JSON object for each reranker.")] = False,
) -> None:
    """Measure `similar` on sorted clips, or `find` against the truth."""
    from seqindex_tools.evaluation.curves import Curves

    if truth and (features or recording):
        raise UsageError("--features and --recording are for a folder of classes; leave them out with TRUTH")
    rerankers = _by_name(reranker or [])
    curves = Curves(plot) if plot else None
    with explain_compiling():
        if truth:
            trials = _of_find(path, truth, rerankers, k)
        else:
            trials = _of_similar(path, rerankers, k, features, recording, queries)
    figures = {name: trial.figures(k) for name, trial in trials.items()}
    if json:
        print_lines([json_line({"reranker": name} | row) for name, row in figures.items()])
    else:
        print_lines(_tables(figures, k))
    if curves:
        curves.save(trials)


def _by_name(typed: Iterable[str]) -> dict[str, Reranker]:
    return {name: seqindex.reranker(name) for name in typed}


def _of_find(path: Path, truth: Path, rerankers: Mapping[str, Reranker], k: int) -> dict[str, Trial]:
    from seqindex_tools.evaluation.truth import read_truth, try_find

    with seqindex.open(path) as index:
        spans = read_truth(truth, {source.name for source in index.sources()})
        rerankers = rerankers or _by_name([index.default_rerankers["find"]])
        return {name: try_find(index, spans, reranker, k=k) for name, reranker in rerankers.items()}


def _of_similar(
    folder: Path,
    rerankers: Mapping[str, Reranker],
    k: int,
    features: str | None,
    recording: str | None,
    count: int,
) -> dict[str, Trial]:
    from seqindex_tools.evaluation.classes import read_clips, sample_queries, try_similar

    clips = read_clips(folder, recording=recording, arrays=features == "raw")
    queries = sample_queries(clips, count)
    if len(queries) < len(clips):
        say(f"{len(queries):,} of the {len(clips):,} clips are queries; --queries takes more.")
    with (
        tempfile.TemporaryDirectory() as scratch,
        seqindex.create(Path(scratch, "index"), features=features) as index,
        progress_bar() as draw,
    ):
        index.add([clip.path for clip in clips], progress=draw)
        rerankers = rerankers or _by_name([index.default_rerankers["similar"]])
        return {
            name: try_similar(index, clips, reranker, k=k, queries=queries, progress=draw)
            for name, reranker in rerankers.items()
        }


def _tables(figures: Mapping[str, Mapping[str, Any]], k: int) -> list[str]:
    """Return a row for each reranker, and then the recall and precision of each class."""
    rows = [
        (
            name,
            f"{row['mean_average_precision']:.3f}",
            *(_percent(row[key]) for key in ("first_right", "precision_at_k", "recall", "precision")),
            f"{row['ms_a_query']:.1f}",
        )
        for name, row in figures.items()
    ]
    header = "reranker", "MAP", "first right", f"precision at {k}", "recall", "precision", "ms a query"
    lines = table_lines(header, rows)
    if columns := {name: row["classes"] for name, row in figures.items() if row["classes"]}:
        by_class = [
            (label, *(" / ".join(map(_percent, classes[label].values())) for classes in columns.values()))
            for label in next(iter(columns.values()))
        ]
        lines += ["", *table_lines(("recall / precision", *columns), by_class)]
    return lines


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"
