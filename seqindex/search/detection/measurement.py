"""From an alignment to a `LocalMatch`: both tracks are measured along it, and give one confidence."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from seqindex.base.types import Floats, Frames
from seqindex.features.default.peaks import Peaks
from seqindex.reader import IndexReader
from seqindex.search.detection.chaining import LocalMatch
from seqindex.search.detection.confidence import (
    SAME_COSINE,
    SURE_LOGIT,
    FrameFeatures,
    frames_logit,
    joint_logit,
)
from seqindex.search.detection.line_fit import Lines, draw_lines
from seqindex.search.detection.local_alignment import Alignment
from seqindex.search.detection.peak_evidence import PeakStatistics, best_pitch, peak_statistics
from seqindex.search.detection.pieces import Piece
from seqindex.search.detection.tone_filter import variety_of

LAG_FRAMES = 12
"""The peaks are read this far to either side of a path."""

_PEAK_EVIDENCE = 0.04  # With this factor, the peaks of a clean copy give as much as its alignment frames.
_EXCERPT_FRAMES = 100  # A shorter excerpt has more places in which to match by chance.
_FAR_PITCH = 0.07
_TONE_WARP = 0.25  # A tone fits at any slope, so a steep one says nothing of its tempo.
_EDITS, _VARIETY = map(FrameFeatures._fields.index, ("edits", "variety"))
_SUMS = slice(len(FrameFeatures._fields), len(FrameFeatures._fields) + 14)


class Region(NamedTuple):
    """Alignment frames that were fetched from a source, and its peaks for the same span if they were too."""

    source: int
    start_frame: int
    frames: Frames
    peaks: Peaks | None = None


def measure(
    reader: IndexReader,
    piece: Piece,
    variant: int,
    rows: tuple[int, int],
    region: Region,
    alignment: Alignment,
    *,
    in_stream: bool,
) -> LocalMatch | None:
    """Measure the alignment of some rows of one variant. Without peaks, a match of mere tones is None.

    An alignment with no evidence of its own is a straight line, which the peaks proposed. A stream
    may hold any excerpt of a source, so there a match may also be judged without what surrounds it.
    """
    query, (source, first_frame, frames, peaks) = piece.variants[variant, rows[0] : rows[1]], region
    length, (_, ends, path, weights) = reader.length(source), alignment
    lines = draw_lines(query, frames, (-first_frame, length - first_frame), ends, path, weights)
    variety, is_tone = variety_of(query[lines.first : lines.end], frames, path[lines.first : lines.end])
    pitch, tempo = piece.pitches[variant], lines.slope * piece.tempo
    if is_tone and abs(math.log(max(lines.slope, 0.1))) > _TONE_WARP:
        return None
    features = _frame_features(lines, variety, tempo, pitch)
    cosine = lines.dot / (lines.lengths + 1e-9)

    start, path, evidence, (first, end) = _by_query_frame(
        piece, rows[0], np.add(path, first_frame, dtype=np.float64), lines
    )
    by_frames = partial(frames_logit, features, evidence[first:end], cosine)
    if not (piece.sound and (peaks is not None or reader.has_peaks(source))):
        if is_tone:
            return None
        evidence, joint, logit = evidence[first:end], None, by_frames()
    else:
        low = first_frame
        if peaks is None:
            low = min(max(int(path[0]) - LAG_FRAMES, 0), length - 1)
            peaks = reader.peaks([(source, low, max(min(int(path[-1]) + LAG_FRAMES, length), low + 1))])
        span, columns = slice(start, start + len(path)), (path + (0.5 - low)).astype(np.int64)
        contrast, by_peaks = piece.sound.contrast[span], np.empty(len(path), np.float32)
        if lines.path_evidence:
            pitch = best_pitch(contrast, peaks, columns, first, end, pitch)
        statistics = peak_statistics(
            contrast, piece.sound.peaks[span], peaks, columns, first, end, pitch, by_peaks
        )
        # Talk over a match makes its alignment frames disagree, which is no evidence against the peaks.
        evidence = np.maximum(evidence[first:end], 0) + _PEAK_EVIDENCE * by_peaks[first:end]
        joint = _joint_features(features, statistics, lines, is_tone, pitch)
        logit = joint_logit(joint, float(evidence.sum()), cosine)
        if in_stream and logit < SURE_LOGIT and statistics.outside_share > 0.3 and not is_tone:
            alone = _joint_features(
                features._replace(contradiction=0),
                statistics._replace(outside_score=0, outside_share=0),
                lines._replace(overlap_cosine=cosine),
                is_tone,
                pitch,
            )
            cost = min(max(_EXCERPT_FRAMES / (end - first) - 0.4, 0), 2.5)
            logit = max(logit, joint_logit(alone, float(evidence.sum()), cosine) - cost)
        if logit < SURE_LOGIT and cosine > SAME_COSINE and not is_tone and by_frames() > SURE_LOGIT:
            logit = SURE_LOGIT  # A close and long match of the frames needs no help from the peaks.
    return LocalMatch(
        source,
        piece.start_frame + start + first,
        path[first:end],
        evidence,
        cosine,
        variant,
        pitch,
        tempo,
        logit,
        joint,
    )


def _by_query_frame(
    piece: Piece, top: int, path: Floats, lines: Lines
) -> tuple[int, Floats, Floats, tuple[int, int]]:
    """Turn rows into frames of the piece. Return the first, then the path, evidence and matched span."""
    if piece.tempo == 1:
        return top, path, lines.evidence, lines.matched
    start = min(round(top / piece.tempo), piece.frames - 1)
    count = max(min(round(len(path) / piece.tempo), piece.frames - start), 1)
    at, rows = (np.arange(start, start + count) + 0.5) * piece.tempo - 0.5 - top, np.arange(len(path))
    first = min(round(lines.matched[0] / piece.tempo), count - 1)
    end = min(max(round(lines.matched[1] / piece.tempo), first + 1), count)
    return start, np.interp(at, rows, path), np.interp(at, rows, lines.evidence) * piece.tempo, (first, end)


def _frame_features(lines: Lines, variety: float, tempo: float, pitch: float) -> FrameFeatures:
    return FrameFeatures(
        constant=1.0,
        evidence=math.asinh(lines.inside / 2),
        straightness=min(max(lines.inside / lines.path_evidence, 0), 1) if lines.path_evidence else 1,
        expected_dot=math.log(lines.expected_dot + 1),
        dot_ratio=min(lines.dot / (lines.expected_dot + 1), 2),
        contradiction=math.asinh(max(-lines.outside, 0) / 2),
        change_of_tempo=min(abs(math.log(max(tempo, 0.1))), 0.3),
        edits=lines.number - 1,
        pitched=pitch != 1,
        variety=math.log(variety + 1e-9),
        length=math.log(lines.end - lines.first),
    )


def _joint_features(
    features: FrameFeatures, peaks: PeakStatistics, lines: Lines, is_tone: bool, pitch: float
) -> Floats:
    """Return the input of the network. Unbounded sums are compressed."""
    frames_score = lines.dot / math.sqrt(lines.expected_dot + 1)
    # fmt: off
    values = np.array([
        *features,
        peaks.score, peaks.by_partial, peaks.by_time, peaks.by_note, peaks.high_score, peaks.weak_score,
        peaks.score - peaks.near_score, peaks.score - peaks.far_score, peaks.near_score, peaks.far_score,
        peaks.outside_score, 4 * frames_score, peaks.source_weight, peaks.query_weight,
        peaks.agreement, peaks.outside_share, peaks.explained, peaks.strongly_explained,
        peaks.kept, peaks.lost,
        lines.dot / (lines.lengths + 1e-3), lines.overlap_cosine, is_tone, not lines.path_evidence,
        pitch != 1, abs(math.log(pitch)) > _FAR_PITCH,
    ], np.float64)
    # fmt: on
    values[_EDITS], values[_VARIETY] = min(features.edits, 3), max(features.variety, -1)
    values[_SUMS] = np.arcsinh(values[_SUMS] / 4)
    return values
