"""Frames from a Hugging Face audio model, as an extractor for seqindex."""

from dataclasses import dataclass
from functools import cache
from threading import Lock

import numpy as np

from seqindex import UsageError
from seqindex.plugin import SAMPLE_RATE, Extractor, Track

HOP, WINDOW, CONTEXT = 320, 250 * 320, 50 * 320  # In samples.
LOADING = Lock()


@dataclass(frozen=True, kw_only=True)
class HuggingFace(Extractor):
    """One layer of Whisper's encoder or of a model like wav2vec 2.0, scaled to unit length."""

    name = "huggingface"
    hop_samples = HOP
    # A transformer hears all that it is given, so it is given fixed windows, and blocks begin on one.
    chunk_frames = margin_frames = WINDOW // HOP
    track = Track(name="states", dtype="float16")

    model: str
    layer: int = -1

    def extract(self, samples):
        with LOADING:
            prepare, encoder = load(self.model)
        parts = []
        for start in range(0, len(samples), WINDOW):
            lead = min(start, CONTEXT)
            heard = samples[start - lead : start + WINDOW + CONTEXT]
            heard = np.pad(heard, (40, 40 + -len(heard) % HOP))  # A frame of wav2vec 2.0 spans 400 samples.
            inputs = prepare(heard, sampling_rate=SAMPLE_RATE, return_tensors="pt")
            states = encoder(**inputs, output_hidden_states=True).hidden_states[self.layer][0]
            parts.append(states[lead // HOP : (lead + WINDOW) // HOP].numpy())
        frames = np.concatenate(parts)[: -(-len(samples) // HOP)]
        return frames / (np.linalg.norm(frames, axis=1, keepdims=True) + 1e-9)


@cache
def load(name):
    """An index records the name, so this runs no code and reads no pickle that comes with a model."""
    from transformers import AutoFeatureExtractor, AutoModel

    try:
        prepare = AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        model = AutoModel.from_pretrained(name, trust_remote_code=False, use_safetensors=True).float()
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot load the model {name!r}: {' '.join(str(error).split())}") from error
    if model.config.model_type == "whisper":
        model = model.get_encoder()
    elif getattr(model.config, "inputs_to_logits_ratio", None) != HOP:
        raise UsageError(f"{name} does not make a frame every 20 ms: use Whisper, wav2vec 2.0 or HuBERT")
    return prepare, model.requires_grad_(False)
