"""The prefilter of indexes that keep shapes: which sources, and which offsets in them, are worth scoring."""

import numpy as np

from seqindex.base.types import Floats, Frames, Ints
from seqindex.prefilter.shape_embedding import SEQUENCE_SHAPE, WINDOWS, Shapes
from seqindex.reader import IndexReader

_TEMPO_FACTORS = (0.65, 0.8, 1.0, 1.25, 1.5)
_PARTS = 6
_NPROBE_SCALE = 8
_MIN_NEIGHBOURS = 128

SHORTEST_QUERY_FRAMES = 16


def similar_sources(reader: IndexReader, query: Frames, count: int) -> Ints:
    """Return up to `count` sources whose whole shape is nearest, nearest first."""
    vector = SEQUENCE_SHAPE.embed([query], reader.embedding_model(SEQUENCE_SHAPE.name))
    sources: Ints = reader.neighbours(SEQUENCE_SHAPE.name, vector, count, nprobe_scale=_NPROBE_SCALE).sources[
        0
    ]
    return sources[sources >= 0]


def similar_offsets(reader: IndexReader, query: Frames, count: int) -> tuple[Ints, Ints]:
    """Return the sources and first frames of up to `count` spans that resemble the query, best first.

    Windows of the query, at two sizes and several speeds, vote for where its middle lies. Each part of the
    query has one vote a size for each span, so that a span needs all of the query to rank well.
    """
    sizes = [shapes for shapes in WINDOWS if (shapes.span_frames or 0) <= len(query)][-2:]
    cast = [_votes(reader, shapes, query, count) for shapes in sizes]
    voters = np.concatenate([parts + size * _PARTS for size, (_, _, parts, _) in enumerate(cast)])
    sources, middles, _, weights = (np.concatenate(column) for column in zip(*cast, strict=True))
    cell = len(query) // 2
    cells_per_source = int(reader.lengths.max()) // cell + 1
    cells = sources * cells_per_source + (middles // cell).astype(np.int64).clip(0, cells_per_source - 1)
    spans, where = np.unique(cells, return_inverse=True)
    votes = np.zeros((len(spans), len(sizes) * _PARTS), np.float32)
    np.maximum.at(votes.ravel(), where * votes.shape[1] + voters, weights)
    best = spans[np.argsort(-votes.sum(axis=1), kind="stable")[:count]]
    return best // cells_per_source, best % cells_per_source * cell + cell // 2 - len(query) // 2


def _votes(
    reader: IndexReader, shapes: Shapes, query: Frames, count: int
) -> tuple[Ints, Floats, Ints, Floats]:
    """Return for each neighbour of a window its source, the middle that it implies, a part and a weight."""
    span, model = shapes.span_frames or 0, reader.embedding_model(shapes.name)
    vectors, centres = [], []
    for stretch in _TEMPO_FACTORS:
        length = int(len(query) * stretch)
        if length >= span:
            starts = np.unique(np.linspace(0, length - span, 2 * _PARTS).astype(np.int64))
            stretched = query[np.linspace(0, len(query) - 1, length).round().astype(np.int64)]
            vectors.append(shapes.embed_at(stretched, starts, model))
            centres.append((starts + span / 2) / stretch)
    centre = np.concatenate(centres)
    found = reader.neighbours(
        shapes.name, np.concatenate(vectors), max(_MIN_NEIGHBOURS, count // 2), nprobe_scale=_NPROBE_SCALE
    )
    windows, _ = real = np.nonzero(found.sources >= 0)
    distances = np.sqrt(np.where(found.sources >= 0, found.distances, 0).clip(0))
    weights = (distances.max(axis=1, keepdims=True) - distances)[real]
    middles = found.start_frames[real] + span / 2 + len(query) / 2 - centre[windows]
    return found.sources[real], middles, (centre[windows] * _PARTS // len(query)).astype(np.int64), weights
