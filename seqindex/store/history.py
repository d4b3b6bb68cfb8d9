"""The history of an index: which sources each commit changed, so that exports can catch up with it.

A position names one state of the sources. It is the number of changes so far and a random token, so that
a position in another index, or in a copy that has gone its own way, is never taken for one of ours.
"""

import secrets
from collections.abc import Iterable
from typing import NamedTuple

from seqindex.store import encoding
from seqindex.store.schema import Entry
from seqindex.store.snapshot import Snapshot


class Change(NamedTuple):
    id: int
    first_chunk: int
    """The chunks of the source from this one on are new, altered or gone."""
    old_frames: int
    """The length of the source before the change."""


class Commit(NamedTuple):
    """What a commit did to the sources. It is stored under the number of changes at its end."""

    before: str
    after: str
    changes: list[Change]


def alters_every_chunk(old: Entry, new: Entry) -> bool:
    """Tell whether a new version of an entry gives other names, times or metadata to the frames it had."""
    is_retimed = new.frames == old.frames and new.row_times != old.row_times
    return is_retimed or (new.name, new.rate, new.metadata) != (old.name, old.rate, old.metadata)


def new_position(changes: int) -> str:
    return f"{changes}-{secrets.token_hex(6)}"


def position(snapshot: Snapshot) -> str:
    """Return the current position. Where there is no history yet, the index's size stands in for a token."""
    changes = snapshot.commit.state.changes
    commit = _commit(snapshot, changes)
    return commit.after if commit else f"{changes}-{snapshot.commit.catalogue.lengths.sum()}"


def changes_since(snapshot: Snapshot, start: str) -> list[Change] | None:
    """Return one change for each source that has any, or None if `start` is not in this index's past."""
    changes: list[Change] = []
    at = position(snapshot)
    while at != start:
        commit = _commit(snapshot, int(at.partition("-")[0]))
        if not commit:
            return None
        changes += commit.changes
        at = commit.before
    return merged(changes)


def merged(changes: Iterable[Change]) -> list[Change]:
    """Combine the changes to each source into one that covers them all, in order of id."""
    by_id: dict[int, Change] = {}
    for id, first_chunk, old_frames in changes:
        known = by_id.get(id) or Change(id, first_chunk, old_frames)
        by_id[id] = Change(id, min(known.first_chunk, first_chunk), max(known.old_frames, old_frames))
    return sorted(by_id.values())


def _commit(snapshot: Snapshot, changes: int) -> Commit | None:
    key = encoding.key(encoding.HISTORY, changes)
    return Commit(*snapshot.record(key)) if encoding.intact(key, snapshot.transaction.get(key)) else None
