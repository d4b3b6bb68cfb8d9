"""Following files that have taken each other's names, as rotated logs do."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TypeAlias

from seqindex.errors import InputError
from seqindex.ingest.analysis import AnalysedSource
from seqindex.ingest.identity import SourceTable, signature, stamp_of
from seqindex.store.schema import Entry, FileSignature

Analyse: TypeAlias = Callable[[str], AnalysedSource]

_STEP_FRAMES = 4096


def changed_files(sources: SourceTable, names: Iterable[str]) -> dict[str, FileSignature]:
    """Return the signatures of the known files that now hold other bytes."""
    known = ((name, old.stamp) for name in names if (old := sources.named(name)) and old.stamp)
    return {
        name: new
        for name, old in known
        if (new := stamp_of(name, old)) and new.fingerprint != old.fingerprint
    }


def find_origins(
    sources: SourceTable, stamps: Mapping[str, FileSignature], analyse: Analyse | None = None
) -> dict[str, Entry]:
    """Return the source that each file was before it was moved, where there is one.

    A copy has a new time and only looks the same, so it is recognised only if `analyse` can decode it.
    """
    origins = {}
    for name, stamp in stamps.items():
        entry = sources.moved_from(signature(stamp))
        if not entry and analyse and sources.has_lost(stamp.fingerprint):
            with suppress(InputError):
                entry = sources.moved_from(_content(analyse(name)))
        if entry:
            origins[name] = entry
    return origins


def _content(incoming: AnalysedSource) -> bytes:
    while incoming.read(_STEP_FRAMES):
        pass
    return incoming.entry(0, {}).content


def harmless(moves: Mapping[str, str], is_taken: Callable[[str], object]) -> set[str]:
    """Of moves from old names, keyed by new ones, return those that push no source out of the index."""
    kept, leaving = dict(moves), set(moves.values())
    for name in moves:
        if is_taken(name) and name not in leaving:
            while name in kept:  # A source that cannot move keeps its own name from the next one.
                name = kept.pop(name)
    return set(kept)
