"""Following moved files across shards. A source stays in its shard, and takes its id to its new name.

The moves are written in the manifest before any shard hears of them. If the client is killed half way, the
next writer finishes them.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from seqindex.index.cluster.dask_client import Shards
from seqindex.index.cluster.manifest import Manifest, Move
from seqindex.index.union.part_reader import PartStats
from seqindex.ingest.analysis import AnalysedSource
from seqindex.ingest.identity import SourceTable, stamp_of
from seqindex.ingest.moves import find_grown, find_origins, harmless, stamps_before
from seqindex.store.schema import Entry, FileSignature
from seqindex.store.store import Store
from seqindex.store.writer import writing

AnalyseInShard: TypeAlias = Callable[[Store, SourceTable, str], AnalysedSource]
_FindOrigins: TypeAlias = Callable[[Store, SourceTable], dict[str, Entry]]


class Mover:
    """Each `follow` method returns the new names of sources. The caller holds the manifest's lock."""

    def __init__(self, manifest: Manifest, shards: Shards) -> None:
        self._manifest, self._shards = manifest, shards

    def finish_pending(self) -> None:
        if not (moves := self._manifest.pending_moves()):
            return
        known = self._manifest.shards()
        jobs = {move.shard: partial(_apply, move.shard, moves) for move in moves if move.shard in known}
        for shard, stats in self._shards.run(jobs, waits=True).items():
            self._manifest.record(shard, stats.changes)
        self._manifest.finish_moves()

    def follow_renamed(self, names: Collection[str]) -> set[str]:
        """Recognise files under new names by their signatures, which saves decoding them."""
        stamps = self._stamps(names)
        return self._move(stamps, {}, lambda _, sources: find_origins(sources, stamps), replace=False)

    def follow_copied(self, names: Collection[str]) -> set[str]:
        """Drop each of these new sources whose content another had before its file went, and move that."""
        holders = self._holders(names)
        stamps = {name: entry.stamp for name, (_, entry) in holders.items() if entry.stamp}
        contents = {name: holders[name][1].content for name in stamps}

        def find(_: Store, sources: SourceTable) -> dict[str, Entry]:
            return {name: old for name, content in contents.items() if (old := sources.moved_from(content))}

        return self._move(stamps, holders, find, replace=True)

    def find_grown(self, names: Collection[str], analyse: AnalyseInShard) -> dict[str, Entry]:
        """Ask every shard which of its sources these files continue."""
        found = self._ask(
            lambda store, sources: find_grown(store, sources, names, partial(analyse, store, sources))
        )
        return {name: entry for name, (_, entry) in found.items()}

    def follow_rotated(
        self, names: Collection[str], grown: Mapping[str, Entry], analyse: AnalyseInShard, *, replace: bool
    ) -> set[str]:
        """Recognise files that have taken the names of others."""
        holders = self._holders(names)
        before = {name: entry.stamp.fingerprint for name, (_, entry) in holders.items() if entry.stamp}
        stamps = {
            name: new for name, new in self._stamps(names).items() if new.fingerprint != before.get(name)
        }

        def find(store: Store, sources: SourceTable) -> dict[str, Entry]:
            return find_origins(sources, stamps, partial(analyse, store, sources), grown)

        return self._move(stamps | stamps_before(grown), holders, find, replace=replace)

    def _ask(self, find: _FindOrigins) -> dict[str, tuple[str, Entry]]:
        """Return the shard and the entry of each origin that any shard finds."""
        found = self._shards.run(
            dict.fromkeys(self._shards.survey().part_stats, partial(_origins, find)), waits=True
        )
        return {name: (shard, entry) for shard, own in found.items() for name, entry in own.items()}

    def _stamps(self, names: Collection[str]) -> dict[str, FileSignature]:
        return self._shards.run_anywhere(partial(_stamps, names)) if names else {}

    def _holders(self, names: Iterable[str]) -> dict[str, tuple[str, Entry]]:
        """Return the shard and the entry of each of these names that is in the index."""
        claims, owned = self._manifest.claims(), defaultdict(list)
        for name in filter(claims.__contains__, names):
            owned[claims[name].shard].append(name)
        found = self._shards.run({shard: partial(_entries, own) for shard, own in owned.items()}, waits=True)
        return {entry.name: (shard, entry) for shard, entries in found.items() for entry in entries}

    def _move(
        self,
        stamps: Mapping[str, FileSignature],
        holders: Mapping[str, tuple[str, Entry]],
        find: _FindOrigins,
        *,
        replace: bool,
    ) -> set[str]:
        if not stamps:
            return set()
        origins = self._ask(find)
        old_names = {name: entry.name for name, (_, entry) in origins.items()}
        targets = set(origins) if replace else harmless(old_names, holders.get)
        displaced = targets.intersection(holders).difference(old_names[name] for name in targets)
        moves = [
            Move(shard, old.id, old.name, name, stamps[name])
            for name, (shard, old) in origins.items()
            if name in targets
        ]
        moves += [Move(shard, old.id, name) for name, (shard, old) in holders.items() if name in displaced]
        if moves:
            self._manifest.begin_moves(moves)
            self.finish_pending()
        return targets


def _stamps(names: Iterable[str]) -> dict[str, FileSignature]:
    return {name: stamp for name in names if (stamp := stamp_of(name, None))}


def _entries(names: Iterable[str], store: Store) -> list[Entry]:
    with store.snapshot() as snapshot:
        return [entry for name in names if (entry := snapshot.named(name))]


def _origins(find: _FindOrigins, store: Store) -> dict[str, Entry]:
    with writing(store) as writer:
        return find(store, SourceTable(writer))


def _apply(shard: str, moves: Sequence[Move], store: Store) -> PartStats:
    """Make one shard's moves in one commit. Doing so again changes nothing."""
    with writing(store) as writer:
        sources, renames = SourceTable(writer), []
        for move in moves:
            if move.shard == shard and (entry := sources.named(move.old)) and entry.id == move.id:
                if move.new and move.stamp:
                    renames.append((entry, move.new, FileSignature(*move.stamp)))
                else:
                    sources.remove(entry)
        sources.rename(renames)
    return PartStats.of(store)
