"""Reranking arrays that are in no index."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from seqindex.base.types import Frames
from seqindex.base.validation import as_frames, each_as_frames
from seqindex.errors import InputError
from seqindex.reranking.contract import Candidate, Chunk, Context, Reranker
from seqindex.reranking.pruning import MaxDistance, nearest
from seqindex.reranking.registry import resolve
from seqindex.results import Match, Matches

_CHUNK_FRAMES = 500
_SAMPLE_CHUNKS = 512


def rerank(
    query: Any,
    candidates: Mapping[Any, Any] | Iterable[Any],
    *,
    reranker: str | Reranker = "dtw",
    k: int | None = None,
    max_distance: MaxDistance = None,
    alignments: bool = False,
) -> Matches:
    """Rank `(frames, dims)` arrays by their distance from `query`, exactly as scoring them all would.

    A match's `source` is the candidate's key, or its position if `candidates` is not a mapping. Ties keep
    the order given. `alignments` gives each match its own, where the reranker aligns.
    """
    chosen = resolve(reranker)
    query = as_frames(query, "the query")
    if isinstance(candidates, np.ndarray) and candidates.ndim == 2 and query.shape[1] > 1:
        raise InputError(
            f"candidates is one array of shape {candidates.shape}; expected a list or dict of them"
        )
    given = list(candidates.values() if isinstance(candidates, Mapping) else candidates)
    names: Sequence[Any] = list(candidates) if isinstance(candidates, Mapping) else range(len(given))
    arrays = each_as_frames(given, names, dims=query.shape[1])
    context = context_of(chosen, arrays or [query])
    scorer = chosen.prepare(query, context)
    ranking = nearest(scorer, candidates_of(chosen, arrays, context), k=k, max_distance=max_distance)
    matches = Matches(effort=ranking.effort)
    for position, distance, (start, end) in zip(
        ranking.positions.tolist(), ranking.distances.tolist(), ranking.spans.tolist(), strict=True
    ):
        path = scorer.path(arrays[position][start:end]) if alignments else None
        times = None if path is None else path + np.array([0.0, start])
        matches.append(Match(names[position], start, end, 0, len(query), distance, alignment=times))
    return matches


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
    chunks = {start: frames[start : start + _CHUNK_FRAMES] for start in _chunk_starts(frames)}
    return [Chunk(start, chunk, reranker.fit_chunk(chunk, context)) for start, chunk in chunks.items()]
