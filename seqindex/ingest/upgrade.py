"""Giving the sources that format 1 wrote their spectral peaks, from the files that they came from."""

from dataclasses import replace

from seqindex.base.threads import cores
from seqindex.ingest.add import add_files
from seqindex.ingest.indexing import update_segments
from seqindex.reports import AddError, AddReport, Failure, OnProgress, raise_if_failed
from seqindex.store.snapshot import tracks_of
from seqindex.store.store import Store
from seqindex.store.writer import writing


def upgrade(store: Store, *, progress: OnProgress | None = None) -> AddReport:
    """A source is done in whole or not at all, so this can be killed and run again."""
    with store.snapshot() as snapshot:
        tracks = tracks_of(store.features)
        lacking = [entry for id, entry in sorted(snapshot.entries().items()) if snapshot.tracks(id) != tracks]
    report, files = AddReport(), [entry.name for entry in lacking if entry.stamp]
    try:
        report = add_files(store, files, progress=progress, moves=False, upgrade=True) if files else report
    except AddError as error:
        report = error.report
    with writing(store) as writer:  # An earlier run may have been killed before it flushed.
        update_segments(writer, workers=cores())
    advice = "it was not added from a file: add the same samples again"
    others = tuple(Failure(entry.name, f"{entry.name}: {advice}") for entry in lacking if not entry.stamp)
    report = replace(report, failed=report.failed + others)
    return raise_if_failed(report)
