"""The sound and the spectrograms that a report carries inside it."""

import base64
import io
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from seqindex import audio
from seqindex.arrays import SAMPLE_RATE, Samples
from seqindex.errors import InputError
from seqindex_tools.output.hits import Hit, Place

LONGEST_CLIP_SECONDS = 30
BUDGET_SECONDS = 1800
"""About 13 MB of page."""

_WINDOW = 1024
_MOST_COLUMNS = 240
_BAND_EDGES = np.unique(np.geomspace(5, _WINDOW // 2, 80).astype(int))[:-1]
_RANGE_DECIBELS = 60


def clip_of(place: Place) -> Place:
    """The whole seconds round a span, so that matches of one query share its clip."""
    start = max(0, math.floor(place.start))
    return Place(place.name, start, min(math.ceil(place.end), start + LONGEST_CLIP_SECONDS))


def choose_clips(hits: Sequence[Hit]) -> set[Place]:
    """As many as the budget allows, taking turns between the labels so that each has its first hits."""
    seen: Counter[str] = Counter()
    turns = []
    for hit in hits:
        turns.append(seen[hit.label])
        seen[hit.label] += 1
    chosen: set[Place] = set()
    seconds = 0.0
    for _, hit in sorted(zip(turns, hits, strict=True), key=lambda pair: pair[0]):
        for clip in {clip_of(hit.example), clip_of(hit.place)} - chosen:
            chosen.add(clip)
            seconds += clip.end - clip.start
        if seconds >= BUDGET_SECONDS:
            break
    return chosen


def embed_clips(clips: Iterable[Place]) -> dict[Place, dict[str, Any]]:
    """Each clip as the page wants it, but for those whose file is gone or no longer reads."""
    files = defaultdict(list)
    for clip in sorted(clips, key=lambda clip: (clip.name, clip.start, clip.end)):
        files[clip.name].append(clip)
    embedded = {}
    for name, wanted in files.items():
        with suppress(InputError, OSError):
            if Path(name).is_file():
                sounds = audio.load_spans(name, [(clip.start, clip.end) for clip in wanted])
                for clip, samples in zip(wanted, sounds, strict=True):
                    embedded[clip] = _embedded(clip, samples)
    return embedded


def _embedded(clip: Place, samples: Samples) -> dict[str, Any]:
    sound = io.BytesIO()
    audio.save(sound, samples, format="mp3")
    picture = spectrogram(samples)
    return {
        "start": clip.start,
        "seconds": len(samples) / SAMPLE_RATE,
        "sound": base64.b64encode(sound.getvalue()).decode(),
        "columns": picture.shape[1],
        "picture": base64.b64encode(picture.tobytes()).decode(),
    }


def spectrogram(samples: Samples) -> np.ndarray[Any, np.dtype[np.uint8]]:
    """Rows from 8 kHz down to 80 Hz on a log scale, and 255 for the loudest cell."""
    columns = min(_MOST_COLUMNS, math.ceil(len(samples) / (SAMPLE_RATE / 32)))
    centres = ((np.arange(columns) + 0.5) * len(samples) / columns).astype(int)
    windows = np.pad(samples, _WINDOW // 2)[centres[:, None] + np.arange(_WINDOW)] * np.hanning(_WINDOW)
    power = np.add.reduceat(np.abs(np.fft.rfft(windows)) ** 2, _BAND_EDGES, axis=1)
    decibels = 10 * np.log10(power.T[::-1] + 1e-12)
    levels = 1 + (decibels - max(decibels.max(), -40)) / _RANGE_DECIBELS
    return np.asarray(255 * levels.clip(0, 1), np.uint8)
