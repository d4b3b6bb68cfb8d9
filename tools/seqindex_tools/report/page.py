"""Fills the page with data. The page's script builds what is shown, and only ever sets text."""

import base64
import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from seqindex.base.text import printable
from seqindex_tools.output.findings import ResultRow, Span
from seqindex_tools.output.rows import short_name
from seqindex_tools.report.clips import clip_of, embed_clips

_MAX_POINTS = 40
_SCORES = ("confidence", "distance", "share")


def write_report(
    path: Path,
    findings: Sequence[ResultRow],
    *,
    title: str,
    durations: Mapping[str, float],
    is_audio: bool = True,
) -> None:
    """A recording that `durations` lacks is drawn as far as its last finding."""
    clips = embed_clips(findings, durations) if is_audio else {}
    clip_numbers = {clip: number for number, clip in enumerate(clips)}
    names = dict.fromkeys(span.name for finding in findings for span in (finding.found, finding.example))
    file_numbers = {name: number for number, name in enumerate(names)}

    def described(span: Span) -> dict[str, Any]:
        times = {"start": round(float(span.start), 3), "end": round(float(span.end), 3)}
        return {"file": file_numbers[span.name], "clip": clip_numbers.get(clip_of(span)), **times}

    data = {
        "title": printable(title),
        "isAudio": is_audio,
        "files": [_file(name, durations.get(name, 0)) for name in names],
        "clips": list(clips.values()),
        "findings": [
            _summary(finding) | {"example": described(finding.example), "found": described(finding.found)}
            for finding in findings
        ],
    }
    path.write_text(_page(data), encoding="utf-8")


def _file(name: str, duration: float) -> dict[str, Any]:
    url = Path(name).absolute().as_uri() if os.path.isfile(name) else None  # noqa: PTH113 (never raises)
    return {"name": printable(name), "short": short_name(name), "duration": duration, "url": url}


def _summary(finding: ResultRow) -> dict[str, Any]:
    scores = [
        f"{name} {finding.fields[name]:.3f}" for name in _SCORES if finding.fields.get(name) is not None
    ]
    details = [printable(f"{key}: {value}") for key, value in finding.fields.get("metadata", {}).items()]
    return {"label": finding.label, "notes": scores + details, "alignment": _points(finding)}


def _points(finding: ResultRow) -> Any:
    """A few rows of the alignment, counted from the start of each span."""
    if (rows := finding.alignment) is None or not len(rows):
        return None
    kept = np.linspace(0, len(rows) - 1, min(len(rows), _MAX_POINTS)).round().astype(int)
    return (rows[kept].astype(float) - (finding.example.start, finding.found.start)).round(2).tolist()


def _page(data: Mapping[str, Any]) -> str:
    page, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text(encoding="utf-8")
        for kind in ("html", "css", "js")
    )
    return Template(page).substitute(
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
