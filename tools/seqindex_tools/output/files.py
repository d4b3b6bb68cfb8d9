"""A file for each recording's labels, and for each matched span."""

from __future__ import annotations

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from seqindex import InputError, UsageError
from seqindex_tools.output.replacing import FileKind, Inputs
from seqindex_tools.output.results import ResultRow
from seqindex_tools.output.sound import by_file, load_spans

if TYPE_CHECKING:
    from seqindex import Searchable

_LABELS = FileKind("a file of labels", rb"(-?\d+\.\d{6}\t\d+\.\d{6}\t[^\n]*\n)+[^\n]*\Z")
# 16-bit mono PCM at 16 kHz, with the tag that FFmpeg writes.
_EXTRACT = FileKind(
    "an extract", rb"RIFF.{4}WAVEfmt .{4}\x01\x00\x01\x00\x80\x3e.{10}LIST.{4}INFOISFT.{4}Lavf"
)
_MAX_STEM_BYTES = 180


class Folders:
    """Saves labels and extracts. Its methods yield an error for each file that they have to leave out.

    `recordings` names every recording that could have had a match, so that a recording's files have the same
    names whichever others had one.
    """

    def __init__(self, rows: Sequence[ResultRow], recordings: Iterable[str], inputs: Inputs) -> None:
        self._rows, self._inputs = rows, inputs
        self._stems = _stems([*recordings, *(row.found.name for row in rows)])

    def write_labels(self, folder: Path) -> Iterator[Exception]:
        """Write one file for each recording, as File > Import > Labels in Audacity takes it."""
        labels = defaultdict(list)
        for row in self._rows:
            for span in (row.found, *row.found.continuation):
                labels[span.name].append((span.start, span.end, row.label))
        for name, own in labels.items():
            text = "".join(f"{start:.6f}\t{end:.6f}\t{label}\n" for start, end, label in sorted(own))
            yield from self._write(_LABELS, folder / f"{self._stems[name]}.labels.txt", text.encode())

    def extract(
        self, folder: Path, index: Searchable, durations: Mapping[str, float], track: int | None = None
    ) -> Iterator[Exception]:
        """Save each span that was found as a WAV file."""
        from seqindex import audio

        for spans in by_file(row.found for row in self._rows):
            name = spans[0].name
            try:
                sounds = load_spans(index, spans, durations.get(name), track)
                for span, samples in zip(spans, sounds, strict=True):
                    if not len(samples):
                        raise InputError(f"{name}: now ends before {span.start:.2f} s")
                    audio.save(wav := io.BytesIO(), samples, format="wav")
                    path = folder / f"{self._stems[name]}_{span.start:08.2f}-{span.end:08.2f}.wav"
                    yield from self._write(_EXTRACT, path, wav.getvalue())
            except InputError as error:
                yield InputError(f"cannot extract from {error}")

    def _write(self, kind: FileKind, path: Path, data: bytes) -> Iterator[UsageError]:
        try:
            kind.write(path, data, self._inputs)
        except UsageError as error:
            yield error


def _stems(names: Iterable[str]) -> dict[str, str]:
    """Give each recording a different, harmless file name, whatever it is called."""
    stems: dict[str, str] = {}
    uses: Counter[str] = Counter()
    for name in dict.fromkeys(names):
        stem = re.sub(r'[\x00-\x1f\x7f-\x9f\ud800-\udfff<>:"/\\|?*]', "_", PurePath(name).stem).lstrip("-. ")
        stem = stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore") or "recording"
        while (count := uses[stem.casefold()]) > 0:
            uses[stem.casefold()] += 1
            stem = f"{stem}~{count + 1}"
        uses[stem.casefold()] = 1
        stems[name] = stem
    return stems
