"""Sources for the tests of the store, and ways to look at an index and to damage it."""

from contextlib import closing

import lmdb
import numpy as np

from seqindex.audio import save
from seqindex.reader import open_reader
from seqindex.reader.listing import sources
from seqindex.store import writer
from seqindex.store.store import Store

RATE = 16_000


def tune(seed, seconds):
    """Random plucked notes. A longer tune begins with the shorter one of its seed."""
    notes = np.random.default_rng(seed).uniform(200, 3000, (int(seconds * 8) + 1, 3, 1))
    time = np.arange(RATE // 8) / RATE
    samples = np.sin(2 * np.pi * notes * time).sum(axis=1) * np.exp(-12 * time) / 5
    return samples.ravel()[: round(seconds * RATE)].astype(np.float32)


def record(path, seed, seconds):
    path.parent.mkdir(parents=True, exist_ok=True)
    save(path, tune(seed, seconds))
    return str(path)


def walk(seed, frames, dims=3):
    """A longer walk begins with the shorter one of its seed."""
    return np.random.default_rng(seed).standard_normal((frames, dims)).cumsum(axis=0)


def names(store, where=None):
    return [source.name for source in sources(store, where)]


def contents(store, role="alignment"):
    with open_reader(store) as reader:
        return {reader.source(id).name: reader.frames(role, id) for id in reader.ids.tolist()}


def assert_holds(store, arrays):
    found = contents(store)
    assert found.keys() == arrays.keys()
    for name, frames in arrays.items():
        np.testing.assert_array_equal(found[name], frames)


def nearest_wholes(store, frames, where=None):
    """The names of all arrays that Faiss knows, nearest first."""
    with open_reader(store, where) as reader:
        if not len(reader.ids):
            return []
        vector = reader.embeddings["whole"].embed([frames], reader.embedding_model("whole"))
        ids = reader.neighbours("whole", vector, 1000, nprobe_scale=np.inf).sources[0]
        return [reader.source(id).name for id in ids[ids >= 0].tolist()]


def keys(store, prefix):
    with store.snapshot() as snapshot:
        return [key for key, _ in snapshot.transaction.scan(prefix)]


def rewrite(path, key, change):
    """Replace a record of a closed index by `change(record)`, or delete it where that is None."""
    with lmdb.open(str(path), map_size=1 << 30) as environment, environment.begin(write=True) as transaction:
        if (changed := change(transaction.get(key))) is None:
            transaction.delete(key)
        else:
            transaction.put(key, changed)


def strip_peaks(path):
    with closing(Store.open(path)) as store, writer.writing(store) as changes:
        for id in range(changes.state.next_id):
            changes.drop_track(id, "peaks")
        for file in changes.state.segments:
            if file.embedding == "peaks":
                changes.drop_segment(file)


def flipped(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
