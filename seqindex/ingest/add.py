"""Adding files and arrays. Sources are analysed on threads, and stored in order by the calling one."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import closing
from functools import partial
from numbers import Integral
from pathlib import Path
from threading import Event
from typing import Any

from seqindex.audio import Notice, decode, resample_blocks
from seqindex.audio.decoder_pool import Decoders
from seqindex.audio.decoding import check_track
from seqindex.base import limits
from seqindex.base.discovery import ARRAY_SUFFIXES, discover
from seqindex.base.tables import ALL_COLUMNS, TableOptions
from seqindex.base.threads import check_workers, cores, ordered_map, serial_blas
from seqindex.base.times import Start
from seqindex.base.validation import check_frame_rate
from seqindex.broadcast.clock import Clock
from seqindex.errors import InputError, UsageError
from seqindex.features.base import AudioFeatures, Features
from seqindex.ingest.analysis import AnalysedSound, AnalysedSource
from seqindex.ingest.arrays import AnalysedArray
from seqindex.ingest.identity import stamp_of
from seqindex.ingest.moves import changed_files, find_grown
from seqindex.ingest.upsert import Upserter
from seqindex.reports import AddReport, OnProgress, Progress
from seqindex.store.metadata import Metadata, check_metadata
from seqindex.store.store import Store
from seqindex.store.writer import writing

_AHEAD_BYTES = 8 << 20
"""How much of a file is analysed before its turn to be stored: about 80 minutes of default frames."""
_LONG_FILE_BYTES = 32 << 20


def add_files(
    store: Store,
    paths: Sequence[str | os.PathLike[str]],
    *,
    metadata: Metadata | None = None,
    replace: bool = False,
    rate: float | None = None,
    track: int | None = None,
    clock: Clock | None = None,
    tables: TableOptions = ALL_COLUMNS,
    progress: OnProgress | None = None,
    workers: int | None = None,
    moves: bool = True,
    upgrade: bool = False,
) -> AddReport:
    """Add files, and those under folders. If any fails the rest are added, and then `AddError` is raised."""
    features, sound = store.features, isinstance(store.features, AudioFeatures)
    if sound and rate is not None:
        raise UsageError("rate is for arrays and tables in a raw index: an audio file states its own")
    if check_track(track) and not sound:
        raise UsageError("track chooses a sound track of an audio file, but this index holds arrays")
    if clock and not sound:
        raise UsageError("clock dates audio recordings, but this index holds arrays")
    rate, threads = check_frame_rate(rate), check_workers(workers)
    check_metadata(metadata)
    _check_tables(features, tables)
    files = list(map(str, discover(paths, arrays=not sound)))
    warn_if_no_files(files, paths, arrays=not sound)
    starts, misfits = _read_clock(clock, files, store) if clock else ({}, {})
    files = [name for name in files if name not in misfits]
    together, decoders = threads > 1 and len(files) > 1, Decoders()

    def analyse(name: str, *, in_child: bool = False) -> AnalysedSource:
        old = upserter.sources.named(name)
        stamp = stamp_of(name, old and old.stamp)
        if isinstance(features, AudioFeatures):
            alone = len(files) < threads or (stamp and stamp.size >= _LONG_FILE_BYTES)
            read = partial(decoders.decode, size=stamp.size) if stamp and in_child else decode
            chosen, notices = check_track(track) or (old.sound_track if old else None), list[Notice]()
            samples = read(name, track=chosen, on_notice=notices.append)
            incoming = AnalysedSound(name, features, samples, stamp, threads if alone else 1)
            incoming.sound_track, incoming.notices, incoming.start = chosen, notices, starts.get(name)
            return incoming
        frames = features.tracks["alignment"]
        return AnalysedArray(name, Path(name), stamp, upserter.sources, frames, rate, tables)

    def prepare(cancelled: Event, name: str) -> AnalysedSource:
        incoming = analyse(name, in_child=together)
        if sound and together and not upserter.may_know(name, incoming.stamp):
            incoming.read_ahead(_AHEAD_BYTES, cancelled)
        return incoming

    def tell(done: int, name: str, incoming: AnalysedSource | None = None) -> None:
        if progress:
            seconds = upserter.seconds + (incoming.duration if sound and incoming else 0)
            progress(Progress(done, len(files), name, seconds))

    def take(names: Iterable[str], first: int) -> None:
        cancelled = Event()
        with closing(
            ordered_map(partial(prepare, cancelled), names, workers=threads, ended=cancelled)
        ) as prepared:
            for done, incoming in enumerate(prepared, first):
                upserter.take(incoming, metadata, partial(tell, done, incoming.name, incoming))
                incoming.close()
                tell(done + 1, incoming.name)

    with writing(store) as writer, serial_blas(), closing(decoders):
        upserter = Upserter(writer, replace=replace, workers=threads, moves=moves, upgrade=upgrade)
        upserter.failures |= misfits
        # A name that holds other bytes comes last, since what it held may turn up under another name.
        changed = changed_files(upserter.sources, files)
        unknown = [name for name in files if name in changed or not upserter.sources.named(name)]
        grown = find_grown(store, upserter.sources, unknown, analyse) if moves else {}
        last = [name for name in unknown if name in changed or name in grown]
        take((name for name in files if name not in changed and name not in grown), 0)
        if moves:
            upserter.follow_moves(changed, grown, analyse)
        take(last, len(files) - len(last))
        return upserter.finish()


def add_array(store: Store, name: str | int, data: Any, **options: Any) -> AddReport:
    return add_arrays(store, {array_name(name): data}, **options)


def add_arrays(
    store: Store,
    arrays: Mapping[Any, Any],
    *,
    rate: float | None = None,
    metadata: Metadata | Callable[[Any], Metadata] | None = None,
    replace: bool = False,
    tables: TableOptions = ALL_COLUMNS,
) -> AddReport:
    """Add frames or DataFrames to a raw index, or to any other, samples or iterators over blocks of them."""
    features, rate, keys = store.features, check_frame_rate(rate), keys_by_name(arrays)
    metadata_by_name = {name: metadata(key) if callable(metadata) else metadata for name, key in keys.items()}
    for each in metadata_by_name.values():
        check_metadata(each)
    _check_tables(features, tables)
    if isinstance(features, AudioFeatures) and rate is None:
        raise UsageError("samples need their rate: pass rate=, or use features='raw' for frames")
    with writing(store) as writer, serial_blas():
        upserter = Upserter(writer, replace=replace, workers=cores())
        for name, key in keys.items():
            data = arrays[key]
            if isinstance(features, AudioFeatures) and rate:
                blocks = resample_blocks(data if isinstance(data, Iterator) else [data], rate)
                incoming: AnalysedSource = AnalysedSound(name, features, blocks, None, cores())
            else:
                track = features.tracks["alignment"]
                incoming = AnalysedArray(name, data, None, upserter.sources, track, rate, tables)
            upserter.take(incoming, metadata_by_name[name])
        return upserter.finish()


def array_name(key: object) -> str:
    if not isinstance(key, str | Integral) or key == "":
        raise UsageError(f"the name of an array is {key!r:.60}; expected text or an integer")
    limits.refuse_past(
        limits.NAME_CHARACTERS, len(str(key)), "the length of the name", "use a shorter one", error=UsageError
    )
    return str(key)


def keys_by_name(arrays: Mapping[Any, Any]) -> dict[str, Any]:
    if not isinstance(arrays, Mapping):
        raise UsageError(f"add_arrays was given a {type(arrays).__name__}; expected a dict of arrays by name")
    keys = {array_name(key): key for key in arrays}
    if len(keys) < len(arrays):
        raise UsageError("two keys are the same name, such as 1 and '1'; expected one array for each name")
    if not keys:
        logging.getLogger("seqindex").warning("nothing was added, for there are no arrays")
    return keys


def warn_if_no_files(files: Sized, paths: Sequence[str | os.PathLike[str]], *, arrays: bool) -> None:
    """Warn if `paths` led to no file. It is no error, since a job may watch a folder that is still empty."""
    if not files:
        kind = f"{', '.join(ARRAY_SUFFIXES)} files" if arrays else "audio files"
        cause = f"there are no {kind} in {', '.join(map(str, paths[:3]))}" if paths else "no path was given"
        logging.getLogger("seqindex").warning("nothing was added, for %s", cause)


def _check_tables(features: Features, tables: TableOptions) -> None:
    if isinstance(features, AudioFeatures) and tables != ALL_COLUMNS:
        raise UsageError("columns and date_format are for tables in a raw index, not for audio")


def _read_clock(clock: Clock, files: list[str], store: Store) -> tuple[dict[str, Start], dict[str, str]]:
    """Return the start of each file whose name fits the clock, and the error of each other."""

    def stored(name: str) -> Start | None:
        with store.snapshot() as snapshot:
            old = snapshot.named(name)
        return old.start if old and stamp_of(name, old.stamp) == old.stamp else None

    clock, starts, misfits = clock.for_files(files, stored), {}, {}
    for name in files:
        try:
            starts[name] = clock.start_of(name)
        except InputError as error:
            misfits[name] = str(error)
    return starts, misfits
