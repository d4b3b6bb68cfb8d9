"""A file for each recording's labels, and for each matched span."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath

from seqindex import InputError
from seqindex_tools.output.findings import ResultRow, by_recording

_LONGEST_STEM_BYTES = 180


def write_labels(folder: Path, findings: Iterable[ResultRow]) -> None:
    """For File > Import > Labels in Audacity, which takes one file for one recording."""
    recordings = by_recording(findings)
    for name, stem in _stems(recordings).items():
        lines = [f"{each.found.start:.6f}\t{each.found.end:.6f}\t{each.label}\n" for each in recordings[name]]
        (folder / f"{stem}.labels.txt").write_text("".join(lines), encoding="utf-8")


def extract(
    folder: Path, findings: Iterable[ResultRow], durations: Mapping[str, float]
) -> Iterator[InputError]:
    """Save each span as a WAV file, yielding an error for each recording that can no longer be read."""
    from seqindex import audio

    recordings = by_recording(findings)
    for name, stem in _stems(recordings).items():
        spans = sorted({(finding.found.start, finding.found.end) for finding in recordings[name]})
        try:
            sounds = audio.load_spans(name, spans, duration=durations.get(name))
            for (start, end), samples in zip(spans, sounds, strict=True):
                if not len(samples):
                    raise InputError(f"{name}: now ends before {start:.2f} s")
                audio.save(folder / f"{stem}_{start:08.2f}-{end:08.2f}.wav", samples)
        except InputError as error:
            yield InputError(f"cannot extract from {error}")


def _stems(names: Iterable[str]) -> dict[str, str]:
    """A different, harmless file name for each recording, whatever it is called."""
    stems: dict[str, str] = {}
    taken: set[str] = set()
    for name in sorted(names):
        plain = re.sub(r'[\x00-\x1f\x7f-\x9f\ud800-\udfff<>:"/\\|?*]', "_", PurePath(name).stem).lstrip("-. ")
        plain = plain.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore") or "recording"
        stem = plain
        while stem.casefold() in taken:
            stem = f"{plain if stem == plain else stem}~{len(taken) + 1}"
        taken.add(stem.casefold())
        stems[name] = stem
    return stems
