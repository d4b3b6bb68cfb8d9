"""The default features: alignment frames for `find` and timbre frames for `similar`, from one transform."""

from importlib import resources

import numpy as np

from seqindex.base.types import SAMPLE_RATE, Frames, Model, Samples
from seqindex.features.base import AudioFeatures, Track
from seqindex.features.default import encoder, timbre
from seqindex.features.default.melspectrogram import HOP_SAMPLES, band_power, pitched_power

FRAME_RATE = SAMPLE_RATE / (2 * HOP_SAMPLES)
ALIGNMENT = Track(name="alignment", dtype="int8", step=1 / 160)
PITCHES = (1.0, 1 / 1.04, 1.04)
"""Resampling moves every frequency, so a query is tried at these pitches. Each reaches 2% either way."""


class DefaultFeatures(AudioFeatures):
    """Trained frames that find copies of a sound through noise, and timbre frames for `similar`."""

    name = "default"
    embeddings = ("windows", "summaries", "histograms")
    has_timbre = True
    chunk_frames = 125
    detects_copies = True
    hop_samples = 2 * HOP_SAMPLES
    margin_frames = max(encoder.MARGIN_FRAMES, timbre.MARGIN_FRAMES)

    def __init__(self, weights: Model, /) -> None:
        self.tracks = {"alignment": ALIGNMENT, "timbre": timbre.TIMBRE}
        self.weights = weights
        self.verdict = np.asarray(weights["verdict"], np.float64)
        self.network = encoder.Network(weights)

    @classmethod
    def shipped_weights(cls) -> Model:
        with (resources.files(__package__) / "weights.npz").open("rb") as file:
            return dict(np.load(file))

    def analyse(self, samples: Samples) -> dict[str, Frames]:
        power = band_power(samples)
        return {ALIGNMENT.name: self.network(power), timbre.TIMBRE.name: timbre.timbre_frames(power)}


class PitchShiftedFeatures(AudioFeatures):
    """The alignment frames of a query alone, as `(frames, pitches, dims)`."""

    hop_samples = DefaultFeatures.hop_samples
    chunk_frames = DefaultFeatures.chunk_frames
    margin_frames = encoder.MARGIN_FRAMES

    def __init__(self, features: DefaultFeatures) -> None:
        self._features = features

    def analyse(self, samples: Samples) -> dict[str, Frames]:
        versions = [self._features.network(power) for power in pitched_power(samples, PITCHES)]
        return {ALIGNMENT.name: np.array(versions).swapaxes(0, 1)}
