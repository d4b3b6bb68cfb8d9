"""The commands that change an index."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import seqindex
from seqindex import InputError
from seqindex.base import text
from seqindex.base.discovery import ARRAY_SUFFIXES
from seqindex.base.text import printable
from seqindex_tools.cli import options
from seqindex_tools.cli.terminal import complain, explain_compiling, print_lines, progress_bar, say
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
        Option(metavar=options.PLUGIN, help="Of a new index, such as speech: see `seqindex features`."),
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
    with _created(path, features=features, cluster=cluster) as index:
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
    with seqindex.open(others) as union:
        name, chosen = union.features, union.info().settings.get("options")
    features = seqindex.extractor(name, **chosen) if chosen else name
    with _created(path, features=features) as index:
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


def backup(
    path: options.IndexPath,
    destination: Annotated[Path, Argument(metavar="COPY", help="A new or empty folder.")],
) -> None:
    """Copy an index safely, while it is in use."""
    with seqindex.open(path) as index:
        index.backup(destination)
    say(f"Backed up to {destination}.")


def restore(
    path: options.IndexPath,
    backup: Annotated[Path, Option("--from", metavar="COPY", help="What `backup` made.")],
) -> None:
    """Replace an index by a backup, while it is in use."""
    with explain_compiling():
        seqindex.restore(path, backup=backup)
    say(f"Restored {path}.")


def fit(
    path: options.IndexPath,
    reranker: Annotated[str, Argument(metavar="RERANKER", help="Such as svr, or svr:kernel=linear.")],
) -> None:
    """Store a reranker's models, to speed up its searches."""
    chosen = seqindex.reranker(reranker)
    with seqindex.open(path) as index, explain_compiling(), progress_bar() as draw:
        fitted = index.fit(chosen, progress=draw)
    say(f"Stored {counted(fitted, 'new model')}.")


@contextmanager
def _created(path: Path, **settings: Any) -> Iterator[Any]:
    """Open an index or create it. A new one is deleted again if the command puts nothing in it."""
    new_folders = [folder for folder in (path, *path.parents) if not folder.exists()]
    is_new, is_deleted = bool(new_folders) or (path.is_dir() and not any(path.iterdir())), False
    try:
        with seqindex.create(path, exist_ok=True, **settings) as index:
            try:
                yield index
            finally:
                with suppress(seqindex.StoreError):  # It must not hide why the command failed.
                    is_deleted = is_new and index.delete_if_empty()
    finally:
        for folder in new_folders:
            with suppress(OSError):  # Only an empty folder is removed.
                folder.rmdir()
    if is_deleted:
        raise InputError(f"{path} was not created, for it would be empty (arrays need --features raw)")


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
    analysed = f" ({text.clock(report.seconds)} of audio)" if report.seconds else ""
    if counts != ["1 failed"]:  # The error has already said so.
        say(f"{', '.join(counts) or 'Nothing to do'}{analysed}.")
    if has_metadata and report.unchanged:
        say("The metadata was also set on those that are otherwise unchanged.")
    if report.failed:
        raise Exit(1)
