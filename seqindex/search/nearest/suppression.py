"""Non-maximum suppression: the best hit, then the best that does not overlap it, and so on."""

import numpy as np

from seqindex.base.types import Floats, Ints
from seqindex.kernels.jit import kernel
from seqindex.reranking.contract import Hits


def non_max_suppression(hits: Hits, *, k: int | None, overlap: float = 0, gap_frames: int = 0) -> Hits:
    """Return up to `k` hits, in the order of `Hits.ranked`, none of which overlaps a better one.

    Two hits may share less than `overlap` of the shorter, rounded down to whole frames, and with `gap_frames`
    they must be that far apart.
    """
    position = hits.candidates * (hits.end_frames.max(initial=0) + 1) + hits.end_frames
    if (position[1:] < position[:-1]).any():
        hits = hits.taken(np.argsort(position, kind="stable"))
    count = min(k or len(position), len(position))
    return hits.taken(_select(*hits, count, float(overlap), gap_frames))


@kernel
def _select(
    sources: Ints, starts: Ints, ends: Ints, distances: Floats, k: int, overlap: float, gap: int
) -> Ints:
    """The hits come by source and end. A tournament tree gives the best that is left, without a sort."""
    leaves, longest = 1, 0
    while leaves < len(distances):
        leaves *= 2
    tree = np.full(2 * leaves, np.inf)
    for hit in range(len(distances)):
        tree[leaves + hit], longest = distances[hit], max(longest, ends[hit] - starts[hit])
    chosen, first, last = np.empty(k, np.int64), 0, len(distances) - 1
    for count in range(k):
        first, last = (leaves + first) // 2, (leaves + last) // 2
        while first:
            for node in range(first, last + 1):
                left, right = tree[np.uint64(2 * node)], tree[np.uint64(2 * node + 1)]
                tree[np.uint64(node)] = left if left < right else right
            first, last = first // 2, last // 2
        if tree[1] == np.inf:
            return chosen[:count]
        node = 1
        while node < leaves:
            node = 2 * node + (tree[2 * node] > tree[node])
        chosen[count] = first = last = best = node - leaves
        source, start, end = sources[best], starts[best], ends[best]
        while first and sources[first - 1] == source and ends[first - 1] + gap > start:
            first -= 1
        while last + 1 < len(ends) and sources[last + 1] == source and ends[last + 1] - longest < end + gap:
            last += 1
        for hit in range(np.uint64(first), np.uint64(last + 1)):
            shared = min(end, ends[hit]) - max(start, starts[hit]) + gap
            if shared >= max(1, int(overlap * min(end - start, ends[hit] - starts[hit]) + 1e-9)):
                tree[np.uint64(leaves) + hit] = np.inf
    return chosen
