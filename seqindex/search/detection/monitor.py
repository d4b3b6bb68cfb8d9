"""`monitor`: the index holds the clips, and the query is a stream of any length."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from seqindex.base.threads import serial_blas
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.features.default import FRAME_RATE, DefaultFeatures, PitchShiftedFeatures
from seqindex.features.default.evidence import audible_mask
from seqindex.features.stream import analyse_stream
from seqindex.reader import IndexReader
from seqindex.results import Airing
from seqindex.search.detection.chaining import PATIENCE_FRAMES, Chain, ChainTracker, non_max_suppression
from seqindex.search.detection.confidence import logit_of, stream_penalty
from seqindex.search.detection.occurrences import match_of
from seqindex.search.detection.pieces import Piece, WindowCandidates, pieces
from seqindex.search.detection.verification import Verifier
from seqindex.search.fanout import FanOut

_BY_WINDOWS = WindowCandidates(hops=(5, 11, 11), depths=(3, 1, 1))

# A live airing is reported within the hop, this patience and the margin of the features: 4.6 s.
_LIVE_PIECE_FRAMES, _LIVE_HOP_FRAMES, _LIVE_PATIENCE_FRAMES = 100, 50, 35
_PIECE_FRAMES, _HOP_FRAMES, _PIECES_PER_LOOK = 150, 125, 16
_VAGUE_FRAMES = 5


def monitor(
    features: DefaultFeatures,
    ask: FanOut,
    blocks: Iterable[Samples],
    *,
    live: bool,
    min_confidence: float,
) -> Iterator[Airing]:
    """The archive is asked as it is now, and is never held while waiting for sound or for the caller."""
    watch = _Watch(live, logit_of(min_confidence))
    analysed = analyse_stream(
        PitchShiftedFeatures(features), watch.hear(blocks), block_frames=_LIVE_HOP_FRAMES if live else None
    )
    layout = (_LIVE_PIECE_FRAMES, _LIVE_HOP_FRAMES) if live else (_PIECE_FRAMES, _HOP_FRAMES)
    waiting = pieces((block["alignment"] for block in analysed), *layout)
    while True:
        with serial_blas():
            batch = list(islice(waiting, 1 if live else _PIECES_PER_LOOK))
        yield from watch.advance(ask, batch)
        if not batch:
            return


class _Heard(NamedTuple):
    """What one part of the archive has made of the stream so far."""

    tracker: ChainTracker
    reported: list[Chain]
    rivals: list[Chain]
    ended: list[tuple[Chain, Airing]]
    """By the last pieces. These are airings, unless a rival from any part explains them."""


@dataclass(frozen=True)
class _Step:
    """The next pieces of the stream, as a question for each part."""

    batch: list[Piece]
    heard: dict[str, _Heard]
    seconds: float
    live: bool
    min_logit: float

    def __call__(self, part: str, reader: IndexReader) -> _Heard:
        tracker, reported = self.heard[part][:2] if part in self.heard else (ChainTracker(), [])
        batch, cost = self.batch, stream_penalty(reader.total_frames)
        verifier = Verifier(reader, self.min_logit + cost)
        tracker.close(lambda chain: chain.source not in reader.ids)
        ended = []
        proposed = [(piece, verifier.shortlists(piece, _BY_WINDOWS)) for piece in batch if len(reader.ids)]
        for piece, shortlists in proposed:
            runs = verifier.runs(piece, _BY_WINDOWS, tracker.following(piece.start_frame), shortlists)
            ended += tracker.add(runs, piece.start_frame)
        ended += tracker.close(lambda chain: not batch or self._is_over(reader, chain, batch[-1]))

        ended, going = (
            [each for each in chains if each.logit >= verifier.min_logit] for chains in (ended, tracker.open)
        )
        rivals = non_max_suppression([*reported, *ended, *going], attrgetter("query_span"))
        airings = []
        for chain in ended:
            if chain in rivals:
                match = match_of(reader, chain, cost, self.seconds)
                airings.append((chain, Airing(**vars(match), share=_played_share(reader, chain))))
        return _Heard(tracker, reported, rivals, airings)

    def _is_over(self, reader: IndexReader, chain: Chain, last: Piece) -> bool:
        """A live feed waits through a clip's own pauses, but cannot wait to hear whether it comes back."""
        unheard, reached = chain.silence(last.end_frame), round(chain.source_span[1])
        if not self.live or unheard < _LIVE_PATIENCE_FRAMES:
            return False
        missed = reader.frames("alignment", chain.source, reached, reached + unheard)
        return bool(audible_mask(missed).sum() + unheard - len(missed) >= _LIVE_PATIENCE_FRAMES)


class _Watch:
    def __init__(self, live: bool, min_logit: float) -> None:
        self._live, self._min_logit = live, min_logit
        self._heard: dict[str, _Heard] = {}
        self._held: list[Airing] = []
        self._samples = 0

    def hear(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        for block in blocks:
            self._samples += len(block)
            yield block

    def advance(self, ask: FanOut, batch: list[Piece]) -> list[Airing]:
        """The airings that these pieces bring to an end. No pieces means that the stream is over."""
        heard = ask(_Step(batch, self._heard, self._samples / SAMPLE_RATE, self._live, self._min_logit))
        rivals = [rival for each in heard.values() for rival in each.rivals]
        # Whatever is still to come starts no earlier than this.
        starts = [chain.query_span[0] for each in heard.values() for chain in each.tracker.open]
        horizon = min([*starts, batch[-1].start_frame if batch else np.inf])
        for part, (tracker, reported, _, ended) in heard.items():
            for chain, airing in ended:
                if not any(_explains(rival, chain, airing.share) for rival in rivals):
                    self._held.append(airing)
                    reported.append(chain)
            self._heard[part] = _Heard(
                tracker, [each for each in reported if each.query_span[1] > horizon], [], []
            )

        due = np.inf if self._live else horizon / FRAME_RATE
        airings = sorted(
            (each for each in self._held if each.query_start <= due), key=attrgetter("query_start", "source")
        )
        self._held = [each for each in self._held if each.query_start > due]
        return airings


def _played_share(reader: IndexReader, chain: Chain) -> float:
    """How much of its source a chain covers. Silence at either end counts as played."""
    first, end = (round(frame) for frame in chain.source_span)
    length, unplayed = reader.length(chain.source), 0
    for low, high in ((0, first), (end, length)):
        if (
            high - low > PATIENCE_FRAMES
            or audible_mask(reader.frames("alignment", chain.source, low, high)).sum() > _VAGUE_FRAMES
        ):
            unplayed += high - low
    return 1 - unplayed / length


def _explains(rival: Chain, chain: Chain, share: float) -> bool:
    """Whether a chain is only another clip's airing: a part that the two share, or a worse version of it."""
    (start, end), (rival_start, rival_end) = chain.query_span, rival.query_span
    shared = min(end, rival_end) - max(start, rival_start)
    weaker = chain.evidence < 0.9 * rival.evidence and 2 * shared > end - start
    return weaker and (share < 0.9 or shared > 0.8 * (rival_end - rival_start))
