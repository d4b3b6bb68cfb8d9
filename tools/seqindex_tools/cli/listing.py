"""The commands that only describe."""

import dataclasses

import seqindex
from seqindex.base.text import printable
from seqindex_tools.cli import options
from seqindex_tools.cli.terminal import print_lines
from seqindex_tools.output.rows import json_line, megabytes, table_lines, time_format
from seqindex_tools.settings import read_where


def list_sources(
    path: options.IndexPath,
    where: options.Where = None,
    also: options.Also = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
) -> None:
    """List the sources in an index."""
    with options.open_index(path, also, cluster) as index:
        sources, time = index.sources(where=read_where(where)), time_format(index.is_audio)
    if json:
        print_lines([json_line(source.to_dict()) for source in sources])
    else:
        rows = [
            (time(s.duration), s.name, " ".join(f"{k}={v}" for k, v in s.metadata.items())) for s in sources
        ]
        print_lines(table_lines(("duration", "source", "metadata"), rows))


def info(
    path: options.IndexPath,
    also: options.Also = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
) -> None:
    """Show an index's hours, sources, size and settings."""
    with options.open_index(path, also, cluster) as index:
        facts = index.info()
    if json:
        print_lines([json_line(dataclasses.asdict(facts))])
        return
    rows = [
        ("sources", f"{facts.sources:,}"),
        ("hours", f"{facts.hours:,.2f}"),
        ("frames", f"{facts.frames:,}"),
        ("size", megabytes(facts.bytes)),
        ("format", facts.format),
        ("features", facts.features),
        ("weights", facts.weights),
        *((name.replace("_", " "), json_line(value).strip('"')) for name, value in facts.settings.items()),
    ]
    print_lines(table_lines(("index", facts.path), rows))


def rerankers(json: options.Json = False) -> None:
    """List the installed rerankers and their options."""
    _print_plugins(seqindex.rerankers(), json)


def features(json: options.Json = False) -> None:
    """List the installed feature sets and their options."""
    _print_plugins(seqindex.feature_sets(), json)


def _print_plugins(plugins: "list[seqindex.RerankerInfo]", json: bool) -> None:
    for each in plugins:
        if json:
            known = {name: None if value is ... else value for name, value in each.options.items()}
            print_lines([json_line(dataclasses.asdict(each) | {"options": known})])
            continue
        print_lines([printable(f"{each.name:13} {each.error or each.summary}")])
        defaults = [
            f"{name}={'(required)' if value is ... else value}" for name, value in each.options.items()
        ]
        if defaults:
            print_lines([printable(f"{'':13} {'  '.join(defaults)}")])
