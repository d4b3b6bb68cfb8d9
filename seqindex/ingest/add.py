"""Adding files and arrays. Sources are analysed on threads, and stored in order by the calling one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from numbers import Integral
from pathlib import Path
from threading import Event
from typing import Any

from seqindex.audio import decode, resample_blocks
from seqindex.audio.decoder_pool import Decoders
from seqindex.base import limits
from seqindex.base.discovery import discover
from seqindex.base.threads import cores, ordered_map, serial_blas
from seqindex.base.validation import check_frame_rate, load_array
from seqindex.errors import UsageError
from seqindex.features.base import AudioFeatures
from seqindex.ingest.analysis import AnalysedSound, AnalysedSource, array_blocks
from seqindex.ingest.identity import stamp_of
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
    paths: Iterable[str | os.PathLike[str]],
    *,
    metadata: Metadata | None = None,
    replace: bool = False,
    rate: float | None = None,
    progress: OnProgress | None = None,
    workers: int | None = None,
) -> AddReport:
    """Add files, and those under folders. If any fails the rest are added, and then `AddError` is raised."""
    features, sound = store.features, isinstance(store.features, AudioFeatures)
    if sound and rate is not None:
        raise UsageError("rate is for .npy files in a raw index: an audio file states its own")
    rate, threads = check_frame_rate(rate), _check_workers(workers)
    check_metadata(metadata)
    files = list(map(str, discover(paths, arrays=not sound)))
    together, cancelled, decoders = threads > 1 and len(files) > 1, Event(), Decoders()

    def prepare(name: str) -> AnalysedSource:
        old = upserter.sources.named(name)
        stamp = stamp_of(name, old and old.stamp)
        if isinstance(features, AudioFeatures):
            alone = len(files) < threads or (stamp and stamp.size >= _LONG_FILE_BYTES)
            samples = decoders.decode(name, stamp.size) if stamp and together else decode(name)
            incoming: AnalysedSource = AnalysedSound(name, features, samples, stamp, threads if alone else 1)
        else:
            blocks = array_blocks(features, name, partial(load_array, Path(name)), None)
            incoming = AnalysedSource(name, rate, blocks, stamp)
        if together and not upserter.may_know(name, stamp):
            incoming.read_ahead(_AHEAD_BYTES, cancelled)
        return incoming

    def tell(done: int, name: str, incoming: AnalysedSource | None = None) -> None:
        if progress:
            seconds = upserter.seconds + (incoming.duration if sound and incoming else 0)
            progress(Progress(done, len(files), name, seconds))

    prepared = ordered_map(prepare, files, workers=threads, ended=cancelled)
    with writing(store) as writer, serial_blas(), closing(decoders), closing(prepared):
        upserter = Upserter(writer, replace=replace, workers=threads)
        for done, incoming in enumerate(prepared):
            upserter.take(incoming, metadata, partial(tell, done, incoming.name, incoming))
            incoming.close()
            tell(done + 1, incoming.name)
        while freed := upserter.freed_names():
            for name in freed:
                upserter.take(prepare(name), metadata)
        return upserter.finish()


def add_array(
    store: Store,
    name: str | int,
    data: Any,
    *,
    rate: float | None = None,
    metadata: Metadata | None = None,
    replace: bool = False,
) -> AddReport:
    """Add frames to a raw index; or to any other, samples or an iterator over blocks of them."""
    if not isinstance(name, str | Integral) or name == "":
        raise UsageError(f"the name of an array is {name!r:.60}; expected text or an integer")
    features, name, rate = store.features, str(name), check_frame_rate(rate)
    limits.refuse_past(
        limits.NAME_CHARACTERS, len(name), "the length of the name", "use a shorter one", error=UsageError
    )
    check_metadata(metadata)
    with writing(store) as writer, serial_blas():
        if isinstance(features, AudioFeatures):
            if rate is None:
                raise UsageError("samples need their rate: pass rate=, or use features='raw' for frames")
            blocks = resample_blocks(data if isinstance(data, Iterator) else [data], rate)
            incoming: AnalysedSource = AnalysedSound(name, features, blocks, None, cores())
        else:
            dims = max(writer.state.dims.values(), default=None)
            incoming = AnalysedSource(name, rate, array_blocks(features, name, data, dims), None)
        upserter = Upserter(writer, replace=replace, workers=cores())
        upserter.take(incoming, metadata)
        return upserter.finish()


def _check_workers(workers: int | None) -> int:
    if workers is not None and not (isinstance(workers, Integral) and workers >= 1):
        raise UsageError(f"workers is {workers!r}; expected 1 or more, or None for all cores")
    return workers or cores()
