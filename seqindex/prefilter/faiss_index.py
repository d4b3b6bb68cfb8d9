"""An immutable Faiss index over a fixed set of vectors, laid out to suit their number."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from mmap import mmap
from typing import Any, BinaryIO

import faiss as typed_faiss
import numpy as np
from numpy.typing import NDArray

from seqindex.base.threads import ordered_map
from seqindex.base.types import Floats, Ints
from seqindex.kernels.kmeans import kmeans

faiss: Any = typed_faiss  # Its stubs lack the readers and writers.

_PRODUCT_ROWS = 600_000
"""From here on, pairs of centroids find as much in the same time as single ones, and are quicker to fill."""
_ROWS_PER_PAIR = 160
_POINTS_PER_CENTROID = 24
_ROUNDS = 4
_BLOCK_ROWS = 1 << 17
_CACHE_LINE = 64

_LEVELS = np.array([-1.51, -0.453, 0.453, 1.51], np.float32)
"""These are the Lloyd-Max levels that quantise a standard normal variable to 2 bits."""
_SCAN_ROWS = 32  # Fast scan interleaves the codes of this many rows.
_FILLER = 0b01100110  # This code pads a list. Its vector is short, and so near to no query.


class FaissIndex:
    """Vectors are known by their row: the order in which they were given."""

    def __init__(self, stored: Any, memory: object = None) -> None:
        self._stored = stored
        self._memory = memory  # What a loaded index points into.
        self.rows: int = stored.ntotal
        self._lists: int = stored.nlist
        self._coarse = isinstance(stored, faiss.IndexIVFPQ)
        self._index = _fast_scan(stored) if self._coarse else stored

    @classmethod
    def build(
        cls, blocks: Callable[[], Iterable[Floats]], rows: int, *, coarse: bool, workers: int = 1
    ) -> "FaissIndex":
        """`blocks` is called twice, so that the vectors need never be in memory at once.

        A dimension gets 8 bits, or 2 for a `coarse` embedding.
        """
        lists = math.ceil(0.75 * math.sqrt(rows)) if rows > 256 else 1
        extremes: list[Floats] = []
        sample = _sample(
            blocks() if coarse else _recording_extremes(blocks(), extremes),
            rows,
            _POINTS_PER_CENTROID * lists,
        )
        with _one_thread():
            if rows >= _PRODUCT_ROWS and sample.shape[1] % 2 == 0:
                quantiser = _product_quantiser(sample, round(math.log2(rows / _ROWS_PER_PAIR) / 2))
            else:
                quantiser = faiss.IndexFlatL2(sample.shape[1])
                quantiser.add(_centroids(sample, lists))
            if coarse:
                return cls(_coarse_index(quantiser, blocks(), workers))
            return cls(_fine_index(quantiser, blocks(), np.array(extremes)))

    @classmethod
    def load(cls, data: mmap) -> "FaissIndex":
        """Use what `save` wrote in place, without a copy."""
        memory = np.frombuffer(data, np.uint8)
        memory = memory[np.flatnonzero(memory[:_CACHE_LINE])[0] :]
        return cls(faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(memory), len(memory))), memory)

    def save(self, file: BinaryIO) -> None:
        """Zeros come first, so that the lists at the end lie on cache lines, as fast scan wants."""
        data = faiss.serialize_index(self._stored)
        file.write(bytes(-len(data) % _CACHE_LINE))
        file.write(data)

    def vectors(self, keep: NDArray[np.bool_]) -> Iterator[Floats]:
        """Yield the vectors of the rows to `keep`, in order, from a segment that is not coarse."""
        for start in range(0, self.rows, _BLOCK_ROWS):
            if (wanted := keep[start : start + _BLOCK_ROWS]).any():
                with _one_thread():
                    block = self._index.reconstruct_n(start, len(wanted))
                yield block if wanted.all() else block[wanted]

    def search(
        self, vectors: Floats, k: int, scanned: float, bitmap: NDArray[np.uint8] | None
    ) -> tuple[Floats, Ints]:
        """Return squared distances and rows (-1 where missing), from lists that hold about `scanned` rows."""
        options = faiss.SearchParametersIVF()
        options.nprobe = math.ceil(self._lists * min(1, scanned / self.rows))
        if bitmap is not None:
            options.sel = selector = faiss.IDSelectorBitmap(bitmap)  # noqa: F841 (Faiss does not own it)
        with _one_thread():
            values, rows = self._index.search(vectors, k, params=options)
        values[rows < 0] = -np.inf if self._coarse else np.inf
        return 2 - 2 * values if self._coarse else values, rows


def _recording_extremes(blocks: Iterable[Floats], extremes: list[Floats]) -> Iterator[Floats]:
    for block in blocks:
        extremes += [block.min(0), block.max(0)]
        yield block


def _sample(blocks: Iterable[Floats], rows: int, count: int) -> Floats:
    chosen = np.sort(np.random.default_rng(0).choice(rows, min(rows, count), replace=False))
    samples, start = [], 0
    for block in blocks:
        first, last = np.searchsorted(chosen, [start, start + len(block)])
        samples.append(block[chosen[first:last] - start])
        start += len(block)
    return np.concatenate(samples)


def _centroids(sample: Floats, count: int) -> Floats:
    centre = sample.mean(0)
    points = sample - centre
    drawn = np.random.default_rng(0).choice(len(points), count, replace=False)
    return np.asarray(kmeans(points, points[drawn], _ROUNDS) + centre, np.float32)


def _product_quantiser(sample: Floats, bits: int) -> Any:
    """Make a list for each pair of centroids, one from each half of the dimensions."""
    quantiser = faiss.MultiIndexQuantizer(sample.shape[1], 2, bits)
    halves = np.array([_centroids(half, 2**bits) for half in np.hsplit(sample, 2)])
    faiss.copy_array_to_vector(halves.ravel(), quantiser.pq.centroids)
    quantiser.is_trained, quantiser.ntotal = True, 4**bits
    return quantiser


def _fine_index(quantiser: Any, blocks: Iterable[Floats], extremes: Floats) -> Any:
    index = faiss.IndexIVFScalarQuantizer(
        quantiser, quantiser.d, quantiser.ntotal, faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_L2, False
    )
    index.sq.train(extremes)
    index.is_trained = True
    for block in blocks:
        index.add(block)
    return index


def _coarse_index(quantiser: Any, blocks: Iterable[Floats], workers: int) -> Any:
    """Build an IVFPQ that only holds the lists for `_fast_scan`, whose own lists Faiss cannot memory-map.

    It compares inner products: by distance, a vector whose code is short would be near to all others.
    """
    dims, count = quantiser.d, quantiser.ntotal
    index = faiss.IndexIVFPQ(quantiser, dims, count, dims // 2, 4, faiss.METRIC_INNER_PRODUCT)
    index.by_residual, index.is_trained = False, True
    levels = _LEVELS / math.sqrt(dims)
    pairs = np.column_stack([np.tile(levels, 4), levels.repeat(4)])
    faiss.copy_array_to_vector(np.tile(pairs.ravel(), dims // 2), index.pq.centroids)

    def encode(block: Floats) -> tuple[Ints, NDArray[np.uint8]]:
        steps = sum((block > threshold).view(np.uint8) for threshold in (levels[1:] + levels[:-1]) / 2)
        # A product gathers the two bits of each of four bytes in the highest one.
        codes = (np.asarray(steps).view("<u4") * np.uint32(0x01041040) >> 24).astype(np.uint8)
        with _one_thread():
            return quantiser.assign(block, 1)[:, 0], codes

    def add(lists: Ints, codes: NDArray[np.uint8], rows: Ints) -> None:
        numbers = lists.astype("<u8")[:, None].view(np.uint8)[:, : index.coarse_code_size()]
        index.add_sa_codes(np.hstack([numbers, codes]), rows)

    sizes = np.zeros(count, np.int64)
    for lists, codes in ordered_map(encode, blocks, workers=workers):
        add(lists, codes, sizes.sum() + np.arange(len(lists)))
        sizes += np.bincount(lists, minlength=count)
    short = np.arange(count).repeat(-sizes % _SCAN_ROWS)
    add(short, np.full((len(short), dims // 4), _FILLER, np.uint8), np.full(len(short), -1))
    packed = faiss.IndexIVFPQFastScan(index, _SCAN_ROWS)
    for number in np.flatnonzero(sizes).tolist():
        size = index.invlists.list_size(number) * index.code_size
        faiss.memcpy(index.invlists.get_codes(number), packed.invlists.get_codes(number), size)
    index.ntotal = int(sizes.sum())
    return index


def _fast_scan(stored: Any) -> Any:
    index = faiss.IndexIVFPQFastScan(
        stored.quantizer, stored.d, stored.nlist, stored.pq.M, stored.pq.nbits, stored.metric_type, _SCAN_ROWS
    )
    index.pq, index.by_residual, index.is_trained, index.ntotal = stored.pq, False, True, stored.ntotal
    index.replace_invlists(stored.invlists, False)
    return index


@contextmanager
def _one_thread() -> Iterator[None]:
    """OpenMP's threads would make a forked child hang, and callers bring their own."""
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(threads)
