"""Arguments and options that several commands share."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import seqindex
from seqindex import UsageError

if TYPE_CHECKING:
    from seqindex import Searchable
    from seqindex.plugin import Reranker

RERANKER = "NAME[:KEY=VALUE,...]"

IndexPath = Annotated[Path, Argument(metavar="INDEX", help="The folder of the index.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="The Dask scheduler whose workers hold the index's shards.")
]
Also = Annotated[
    list[Path] | None, Option(metavar="INDEX", help="Another index to take as one with it. Repeat for more.")
]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE", help="Only sources with this metadata. Repeat a key to allow several values."
    ),
]
MinConfidence = Annotated[
    float | None,
    Option(min=0, max=1, metavar="NUMBER", help="Lower finds more, with more risk. Default: 0.5."),
]
Rate = Annotated[float | None, Option(metavar="NUMBER", help="Frames a second of .npy files.")]

Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Csv = Annotated[bool, Option("--csv", help="Print CSV.")]
Report = Annotated[
    Path | None, Option(metavar="FILE", help="Write an HTML page on which to see and hear the results.")
]
Audacity = Annotated[
    Path | None, Option(metavar="DIR", help="Write Audacity labels, one file for each recording.")
]
Extract = Annotated[Path | None, Option(metavar="DIR", help="Save each span that was found as a WAV file.")]


def open_index(path: Path, also: list[Path] | None, cluster: str | None) -> Searchable:
    if also and cluster is not None:
        raise UsageError("--also joins indexes on this machine, and --cluster shards on others; choose one")
    return seqindex.open([path, *also]) if also else seqindex.open(path, cluster=cluster)


def values_by_key(option: str, typed: list[str] | None) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for pair in typed or []:
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise UsageError(f"{option} is {pair!r}; expected KEY=VALUE")
        values.setdefault(key, []).append(value)
    return values


def value_by_key(option: str, typed: list[str] | None) -> dict[str, str]:
    values = values_by_key(option, typed)
    for key, given in values.items():
        if len(given) > 1:
            raise UsageError(f"{option} sets {key!r} more than once; expected one value")
    return {key: given[0] for key, given in values.items()}


def read_where(typed: list[str] | None) -> dict[str, list[str]] | None:
    return values_by_key("--where", typed) or None


def read_reranker(typed: str) -> Reranker:
    """Only a comma before another `KEY=` ends a value."""
    name, _, options = typed.partition(":")
    pairs = re.split(r",\s*(?=\w+=)", options) if options else []
    return seqindex.reranker(name, **value_by_key(f"an option of {name}", pairs))


def given(**options: Any) -> dict[str, Any]:
    """Without those that were left unset, whose defaults are the library's."""
    return {name: value for name, value in options.items() if value is not None}
