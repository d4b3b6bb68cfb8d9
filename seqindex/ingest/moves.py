"""Following files that have taken each other's names, as rotated logs do."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TypeAlias

from seqindex.errors import DamagedIndexError, InputError
from seqindex.ingest.analysis import AnalysedSource, FrameBlock, block_begins_with, unsettled_frames
from seqindex.ingest.identity import SourceTable, signature, stamp_of
from seqindex.store.schema import Entry, FileSignature
from seqindex.store.store import Store

Analyse: TypeAlias = Callable[[str], AnalysedSource]

_STEP_FRAMES = 4096
_MAX_RECORDINGS = 256
"""How many recordings may be in progress at once, and still be recognised after they grew and moved away."""


def changed_files(sources: SourceTable, names: Iterable[str]) -> dict[str, FileSignature]:
    """Return the signatures of the known files that now hold other bytes."""
    known = ((name, old.stamp) for name in names if (old := sources.named(name)) and old.stamp)
    return {
        name: new
        for name, old in known
        if (new := stamp_of(name, old)) and new.fingerprint != old.fingerprint
    }


def find_origins(
    sources: SourceTable,
    stamps: Mapping[str, FileSignature],
    analyse: Analyse | None = None,
    grown: Mapping[str, Entry] = {},
) -> dict[str, Entry]:
    """Return the source that each file was before it was moved, where there is one.

    A copy has a new time and only looks the same, so it is recognised only if `analyse` can decode it.
    `grown` is what `find_grown` gave. Those sources are included, unless they have been moved since.
    """
    origins = {}
    for name, stamp in stamps.items():
        entry = sources.moved_from(signature(stamp))
        if not entry and analyse and sources.has_lost(stamp.fingerprint):
            with suppress(InputError):
                entry = sources.moved_from(_content(analyse(name)))
        if entry:
            origins[name] = entry
    taken = {entry.id for entry in origins.values()}
    return {
        name: old for name, old in grown.items() if old.id not in taken and sources.named(old.name) == old
    } | origins


def find_grown(
    store: Store, sources: SourceTable, names: Collection[str], analyse: Analyse
) -> dict[str, Entry]:
    """Return the source that each file continues, for recordings that grew and were then renamed.

    `names` are the files that are new or hold other bytes.
    """
    continues = partial(_continues, store, analyse)
    entries = [entry for name in names if (entry := sources.named(name)) and entry.head_checksum]
    displaced = [entry for entry in entries if not continues(entry.name, entry, _STEP_FRAMES)]
    vanished = sources.vanished(_MAX_RECORDINGS) if names else []
    lost, grown = displaced + vanished, {}
    for name in names if displaced else _modified_next(names, vanished):
        if not lost or not (stamp := stamp_of(name, None)) or sources.knows(stamp.fingerprint):
            continue
        shorter = [old for old in lost if old.name != name and old.stamp and old.stamp.size < stamp.size]
        with suppress(InputError), closing(analyse(name)) as incoming:
            alike = list(filter(incoming.starts_like, shorter))
            first = incoming.read(_STEP_FRAMES if alike else 0)
            for old in alike:
                if _holds(store, old, [first], _STEP_FRAMES) and continues(name, old, old.frames):
                    grown[name] = old
                    lost.remove(old)
                    break
    return grown


def _modified_next(names: Iterable[str], entries: Iterable[Entry]) -> list[str]:
    """Return the first files to be modified after the oldest of `entries`, so that few are decoded twice."""
    if (since := min((entry.stamp.modified_ns for entry in entries if entry.stamp), default=None)) is None:
        return []
    times = {}
    for name in names:
        with suppress(OSError, ValueError):
            times[name] = Path(name).stat().st_mtime_ns
    return sorted((name for name in times if times[name] >= since), key=times.__getitem__)[:_MAX_RECORDINGS]


def stamps_before(grown: Mapping[str, Entry]) -> dict[str, FileSignature]:
    """A source that grew moves with its old signature, so that adding its file then extends it."""
    return {name: entry.stamp for name, entry in grown.items() if entry.stamp}


def _continues(store: Store, analyse: Analyse, name: str, entry: Entry, max_frames: int) -> bool:
    """Tell whether a file begins with the stored frames of a source, comparing at most `max_frames`."""
    with suppress(InputError), closing(analyse(name)) as incoming:
        return _holds(store, entry, iter(partial(incoming.read, _STEP_FRAMES), None), max_frames)
    return False


def _holds(store: Store, entry: Entry, blocks: Iterable[FrameBlock], max_frames: int) -> bool:
    """Tell whether blocks of `_STEP_FRAMES` begin with the stored frames of a source."""
    end = min(max_frames, entry.frames - unsettled_frames(store.features))
    with suppress(DamagedIndexError), store.snapshot() as snapshot:
        for start, block in zip(range(0, end, _STEP_FRAMES), blocks, strict=False):
            span = (entry.id, start, min(end, start + _STEP_FRAMES))
            stored = {track.name: snapshot.stored(track, [span]) for track in snapshot.tracks(entry.id)}
            if not block_begins_with(block, stored, is_sound=True):
                return False
        return end > 0
    return False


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
