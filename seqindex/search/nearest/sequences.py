"""`similar` on arrays: the nearest whole sequences."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from seqindex.base.types import Frames, Ints
from seqindex.reader import IndexReader
from seqindex.reports import Source
from seqindex.reranking.contract import CandidateSet, Hits, Reranker, Scorer
from seqindex.reranking.pruning import MaxDistance, distance_limit, nearest, nearest_of_many
from seqindex.results import Matches
from seqindex.search.nearest.held import HELD_VALUES
from seqindex.search.nearest.matches import match_of, matches_of, own_reranker, prepared, proxy_of, wanted
from seqindex.search.nearest.shape_candidates import similar_sources
from seqindex.search.nearest.shortlist import MIN_WITNESSES, Attempt, is_long_enough, widen
from seqindex.search.query import LoadedQuery

_MIN_SHORTLIST = 512
_MAX_SHORTLIST = 4096
"""This limits the first shortlist, which grows while good matches come from beyond its first quarter."""


def nearest_sequences(
    reader: IndexReader,
    clips: Sequence[LoadedQuery],
    reranker: Reranker,
    *,
    k: int | None,
    max_distance: MaxDistance,
    exact: bool,
    prefilter: str | None,
    alignments: bool,
) -> list[Matches]:
    """Return for each query the nearest sources. Ties go to the one that was added first."""
    k, count = wanted(k, max_distance), len(reader.ids)
    if not count:
        return [Matches() for _ in clips]
    values = int(reader.lengths.sum()) * (reader.dims("alignment") or 1)
    if values <= HELD_VALUES and max_distance != "auto":  # Scoring all in memory is quicker than a prefilter.
        key = "candidate set", type(reranker), repr(reranker), reader.ids.tobytes()
        if held := reader.cached(key, partial(_hold, reader, reranker)):
            limit = distance_limit(None, max_distance)
            return _among_held(reader, clips, reranker, held, values, k, limit, alignments=alignments)
    size = max(_MIN_SHORTLIST, min(count // 32, _MAX_SHORTLIST), 16 * (k or 0))
    can_shortlist = not exact and proxy_of(reader, reranker, prefilter) == own_reranker(reader)
    answers = []
    for query in (clip.against(reader) for clip in clips):
        scorer = prepared(reader, query, reranker)
        search = _Shortlists(reader, query.frames("alignment"), reranker, scorer, k, max_distance)
        hits, effort, _ = widen(search.attempt, size, count / 2 if can_shortlist else 0, growth=2)
        matches = matches_of(reader, query, reranker, scorer if alignments else None, hits)
        answers.append(Matches(matches, effort))
    return answers


def _hold(reader: IndexReader, reranker: Reranker) -> CandidateSet | None:
    if type(reranker).prepare_candidates is Reranker.prepare_candidates:
        return None
    spans = [(id, 0, length) for id, length in zip(reader.ids.tolist(), reader.lengths.tolist(), strict=True)]
    return reranker.prepare_candidates(reader.spans(reranker.reads, spans))


def _among_held(
    reader: IndexReader,
    clips: Sequence[LoadedQuery],
    reranker: Reranker,
    held: CandidateSet,
    values: int,
    k: int | None,
    limit: float,
    *,
    alignments: bool,
) -> list[Matches]:
    arrays, ids, answers = [clip.array(reader) for clip in clips], reader.ids.tolist(), []
    sources: dict[int, Source] = {}
    rankings = nearest_of_many(held, arrays, len(ids), values, k, limit)
    for clip, query, (ranking, effort) in zip(clips, arrays, rankings, strict=True):
        if alignments and ranking:
            positions, distances = map(np.array, zip(*ranking, strict=True))
            hits = Hits(reader.ids[positions], 0 * positions, reader.lengths[positions], distances)
            aligned = clip.against(reader)
            matches = Matches(
                matches_of(reader, aligned, reranker, prepared(reader, aligned, reranker), hits), effort
            )
        else:
            matches = Matches((), effort)
            for position, distance in ranking:
                source = sources[position] = sources.get(position) or reader.source(ids[position])
                matches.append(match_of(reader, source, 0, source.frames, distance, len(query), clip.rate))
        answers.append(matches)
    return answers


@dataclass
class _Shortlists:
    """One query's shortlists. Each is longer than the last, and only its new sources are scored."""

    reader: IndexReader
    query: Frames
    reranker: Reranker
    scorer: Scorer
    k: int | None
    max_distance: MaxDistance
    best: Hits = field(default_factory=Hits.joined)
    seen: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def attempt(self, size: int | None) -> Attempt:
        reader, k = self.reader, self.k and (max(self.k, MIN_WITNESSES) if size else self.k)
        shortlist = reader.ids if size is None else similar_sources(reader, self.query, size)
        ids, self.seen = np.setdiff1d(shortlist, self.seen), np.union1d(shortlist, self.seen)
        candidates = (reader.candidate(self.reranker, id, 0, reader.length(id)) for id in ids.tolist())
        limit = (
            float(self.best.distances[k - 1]) if k and k <= len(self.best.distances) else self.max_distance
        )
        ranking = nearest(self.scorer, candidates, k=k, max_distance=limit)
        hits = Hits(ids[ranking.positions], ranking.spans[:, 0], ranking.spans[:, 1], ranking.distances)
        self.best = Hits.joined([self.best, hits]).ranked(k)
        ranks = np.flatnonzero(np.isin(shortlist, self.best.candidates))
        is_enough = (self.max_distance is not None or len(ranks) == k) and is_long_enough(
            ranks, len(shortlist) // 4
        )
        return Attempt(self.best.taken(slice(self.k)), ranking.effort, is_enough)
