"""Audio files in the forms that people have, made through av."""

import io
import struct
from fractions import Fraction

import av
import numpy as np
import pytest

RATE = 16_000


def warble(seconds, rate=RATE, start=0.0):
    """Sound that never repeats and is the same at any rate, so that correlation tells the time."""
    time = start + np.arange(round(seconds * rate)) / rate
    voices = [(400, 0.731), (900, 1.177), (1500, 0.419)]
    phases = [hertz * time + 40 * np.sin(turns * time**1.3 + hertz) for hertz, turns in voices]
    return (0.2 * np.sin(2 * np.pi * np.array(phases)).sum(axis=0)).astype(np.float32)


def time_of(samples, moment):
    """Where in `samples` the warble's half second from `moment` is found, and how alike it is there."""
    wanted = warble(0.5, start=moment)
    size = 2 ** (len(samples) + len(wanted)).bit_length()
    place = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(wanted, size).conj()).argmax()
    return place / RATE, np.corrcoef(samples[place : place + len(wanted)], wanted)[0, 1]


def encoded(
    seconds, format, codec, *, rate=44_100, layout="stereo", live=None, start=0.0, sound=warble, muxer=None,
    tags=None, picture=False, delay=0.0, pause=(0, 0), finished=True, **codec_options,
):  # fmt: skip
    """Return the bytes of a file, or with `finished=False` those that its recorder has written so far.

    Only the channel `live` has sound, if one is given. Nothing is written for the span `pause`.
    """
    channels = np.zeros((round(seconds * rate), av.AudioLayout(layout).nb_channels), np.float32)
    channels[:, slice(None) if live is None else [live]] = sound(seconds, rate, start)[:, None]
    if codec == "mp3" and rate >= 44_100:  # av 19.2 cannot finish such a file at its default of 128 kbit/s.
        codec_options.setdefault("b", "96k")
    file = io.BytesIO()
    with av.open(file, "w", format=format, container_options=muxer) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, rate, options=codec_options, layout=layout)
        if picture:
            _add_picture(container)
        for first in range(0, len(channels), 4096):
            frame = av.AudioFrame.from_ndarray(channels[first : first + 4096].reshape(1, -1), "flt", layout)
            frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
            frame.pts = first + round(delay * rate)
            if not pause[0] <= first / rate < pause[1]:
                container.mux(stream.encode(frame))
        unfinished = file.getvalue()
        container.mux(stream.encode(None))
    return file.getvalue() if finished else unfinished


def with_tracks(*sounds):
    """Return a Matroska file that has a sound track for each array of samples."""
    file = io.BytesIO()
    with av.open(file, "w", format="matroska") as container:
        streams = [container.add_stream("flac", RATE, layout="mono") for _ in sounds]
        for stream, samples in zip(streams, sounds, strict=True):
            frame = av.AudioFrame.from_ndarray(np.array(samples, np.float32)[None], "flt", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            container.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def wav(data, channels=1, rate=RATE, bits=16):
    """Return a WAV file that calls any bytes PCM."""
    width = channels * -(-bits // 8)
    format = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, channels, rate, rate * width, width, bits)
    body = b"WAVE" + format + struct.pack("<4sI", b"data", len(data)) + data
    return struct.pack("<4sI", b"RIFF", len(body)) + body


def pcm(samples):
    return np.rint(np.asarray(samples) * 32767).astype("<i2").tobytes()


def assert_heard(samples, moment, at=None, within=0.1):
    time, likeness = time_of(samples, moment)
    assert time == pytest.approx(moment if at is None else at, abs=within)
    assert likeness > 0.9


class Trickle:
    """A live feed, which knows how much of it has been asked for."""

    def __init__(self, data, interrupt_at=None, step=500):
        self.data, self.sent, self.interrupt_at, self.step = data, 0, interrupt_at or len(data) + 1, step

    def read(self, size):
        if self.sent >= self.interrupt_at:
            raise KeyboardInterrupt
        piece = self.data[self.sent : self.sent + min(size, self.step)]
        self.sent += len(piece)
        return piece


def silent_film():
    file = io.BytesIO()
    with av.open(file, "w", format="matroska") as container:
        _add_picture(container)
    return file.getvalue()


def _add_picture(container):
    stream = container.add_stream("mpeg4", 25, width=32, height=32)
    for _ in range(5):
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
    container.mux(stream.encode(None))


def id3_tag(cover_bytes):
    """An ID3v2.3 tag with a Latin-1 title, and cover art whose bytes are full of false MP3 headers."""
    cover = b"\0image/jpeg\0\3\0\xff\xd8" + np.random.default_rng(0).bytes(cover_bytes)
    parts = {b"TIT2": b"\0" + "Café été".encode("latin-1"), b"APIC": cover}
    body = b"".join(name + len(data).to_bytes(4) + b"\0\0" + data for name, data in parts.items())
    return b"ID3\3\0\0" + bytes(len(body) >> shift & 127 for shift in (21, 14, 7, 0)) + body
