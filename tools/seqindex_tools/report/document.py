"""Joins the page's markup, styles and scripts into one document, which may load nothing else."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from string import Template

# The files in `static`. The scripts share one scope, and each comes after those that it uses.
_BASICS = ("page.css", "elements.js", "text.js", "address.js", "spectrogram.js", "player.js")
_RESULTS = ("results.css", "matches.js", "timeline.js", "results.js", "summary.js", "groups.js", "view.js")
_OFFLINE = ("offline.js",)
_SERVED = ("served.css", "client.js", "uploads.js", "library.js", "search.js", "served.js")


def offline_page(data: object) -> bytes:
    """Return a report. Its script builds what is shown from `data`, and only ever sets text."""
    return _document(_OFFLINE, "media-src blob: file:", data)


@cache
def served_page() -> bytes:
    """Return the server's page. It holds no data, so it needs no token."""
    return _document(_SERVED, "media-src blob:; connect-src 'self'", None)


def _document(own_files: tuple[str, ...], policy: str, data: object) -> bytes:
    def joined(suffix: str) -> str:
        return "\n".join(_read(name) for name in (*_BASICS, *_RESULTS, *own_files) if name.endswith(suffix))

    script = f'"use strict";\n{joined(".js")}'
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    document = Template(_read("page.html")).substitute(
        policy=f"script-src 'sha256-{digest}'; {policy}",
        style=joined(".css"),
        script=script,
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
    return document.encode()


def _read(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")
