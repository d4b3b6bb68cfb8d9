"""Verifying every record of an index, and rebuilding what is derived."""

import os
from collections.abc import Iterator
from contextlib import closing

from seqindex.base.threads import cores
from seqindex.errors import DamagedIndexError
from seqindex.ingest.indexing import update_segments
from seqindex.reports import CheckReport, Failure
from seqindex.store import encoding
from seqindex.store.schema import SegmentFile
from seqindex.store.snapshot import Snapshot
from seqindex.store.store import Store
from seqindex.store.writer import writing

_DISPENSABLE = {
    **dict.fromkeys(
        (encoding.MODEL, encoding.FITTED_MODEL, encoding.CORPUS_MODEL),
        "a stored model (dropped: `fit` stores it again)",
    ),
    encoding.HISTORY: "a record of past changes (dropped: exports from before it must be made again)",
    encoding.EXPORT_FIT: "the fit of exported vectors (dropped: export them again)",
}


def check(path: str | os.PathLike[str]) -> CheckReport:
    """Verify an index and report any damage. No source is removed, and a healthy index is not written to."""
    try:
        if faults := Store.corrupt_pages(path):
            more = f" (and {len(faults) - 1} more)" if faults[1:] else ""
            advice = "restore a copy, or save what can be read by merging it into a new index"
            return CheckReport(problems=(f"LMDB's own pages are damaged: {faults[0]}{more}; {advice}",))
        with closing(Store.open(path)) as store:
            return _check(store)
    except DamagedIndexError as error:
        return CheckReport(problems=(str(error),))


def _check(store: Store) -> CheckReport:
    with store.snapshot() as snapshot:
        sources, damaged = snapshot.commit.state.sources, tuple(_damaged_sources(snapshot))
        nameless = sources - len(snapshot.table.by_id) - len(snapshot.unreadable())
        faults = list(_derived_faults(snapshot))
    problems = [f"{nameless} sources are lost with their names; restore a copy"] if nameless else []
    if faults and store.database.writable and not damaged and not problems:
        return CheckReport(sources=sources, rebuilt=_rebuild(store))
    advice = "check a writable copy" if not store.database.writable else "mend the sources, and check again"
    problems += [f"{what} is missing or damaged: {advice}" for what, _ in faults]
    return CheckReport(sources=sources, damaged=damaged, problems=tuple(problems))


def _damaged_sources(snapshot: Snapshot) -> Iterator[Failure]:
    advice = "remove it, or add it again with --replace"
    for name in snapshot.unreadable().values():
        yield Failure(name, f"{name}: its record is damaged; {advice}")
    for entry in snapshot.table.by_id.values():
        if not snapshot.is_intact(entry):
            yield Failure(entry.name, f"{entry.name}: its stored frames are damaged; {advice}")


def _derived_faults(snapshot: Snapshot) -> Iterator[tuple[str, SegmentFile | bytes]]:
    """Describe each fault in derived data, and give the segment or the key that it is in."""
    get = snapshot.transaction.get
    for mapped in snapshot.commit.segments:
        key = encoding.key(encoding.SEGMENT, mapped.file.number)
        if not (mapped.intact and encoding.intact(key, get(key))):
            yield f"segment {mapped.file.number} ({mapped.file.embedding})", mapped.file
    kept = snapshot.transaction.scan(encoding.KEPT)
    if snapshot.commit.state.fit and not all(
        encoding.intact(*each) for each in [(encoding.FIT, get(encoding.FIT)), *kept]
    ):
        yield "the corpus fit", encoding.FIT
    if (lengths := get(encoding.LENGTHS)) and not encoding.intact(encoding.LENGTHS, lengths):
        yield "the table of lengths", encoding.LENGTHS
    for entry in snapshot.table.by_id.values():
        if not encoding.intact(key := encoding.key(encoding.NAME, entry.id), get(key)):
            yield f"the spare name of {entry.name}", key
    for kind, what in _DISPENSABLE.items():
        for key, record in snapshot.transaction.scan(kind):
            if not encoding.intact(key, record):
                yield what, key


def _rebuild(store: Store) -> tuple[str, ...]:
    with writing(store) as writer:
        with store.snapshot() as snapshot:
            faults, entries = list(_derived_faults(snapshot)), snapshot.table.by_id
        for _, where in faults:
            if isinstance(where, SegmentFile):
                writer.drop_segment(where)
            elif where == encoding.FIT:
                writer.set_fit(None)
            elif where.startswith(encoding.NAME):
                writer.put(where, entries[encoding.first_number(where)].name)
            else:
                writer.drop(where)
        update_segments(writer, workers=cores(), thorough=True)
    return tuple(what for what, _ in faults)
