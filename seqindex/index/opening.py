"""`create` and `open`, which choose between one index, several, and shards on a cluster."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, overload

from seqindex.errors import UsageError
from seqindex.features.registry import FeaturesLike
from seqindex.index.cluster.manifest import MANIFEST, Manifest
from seqindex.index.single import Index, PathLike
from seqindex.index.union.union_index import UnionIndex
from seqindex.store.store import Store

if TYPE_CHECKING:
    from distributed import Client

    from seqindex.index.cluster.sharded_index import ShardedIndex

Cluster: TypeAlias = "Client | str"


@overload
def create(
    path: PathLike, *, features: FeaturesLike | None = None, exist_ok: bool = False, cluster: None = None
) -> Index: ...
@overload
def create(
    path: PathLike, *, features: FeaturesLike | None = None, exist_ok: bool = False, cluster: Cluster
) -> ShardedIndex: ...
def create(
    path: PathLike,
    *,
    features: FeaturesLike | None = None,
    exist_ok: bool = False,
    cluster: Cluster | None = None,
) -> Index | ShardedIndex:
    """Make an index in a new or empty folder.

    `features` is an `Extractor`, or an installed set as `NAME[:KEY=VALUE,...]`, such as "speech" or, for
    arrays, "raw". With `exist_ok`, an index that is already there is opened. With `cluster`, a Dask `Client`
    or the address of a scheduler, the sources go to shards on the workers, and the folder holds a manifest.
    """
    if cluster is not None:
        return _sharded(cluster, lambda: Manifest.create(Path(path).absolute(), features, exist_ok=exist_ok))
    return Index(Store.create(_unsharded(path), features, exist_ok=exist_ok))


@overload
def open(path: PathLike, *, features: FeaturesLike | None = None, cluster: None = None) -> Index: ...
@overload
def open(path: PathLike, *, features: FeaturesLike | None = None, cluster: Cluster) -> ShardedIndex: ...
@overload
def open(
    path: list[str] | list[Path] | tuple[PathLike, ...], *, features: FeaturesLike | None = None
) -> UnionIndex: ...
def open(
    path: PathLike | Iterable[PathLike],
    *,
    features: FeaturesLike | None = None,
    cluster: Cluster | None = None,
) -> Index | ShardedIndex | UnionIndex:
    """Open an index that exists, or a list of them to search as one. A sharded one needs its `cluster`.

    `features` is needed only for an index whose extractor is an instance that has no entry point.
    """
    if not isinstance(path, str | os.PathLike):
        if cluster is not None:
            raise UsageError("several indexes can be searched as one only on this machine, not on a cluster")
        return UnionIndex(map(_unsharded, path), features)
    if cluster is not None:
        return _sharded(cluster, lambda: Manifest(Path(path).absolute(), features))
    return Index(Store.open(_unsharded(path), features))


def _sharded(cluster: Cluster, manifest: Callable[[], Manifest]) -> ShardedIndex:
    """Connect before reading the manifest, so that a wrong address leaves no folder behind."""
    from seqindex.index.cluster.dask_client import connected
    from seqindex.index.cluster.sharded_index import (
        ShardedIndex,  # It loads asyncio, which one index can do without.
    )

    with ExitStack() as stack:
        client = stack.enter_context(connected(cluster))
        return ShardedIndex(manifest(), client, stack.pop_all())


def _unsharded(path: PathLike) -> PathLike:
    if os.path.exists(Path(path, MANIFEST)):  # noqa: PTH110 (the store explains a folder that is forbidden)
        raise UsageError(
            f"{os.fspath(path)} is a sharded index: give --cluster ADDRESS (cluster=), or for a command "
            "without that option, use the folder of a shard on its worker"
        )
    return path
