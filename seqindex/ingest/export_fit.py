"""Pinning the fit that exported vectors are made with, so that they outlive the index's refits."""

from seqindex.prefilter.exported import Exported
from seqindex.reader.export_reader import open_export_reader
from seqindex.store import encoding
from seqindex.store.store import Store
from seqindex.store.writer import writing


def pin_if_needed(store: Store, embedding: Exported) -> None:
    """Pin the current fit before the first export that depends on one. A read-only index never refits."""
    with open_export_reader(store) as reader:
        is_due = reader.needs_fit(embedding) and reader.total_frames and not reader.is_pinned
    if is_due and store.database.writable:
        pin(store, replace=False)


def pin(store: Store, *, replace: bool) -> None:
    with writing(store) as writer, open_export_reader(store) as reader:
        if not reader.total_frames:
            writer.drop(encoding.EXPORT_FIT)
        elif replace or not reader.is_pinned:
            writer.put(encoding.EXPORT_FIT, reader.fit_to_pin())
