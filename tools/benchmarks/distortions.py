"""The distortions that turn an excerpt of a recording into a query."""

import io
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import av
import av.filter
import numpy as np
from scipy import signal

from seqindex import audio
from seqindex.base.types import SAMPLE_RATE, Floats, Samples

Generator = np.random.Generator


@dataclass(frozen=True)
class Distortion:
    name: str
    apply: Callable[[Samples, Generator], Samples]
    seconds: float = 5
    """The length of the excerpt that it is applied to."""
    speed: float = 1
    """Seconds of the original in one second of the result."""


def distortions(talk: Samples) -> list[Distortion]:
    """Return the distortions of benchmark A. `talk` is speech to mix in, and must not be in the index."""
    return [
        Distortion("as it is", lambda x, _: x),
        Distortion("3 s", lambda x, _: x, seconds=3),
        Distortion("1 s", lambda x, _: x, seconds=1),
        Distortion("20 dB quieter", lambda x, _: x * np.float32(0.1)),
        Distortion("MP3 32 kbit/s", lambda x, _: mp3(x, 32)),
        Distortion("tempo +10%", lambda x, _: tempo(x, 1.1), speed=1.1),
        Distortion("tempo -10%", lambda x, _: tempo(x, 0.9), speed=0.9),
        Distortion("tempo +25%", lambda x, _: tempo(x, 1.25), speed=1.25),
        Distortion("resampled +4%", lambda x, _: resampled(x, 1.04), speed=1.04),
        Distortion("telephone", lambda x, _: telephone(x)),
        Distortion("room", room),
        Distortion("pink noise 10 dB down", lambda x, g: mix(x, pink_noise(len(x), g), 10)),
        Distortion("pink noise as loud", lambda x, g: mix(x, pink_noise(len(x), g), 0)),
        Distortion("speech as loud", lambda x, g: mix(x, stretch_of(talk, len(x), g), 0)),
    ]


def mix(samples: Samples, other: Floats, decibels_down: float) -> Samples:
    gain = samples.std() / (other.std() + 1e-9) * 10 ** (-decibels_down / 20)
    return np.asarray((samples + gain * other).astype(np.float32))


def unclipped(samples: Samples) -> Samples:
    """Turn the samples down, where need be, to fit 16-bit samples."""
    return samples / np.float32(max(1, np.abs(samples).max()))


def stretch_of(samples: Samples, count: int, generator: Generator) -> Samples:
    start = generator.integers(len(samples) - count)
    return samples[start : start + count]


def pink_noise(count: int, generator: Generator) -> Floats:
    """Make noise with equal power in each octave from 20 Hz up."""
    hertz = np.fft.rfftfreq(count, 1 / SAMPLE_RATE)
    slope = (hertz >= 20) / np.sqrt(np.maximum(hertz, 20))
    return np.fft.irfft(np.fft.rfft(generator.standard_normal(count)) * slope, count)


def band_pass(samples: Floats, low: float, high: float) -> Samples:
    sections = signal.butter(4, (low, high), "bandpass", fs=SAMPLE_RATE, output="sos")
    return np.asarray(signal.sosfilt(sections, samples), np.float32)


def reverberated(samples: Floats, seconds: float, energy: float, generator: Generator) -> Samples:
    """Add an echo that falls by 60 dB in `seconds`, and has `energy` times that of the direct sound."""
    count = round(seconds * SAMPLE_RATE)
    echo = generator.standard_normal(count) * 10 ** (-3 * np.arange(count) / count)
    response = np.concatenate([[1], echo / np.linalg.norm(echo) * energy**0.5])
    return np.asarray(signal.fftconvolve(samples, response)[: len(samples)], np.float32)


def room(samples: Samples, generator: Generator) -> Samples:
    heard = band_pass(reverberated(samples, 0.4, 1, generator), 200, 5000)
    return mix(heard, pink_noise(len(heard), generator), 15)


def without_pauses(talk: Samples) -> Samples:
    """Cut out the quietest 30% of the 40 ms blocks, because a presenter leaves no pauses."""
    blocks = talk[: len(talk) // 640 * 640].reshape(-1, 640)
    levels = blocks.std(axis=1)
    return np.asarray(blocks[levels > np.quantile(levels, 0.3)].ravel())


def voices(talk: Samples, number: int, count: int, generator: Generator) -> Samples:
    return np.asarray(sum(stretch_of(talk, count, generator) for _ in range(number)))


def resampled(samples: Samples, speed: float) -> Samples:
    """Play it faster or slower, which moves the pitch too."""
    return audio.resample(samples, SAMPLE_RATE * speed)


def transposed(samples: Samples, pitch: float) -> Samples:
    """Multiply every frequency by `pitch`, and keep the tempo."""
    return tempo(resampled(samples, pitch), 1 / pitch)


def compressed(samples: Samples) -> Samples:
    """Compress the dynamics 4:1, as a radio station does."""
    level = np.float32(0.1 / (samples.std() + 1e-9))
    return _filtered(samples * level, "acompressor", "ratio=4:threshold=0.05:attack=5:release=100:makeup=2")


def telephone(samples: Samples) -> Samples:
    """The GSM encoder is missing from av, so this one runs the ffmpeg program."""
    gsm = subprocess.run(
        f"ffmpeg -v error -f f32le -ar {SAMPLE_RATE} -i - -ar 8000 -c:a libgsm_ms -f wav -".split(),
        input=unclipped(band_pass(samples, 300, 3400)).tobytes(),
        stdout=subprocess.PIPE,
        check=True,
    )
    return audio.load(io.BytesIO(gsm.stdout))[: len(samples)]


def mp3(samples: Samples, kilobits: int) -> Samples:
    return audio.load(io.BytesIO(encoded(samples, "mp3", kilobits)))


def aac(samples: Samples, kilobits: int) -> Samples:
    return audio.load(io.BytesIO(encoded(samples, "aac", kilobits)))


def encoded(samples: Samples, codec: str, kilobits: int) -> bytes:
    """Return the bytes of an MP3 file, or of an M4A file for AAC."""
    file = io.BytesIO()
    with av.open(file, "w", format="mp4" if codec == "aac" else codec) as container:
        stream = container.add_stream(codec, SAMPLE_RATE, layout="mono", bit_rate=1000 * kilobits)
        assert isinstance(stream, av.AudioStream)
        container.mux([*stream.encode(_frame(samples)), *stream.encode(None)])
    return file.getvalue()


def tempo(samples: Samples, speed: float) -> Samples:
    """Play it faster or slower at the same pitch."""
    return _filtered(samples, "atempo", str(speed))


def _filtered(samples: Samples, name: str, options: str) -> Samples:
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=SAMPLE_RATE, format="flt", layout="mono")
    graph.link_nodes(source, graph.add(name, options), graph.add("abuffersink")).configure()
    graph.push(_frame(samples))
    graph.push(None)
    blocks = []
    try:
        while isinstance(frame := graph.pull(), av.AudioFrame):
            blocks.append(frame.to_ndarray()[0])
    except EOFError:
        pass
    return np.concatenate(blocks, dtype=np.float32)


def _frame(samples: Samples) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], "flt", "mono")
    frame.sample_rate = SAMPLE_RATE
    return frame
