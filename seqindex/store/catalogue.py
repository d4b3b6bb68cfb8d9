"""The sources of one commit. Their lengths are read at once, and their entries only when all are needed."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from seqindex.base.lru import LruCache
from seqindex.base.times import Period, Start
from seqindex.base.types import Ints
from seqindex.store import encoding
from seqindex.store.database import ReadTransaction
from seqindex.store.metadata import Filter, stored_terms
from seqindex.store.schema import Entry, State


class EntryTable:
    """Every intact entry, in memory."""

    def __init__(self, by_id: dict[int, Entry]) -> None:
        self.by_id = by_id
        self._postings = LruCache(64)

    @cached_property
    def by_name(self) -> dict[str, Entry]:
        return {entry.name: entry for entry in self.by_id.values()}

    def updated(self, changed: Sequence[int], entries: dict[int, Entry]) -> "EntryTable":
        """Return a copy in which `entries` have taken the place of the `changed` ids."""
        table = EntryTable(self.by_id.copy())
        table.by_name = self.by_name.copy()
        for id in changed:
            if old := table.by_id.pop(id, None):
                del table.by_name[old.name]
        table.by_id.update(entries)
        table.by_name.update((entry.name, entry) for entry in entries.values())
        return table

    def select(self, wanted: Filter, lengths: Ints) -> Ints:
        """Return `lengths` with 0 for the sources that the filter leaves out."""
        for key, terms in wanted:
            ids, kept = [id for term in terms for id in self._ids(key, term)], np.zeros_like(lengths)
            kept[ids] = lengths[ids]
            lengths = kept
        return lengths

    def _ids(self, key: str, term: Hashable) -> list[int]:
        if isinstance(term, Period):
            extents = ((each.id, _extent(each)) for each in self.by_id.values())
            return [id for id, extent in extents if extent and term.is_near(*extent)]
        return self._ids_by_term(key).get(term, [])

    def _ids_by_term(self, key: str) -> dict[Hashable, list[int]]:
        def gather() -> dict[Hashable, list[int]]:
            postings = defaultdict(list)
            for entry in self.by_id.values():
                for term in stored_terms(entry.metadata.get(key)):
                    postings[term].append(entry.id)
            return postings

        return self._postings.get(key, gather)


@dataclass
class Catalogue:
    changes: int
    lengths: Ints
    """The frames of each source by its id, and 0 where there is no source."""
    has_times: bool
    """This is False only if no source has a time of day."""
    _table: EntryTable | None = None
    _read_by_id: dict[int, Entry] = field(default_factory=dict)
    _read_by_name: dict[str, Entry] = field(default_factory=dict)

    @classmethod
    def load(cls, transaction: ReadTransaction, state: State, earlier: "Catalogue | None") -> "Catalogue":
        """Read only what has changed since `earlier`, or since the stored lengths, if either is recent."""
        if earlier and earlier.changes == state.changes:
            return earlier
        lengths = np.zeros(state.next_id, np.int64)
        base = earlier if earlier and earlier._is_recent(state) else cls.stored(transaction)
        if base._is_recent(state):
            changed = sorted(set(state.recent[len(state.recent) - state.changes + base.changes :]))
            keys = (encoding.key(encoding.SOURCE, id) for id in changed)
            entries = _intact_entries((key, transaction.get(key)) for key in keys)
            table = base._table and base._table.updated(changed, entries)
            lengths[: len(base.lengths)] = base.lengths
            lengths[changed] = 0
        else:
            table = EntryTable(entries := _intact_entries(transaction.scan(encoding.SOURCE)))
        lengths[list(entries)] = [entry.frames for entry in entries.values()]
        has_times = base.has_times or any(map(_extent, entries.values()))
        return cls(state.changes, lengths, has_times, table)

    @classmethod
    def stored(cls, transaction: ReadTransaction) -> "Catalogue":
        """Return the catalogue whose lengths a writer last stored, or else that of an empty index."""
        if not encoding.intact(encoding.LENGTHS, record := transaction.get(encoding.LENGTHS)):
            return cls(0, np.zeros(0, np.int64), False, EntryTable({}))
        return cls(*encoding.unpack(encoding.LENGTHS, record))

    @property
    def record(self) -> list[Any]:
        """The value that `stored` reads back."""
        return [self.changes, self.lengths.astype(np.min_scalar_type(self.lengths.max())), self.has_times]

    def entry(self, transaction: ReadTransaction, id: int) -> Entry:
        if not (entry := (self._table.by_id if self._table else self._read_by_id).get(id)):
            if not self.lengths[id]:
                raise KeyError(id)
            key = encoding.key(encoding.SOURCE, id)
            entry = Entry.load(encoding.unpack(key, transaction.get(key)))
            self._read_by_id[id] = self._read_by_name[entry.name] = entry
        return entry

    def named(self, transaction: ReadTransaction, name: str) -> Entry | None:
        """Look up a name. That of a source which was just matched needs no reading."""
        return self._read_by_name.get(name) or self.table(transaction).by_name.get(name)

    def table(self, transaction: ReadTransaction) -> EntryTable:
        if self._table is None:
            self._table = EntryTable(_intact_entries(transaction.scan(encoding.SOURCE)))
        return self._table

    def _is_recent(self, state: State) -> bool:
        return 0 <= state.changes - self.changes <= len(state.recent)


def _intact_entries(records: Iterable[tuple[bytes, bytes | None]]) -> dict[int, Entry]:
    return {fields[0]: Entry.load(fields) for fields in encoding.unpack_intact(records)}


def _extent(entry: Entry) -> tuple[Start, float] | None:
    """Return a start and a duration that cover a source, which for a table may be in any time zone."""
    if entry.row_times and (origin := entry.row_times.date(0)):
        day = timedelta(days=1).total_seconds()
        return Start(origin.replace(tzinfo=UTC).timestamp() - day, 0, None, ""), entry.duration + 2 * day
    return entry.start and (entry.start, entry.duration)
