"""The commands that change an index."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import seqindex
from seqindex import InputError, UsageError
from seqindex.base.discovery import ARRAY_SUFFIXES, discover
from seqindex.base.text import printable
from seqindex_tools.cli import options
from seqindex_tools.cli.terminal import complain, explain_compiling, print_lines, progress_bar, say
from seqindex_tools.output import rows
from seqindex_tools.output.rows import counted, megabytes
from seqindex_tools.settings import value_by_key

if TYPE_CHECKING:
    from seqindex import AddReport, Progress

Replace = Annotated[bool, Option("--replace", help="Let other content take a known name.")]


def add(
    path: options.IndexPath,
    files: Annotated[list[str], Argument(metavar="PATH", help="Files and folders.")],
    meta: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Metadata for these files.")] = None,
    features: Annotated[
        str | None,
        Option(metavar=options.RERANKER, help="Of a new index, such as speech: see `seqindex features`."),
    ] = None,
    replace: Replace = False,
    rate: options.Rate = None,
    track: options.Track = None,
    clock: options.Clock = None,
    timezone: options.Timezone = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Of tables: a column of values. Repeat for more. Default: all numbers."),
    ] = None,
    date_format: Annotated[
        str | None, Option(metavar="PATTERN", help="Of tables: how dates are spelt, such as %d/%m/%Y.")
    ] = None,
    cluster: options.Cluster = None,
) -> None:
    """Add files and folders, creating the index if need be."""
    metadata = value_by_key("--meta", meta) or None
    if features is None and all(file.lower().endswith(ARRAY_SUFFIXES) for file in files):
        features = "raw"
    if cluster is None and not path.exists():
        from seqindex.broadcast.clock import Clock

        Clock.of(clock, timezone)  # A mistake in these should not leave an empty index behind.
        _require_a_file(files, arrays=features == "raw")
        if rate is not None and features != "raw":
            raise UsageError("--rate is for arrays and tables: an audio file states its own")
        if (column or date_format) and features != "raw":
            raise UsageError("--column and --date-format are for tables, not for audio")
    with seqindex.create(path, features=features, exist_ok=True, cluster=cluster) as index:
        _run_adding(
            lambda draw: index.add(
                files,
                metadata=metadata,
                replace=replace,
                rate=rate,
                track=track,
                clock=clock,
                timezone=timezone,
                columns=column,
                date_format=date_format,
                progress=draw,
            ),
            has_metadata=bool(metadata),
        )


def merge(
    path: options.IndexPath,
    others: Annotated[list[Path], Argument(metavar="OTHER", help="Indexes to copy from.")],
    replace: Replace = False,
) -> None:
    """Copy other indexes into this one, without decoding again."""
    with seqindex.open(others) as union:  # A mistyped one should not leave an empty index behind.
        name, chosen = union.features, union.info().settings.get("options")
    features = seqindex.extractor(name, **chosen) if chosen else name
    with seqindex.create(path, features=features, exist_ok=True) as index:
        _run_adding(lambda draw: index.merge(others, replace=replace, progress=draw))


def upgrade(path: options.IndexPath, cluster: options.Cluster = None) -> None:
    """Give an index from 0.1.0 the peaks that find sound under loud noise."""
    with seqindex.open(path, cluster=cluster) as index:
        _run_adding(lambda draw: index.upgrade(progress=draw))


def remove(
    path: options.IndexPath,
    sources: Annotated[list[str], Argument(metavar="SOURCE", help="Files, folders, or names as in `list`.")],
    cluster: options.Cluster = None,
) -> None:
    """Remove sources. Their files are left alone, and need not exist."""
    with seqindex.open(path, cluster=cluster) as index, explain_compiling():
        say(f"Removed {counted(len(index.remove(sources)), 'source')}.")


def forget(
    path: options.IndexPath,
    shard: Annotated[str, Argument(metavar="SHARD", help="As the error names it.")],
    cluster: Annotated[str, Option(metavar="ADDRESS", help="The Dask scheduler.")],
) -> None:
    """Give up a shard whose disk is lost, and list what to add again."""
    with seqindex.open(path, cluster=cluster) as index:
        print_lines([printable(name) for name in index.forget(shard)])


def check(path: options.IndexPath) -> None:
    """Verify every record, and rebuild what is derived."""
    with explain_compiling():
        report = seqindex.check(path)
    for part in report.rebuilt:
        say(f"Rebuilt {part}")
    for message in (*report.problems, *(failure.message for failure in report.damaged)):
        complain(message)
    if not report.ok:
        raise Exit(1)
    say(f"Checked {counted(report.sources, 'source')}: no damage.")


def compact(path: options.IndexPath) -> None:
    """Give back the space of what was removed."""
    with seqindex.open(path) as index, explain_compiling():
        say(f"Freed {megabytes(index.compact())}.")


def fit(
    path: options.IndexPath,
    reranker: Annotated[str, Argument(metavar="RERANKER", help="Such as svr, or svr:kernel=linear.")],
) -> None:
    """Store a reranker's models, to speed up its searches."""
    chosen = seqindex.reranker(reranker)
    with seqindex.open(path) as index, explain_compiling(), progress_bar() as draw:
        fitted = index.fit(chosen, progress=draw)
    say(f"Stored {counted(fitted, 'new model')}.")


def _require_a_file(paths: list[str], *, arrays: bool) -> None:
    """A mistyped path should not leave an empty index behind."""
    if any(file.exists() for file in discover(paths, arrays=arrays)):
        return
    if not Path(paths[0]).is_dir():
        raise InputError(f"{paths[0]}: no such file or folder; expected a local path")
    wanted = "arrays or tables" if arrays else "audio files (for arrays or tables, give --features raw)"
    raise InputError(f"{paths[0]}: this folder holds no {wanted}")


def _run_adding(
    work: Callable[[Callable[[Progress], None] | None], AddReport], *, has_metadata: bool = False
) -> None:
    try:
        with explain_compiling(), progress_bar() as draw:
            report = work(draw)
    except seqindex.AddError as error:
        report = error.report
    for name in report.too_short:
        say(f"{name}: too short for `find`; only `similar` can return it")
    for name in report.too_steady:
        say(f"{name}: silent or unchanging, so `find` and `monitor` can never match it")
    for failure in report.failed:
        complain(failure.message)
    outcomes = ("added", "extended", "replaced", "moved", "upgraded", "unchanged", "failed")
    counts = [f"{len(names):,} {outcome}" for outcome in outcomes if (names := getattr(report, outcome))]
    analysed = f" ({rows.clock(report.seconds)} of audio)" if report.seconds else ""
    say(f"{', '.join(counts) or 'Nothing to add'}{analysed}.")
    if has_metadata and report.unchanged:
        say("The metadata was also set on those that are otherwise unchanged.")
    if report.failed:
        raise Exit(1)
