"""The default features: alignment frames and spectral peaks for `find`, and timbre frames for `similar`."""

from typing import Any

import numpy as np

from seqindex.base.models import shipped_model
from seqindex.base.types import SAMPLE_RATE, Frames, Model, Samples
from seqindex.features.base import AudioFeatures, Track
from seqindex.features.default import encoder, peaks, timbre
from seqindex.features.default.melspectrogram import HOP_SAMPLES, band_power, pitched_power

FRAME_RATE = SAMPLE_RATE / (2 * HOP_SAMPLES)
ALIGNMENT = Track(name="alignment", dtype="int8", step=1 / 160)
PEAKS = Track(name="peaks", dtype="uint16", optional_dims=peaks.PEAKS_PER_FRAME)


class DefaultFeatures(AudioFeatures):
    """Trained frames that find copies of a sound through noise, and timbre frames for `similar`."""

    name = "default"
    embeddings = ("windows", "peaks", "summaries", "histograms")
    has_timbre = True
    chunk_frames = 125
    detects_copies = True
    hop_samples = 2 * HOP_SAMPLES
    margin_frames = max(encoder.MARGIN_FRAMES, timbre.MARGIN_FRAMES, peaks.MARGIN_FRAMES)

    def __init__(self, weights: Model, /) -> None:
        self.tracks = {"alignment": ALIGNMENT, "timbre": timbre.TIMBRE, "peaks": PEAKS}
        # Format 1 kept a confidence model among the weights. It belongs to the release.
        self.weights = {name: values for name, values in weights.items() if name != "verdict"}
        self.network = encoder.Network(weights)

    @classmethod
    def shipped_weights(cls) -> Model:
        return shipped_model(__package__, "weights.npz")

    def analyse(self, samples: Samples) -> dict[str, Any]:
        power = band_power(samples)
        return {
            ALIGNMENT.name: self.network(power),
            timbre.TIMBRE.name: timbre.timbre_frames(power),
            PEAKS.name: peaks.stored_peaks(samples),
        }

    def alignment_frames(self, samples: Samples, pitches: tuple[float, ...], tempo: float = 1) -> Frames:
        """Return `(pitches, frames, dims)`: the original's frames, had it been played at each pitch."""
        powers = pitched_power(samples, tuple(1 / pitch for pitch in pitches), HOP_SAMPLES / tempo)
        return np.array([self.network(power) for power in powers])

    @staticmethod
    def timbre_frames(samples: Samples) -> Frames:
        return timbre.timbre_frames(band_power(samples))
