"""The sound and the spectrograms that a report carries inside it."""

import base64
import io
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqindex import InputError, audio
from seqindex.base.types import Samples
from seqindex_tools.output.findings import ResultRow, Span

LONGEST_CLIP_SECONDS = 30
BUDGET_SECONDS = 1800
"""About 13 MB of page."""
MAX_PICTURED = 10_000
"""Findings past the budget get only a coarse spectrogram, of 2 kB."""

_WINDOW = 1024
_BAND_EDGES = np.unique(np.geomspace(5, _WINDOW // 2, 80).astype(int))[:-1]
_RANGE_DECIBELS = 60


def clip_of(span: Span) -> Span:
    """A span to the nearest tenth of a second, so that the matches of one query mostly share its clip."""
    start = round(span.start, 1)
    return Span(span.name, start, min(max(round(span.end, 1), start + 0.1), start + LONGEST_CLIP_SECONDS))


def with_sound(findings: Sequence[ResultRow]) -> set[Span]:
    """As many clips as the budget allows, taking turns between the labels so that each has its first."""
    seen: Counter[str] = Counter()
    turns = []
    for finding in findings:
        turns.append(seen[finding.label])
        seen[finding.label] += 1
    chosen: set[Span] = set()
    seconds = 0.0
    for _, finding in sorted(zip(turns, findings, strict=True), key=lambda pair: pair[0]):
        for clip in {clip_of(finding.example), clip_of(finding.found)} - chosen:
            chosen.add(clip)
            seconds += clip.end - clip.start
        if seconds >= BUDGET_SECONDS:
            break
    return chosen


def embed_clips(findings: Sequence[ResultRow], durations: Mapping[str, float]) -> dict[Span, dict[str, Any]]:
    """Each clip as the page wants it, but for those whose file is gone or no longer reads."""
    audible = with_sound(findings)
    pictured = {
        clip_of(span) for finding in findings[:MAX_PICTURED] for span in (finding.example, finding.found)
    }
    files = defaultdict(list)
    for clip in sorted(audible | pictured, key=astuple):
        files[clip.name].append(clip)
    embedded = {}
    for name, clips in files.items():
        with suppress(InputError, OSError):
            if Path(name).is_file():
                spans = [(clip.start, clip.end) for clip in clips]
                for clip, samples in zip(
                    clips, audio.load_spans(name, spans, duration=durations.get(name)), strict=True
                ):
                    if len(samples):
                        embedded[clip] = _in_full(samples) if clip in audible else _sketched(samples)
    return embedded


def _in_full(samples: Samples) -> dict[str, Any]:
    sound = io.BytesIO()
    audio.save(sound, samples, format="mp3")
    return {"sound": base64.b64encode(sound.getvalue()).decode(), **_picture(spectrogram(samples, 160))}


def _sketched(samples: Samples) -> dict[str, Any]:
    return _picture(spectrogram(samples, 40)[::2])


def _picture(levels: NDArray[np.uint8]) -> dict[str, Any]:
    return {"columns": levels.shape[1], "picture": base64.b64encode(levels.tobytes()).decode()}


def spectrogram(samples: Samples, columns: int) -> NDArray[np.uint8]:
    """Rows from 8 kHz down to 80 Hz on a log scale, and 255 for the loudest cells."""
    centres = ((np.arange(columns) + 0.5) * len(samples) / columns).astype(int)
    windows = np.pad(samples, _WINDOW // 2)[centres[:, None] + np.arange(_WINDOW)] * np.hanning(_WINDOW)
    power = np.add.reduceat(np.abs(np.fft.rfft(windows)) ** 2, _BAND_EDGES, axis=1)
    decibels = 10 * np.log10(power.T[::-1] + 1e-12)
    levels = 1 + (decibels - max(np.percentile(decibels, 99.5), -40)) / _RANGE_DECIBELS
    return np.asarray(255 * levels.clip(0, 1), np.uint8)
