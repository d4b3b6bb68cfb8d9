"""An immutable Faiss index over a fixed set of vectors, laid out to suit their number."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from mmap import mmap
from typing import Any, BinaryIO

import faiss as typed_faiss
import numpy as np
from numpy.typing import NDArray

from seqindex.arrays import Floats, Ints

faiss: Any = typed_faiss  # Its stubs lack the readers and writers.


def rows_to_scan(rows: int, total: int) -> float:
    """How many of a segment's `rows` a search at effort 1 compares with each vector, among `total` in all.

    The square root gives every segment about the same recall. A larger archive gets less of it, so that a
    search slows down gently: a true match has many windows, and needs only a few to be met.
    """
    return 1280 * math.sqrt(rows / total)


_PRODUCT_ROWS = 600_000
"""From here on, pairs of centroids find as much in the same time as single ones, and are quicker to fill."""
_ROWS_A_PAIR = 160
_POINTS_A_CENTROID = 24
_ROUNDS = 4
_BLOCK_ROWS = 1 << 17

_BYTES = faiss.ScalarQuantizer.QT_8bit_direct
"""For vectors of unit length. Faiss compares these codes as integers, which is twice as quick."""
_BYTE_SCALE = 127


class Segment:
    """Vectors are known by their row: the order in which they were given."""

    def __init__(self, index: Any, memory: object = None) -> None:
        self._index = index
        self._memory = memory  # What a loaded index points into.
        self.rows: int = index.ntotal
        self._lists: int = index.nlist
        self._unit: bool = index.sq.qtype == _BYTES

    @classmethod
    def build(cls, blocks: Callable[[], Iterable[Floats]], rows: int) -> "Segment":
        """`blocks` is called twice, so that the vectors need never be in memory at once."""
        lists = math.ceil(0.75 * math.sqrt(rows)) if rows > 256 else 1
        sample, extremes = _survey(blocks(), rows, _POINTS_A_CENTROID * lists)
        dims = sample.shape[1]
        unit = lists > 1 and np.allclose(np.linalg.norm(sample, axis=1), 1, atol=0.05)
        sample, kind = (_as_bytes(sample), _BYTES) if unit else (sample, faiss.ScalarQuantizer.QT_8bit)
        with _one_thread():
            if rows >= _PRODUCT_ROWS and dims % 2 == 0:
                quantiser = _product_quantiser(sample, round(math.log2(rows / _ROWS_A_PAIR) / 2))
            else:
                quantiser = faiss.IndexFlatL2(dims)
                quantiser.add(_centroids(sample, lists))
            index = faiss.IndexIVFScalarQuantizer(
                quantiser, dims, quantiser.ntotal, kind, faiss.METRIC_L2, False
            )
            index.sq.train(extremes)
            index.is_trained = True
            for block in blocks():
                index.add(_as_bytes(block) if unit else block)
        return cls(index)

    @classmethod
    def load(cls, data: mmap) -> "Segment":
        """Use what `save` wrote in place, without a copy."""
        memory = np.frombuffer(data, np.uint8)
        return cls(faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(memory), len(memory))), memory)

    def save(self, file: BinaryIO) -> None:
        errors = []

        def write(data: bytes) -> int:
            try:
                return file.write(data)
            except BaseException as error:  # Faiss would print it, and raise one that hides the cause.
                errors.append(error)
                return 0

        try:
            faiss.write_index(self._index, faiss.PyCallbackIOWriter(write))
        finally:
            if errors:
                raise errors[0]

    def vectors(self, keep: NDArray[np.bool_]) -> Iterator[Floats]:
        """The vectors of the rows to `keep`, in order, as exact as their 8 bits a dimension."""
        for start in range(0, self.rows, _BLOCK_ROWS):
            if (wanted := keep[start : start + _BLOCK_ROWS]).any():
                with _one_thread():
                    block = self._index.reconstruct_n(start, len(wanted))
                block = block / _BYTE_SCALE - 1 if self._unit else block
                yield block if wanted.all() else block[wanted]

    def search(
        self, vectors: Floats, k: int, scanned: float, bitmap: NDArray[np.uint8] | None
    ) -> tuple[Floats, Ints]:
        """Squared distances and rows (-1 where missing), from lists that hold about `scanned` rows."""
        options = faiss.SearchParametersIVF()
        options.nprobe = math.ceil(self._lists * min(1, scanned / self.rows))
        if bitmap is not None:
            options.sel = selector = faiss.IDSelectorBitmap(bitmap)  # noqa: F841 (Faiss does not own it)
        with _one_thread():
            distances, rows = self._index.search(
                _as_bytes(vectors) if self._unit else vectors, k, params=options
            )
        return distances / _BYTE_SCALE**2 if self._unit else distances, rows


def _as_bytes(vectors: Floats) -> Floats:
    return np.asarray(np.rint((vectors.clip(-1, 1) + 1) * _BYTE_SCALE), np.float32)


def _survey(blocks: Iterable[Floats], rows: int, count: int) -> tuple[Floats, Floats]:
    """A seeded sample of the vectors, and two rows with the range of each dimension."""
    chosen = np.sort(np.random.default_rng(0).choice(rows, min(rows, count), replace=False))
    samples, extremes, start = [], [], 0
    for block in blocks:
        first, last = np.searchsorted(chosen, [start, start + len(block)])
        samples.append(block[chosen[first:last] - start])
        extremes += [block.min(0), block.max(0)]
        start += len(block)
    return np.concatenate(samples), np.array([np.min(extremes, 0), np.max(extremes, 0)])


def _centroids(sample: Floats, count: int) -> Floats:
    """A few rounds of k-means."""
    centre = sample.mean(0)
    points = sample - centre
    centroids = points[np.random.default_rng(0).choice(len(points), count, replace=False)]
    for _ in range(_ROUNDS):
        nearest = (points @ centroids.T - (centroids**2).sum(1) / 2).argmax(1)
        used, starts, sizes = np.unique(np.sort(nearest), return_index=True, return_counts=True)
        centroids[used] = np.add.reduceat(points[nearest.argsort(kind="stable")], starts) / sizes[:, None]
    return np.asarray(centroids + centre, np.float32)


def _product_quantiser(sample: Floats, bits: int) -> Any:
    """A list for each pair of centroids, one from each half of the dimensions."""
    quantiser = faiss.MultiIndexQuantizer(sample.shape[1], 2, bits)
    halves = np.array([_centroids(half, 2**bits) for half in np.hsplit(sample, 2)])
    faiss.copy_array_to_vector(halves.ravel(), quantiser.pq.centroids)
    quantiser.is_trained, quantiser.ntotal = True, 4**bits
    return quantiser


@contextmanager
def _one_thread() -> Iterator[None]:
    """OpenMP's threads would make a forked child hang, and callers bring their own."""
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(threads)
