"""Names and times as people read them."""

import re

# Control characters, marks that reorder a line, and the stand-ins for bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Return one line that is safe for any terminal, page or table, with escapes for what cannot be shown."""
    return _UNPRINTABLE.sub(_escape, str(text))


def without_password(url: str) -> str:
    """Return an address without the user and password that it may hold."""
    return re.sub(r"^(\w+://)[^/?#]*@", r"\1", url)


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else ascii(found[0])[1:-1]


def clock(seconds: float) -> str:
    """Write a time such as 1:02:03.45."""
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"
