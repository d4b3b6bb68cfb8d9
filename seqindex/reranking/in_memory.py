"""Reranking arrays that are in no index."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from seqindex.base.tables import ALL_COLUMNS, TableOptions, read_table
from seqindex.base.types import Frames
from seqindex.base.validation import as_frames, check_k, each_as_frames, warn_if_transposed
from seqindex.errors import InputError
from seqindex.reranking.contract import Candidate, Chunk, Context, Reranker
from seqindex.reranking.pruning import MaxDistance, distance_limit, nearest, nearest_of_many
from seqindex.reranking.registry import resolve
from seqindex.results import Match, Matches

_DEFAULT_RERANKER = "dtw"
_CHUNK_FRAMES = 500
_SAMPLE_CHUNKS = 512


def rerank(
    query: Any,
    candidates: Mapping[Any, Any] | Iterable[Any],
    *,
    reranker: str | Reranker | None = None,
    k: int | None = None,
    max_distance: MaxDistance = None,
    alignments: bool = False,
) -> Matches:
    """Rank `(frames, dims)` arrays by their distance from `query`, exactly as scoring them all would.

    A match's `source` is the candidate's key, or its position if `candidates` is not a mapping. Ties keep
    the order given. `alignments` gives each match its own, where the reranker aligns.
    """
    columns = _columns(query)
    query = as_frames(_values(query, "the query", columns), "the query")
    return _Candidates(reranker, candidates, query, columns).rank(query, k, max_distance, alignments)


def rerank_many(
    queries: Iterable[Any],
    candidates: Mapping[Any, Any] | Iterable[Any],
    *,
    reranker: str | Reranker | None = None,
    k: int | None = None,
    max_distance: MaxDistance = None,
    alignments: bool = False,
) -> list[Matches]:
    """Return what `rerank` gives for each query. The candidates are checked and prepared only once."""
    check_k(k)
    if not (given := list(queries.values() if isinstance(queries, Mapping) else queries)):
        return []
    if columns := _columns(given[0]):
        given = [_values(query, f"query {at}", columns) for at, query in enumerate(given)]
    arrays = each_as_frames(given, "query", range(len(given)), dims=as_frames(given[0], "query 0").shape[1])
    return _Candidates(reranker, candidates, arrays[0], columns).rank_many(
        arrays, k, max_distance, alignments
    )


def _columns(query: Any) -> list[str] | None:
    """Return the names of the values in a query that is a DataFrame."""
    return (
        read_table(query, "the query", ALL_COLUMNS, is_query=True).columns
        if hasattr(query, "columns")
        else None
    )


def _values(data: Any, label: str, columns: list[str] | None) -> Any:
    if not (columns and hasattr(data, "columns")):
        return data
    return read_table(data, label, TableOptions(columns=columns), is_query=True).frames


class _Candidates:
    """A caller's candidates, which have been checked against a query."""

    def __init__(
        self,
        choice: str | Reranker | None,
        candidates: Mapping[Any, Any] | Iterable[Any],
        query: Frames,
        columns: list[str] | None,
    ) -> None:
        reranker = resolve(choice or _DEFAULT_RERANKER)
        if isinstance(candidates, np.ndarray) and candidates.ndim == 2 and query.shape[1] > 1:
            raise InputError(
                f"candidates is one array of shape {candidates.shape}; expected a list or dict of them"
            )
        given = list(candidates.values() if isinstance(candidates, Mapping) else candidates)
        self.names: Sequence[Any] = list(candidates) if isinstance(candidates, Mapping) else range(len(given))
        if columns:
            given = [
                _values(data, f"candidate {name!r}", columns)
                for name, data in zip(self.names, given, strict=True)
            ]
        self.arrays = each_as_frames(given, "candidate", self.names, dims=query.shape[1])
        if all(len(frames) == len(query) for frames in self.arrays):
            warn_if_transposed(query, "the query")
        self.reranker, self.context = reranker, context_of(reranker, self.arrays or [query])

    def rank(self, query: Frames, k: int | None, max_distance: MaxDistance, alignments: bool) -> Matches:
        scorer = self.reranker.prepare(query, self.context)
        ranking = nearest(scorer, self._candidates, k=k, max_distance=max_distance)
        matches = Matches(effort=ranking.effort)
        for position, distance, (start, end) in zip(
            ranking.positions.tolist(), ranking.distances.tolist(), ranking.spans.tolist(), strict=True
        ):
            path = scorer.path(self.arrays[position][start:end]) if alignments else None
            times = None if path is None else path + np.array([0.0, start])
            matches.append(Match(self.names[position], start, end, 0, len(query), distance, alignment=times))
        return matches

    def rank_many(
        self, queries: Sequence[Frames], k: int | None, max_distance: MaxDistance, alignments: bool
    ) -> list[Matches]:
        names, lengths = self.names, list(map(len, self.arrays))
        is_plain = lengths and not alignments and max_distance != "auto"
        if not (is_plain and (prepared := self.reranker.prepare_candidates(self.arrays))):
            return [self.rank(query, k, max_distance, alignments) for query in queries]
        values, limit = sum(lengths) * queries[0].shape[1], distance_limit(None, max_distance)
        rankings = nearest_of_many(prepared, queries, len(lengths), values, k, limit)
        return [
            Matches([Match(names[at], 0, lengths[at], 0, len(query), value) for at, value in ranking], effort)
            for query, (ranking, effort) in zip(queries, rankings, strict=True)
        ]

    @cached_property
    def _candidates(self) -> list[Candidate]:
        return candidates_of(self.reranker, self.arrays, self.context)


def context_of(reranker: Reranker, corpus: Sequence[Frames]) -> Context:
    """Return the context in which `corpus` stands in for an index."""
    if not reranker.fits_corpus:
        return Context()
    chunks = [frames[start : start + _CHUNK_FRAMES] for frames in corpus for start in _chunk_starts(frames)]
    picks = np.sort(np.random.default_rng(0).permutation(len(chunks))[:_SAMPLE_CHUNKS])
    return Context(model=reranker.fit_corpus([chunks[pick] for pick in picks], Context()))


def candidates_of(reranker: Reranker, arrays: Sequence[Frames], context: Context) -> list[Candidate]:
    """Return candidates that fit their chunk models when they are asked for them."""
    if not reranker.fits_chunks:
        return list(map(Candidate, arrays))
    return [Candidate(frames, partial(_fit_chunks, reranker, frames, context)) for frames in arrays]


def _chunk_starts(frames: Frames) -> range:
    return range(0, len(frames), _CHUNK_FRAMES)


def _fit_chunks(reranker: Reranker, frames: Frames, context: Context) -> list[Chunk]:
    chunks = {start: frames[start : start + _CHUNK_FRAMES] for start in _chunk_starts(frames)}
    return [Chunk(start, chunk, reranker.fit_chunk(chunk, context)) for start, chunk in chunks.items()]
