"""Measuring `similar` on clips that are sorted into one folder for each class."""

import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from seqindex import Index, InputError, Match, Progress, UsageError, audio
from seqindex.base.discovery import discover
from seqindex.base.types import SAMPLE_RATE
from seqindex.plugin import Reranker
from seqindex_tools.evaluation.scoring import Ranking
from seqindex_tools.evaluation.trial import Trial, timed

_TIMED_QUERIES = 30


class Clip(NamedTuple):
    """A file and its class. Clips that were cut from one `recording` do not count for each other."""

    path: Path
    label: str
    recording: str


def read_clips(folder: Path, *, recording: str | None = None, arrays: bool = False) -> list[Clip]:
    """List the clips in a folder of classes.

    `recording` is a regular expression for the part of a file's name that names its recording.
    """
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
            "more classes, with several recordings in one at least. To measure `find` on an index, give TRUTH"
        )
    return list(clips.values())


def sample_queries(clips: Sequence[Clip], count: int) -> list[Clip]:
    """Draw about `count` clips, the same ones each time: the same share of each class, and at least one."""
    if len(clips) <= count:
        return list(clips)
    classes = defaultdict(list)
    for clip in clips:
        classes[clip.label].append(clip)
    generator, share = random.Random(0), count / len(clips)
    return [
        clip
        for members in classes.values()
        for clip in generator.sample(members, max(round(share * len(members)), 1))
    ]


class Judge:
    """Marks each result as right if it is a clip of the query's class. Any other source is wrong."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        self._clips = {str(clip.path): clip for clip in clips}
        self._classes = Counter(clip.label for clip in clips)
        self._recordings = Counter(clip[1:] for clip in clips)

    def __call__(self, query: Clip, matches: Iterable[Match]) -> Ranking:
        """Judge the results of one query. A clip counts once, however many spans it gives."""
        found = (self._clips.get(source) for source in dict.fromkeys(match.source for match in matches))
        hits = tuple(
            clip is not None and clip.label == query.label
            for clip in found
            if clip is None or clip.recording != query.recording
        )
        return Ranking(hits, self._classes[query.label] - self._recordings[query[1:]], query.label)


def try_similar(
    index: Index,
    clips: Sequence[Clip],
    reranker: Reranker | str,
    *,
    k: int,
    queries: Sequence[Clip] = (),
    progress: Callable[[Progress], None] | None = None,
) -> Trial:
    """Rank all the clips for each of `queries`, which are by default the clips themselves.

    Some queries also time an ordinary search for the `k` best, without the decoding.
    """
    queries = queries or clips
    judge, is_audio = Judge(clips), index.is_audio
    everything: dict[str, Any] = {"exact": True, "per_source": 1 if is_audio else None}
    seconds: list[float] = []
    ranked, accepted, has_threshold = [], [], True
    for number, clip in enumerate(queries):
        query, rate = (audio.load(clip.path), SAMPLE_RATE) if is_audio else (clip.path, None)
        search = partial(index.similar, query, rate=rate, reranker=reranker)
        try:
            ranked.append(judge(clip, search(k=len(clips), **everything)))
        except InputError as error:
            raise InputError(f"{clip.path}: {error}") from error
        if number % math.ceil(len(queries) / _TIMED_QUERIES) == 0:
            timed(seconds, partial(search, k=k))
        if has_threshold:
            try:
                accepted.append(judge(clip, search(max_distance="auto", **everything)))
            except UsageError:
                has_threshold = False
        if progress:
            progress(Progress(number + 1, len(queries), str(clip.path)))
    return Trial(ranked, accepted, seconds)
