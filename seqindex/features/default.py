"""The default features: alignment frames for `find` and timbre frames for `similar`, from one transform."""

import numpy as np

from seqindex.arrays import SAMPLE_RATE, Floats, Frames, Model, Samples
from seqindex.features import network, timbre
from seqindex.features.base import AudioFeatures, Track
from seqindex.features.spectrum import ALIGNMENT_BANDS, HOP_SAMPLES, band_power, pitched_power

FRAME_RATE = SAMPLE_RATE / (2 * HOP_SAMPLES)
ALIGNMENT = Track(name="alignment", dtype="int8", step=1 / 160)
PITCHES = (1.0, 1 / 1.04, 1.04)
"""Resampling moves every frequency, so a query is tried at these pitches. Each reaches 2% either way."""


class DefaultFeatures(AudioFeatures):
    name = "default"
    chunk_frames = 125
    hop_samples = 2 * HOP_SAMPLES
    margin_frames = max(network.MARGIN_FRAMES, timbre.MARGIN_FRAMES)

    def __init__(self, weights: Model) -> None:
        self.tracks = {"alignment": ALIGNMENT, "timbre": timbre.TIMBRE}
        self.weights = weights
        self.verdict = np.asarray(weights["verdict"], np.float64)
        self._network = network.Network(weights)

    def analyse(self, samples: Samples) -> dict[str, Frames]:
        power = band_power(samples)
        return {ALIGNMENT.name: self.align(power[None])[0], timbre.TIMBRE.name: timbre.timbre_frames(power)}

    def align(self, power: Floats) -> Frames:
        return self._network(power[:, ::2, ALIGNMENT_BANDS] + power[:, 1::2, ALIGNMENT_BANDS])


class Pitched(AudioFeatures):
    """The alignment frames of a query alone, as `(frames, pitches, dims)`."""

    hop_samples = DefaultFeatures.hop_samples
    chunk_frames = DefaultFeatures.chunk_frames
    margin_frames = network.MARGIN_FRAMES

    def __init__(self, features: DefaultFeatures) -> None:
        self._features = features

    def analyse(self, samples: Samples) -> dict[str, Frames]:
        return {ALIGNMENT.name: self._features.align(pitched_power(samples, PITCHES)).swapaxes(0, 1)}
