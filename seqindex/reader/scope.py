"""Which segments a search uses, whether or not a writer has flushed its sources to files."""

import numpy as np
from numpy.typing import NDArray

from seqindex.base.types import Ints
from seqindex.errors import DamagedIndexError
from seqindex.prefilter.base import Embedding
from seqindex.reader.corpus_fit import FittedFrames
from seqindex.reader.segments import Segment, build_segment, embeddable, stored_segment, uncovered

_NARROW_SHARE = 1 / 16
_NARROW_CHUNKS = 8192
"""A scope this small gets a segment of its own, which is quicker than sifting the stored ones."""
_REBUILD_CHUNKS = 50_000
"""A reader embeds at most this many chunks in memory to stand in for damaged segments."""
_MAX_UNFLUSHED_SEGMENTS = 4


def segments_in_scope(
    corpus: FittedFrames, embedding: Embedding, lengths: Ints
) -> list[tuple[Segment, NDArray[np.bool_]]]:
    """Return segments that hold each source in scope once, and which of their sources are in scope.

    `lengths` is indexed by id, and is 0 outside the scope.
    """
    everything = corpus.snapshot.commit.catalogue.lengths
    narrow = min(_NARROW_SHARE * everything.sum(), _NARROW_CHUNKS * corpus.snapshot.features.chunk_frames)
    if lengths.sum() > narrow:
        segments = _all_segments(corpus, embedding)
    else:
        ids = np.flatnonzero(embeddable(corpus.snapshot, embedding, lengths))
        segments = [build_segment(corpus, embedding, ids)] if len(ids) else []
    return [(each, wanted) for each in segments if (wanted := each.row_map.current(lengths)).any()]


def _all_segments(corpus: FittedFrames, embedding: Embedding) -> list[Segment]:
    snapshot, commit = corpus.snapshot, corpus.snapshot.commit

    def gather() -> list[Segment]:
        files = [mapped for mapped in commit.segments if mapped.file.embedding == embedding.name]
        stored = [segment for mapped in files if (segment := stored_segment(snapshot, embedding, mapped))]
        rest = uncovered(commit.catalogue.lengths, [segment.row_map for segment in stored])
        rest = embeddable(snapshot, embedding, rest)
        if len(stored) < len(files) and rest.sum() > _REBUILD_CHUNKS * snapshot.features.chunk_frames:
            raise DamagedIndexError("a segment is missing or damaged: run `seqindex check` to rebuild it")
        return stored + _unflushed_segments(corpus, embedding, rest)

    return commit.cache.get(("segments", embedding.name), gather)


def _unflushed_segments(corpus: FittedFrames, embedding: Embedding, lengths: Ints) -> list[Segment]:
    """Build segments in memory for unflushed sources. Large ones are reused, as an `add` commits often."""
    held: list[Segment] = corpus.snapshot.commit.fit_cache.get(("unflushed", embedding.name), list)
    large = _NARROW_CHUNKS // 8 * corpus.snapshot.features.chunk_frames
    segments: list[Segment] = []
    for segment in held[:_MAX_UNFLUSHED_SEGMENTS]:
        if segment.row_map.current(lengths).all() and segment.row_map.lengths.sum() >= large:
            segments.append(segment)
            lengths = uncovered(lengths, [segment.row_map])
    if lengths.any():
        segments.append(build_segment(corpus, embedding, np.flatnonzero(lengths)))
    held[:] = segments
    return segments
