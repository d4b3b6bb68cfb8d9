"""`features="speech"`: frames that tell what is said, and as little as they can of who says it.

A small convolutional network makes them. `training.speech` taught it from Whisper's encoder.
"""

from dataclasses import dataclass

import numpy as np

from seqindex.base.models import shipped_model
from seqindex.base.types import Floats, Frames, Samples
from seqindex.features.base import Track
from seqindex.features.extractor import Extractor
from seqindex.features.speech import spectrum

DILATIONS = (1, 1, 1, 1, 2)
"""Each layer sees three frames, this far apart. All but the first add to what they are given."""
CONTEXT_FRAMES = sum(DILATIONS)

_FILTERS = spectrum.mel_filters()


@dataclass(frozen=True, kw_only=True)
class SpeechFeatures(Extractor):
    """Phonetic frames that find a word or phrase said again, also by another speaker."""

    name = "speech"
    hop_samples = 2 * spectrum.HOP_SAMPLES
    margin_frames = CONTEXT_FRAMES + spectrum.LEVEL_RADIUS // 2 + 1
    track = Track(name="phonetic", dtype="int8", step=1 / 127)

    def extract(self, samples: Samples) -> Frames:
        bands = spectrum.power_spectra(samples) @ _FILTERS
        padded = np.pad(bands, ((2 * CONTEXT_FRAMES, 2 * CONTEXT_FRAMES), (0, 0)))
        frames = _network(spectrum.relative_levels(padded).reshape(-1, 2 * spectrum.BANDS))
        unit: Frames = frames / np.linalg.norm(frames, axis=1, keepdims=True)
        return unit


def _network(values: Floats) -> Floats:
    weights = shipped_model(__package__, "weights.npz", np.float32)
    for layer, dilation in enumerate(DILATIONS):
        middle = values[dilation:-dilation]
        taps = np.hstack([values[: -2 * dilation], middle, values[2 * dilation :]])
        change = np.maximum(taps @ weights[f"weight {layer}"] + weights[f"bias {layer}"], 0)
        values = middle + change if layer else change
    frames: Floats = values @ weights["projection"] + weights["offset"]
    return frames
