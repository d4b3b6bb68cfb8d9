"""Reading the playlists of HTTP Live Streaming (RFC 8216), and the M3U and PLS files that name a stream."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urljoin

from seqindex.errors import InputError

_OPENING = re.compile(rb"(\xef\xbb\xbf)?\s*(#EXTM3U|\[playlist\]|\w+://)", re.IGNORECASE)


class Resource(NamedTuple):
    url: str
    byte_range: range | None = None


class Segment(NamedTuple):
    resource: Resource
    seconds: float
    header: Resource | None
    """What a decoder must read before the first segment, in fragmented MP4."""
    is_discontinuous: bool
    """Whether the encoding or the timestamps may change here."""


@dataclass
class Playlist:
    segments: list[Segment] = field(default_factory=list)
    first_number: int = 0
    target_seconds: float = 0
    """The length of the longest segment."""
    has_ended: bool = False
    link: str | None = None
    """The playlist or stream to open instead, where this one has no segments of its own."""

    @property
    def end_number(self) -> int:
        return self.first_number + len(self.segments)


def is_playlist(opening: bytes) -> bool:
    return bool(_OPENING.match(opening))


def parse(text: str, url: str) -> Playlist:
    """`url` is where the playlist came from, which its own addresses are relative to."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    try:
        if any(line.startswith("#EXT-X-TARGETDURATION") for line in lines):
            return _media_playlist(lines, url)
        return Playlist(link=urljoin(url, _link(lines)))
    except InputError:
        raise
    except (ValueError, LookupError) as error:
        raise InputError("the playlist is empty or damaged") from error


def _link(lines: list[str]) -> str:
    """Choose the default sound of a master playlist, or else its first variant, as a player would."""
    if lines[0].lower() == "[playlist]":
        lines = [line.partition("=")[2] for line in lines if line.lower().startswith("file")]
    renditions = [_attributes(line) for line in lines if line.startswith("#EXT-X-MEDIA:")]
    sounds = [each for each in renditions if each.get("TYPE") == "AUDIO"]
    sounds.sort(key=lambda each: each.get("DEFAULT") != "YES")
    links = [each["URI"] for each in sounds[:1] if "URI" in each] + [line for line in lines if line[0] != "#"]
    return links[0]


def _media_playlist(lines: list[str], url: str) -> Playlist:
    playlist, seconds, is_discontinuous, next_byte = Playlist(), 0.0, False, 0
    header = byte_range = None
    for line in lines:
        tag, _, value = line.partition(":")
        match tag:
            case "#EXT-X-TARGETDURATION":
                playlist.target_seconds = min(max(1, float(value)), 60)
            case "#EXT-X-MEDIA-SEQUENCE":
                playlist.first_number = int(value)
            case "#EXT-X-ENDLIST":
                playlist.has_ended = True
            case "#EXT-X-DISCONTINUITY":
                is_discontinuous = True
            case "#EXTINF":
                seconds = float(value.partition(",")[0])
            case "#EXT-X-BYTERANGE":
                byte_range = _byte_range(value, next_byte)
                next_byte = byte_range.stop
            case "#EXT-X-MAP":
                given = _attributes(value)
                part = _byte_range(given["BYTERANGE"], 0) if "BYTERANGE" in given else None
                header = Resource(urljoin(url, given["URI"]), part)
            case "#EXT-X-KEY" if _attributes(value)["METHOD"] != "NONE":
                raise InputError("the segments are encrypted: decrypt them with ffmpeg, into a pipe")
            case _ if line[0] != "#":
                resource = Resource(urljoin(url, line), byte_range)
                playlist.segments.append(Segment(resource, seconds, header, is_discontinuous))
                byte_range, is_discontinuous = None, False
    return playlist


def _attributes(text: str) -> dict[str, str]:
    return {
        name: value.strip('"') for name, value in re.findall(r'[:,]([A-Z0-9-]+)=("[^"]*"|[^,]*)', f",{text}")
    }


def _byte_range(text: str, default_start: int) -> range:
    length, _, offset = text.partition("@")
    start = int(offset or default_start)
    return range(start, start + int(length))
