"""Arguments and options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import seqindex
from seqindex import UsageError

if TYPE_CHECKING:
    from seqindex import Searchable

STANDARD_INPUT = "-"
PLUGIN = "NAME[:KEY=VALUE,...]"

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
Track = Annotated[
    int | None, Option(min=1, metavar="N", help="Which sound track of each file to read, counted from 1.")
]
Clock = Annotated[
    str | None,
    Option(metavar="PATTERN", help="Read each file's start time from its name, as in fip_%Y-%m-%d_%H%M."),
]
Timezone = Annotated[
    str | None,
    Option(metavar="ZONE", help="The zone of the times, such as Europe/Paris. Default: this machine's."),
]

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
