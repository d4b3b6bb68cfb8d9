"""Slow, obvious twins of the DTW kernels. Nothing here imports the product."""

import numpy as np


def costs(query, frames):
    return np.linalg.norm(np.float64(query)[:, None] - np.float64(frames)[None], axis=2)


def whole(query, frames, band=None):
    rows, columns = len(query), len(frames)
    cost = costs(query, frames) ** 2
    table = np.full((rows + 1, columns + 1), np.inf)
    table[0, 0] = 0
    for i in range(rows):
        for j in range(columns):
            if band is None or -band - max(0, rows - columns) <= j - i <= band + max(0, columns - rows):
                table[i + 1, j + 1] = cost[i, j] + min(table[i, j], table[i, j + 1], table[i + 1, j])
    return np.sqrt(table[-1, -1])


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


def spans(query, frames):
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


def non_max_suppression(hits):
    """Best first, each (distance, source, start, end) that overlaps none taken before it."""
    taken = []
    for hit in sorted(hits, key=lambda hit: (hit[0], hit[1], hit[3])):
        if all(other[1] != hit[1] or other[3] <= hit[2] or hit[3] <= other[2] for other in taken):
            taken.append(hit)
    return taken
