"""What it costs to turn each format into samples, beside FFmpeg alone and beside the ffmpeg program."""

import os
import subprocess
from functools import partial
from pathlib import Path

import av

from benchmarks import corpus
from benchmarks.systems import pin_to_one_core
from benchmarks.tables import print_table
from benchmarks.timing import best_seconds
from seqindex import audio

SECONDS = 300
FORMATS = {
    "WAV, 16 kHz mono": ("16k.wav", ""),
    "WAV, 44.1 kHz stereo": ("44k.wav", "-ar 44100 -ac 2"),
    "FLAC": ("a.flac", "-ar 44100 -ac 2"),
    "MP3, 128 kbit/s": ("a.mp3", "-ar 44100 -ac 2 -b:a 128k"),
    "AAC, 128 kbit/s": ("a.m4a", "-ar 44100 -ac 2 -b:a 128k"),
    "Opus, 64 kbit/s": ("a.opus", "-ar 48000 -ac 2 -b:a 64k"),
}


def _ffmpeg(source: Path, options: str, target: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", source, *options.split(), str(target)], check=True)


def _encode(folder: Path) -> None:
    track = next(recording.path for recording in corpus.recordings() if recording.seconds > SECONDS)
    for name, options in FORMATS.values():
        _ffmpeg(track, f"-t {SECONDS} {options}", folder / name)


def encoded() -> Path:
    """Return a folder with a file in each of the formats."""
    return corpus.cached("formats", _encode)


def _ours(file: Path) -> None:
    for _ in audio.decode(file):
        pass


def _frames_only(file: Path) -> None:
    with av.open(file) as container:
        for _ in container.decode(audio=0):
            pass


def main() -> None:
    folder = encoded()
    pin_to_one_core()
    rows = {}
    for title, (name, _) in FORMATS.items():
        file = folder / name
        ours, program, start_up, frames = best_seconds(
            partial(_ours, file),
            partial(_ffmpeg, file, "-ar 16000 -ac 1 -f f32le", os.devnull),
            partial(_ffmpeg, file, "-t 0.01 -ar 16000 -ac 1 -f f32le", os.devnull),
            partial(_frames_only, file),
        )
        seconds = {"seqindex": ours, "ffmpeg, the same work": program - start_up, "av, decoding only": frames}
        rows[title] = {column: f"{value * 3600 / SECONDS:.2f}" for column, value in seconds.items()}
    print_table("CPU seconds an hour", rows)


if __name__ == "__main__":
    main()
