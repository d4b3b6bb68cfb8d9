"""The sources as a writer knows them, with the changes that it has not yet committed."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import cached_property

from seqindex.ingest.stamps import is_gone, signature
from seqindex.store.schema import Entry
from seqindex.store.writer import Writer


class Ledger:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        with writer.store.snapshot() as snapshot:
            self._before = snapshot.commit.catalogue.by_name
            self._unreadable = {name: id for id, name in snapshot.unreadable().items()}
        self._changed: dict[str, Entry | None] = {}

    def named(self, name: str) -> Entry | None:
        return self._changed[name] if name in self._changed else self._before.get(name)

    def has_changed(self, name: str) -> bool:
        return name in self._changed

    def moved_from(self, trait: Hashable) -> Entry | None:
        """An indexed file with this content digest or `signature`, whose name no longer leads to it."""
        candidates = self._files_by_trait.get(trait)
        while candidates:  # Each is looked at once, however many copies arrive.
            entry = candidates.pop()
            if self.named(entry.name) is entry and is_gone(entry):
                return entry
        return None

    def knows(self, trait: Hashable) -> bool:
        return bool(self._files_by_trait.get(trait))

    def publish(self, entry: Entry, old: Entry | None, dims: Mapping[str, int] | None = None) -> None:
        if entry == old:
            return
        self._writer.publish(entry, old, dims)
        if old and old.name != entry.name:
            self._changed[old.name] = None
        self._changed[entry.name] = entry
        if id := self._unreadable.pop(entry.name, None):
            self._writer.remove(id, 0)

    def remove(self, entry: Entry) -> None:
        self._writer.remove(entry.id, entry.frames)
        self._changed[entry.name] = None

    @cached_property
    def _files_by_trait(self) -> dict[Hashable, list[Entry]]:
        """With the oldest last."""
        files: dict[Hashable, list[Entry]] = defaultdict(list)
        for entry in reversed(self._before.values()):
            if entry.stamp:
                files[entry.content].append(entry)
                files[signature(entry.stamp)].append(entry)
        return files
