"""Removing sources, and giving their space back."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress

from seqindex.base.threads import cores
from seqindex.errors import InputError
from seqindex.ingest.indexing import update_segments
from seqindex.reports import Source
from seqindex.store import folder
from seqindex.store.schema import Entry
from seqindex.store.store import Store
from seqindex.store.writer import writing


def remove(store: Store, names: Iterable[str | int | os.PathLike[str]]) -> list[Source]:
    """Remove sources by name, path or folder: all of them, or none if one is not in the index."""
    with writing(store) as writer:
        with store.snapshot() as snapshot:
            unreadable = {name: Entry(id, name) for id, name in snapshot.unreadable().items()}
            known = snapshot.table.by_name | unreadable
        removed = {known[each].id: known[each] for name in names for each in named(known, name)}
        for entry in removed.values():
            writer.remove(entry.id, entry.frames)
        update_segments(writer, workers=cores())
    return [entry.source for entry in removed.values()]


def named(known: Collection[str], name: str | int | os.PathLike[str]) -> list[str]:
    """Return the known names that a name, a path or a folder stands for."""
    text = os.fspath(name) if isinstance(name, os.PathLike) else str(name)
    path = os.path.abspath(text)  # noqa: PTH100 (as `discover` names files)
    if text in known or path in known:
        return [text if text in known else path]
    prefix = path.rstrip(os.sep) + os.sep
    if text and (inside := [each for each in known if each.startswith(prefix)]):
        return inside
    raise InputError(f"{text!r} is not in the index, so nothing was removed: `seqindex list` shows the names")


def delete_if_empty(store: Store) -> bool:
    """Delete the files of an index that has never held a source, and that no one else is writing to."""
    with suppress(BlockingIOError), folder.writer_lock(store.path, wait=False):
        with store.snapshot() as snapshot:
            if snapshot.commit.state.changes:
                return False
        store.close()
        folder.delete_index(store.path)
        return True
    return False


def compact(store: Store) -> int:
    """Rewrite the index without what was removed, and return the bytes saved."""
    with writing(store) as writer:
        before = folder.size(store.path)
        update_segments(writer, workers=cores(), thorough=True)
        store.database.compact()
    return max(0, before - folder.size(store.path))
