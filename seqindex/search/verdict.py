"""Whether an alignment is the same sound, or only one like it.

A copy keeps a steady pace, so it matches along straight lines, as well as its noise allows, and to its ends.
Sound that is merely alike needs a crooked path, matches worse than its clarity promises, or breaks off.
A logistic model, shipped with the weights, turns those measures into log-odds.
"""

import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from seqindex.arrays import Floats, Frames, Ints
from seqindex.errors import UsageError
from seqindex.features.evidence import DOUBT
from seqindex.jit import kernel
from seqindex.reranking.contract import Fragment

CALIBRATED_FRAMES = 8 * 3600 * 25
"""The size of the archive that the model was fitted on."""

_KINK_EVIDENCE = 3.0  # What a second straight line must gain.
_SHORTEST_LINE_FRAMES = 10
_ON_THE_LINE_FRAMES = 1.5
_END_FRAMES = 12  # An end of the query that is this short, and says nothing against the match, joins it.
_END_EVIDENCE = -0.5


class Measured(NamedTuple):
    query_start: int
    path: Floats
    evidence: Floats
    cosine: float
    measures: tuple[float, ...]


def measure(query: Frames, frames: Frames, parts: Sequence[Fragment], pitched: bool) -> Measured:
    """Join one candidate's fragments into a path, and take the measures that the model weighs."""
    path = np.full(len(query), np.nan, np.float32)
    edges = np.empty((len(parts), 2), np.int64)
    weights = np.zeros(len(query), np.float32)
    for number, part in enumerate(parts):
        first, end = edges[number] = part.query_frame, part.query_frame + len(part.path)
        path[first:end], weights[first:end] = part.path, part.evidence
    gathered = float(weights.sum())
    first, end, evidence, (dots, promised, lengths, against, lines, pace) = _straighten(
        query, frames, edges, path, weights
    )
    straight = dots - DOUBT * promised
    measures = (
        1.0,
        math.asinh(straight / 2),
        min(max(straight / gathered, 0), 1),
        math.log(promised + 1),
        min(dots / (promised + 1), 2),
        math.asinh(max(against, 0) / 2),
        min(abs(math.log(max(pace, 0.1))), 0.3),
        lines - 1,
        float(pitched),
    )
    return Measured(first, path[first:end], evidence[first:end], dots / (lengths + 1e-9), measures)


def search_cost(total_frames: int, pieces: float) -> float:
    """The log-odds that a search gives up for having had more chances to be fooled."""
    return math.log(max(total_frames / CALIBRATED_FRAMES, 1) * max(pieces, 1))


def checked_confidence(min_confidence: float | None) -> float:
    if min_confidence is None:
        return 0.5
    if not (isinstance(min_confidence, Real) and 0 <= float(min_confidence) <= 1):
        raise UsageError(f"min_confidence is {min_confidence!r}; expected a number from 0 to 1")
    return min_confidence


def confidence_of(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 700)))


def logit_of(confidence: float) -> float:
    if confidence in (0, 1):
        return math.inf if confidence else -math.inf
    return math.log(confidence / (1 - confidence))


@kernel
def _straighten(
    query: Frames, frames: Frames, edges: Ints, path: Floats, weights: Floats
) -> tuple[int, int, Floats, tuple[float, float, float, float, float, float]]:
    """Lay straight lines over the path, fill its gaps, and sum what the frames say along those lines."""
    rows = len(query)
    table = np.zeros((4, rows), np.float32)
    line, evidence, dots, promised = table[0], table[1], table[2], table[3]
    first, end, lines, longest, pace = edges[0, 0], edges[-1, 1], 0, 0, 1.0
    spans = [(edges[part, 0], edges[part, 1]) for part in range(len(edges))]
    while spans:
        top, bottom = spans.pop()
        slope, whole = _along_line(query, frames, path, weights, top, bottom, top, bottom, table)
        kink, worst = 0, _ON_THE_LINE_FRAMES
        for row in range(top + _SHORTEST_LINE_FRAMES, bottom - _SHORTEST_LINE_FRAMES):
            if abs(path[row] - line[row]) > worst:
                kink, worst = row, abs(path[row] - line[row])
        if kink:
            _, before = _along_line(query, frames, path, weights, top, kink, top, kink, table)
            _, after = _along_line(query, frames, path, weights, kink, bottom, kink, bottom, table)
            crooked = 0.0
            for row in range(top, bottom):
                crooked += weights[row]
            if before + after > whole + _KINK_EVIDENCE or crooked > whole + 4 * _KINK_EVIDENCE:
                spans.append((top, kink))
                spans.append((kink, bottom))
                continue
        low, high = 0 if top == first else top, rows if bottom == end else bottom
        _along_line(query, frames, path, weights, top, bottom, low, high, table)
        lines += 1
        if bottom - top > longest:
            longest, pace = bottom - top, slope

    total_dots = total_promised = lengths = before = after = 0.0
    known = first
    for row in range(rows):
        if row < first:
            before += evidence[row]
        elif row >= end:
            after += evidence[row]
        elif not np.isnan(path[row]):
            total_dots += dots[row]
            total_promised += promised[row]
            lengths += np.sqrt(promised[row])
            if abs(path[row] - line[row]) <= _ON_THE_LINE_FRAMES:
                path[row] = line[row]
            for skipped in range(known + 1, row):
                path[skipped] = path[known] + (path[row] - path[known]) * (skipped - known) / (row - known)
            known = row
    if first <= _END_FRAMES and before > _END_EVIDENCE:
        while first > 0 and line[first - 1] > -0.5:
            first -= 1
            path[first] = line[first]
    if rows - end <= _END_FRAMES and after > _END_EVIDENCE:
        while end < rows and line[end] < len(frames) - 0.5:
            path[end] = line[end]
            end += 1
    return first, end, evidence, (total_dots, total_promised, lengths, -before - after, float(lines), pace)


@kernel
def _along_line(
    query: Frames,
    frames: Frames,
    path: Floats,
    weights: Floats,
    top: int,
    bottom: int,
    low: int,
    high: int,
    table: Floats,
) -> tuple[float, float]:
    """Fit a line to the path from `top` to `bottom`, and fill the table along it from `low` to `high`.

    Returns its slope and its evidence. A line falls between frames, which are then blended.
    """
    total = mean_row = mean_column = 0.0
    for row in range(top, bottom):
        weight = max(weights[row], 0) + 0.01
        total, mean_row, mean_column = total + weight, mean_row + weight * row, mean_column + weight * path[row]
    mean_row, mean_column = mean_row / total, mean_column / total
    rise = run = 5.0  # Draws the slope of a short line towards 1.
    for row in range(top, bottom):
        weight = (max(weights[row], 0) + 0.01) * (row - mean_row)
        rise, run = rise + weight * (path[row] - mean_column), run + weight * (row - mean_row)
    slope, evidence = rise / run, 0.0
    for row in range(low, high):
        column = mean_column + slope * (row - mean_row)
        dot = promised = 0.0
        if -0.5 <= column < len(frames) - 0.5:
            left = max(int(column), 0)
            share = np.float32(max(column - left, 0))
            asked, one, other = query[row], frames[left], frames[min(left + 1, len(frames) - 1)]
            product = blend = own = squares = np.float32(0)
            for dim in range(len(asked)):
                value = one[dim] + share * (other[dim] - one[dim])
                product, blend, own = product + asked[dim] * value, blend + value**2, own + asked[dim] ** 2
                squares += one[dim] ** 2 + share * (other[dim] ** 2 - one[dim] ** 2)
            dot, promised = product * np.sqrt(squares / (blend + 1e-12)), own * squares
        table[0, row], table[1, row], table[2, row], table[3, row] = column, dot - DOUBT * promised, dot, promised
        evidence += table[1, row]
    return slope, evidence
