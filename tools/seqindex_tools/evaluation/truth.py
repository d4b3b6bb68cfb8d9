"""Measuring `find` against a file that says where each query truly occurs."""

import json
import math
import os
from collections.abc import Container, Mapping, Sequence
from functools import partial
from pathlib import Path

from seqindex import Index, InputError, Occurrence
from seqindex.base.discovery import source_name
from seqindex.plugin import Reranker
from seqindex_tools.evaluation.scoring import judge_spans
from seqindex_tools.evaluation.trial import Trial, timed


def read_truth(path: Path, sources: Container[str]) -> dict[str, list[Occurrence]]:
    """Read the true spans of each query from lines like those of `find --json`.

    A line with only a `query` names a query that does not occur. A relative path is taken from the working
    folder, as `--json` prints it, or else from the file's own.
    """
    truth: dict[str, list[Occurrence]] = {}
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        if not line.strip():
            continue
        location = f"{path}, line {number}"
        query, span = _read_line(line, location)
        if (file := next(filter(os.path.isfile, _possible_paths(query, path.parent)), None)) is None:
            raise InputError(f"{location}: the query {query!r} is no file, here or beside {path.name}")
        spans = truth.setdefault(file, [])
        if span is None:
            continue
        names = span.source, *_possible_paths(span.source, path.parent)
        if (name := next((name for name in names if name in sources), None)) is None:
            raise InputError(f"{location}: {span.source} is not in the index; add it first")
        spans.append(Occurrence(name, span.start, span.end))
    if not truth:
        raise InputError(f"{path} is empty; expected lines like those of `seqindex find --json`")
    return truth


def _possible_paths(name: str, folder: Path) -> list[str]:
    return [source_name(base / name) for base in (Path(), folder)]


def _read_line(line: bytes, location: str) -> tuple[str, Occurrence | None]:
    try:
        row = json.loads(line)
    except ValueError as error:
        raise InputError(f"{location} is not JSON ({error}); expected one object a line") from None
    match row:
        case {"query": str(query), "source": str(source), "start": int() | float(), "end": int() | float()}:
            if not 0 <= row["start"] < row["end"] < math.inf:
                raise InputError(
                    f"{location} runs from {row['start']} to {row['end']}; expected 0 <= start < end"
                )
            return query, Occurrence(source, row["start"], row["end"])
        case {"query": str(query)} if all(row.get(key) is None for key in ("source", "start", "end")):
            return query, None
    raise InputError(
        f"{location} is not a match; expected text for query and source, and numbers for start and end"
    )


def try_find(
    index: Index, truth: Mapping[str, Sequence[Occurrence]], reranker: Reranker | str, *, k: int
) -> Trial:
    """Judge `find` on each query. A reranker with no confidence is told how many spans there are."""
    seconds: list[float] = []
    ranked, accepted = [], []
    index.find(next(iter(truth)), reranker=reranker)  # The first search loads and fits what the rest reuse.
    for query, spans in truth.items():
        search = partial(index.find, query, reranker=reranker)
        matches = timed(seconds, search)
        is_calibrated = not matches or matches[0].confidence is not None
        if not is_calibrated:
            matches = search(k=2 * len(spans) + k)
        ranked.append(judge_spans(matches, spans))
        accepted.append(ranked[-1] if is_calibrated else judge_spans(matches[: len(spans)], spans))
    return Trial(ranked, accepted, seconds)
