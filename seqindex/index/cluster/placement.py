"""Which shard takes each file, and in which batches."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from seqindex.index.cluster.manifest import Claim
from seqindex.index.cluster.worker import File

_BATCH_BYTES = 1 << 30
_BATCH_FILES = 1000


def pair_off(
    workers: Sequence[str], holders: Mapping[str, list[str]], frames: Mapping[str, int]
) -> dict[str, str]:
    """Choose the shard that each worker fills: the emptiest on its disk that no other has taken, if any."""
    filling: dict[str, str] = {}
    for shard in sorted(holders, key=frames.__getitem__):
        if free := [each for each in workers if each in holders[shard] and each not in filling]:
            filling[free[0]] = shard
    return filling


def owners_of(files: Sequence[File], claims: Mapping[str, Claim]) -> dict[str, str]:
    """Return the shards of the files that are known by name, or seem to be known under another."""
    listed, absent = {file.name for file in files}, defaultdict(list)
    for name, claim in claims.items():
        if claim.trace and name not in listed:
            absent[claim.trace].append(claim.shard)
    owners = {}
    for file in files:
        if file.name in claims:
            owners[file.name] = claims[file.name].shard
        elif absent.get(file.trace):
            owners[file.name] = absent[file.trace].pop()
    return owners


def share_out(files: Sequence[File], shards: Sequence[str]) -> dict[str, str]:
    """Give each shard equal bytes, the largest files first. A tie goes to the earlier shard."""
    loads, owners = Counter(dict.fromkeys(shards, 0)), {}
    for file in sorted(files, key=lambda file: -file.size):
        owners[file.name] = shard = min(loads, key=loads.__getitem__)
        loads[shard] += max(file.size, 1)
    return owners


def batches(files: Sequence[File]) -> Iterator[list[str]]:
    """Split files into tasks. Each is a step of progress, and may hold up a search on a one-thread worker."""
    batch: list[str] = []
    size = 0
    for file in files:
        if batch and (size + file.size > _BATCH_BYTES or len(batch) == _BATCH_FILES):
            yield batch
            batch, size = [], 0
        batch.append(file.name)
        size += file.size
    if batch:
        yield batch
