"""Reranking the rows that another database returned."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from seqindex.base.validation import check_k, check_overlap
from seqindex.reader import FrameSpan, IndexReader
from seqindex.reranking.contract import Hits, Locator, Reranker
from seqindex.reranking.pruning import MaxDistance, nearest
from seqindex.results import Matches
from seqindex.search.nearest.matches import matches_of, prepared, spans_of
from seqindex.search.nearest.suppression import non_max_suppression
from seqindex.search.query import LoadedQuery
from seqindex.search.timelines import dated


def rerank_rows(
    reader: IndexReader,
    clip: LoadedQuery,
    spans_of_rows: Callable[[int], Mapping[Any, FrameSpan]],
    reranker: Reranker,
    *,
    k: int | None,
    max_distance: MaxDistance,
    overlap: float | None,
) -> Matches:
    """Return a match for each row, best first, with the row's key as its `id`.

    `spans_of_rows` is told how many frames a match may reach out of a chunk. With `overlap`, a match that
    shares more than that with a better one is left out.
    """
    check_k(k)
    if not reader.total_frames:
        return Matches()
    query = clip.against(reader)
    scorer = prepared(reader, query, reranker)
    if isinstance(scorer, Locator):
        rows = spans_of_rows(scorer.reach_frames // 3)
        parts = [(key, part) for key, span in rows.items() for part in _between_gaps(reader, span)]
    else:
        rows = spans_of_rows(0)
        parts = list(rows.items())
    if not parts:
        return Matches()
    candidates = (reader.candidate(reranker, *span) for _, span in parts)
    drops_none = overlap is None and len(parts) == len(rows)
    ranking = nearest(scorer, candidates, k=k if drops_none else None, max_distance=max_distance)
    sources, starts, _ = np.array([span for _, span in parts])[ranking.positions].T
    hits = Hits(sources, starts + ranking.spans[:, 0], starts + ranking.spans[:, 1], ranking.distances)

    ranks: dict[Any, int] = {}
    for rank, position in enumerate(ranking.positions.tolist()):
        ranks.setdefault(parts[position][0], rank)
    hits, keys = hits.taken(np.array(list(ranks.values()), np.int64)), list(ranks)
    if overlap is not None:
        by_span = dict(zip(reversed(spans_of(hits)), reversed(keys), strict=True))
        hits = non_max_suppression(hits, k=k, overlap=check_overlap(overlap))
        keys = [by_span[span] for span in spans_of(hits)]
    matches = matches_of(reader, query, reranker, scorer, hits.taken(slice(k)))
    keyed = (replace(match, id=key) for match, key in zip(matches, keys, strict=False))
    return dated(reader, Matches(keyed, ranking.effort))


def _between_gaps(reader: IndexReader, span: FrameSpan) -> Iterator[FrameSpan]:
    """Cut a span of a table at the gaps in its times, which no match may cross."""
    id, start, end = span
    row_times = reader.row_times(id)
    gaps = [gap for gap in row_times.gaps if start < gap < end] if row_times else []
    return ((id, *part) for part in pairwise([start, *gaps, end]))
