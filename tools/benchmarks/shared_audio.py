"""Whether a false match is between recordings that really hold the same audio, as a remix does."""

from pathlib import Path

import numpy as np
from scipy import fft

from benchmarks import corpus
from seqindex import Match
from seqindex.base.types import SAMPLE_RATE, Samples

_MIN_DEVIATIONS = 10
"""The highest peak of unrelated waveforms is about 5."""


def shares_audio(original: Samples, match: Match) -> bool:
    """Cross-correlate the whitened waveforms (GCC-PHAT), which owes nothing to any system's features."""
    found = corpus.read(Path(match.source), max(match.start - 1, 0), match.end - match.start + 2)
    size = fft.next_fast_len(len(original) + len(found), real=True)
    cross = (
        fft.rfft(original * np.hanning(len(original)), size)
        * fft.rfft(found * np.hanning(len(found)), size).conj()
    )
    band = cross[: size * 4000 // SAMPLE_RATE]
    correlation = np.abs(fft.irfft(band / (np.abs(band) + 1e-12), size))
    peak = int(correlation.argmax())
    around = correlation.take(np.arange(peak - 4000, peak + 4000), mode="wrap")
    return bool(correlation[peak] > _MIN_DEVIATIONS * np.sqrt(np.mean(around**2)))
