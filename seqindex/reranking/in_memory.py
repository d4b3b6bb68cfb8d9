"""Reranking arrays that are in no index."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from seqindex.arrays import Frames
from seqindex.reranking.contract import Candidate, Chunk, Context, Reranker
from seqindex.reranking.loop import MaxDistance, nearest
from seqindex.reranking.matches import whole_match
from seqindex.reranking.registry import resolve
from seqindex.reranking.sequences import as_frames
from seqindex.results import Matches

_CHUNK_FRAMES = 500
_SAMPLE_CHUNKS = 512


def rerank(
    query: Any,
    candidates: Mapping[Any, Any] | Iterable[Any],
    *,
    reranker: str | Reranker = "dtw",
    k: int | None = None,
    max_distance: MaxDistance = None,
    paths: bool = False,
) -> Matches:
    """Rank `(frames, dims)` arrays by their distance from `query`, exactly as scoring them all would.

    A match's `source` is the candidate's key, or its position if `candidates` is not a mapping. Ties keep
    the order given. `paths` adds the alignments, where the reranker has them.
    """
    chosen = resolve(reranker)
    query = as_frames(query, "the query")
    named = candidates if isinstance(candidates, Mapping) else dict(enumerate(candidates))
    names = list(named)
    arrays = [as_frames(data, f"candidate {name!r}", dims=query.shape[1]) for name, data in named.items()]
    context = context_of(chosen, arrays or [query])
    scorer = chosen.prepare(query, context)
    ranking = nearest(scorer, candidates_of(chosen, arrays, context), k=k, max_distance=max_distance)
    matches = (
        whole_match(scorer, names[position], len(query), arrays[position], distance, paths=paths)
        for position, distance in zip(ranking.positions.tolist(), ranking.distances.tolist(), strict=True)
    )
    return Matches(matches, ranking.effort)


def context_of(reranker: Reranker, corpus: Sequence[Frames]) -> Context:
    """The context in which `corpus` stands in for an index."""
    if not reranker.fits_corpus:
        return Context()
    chunks = [frames[start : start + _CHUNK_FRAMES] for frames in corpus for start in _chunk_starts(frames)]
    picks = np.sort(np.random.default_rng(0).permutation(len(chunks))[:_SAMPLE_CHUNKS])
    return Context(model=reranker.fit_corpus([chunks[pick] for pick in picks], Context()))


def candidates_of(reranker: Reranker, arrays: Sequence[Frames], context: Context) -> list[Candidate]:
    """Candidates that fit their chunk models when they are asked for them."""
    if not reranker.fits_chunks:
        return list(map(Candidate, arrays))
    return [Candidate(frames, partial(_fit_chunks, reranker, frames, context)) for frames in arrays]


def _chunk_starts(frames: Frames) -> range:
    return range(0, len(frames), _CHUNK_FRAMES)


def _fit_chunks(reranker: Reranker, frames: Frames, context: Context) -> list[Chunk]:
    pieces = {start: frames[start : start + _CHUNK_FRAMES] for start in _chunk_starts(frames)}
    return [Chunk(start, piece, reranker.fit_chunk(piece, context)) for start, piece in pieces.items()]
