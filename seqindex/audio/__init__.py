"""Sound in and out, always as mono at `SAMPLE_RATE`. Nothing outside this package touches FFmpeg."""

from seqindex.audio.decoding import AudioSource, decode
from seqindex.audio.files import load, load_spans, save
from seqindex.audio.notices import Notice, ignore_notice
from seqindex.audio.samples import resample, resample_blocks

__all__ = [
    "AudioSource",
    "Notice",
    "decode",
    "ignore_notice",
    "load",
    "load_spans",
    "resample",
    "resample_blocks",
    "save",
]
