"""Sets of words that several voices say, as trimmed 8 kHz clips. Those named "-dev" guided the design."""

import subprocess
import wave
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from benchmarks import corpus
from seqindex import audio
from seqindex.base.types import SAMPLE_RATE, Samples
from training.degrade import channel, coloured_noise, filtered

_DIGITS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905
_TAKES = 4
_SYNTHETIC = {  # A voice with a slash is Piper's, and the others are eSpeak's.
    "digits": ("en-gb-x-rp+m2", "en-us-nyc+m4", "en-gb-x-gbclan+klatt", "en_GB/cori/high/en_GB-cori-high"),
    "digits-dev": (
        *("en-us+m3", "en-gb-scotland+m1", "en-029+m7"),
        *("en_US/john/medium/en_US-john-medium", "en_US/ljspeech/medium/en_US-ljspeech-medium"),
    ),
}
_ASTERISK = {
    "french": ("asterisk-core-sounds-fr-g722", "asterisk-prompt-fr-armelle"),
    "italian": ("asterisk-core-sounds-it-g722", "asterisk-prompt-it-menardi-wav"),
    "spanish-dev": ("asterisk-core-sounds-es-g722", "asterisk-prompt-es-co"),
}


class Word(NamedTuple):
    voice: str
    text: str
    samples: Samples


def words(name: str) -> list[Word]:
    """Return a set of `SETS`, less the words that only one voice says."""
    found = [Word(voice, text, _narrowed(samples)) for voice, text, samples in SETS[name]()]
    return [word for word in found if len({each.voice for each in found if each.text == word.text}) > 1]


def _synthetic(name: str) -> Iterator[Word]:
    """Each voice has its own channel, and each take its own pace, pitch and noise."""
    random = np.random.default_rng(0)
    for path in sorted(corpus.cached(f"spoken-{name}", partial(_synthesise, _SYNTHETIC[name])).glob("*.wav")):
        voice, text, _ = path.stem.split(" ")
        samples = audio.load(path)
        samples = filtered(samples, channel(len(samples), np.random.default_rng(list(voice.encode()))))
        noise = coloured_noise(len(samples), 1, random)
        yield Word(voice, text, samples + noise * (samples.std() / noise.std() * 10 ** (-30 / 20)))


def _synthesise(voices: Sequence[str], folder: Path) -> None:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    random, takes = np.random.default_rng(0), [(text, take) for text in _DIGITS for take in range(_TAKES)]
    for voice in (each for each in voices if "/" not in each):
        for text, take in takes:
            options = ["-v", voice, "-s", str(random.integers(130, 200)), "-p", str(random.integers(30, 70))]
            subprocess.run(
                ["espeak-ng", *options, "-w", folder / f"{voice} {text} {take}.wav", text], check=True
            )
    for voice in (each for each in voices if "/" in each):
        files = [hf_hub_download("rhasspy/piper-voices", f"en/{voice}.onnx{end}") for end in ("", ".json")]
        speaker = PiperVoice.load(*files)
        for text, take in takes:
            with wave.open(str(folder / f"{Path(voice).name} {text} {take}.wav"), "wb") as file:
                speaker.synthesize_wav(
                    f"{text}.", file, SynthesisConfig(length_scale=random.uniform(0.85, 1.2))
                )


def _prompts(language: str) -> Iterator[Word]:
    """Yield the numbers up to 99 that have a prompt of their own."""
    for package in _ASTERISK[language]:
        for path in sorted(corpus.package_folder(package).rglob("digits/*")):
            if path.stem.isdigit() and int(path.stem) < 100:
                yield Word(package, path.stem, audio.load(path))


def _narrowed(samples: Samples) -> Samples:
    """Pass a clip through 8 kHz, and trim what is 25 dB under its loudest 10 ms."""
    samples = soxr.resample(soxr.resample(samples.astype(np.float32), SAMPLE_RATE, 8000), 8000, SAMPLE_RATE)
    levels = samples[: len(samples) // 160 * 160].reshape(-1, 160).std(axis=1)
    [loud] = np.nonzero(levels > levels.max() * 10 ** (-25 / 20))
    return np.asarray(samples[max(loud[0] - 3, 0) * 160 : (loud[-1] + 4) * 160] * (0.1 / levels.max()))


SETS: dict[str, Callable[[], Iterator[Word]]] = {
    **{name: partial(_synthetic, name) for name in _SYNTHETIC},
    **{language: partial(_prompts, language) for language in _ASTERISK},
}
