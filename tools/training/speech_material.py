"""Speech for `training.speech` to learn from, with what Whisper's encoder makes of it.

It is Czech, Dutch, Russian and English. No voice of the speech benchmark is among it.
"""

import gzip
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks import corpus
from seqindex import audio
from seqindex.base.types import SAMPLE_RATE, Floats, Samples

TEACHER = "openai/whisper-base"
WINDOW_SAMPLES = 30 * SAMPLE_RATE
_RECORDED = {  # Each package, with the pattern of its files and how many windows it gives.
    "asterisk-core-sounds-en-g722": ("*.g722", 48),
    "asterisk-core-sounds-ru-g722": ("*.g722", 30),
    "fillets-ng-data-cs": ("*.ogg", 110),
    "fillets-ng-data-nl": ("*.ogg", 90),
}
_FLITE_VOICES = {"awb": 36, "rms": 36, "kal16": 24, "slt": 16}


def material() -> list[tuple[Floats, Floats]]:
    """Return for each voice its windows of 30 s, and the teacher's 50 frames a second of each."""
    folder = corpus.cached("speech-material", _build)
    voices = [*_RECORDED, *_FLITE_VOICES]
    return [(np.load(folder / f"{voice}.npy"), np.load(folder / f"{voice}-teacher.npy")) for voice in voices]


def _build(folder: Path) -> None:
    from transformers import AutoFeatureExtractor, AutoModel

    prepare = AutoFeatureExtractor.from_pretrained(TEACHER)
    encoder = AutoModel.from_pretrained(TEACHER).get_encoder().bfloat16()
    random = np.random.default_rng(0)
    voices = {name: (_recorded(name, pattern, random), count) for name, (pattern, count) in _RECORDED.items()}
    voices |= {name: (_synthesised(name, random), count) for name, count in _FLITE_VOICES.items()}
    for name, (clips, count) in voices.items():
        windows, frames = _windows(clips, count, random), []
        for window in windows:
            mels = prepare(window, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
            with torch.inference_mode():
                frames.append(encoder(mels.bfloat16()).last_hidden_state[0].half().numpy())
        np.save(folder / f"{name}.npy", windows)
        np.save(folder / f"{name}-teacher.npy", frames)
        print(name, len(windows), flush=True)


def _recorded(package: str, pattern: str, random: np.random.Generator) -> Iterator[Samples]:
    files = sorted(corpus.package_folder(package).rglob(pattern))
    for number in random.permutation(len(files)):
        if files[number].stat().st_size > 2000 and files[number].parent.name != "silence":
            yield audio.load(files[number])


def _synthesised(voice: str, random: np.random.Generator) -> Iterator[Samples]:
    """Speak the text of the English prompts, at a random pace and pitch."""
    [transcript] = corpus.package_folder("asterisk-core-sounds-en").rglob("core-sounds-en.txt.gz")
    lines = re.findall(
        r"^[\w/-]+: *([^\[(<\n]{1,100})", gzip.decompress(transcript.read_bytes()).decode(), re.M
    )
    with tempfile.TemporaryDirectory() as folder:
        while True:
            text = ". ".join(random.choice(lines, 4))
            pace = f"duration_stretch={random.uniform(0.8, 1.25)}"
            pitch = f"f0_shift={random.uniform(0.8, 1.3)}"
            path = f"{folder}/line.wav"
            subprocess.run(
                ["flite", "-voice", voice, "--setf", pace, "--setf", pitch, "-t", text, path], check=True
            )
            yield audio.load(path)


def _windows(clips: Iterator[Samples], count: int, random: np.random.Generator) -> Floats:
    parts, length = [], 0
    for clip in clips:
        parts.append(np.pad(clip / (np.abs(clip).max() + 1e-3) / 2, (0, int(random.integers(2000)))))
        if (length := length + len(parts[-1])) >= count * WINDOW_SAMPLES:
            break
    return np.concatenate(parts)[: length - length % WINDOW_SAMPLES].reshape(-1, WINDOW_SAMPLES)
