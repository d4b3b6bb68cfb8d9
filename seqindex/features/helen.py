"""`features="helen"`: the twelve descriptors of Helén and Lahti, section 2.1.

The paper names them without defining them or giving a frame length, so these are the usual definitions.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seqindex.base.types import SAMPLE_RATE, Floats, Frames, Samples
from seqindex.features.base import Track
from seqindex.features.extractor import Extractor
from seqindex.kernels.third_party import import_librosa

COLUMNS = (
    *(f"mfcc {number}" for number in range(1, 13)),
    "zero crossing rate",
    "crest factor",
    "spectral centroid",
    "noise likeness",
    "pause rate",
    "power",
    "power variance",
    "harmonic ratio",
    "lag",
    "spectral spread",
    "spectral flux",
)

_WINDOW_SAMPLES = 1024
_HOP_SAMPLES = 640
_CONTEXT_FRAMES = 12  # On each side, for the descriptors that are taken over a second.
_SILENT_POWER = 1e-10
_PAUSE_DB = 10  # A frame this far under the mean power of the second around it is a pause.
_LAGS = slice(SAMPLE_RATE // 1000, SAMPLE_RATE // 50)


class HelenFeatures(Extractor):
    """The descriptors of Helén and Lahti every 40 ms, standardised over the corpus, in chunks of 3 s."""

    name = "helen"
    chunk_frames = 75
    track = Track(name="descriptors", dtype="float16", standardised=True)
    embeddings = ("shapes", "summaries", "histograms")
    hop_samples = _HOP_SAMPLES
    margin_frames = _CONTEXT_FRAMES + 1

    def extract(self, samples: Samples) -> Frames:
        margin = (_WINDOW_SAMPLES - _HOP_SAMPLES) // 2
        padded = np.pad(samples, (margin, margin + -len(samples) % _HOP_SAMPLES))
        columns = _spectral(padded) | _temporal(padded) | _periodic(padded)
        return np.column_stack([columns[name] for name in COLUMNS]).astype(np.float32)


def _spectral(padded: Samples) -> dict[str, Floats]:
    librosa = import_librosa()
    magnitude = np.abs(librosa.stft(padded, n_fft=_WINDOW_SAMPLES, hop_length=_HOP_SAMPLES, center=False))
    mels = librosa.feature.melspectrogram(S=magnitude**2, sr=SAMPLE_RATE, n_mels=40)
    # The default clipping is relative to the loudest frame, which would make blocks disagree.
    mfcc = librosa.feature.mfcc(S=librosa.power_to_db(mels, top_db=None), n_mfcc=13)
    centroid = librosa.feature.spectral_centroid(S=magnitude, sr=SAMPLE_RATE)
    spread = librosa.feature.spectral_bandwidth(S=magnitude, sr=SAMPLE_RATE, centroid=centroid)
    shapes = librosa.util.normalize(magnitude, norm=2)
    smooth = sliding_window_view(np.pad(shapes, ((7, 7), (0, 0))), 15, axis=0) @ np.hanning(15)
    return {
        **{f"mfcc {number}": mfcc[number] for number in range(1, 13)},
        "spectral centroid": centroid[0] / 1000,
        "spectral spread": spread[0] / 1000,
        "spectral flux": np.linalg.norm(np.diff(shapes, prepend=shapes[:, :1]), axis=0),
        # A spectrum of noise is like a blurred copy of itself, and one of partials is not.
        "noise likeness": (shapes * librosa.util.normalize(smooth, norm=2)).sum(0),
    }


def _temporal(padded: Samples) -> dict[str, Floats]:
    librosa = import_librosa()
    windows = _windows(padded)
    rms = librosa.feature.rms(y=padded, frame_length=_WINDOW_SAMPLES, hop_length=_HOP_SAMPLES, center=False)
    power = rms[0] ** 2 + _SILENT_POWER
    seconds = sliding_window_view(np.pad(power, _CONTEXT_FRAMES, "edge"), 2 * _CONTEXT_FRAMES + 1)
    return {
        "zero crossing rate": librosa.zero_crossings(windows, pad=False).mean(1),
        "crest factor": np.abs(windows).max(1) / np.sqrt(power),
        "power": 10 * np.log10(power),
        "power variance": (10 * np.log10(seconds)).var(1),
        "pause rate": (seconds < seconds.mean(1, keepdims=True) * 10 ** (-_PAUSE_DB / 10)).mean(1),
    }


def _periodic(padded: Samples) -> dict[str, Floats]:
    """Find the highest peak of the normalised autocorrelation from 50 to 1,000 Hz, and its lag in ms."""
    librosa = import_librosa()
    echoes = librosa.autocorrelate(_windows(padded), max_size=_LAGS.stop + 1)
    peaks = np.where(librosa.util.localmax(echoes, axis=1), echoes, 0)[:, _LAGS]
    return {
        "harmonic ratio": peaks.max(1) / (echoes[:, 0] + _SILENT_POWER * _WINDOW_SAMPLES),
        "lag": (peaks.argmax(1) + _LAGS.start) * 1000 / SAMPLE_RATE,
    }


def _windows(padded: Samples) -> Floats:
    return sliding_window_view(padded, _WINDOW_SAMPLES)[::_HOP_SAMPLES]
