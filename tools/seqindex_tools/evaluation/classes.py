"""Measuring `similar` on clips that are sorted into one folder for each class."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from seqindex import Index, Match
from seqindex.discovery import discover
from seqindex.errors import InputError, UsageError
from seqindex.reranking.contract import Reranker
from seqindex_tools.evaluation.scoring import Ranking
from seqindex_tools.evaluation.trial import Trial, timed


class Clip(NamedTuple):
    path: Path
    label: str
    recording: str
    """Clips that were cut from one recording do not count as results for each other."""


def read_clips(folder: Path, *, recording: str | None = None, arrays: bool = False) -> list[Clip]:
    """`recording` is a regular expression for the part of a file's name that names its recording."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; expected one that holds a folder for each class")
    try:
        pattern = re.compile(recording) if recording else None
    except re.error as error:
        raise UsageError(f"--recording is {recording!r}; expected a regular expression: {error}") from None
    clips = {}
    for kind in sorted(path for path in folder.iterdir() if path.is_dir()):
        for path in discover([kind], arrays=arrays):
            found = pattern.search(path.name) if pattern else None
            clips[path] = Clip(path, kind.name, found[found.lastindex or 0] if found else str(path))
    sizes = Counter(label for label, _ in {clip[1:] for clip in clips.values()})
    if len(sizes) < 2 or max(sizes.values()) < 2:
        raise InputError(
            f"{folder} has {len(clips)} clips in {len(sizes)} folders; expected a folder for each of two or "
            "more classes, with several recordings in one at least"
        )
    return list(clips.values())


class Judge:
    """Knows the class of each clip. Other sources in the index are wrong answers."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        self._clips = {str(clip.path): clip for clip in clips}
        self._classes = Counter(clip.label for clip in clips)
        self._recordings = Counter(clip[1:] for clip in clips)

    def __call__(self, query: Clip, matches: Iterable[Match]) -> Ranking:
        """A clip counts once, however many spans it gives."""
        found = (self._clips.get(source) for source in dict.fromkeys(match.source for match in matches))
        hits = tuple(
            clip is not None and clip.label == query.label
            for clip in found
            if clip is None or clip.recording != query.recording
        )
        return Ranking(hits, self._classes[query.label] - self._recordings[query[1:]], query.label)


def try_similar(
    index: Index, clips: Sequence[Clip], reranker: Reranker | str, *, k: int, **options: Any
) -> Trial:
    """Each clip queries all the others. The time is that of a search for the `k` best."""
    judge, search = Judge(clips), partial(index.similar, reranker=reranker, **options)
    everything = partial(search, exact=True, **({} if index.features == "raw" else {"per_source": 1}))
    seconds: list[float] = []
    ranked, accepted, has_threshold = [], [], True
    for clip in clips:
        ranked.append(judge(clip, everything(clip.path, k=len(clips))))
        timed(seconds, partial(search, clip.path, k=k))
        try:
            accepted += [judge(clip, everything(clip.path, max_distance="auto"))] if has_threshold else []
        except UsageError:
            has_threshold = False
    return Trial(ranked, accepted, seconds)
