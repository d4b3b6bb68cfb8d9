"""What runs on a worker. Its shards are the folders on its disk, so a restart or a new address loses none."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic

from seqindex.audio import decode, ignore_notice
from seqindex.base.discovery import discover
from seqindex.base.extras import import_extra
from seqindex.base.text import printable
from seqindex.errors import SeqindexError, StoreError
from seqindex.features.base import AudioFeatures
from seqindex.features.extractor import Extractor
from seqindex.features.registry import require_features
from seqindex.index.cluster.manifest import trace_of
from seqindex.index.union.part_reader import PartStats
from seqindex.ingest.add import add_files
from seqindex.ingest.analysis import AnalysedSound, AnalysedSource
from seqindex.ingest.arrays import AnalysedArray
from seqindex.ingest.identity import SourceTable
from seqindex.ingest.maintenance import delete_if_empty
from seqindex.reports import AddError, AddReport
from seqindex.search.fanout import Answer
from seqindex.store import folder
from seqindex.store.database import Put, create_database
from seqindex.store.store import Store
from seqindex.store.writer import writing

_ROOT_VARIABLE = "SEQINDEX_SHARDS"
_DEFAULT_ROOT = "~/.local/share/seqindex/shards"


@dataclass(frozen=True)
class Outcome(Generic[Answer]):
    """Our own errors travel as values: Dask would log each as a crash, with the whole task."""

    answer: Answer | SeqindexError


@dataclass(frozen=True)
class File:
    name: str
    size: int = 0
    trace: str = ""


def attempt(task: Callable[[], Answer]) -> Outcome[Answer]:
    try:
        return Outcome(task())
    except SeqindexError as error:
        return Outcome(error)


def in_shard(shard: str, job: Callable[[Store], Answer], extractor: Extractor | None) -> Answer:
    """`extractor` is the instance that the client was given, if any, which need not be installed here."""
    try:
        store = _opened(shard)
        if extractor:
            require_features(store.features, extractor, shard)
        return job(store)
    except StoreError as error:
        raise type(error)(f"{shard}: {error}") from error


async def survey(shards: Sequence[str]) -> dict[str, PartStats | str]:
    """Return the statistics of each of these shards that is here, or why it cannot be read."""

    def stats(shard: str) -> PartStats | str:
        try:
            return PartStats.of(_opened(shard))
        except StoreError as error:
            return printable(error)

    return await asyncio.to_thread(lambda: {each: stats(each) for each in shards if _folder(each).is_dir()})


async def create_shard(shard: str, records: Sequence[Put]) -> None:
    def create() -> None:
        with folder.explained("create", path := _folder(shard)):
            path.mkdir(parents=True)
            with folder.folder_lock(path):
                create_database(path, records)
            folder.sync(path.parent)

    await asyncio.to_thread(create)


def list_files(paths: Iterable[str], *, arrays: bool) -> list[File]:
    """List files for `add`. One that cannot be read is listed too, for its shard to report."""
    files = []
    for path in discover(paths, arrays=arrays):
        try:
            found = path.stat()
            files.append(File(str(path), found.st_size, trace_of(found.st_size, found.st_mtime_ns)))
        except (OSError, ValueError):
            files.append(File(str(path)))
    return files


def add_named(options: Mapping[str, Any], names: Sequence[str], store: Store) -> AddReport:
    threads = import_extra("distributed", extra="cluster").get_worker().state.nthreads
    return add_files(store, names, **options, workers=threads, moves=False)


def analyse_named(
    options: Mapping[str, Any], store: Store, sources: SourceTable, name: str
) -> AnalysedSource:
    """Analyse a file as `add_named` would, without storing it."""
    if isinstance(features := store.features, AudioFeatures):
        old = sources.named(name)
        samples = decode(
            name, track=options["track"] or (old.sound_track if old else None), on_notice=ignore_notice
        )
        return AnalysedSound(name, features, samples, None, 1)
    return AnalysedArray(
        name, Path(name), None, sources, features.tracks["alignment"], None, options["tables"]
    )


def adding(
    add: Callable[[Store], AddReport], dims: Mapping[str, int], store: Store
) -> tuple[AddReport, PartStats]:
    """Add a batch. `dims` are those of the other shards, which an empty one of arrays could not know."""
    if dims and not PartStats.of(store).dims:
        with writing(store) as writer:
            writer.state = writer.state._replace(dims=dims)
    try:
        report = add(store)
    except AddError as error:
        report = error.report
    return report, PartStats.of(store)


def delete_empty_shard(store: Store) -> bool:
    if is_deleted := delete_if_empty(store):
        store.path.rmdir()
    return is_deleted


def _folder(shard: str) -> Path:
    return Path(os.environ.get(_ROOT_VARIABLE) or _DEFAULT_ROOT).expanduser().absolute() / shard


def _opened(shard: str) -> Store:
    with folder.explained("open", path := _folder(shard)):
        return _kept_open(path, path.stat().st_ino)


@cache
def _kept_open(path: Path, _inode: int) -> Store:
    """The inode tells a folder from one that was restored in its place."""
    return Store.open(path)
