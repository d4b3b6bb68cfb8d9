"""Joins the page's markup, style and scripts into one document, which may load nothing else."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from string import Template

_COMPONENTS = (
    "elements",
    "text",
    "address",
    "spectrogram",
    "player",
    "matches",
    "timeline",
    "summary",
    "results",
)
"""The scripts that both pages run, each after those that it uses."""


def offline_page(data: object) -> bytes:
    """Return a report. Its script builds what is shown from `data`, and only ever sets text."""
    return _document(("offline",), "media-src blob: file:", data)


@cache
def served_page() -> bytes:
    """Return the server's page. It holds no data, so it needs no token."""
    return _document(("client", "uploads", "library", "served"), "media-src blob:; connect-src 'self'", None)


def _document(own_scripts: tuple[str, ...], policy: str, data: object) -> bytes:
    script = "\n".join(['"use strict";', *(_read(f"{name}.js") for name in (*_COMPONENTS, *own_scripts))])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    document = Template(_read("page.html")).substitute(
        policy=f"script-src 'sha256-{digest}'; {policy}",
        style=_read("page.css"),
        script=script,
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
    return document.encode()


def _read(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")
