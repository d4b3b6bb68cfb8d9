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

from seqindex.text import printable
from seqindex_tools.output.hits import Hit, Place, short_name
from seqindex_tools.report.clips import clip_of, embed_clips

_MOST_PATH_POINTS = 40
_SCORES = ("confidence", "distance", "share")


def write_report(
    path: Path, hits: Sequence[Hit], *, title: str, durations: Mapping[str, float], is_audio: bool = True
) -> None:
    """A recording that `durations` lacks is drawn as far as its last hit."""
    clips = embed_clips(hits, durations) if is_audio else {}
    clip_numbers = {clip: number for number, clip in enumerate(clips)}
    names = dict.fromkeys(place.name for hit in hits for place in (hit.place, hit.example))
    file_numbers = {name: number for number, name in enumerate(names)}

    def span(place: Place) -> dict[str, Any]:
        times = {"start": round(float(place.start), 3), "end": round(float(place.end), 3)}
        return {"file": file_numbers[place.name], "clip": clip_numbers.get(clip_of(place)), **times}

    data = {
        "title": printable(title),
        "isAudio": is_audio,
        "files": [_file(name, durations.get(name, 0)) for name in names],
        "clips": list(clips.values()),
        "hits": [_summary(hit) | {"example": span(hit.example), "place": span(hit.place)} for hit in hits],
    }
    path.write_text(_page(data), encoding="utf-8")


def _file(name: str, duration: float) -> dict[str, Any]:
    url = Path(name).absolute().as_uri() if os.path.isfile(name) else None  # noqa: PTH113 (never raises)
    return {"name": printable(name), "short": short_name(name), "duration": duration, "url": url}


def _summary(hit: Hit) -> dict[str, Any]:
    scores = [f"{name} {hit.fields[name]:.3f}" for name in _SCORES if hit.fields.get(name) is not None]
    details = [printable(f"{key}: {value}") for key, value in hit.fields.get("metadata", {}).items()]
    points = None
    if hit.path is not None and len(hit.path):
        kept = np.linspace(0, len(hit.path) - 1, min(len(hit.path), _MOST_PATH_POINTS)).round().astype(int)
        points = (hit.path[kept].astype(float) - (hit.example.start, hit.place.start)).round(2).tolist()
    return {"label": hit.label, "notes": scores + details, "path": points}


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
