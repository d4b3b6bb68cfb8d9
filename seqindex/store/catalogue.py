"""The sources of one state of the index, in memory."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np

from seqindex.base.lru import LruCache
from seqindex.base.times import Period
from seqindex.base.types import Ints
from seqindex.store import encoding
from seqindex.store.database import ReadTransaction
from seqindex.store.metadata import Filter, stored_terms
from seqindex.store.schema import Entry, State


@dataclass(frozen=True)
class Catalogue:
    changes: int
    entries: dict[int, Entry]
    """Those that are intact."""
    by_name: dict[str, Entry]
    lengths: Ints
    """Frames by id, and 0 where there is no source."""
    _postings: LruCache = field(default_factory=lambda: LruCache(64))

    @classmethod
    def load(cls, transaction: ReadTransaction, state: State, earlier: "Catalogue | None") -> "Catalogue":
        """Where `earlier` is recent enough, only what has changed since is read."""
        lengths = np.zeros(state.next_id, np.int64)
        records: Iterable[tuple[bytes, bytes | None]]
        if earlier and 0 <= (behind := state.changes - earlier.changes) <= len(state.recent):
            if not behind:
                return earlier
            entries, by_name = earlier.entries.copy(), earlier.by_name.copy()
            changed = sorted(set(state.recent[-behind:]))
            lengths[: len(earlier.lengths)] = earlier.lengths
            lengths[changed] = 0
            for id in changed:
                if old := entries.pop(id, None):
                    del by_name[old.name]
            keys = (encoding.key(encoding.SOURCE, id) for id in changed)
            records = ((key, transaction.get(key)) for key in keys)
        else:
            entries, by_name, records = {}, {}, transaction.scan(encoding.SOURCE)
        loaded = [Entry.load(encoding.unpack(*record)) for record in records if encoding.intact(*record)]
        entries.update((entry.id, entry) for entry in loaded)
        by_name.update((entry.name, entry) for entry in loaded)
        lengths[[entry.id for entry in loaded]] = [entry.frames for entry in loaded]
        return cls(state.changes, entries, by_name, lengths)

    def select(self, wanted: Filter) -> Ints:
        """`lengths`, with 0 for the sources that the filter leaves out."""
        lengths = self.lengths
        for key, terms in wanted:
            ids, kept = [id for term in terms for id in self._ids(key, term)], np.zeros_like(lengths)
            kept[ids] = lengths[ids]
            lengths = kept
        return lengths

    def _ids(self, key: str, term: Hashable) -> list[int]:
        if isinstance(term, Period):
            entries = self.entries.values()
            return [each.id for each in entries if each.start and term.is_near(each.start, each.duration)]
        return self._ids_by_term(key).get(term, [])

    def _ids_by_term(self, key: str) -> dict[Hashable, list[int]]:
        def gather() -> dict[Hashable, list[int]]:
            postings = defaultdict(list)
            for entry in self.entries.values():
                for term in stored_terms(entry.metadata.get(key)):
                    postings[term].append(entry.id)
            return postings

        return self._postings.get(key, gather)
