"""Slow, obvious twins of the DTW kernels. Nothing here imports the product."""

import numpy as np


def costs(query, frames):
    return np.linalg.norm(np.float64(query)[:, None] - np.float64(frames)[None], axis=2)


def cosine_costs(query, frames):
    """A frame of zeros is at 0 from another, and at 1 from all else."""
    lengths = [np.linalg.norm(each, axis=1) for each in (query, frames)]
    cosines = query @ frames.T / np.maximum(np.outer(*lengths), 1e-300)
    return 1 - cosines - np.outer(lengths[0] == 0, lengths[1] == 0)


def z_scores(frames, window=None):
    """Scale `frames` as would give `window` mean 0 and deviation 1. A constant window makes them 0."""
    window = frames if window is None else window
    return (frames - window.mean(axis=0)) / np.where(np.ptp(window, axis=0), window.std(axis=0), np.inf)


def normalized_costs(query, frames):
    cost, rows = np.empty((len(query), len(frames))), len(query)
    for i, j in np.ndindex(cost.shape):
        start = max(min(j - i, len(frames) - rows), 0)
        cost[i, j] = np.linalg.norm(z_scores(frames[j], frames[start : start + rows]) - z_scores(query)[i])
    return cost


def whole(query, frames, band=None, *, cost="euclidean", normalize=False, per_frame=False):
    if normalize:
        query, frames = z_scores(query), z_scores(frames)
    total = warped(cosine_costs(query, frames) if cost == "cosine" else costs(query, frames) ** 2, band)
    total /= (len(query) + len(frames)) / 2 if per_frame else 1
    return total if cost == "cosine" else np.sqrt(total)


def warped(cost, band):
    rows, columns = cost.shape
    table = np.full((rows + 1, columns + 1), np.inf)
    table[0, 0] = 0
    for i in range(rows):
        for j in range(columns):
            if band is None or -band - max(0, rows - columns) <= j - i <= band + max(0, columns - rows):
                table[i + 1, j + 1] = cost[i, j] + min(table[i, j], table[i, j + 1], table[i + 1, j])
    return table[-1, -1]


def relaxed(inner, outer):
    """Equations 4, 7 and 8 of Tavenard et al.: all of `inner`, in any stretch of `outer`."""
    cost = costs(inner, outer)
    cells = {(-1, j): (0, 0) for j in range(-1, len(outer))} | {
        (i, -1): (np.inf, 0) for i in range(len(inner))
    }
    for i, j in np.ndindex(cost.shape):
        total, length = min(cells[i - 1, j - 1], cells[i - 1, j], cells[i, j - 1], key=lambda cell: cell[0])
        cells[i, j] = total + cost[i, j], length + 1
    return min(np.divide(*cells[len(inner) - 1, j]) for j in range(len(outer)))


def spans(query, frames, costs=costs):
    """(distance, start, end) of the best slope-limited path to each end, by trying every move."""
    cost = costs(query, frames)
    states = {(j, False): (cost[0, j], j) for j in range(len(frames))}
    for row in cost[1:]:
        reached = {}
        for (j, has_stayed), (total, start) in states.items():
            for step in (1, 2) if has_stayed else (0, 1, 2):
                if j + step < len(frames):
                    state, path = (j + step, step == 0), (total + row[j + step], start)
                    reached[state] = min(path, reached.get(state, path))
        states = reached
    best = {}
    for (j, _), path in states.items():
        best[j] = min(path, best.get(j, path))
    return [(total / len(query), start, j + 1) for j, (total, start) in sorted(best.items())]


def non_max_suppression(hits, overlap=0):
    """Best first, each (distance, source, start, end) that shares too much with none taken before it."""

    def clash(one, other):
        shared, shorter = (
            min(one[3], other[3]) - max(one[2], other[2]),
            min(one[3] - one[2], other[3] - other[2]),
        )
        return one[1] == other[1] and shared > 0 and shared >= int(overlap * shorter)

    taken = []
    for hit in sorted(hits, key=lambda hit: (hit[0], hit[1], hit[3])):
        if not any(clash(hit, other) for other in taken):
            taken.append(hit)
    return taken
