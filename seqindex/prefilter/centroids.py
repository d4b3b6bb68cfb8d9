"""The centroids by which a segment sorts its vectors into lists."""

import numpy as np

from seqindex.arrays import Floats

POINTS_A_CENTROID = 24
_ROUNDS = 4


def centroids_of(sample: Floats, count: int) -> Floats:
    """A few rounds of k-means, from a seed."""
    centre = sample.mean(0)
    points = sample - centre
    centroids = points[np.random.default_rng(0).choice(len(points), count, replace=False)]
    for _ in range(_ROUNDS):
        nearest = (points @ centroids.T - (centroids**2).sum(1) / 2).argmax(1)
        used, starts, sizes = np.unique(np.sort(nearest), return_index=True, return_counts=True)
        centroids[used] = np.add.reduceat(points[nearest.argsort(kind="stable")], starts) / sizes[:, None]
    return np.asarray(centroids + centre, np.float32)
