"""Feeds from a web server: Icecast and other endless responses, and HTTP Live Streaming.

All fetching is done here, and only over HTTP. The decoder is given bytes, so no playlist can lead to a file.
"""

import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from itertools import accumulate, chain, groupby
from threading import Event
from time import monotonic
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from seqindex.base.text import without_password
from seqindex.base.types import Samples
from seqindex.broadcast import hls
from seqindex.broadcast.sources import CHUNK_BYTES, DecodeChunks, FeedSource
from seqindex.errors import InputError

_TIMEOUT_SECONDS = 8
_MAX_LINKS = 5
_MAX_BYTES = 128 << 20
_MAX_SOUNDLESS_SECONDS = 30
_MAX_BACKLOG_SECONDS = 60
_ENDLESS_BYTES = 1 << 30
"""Some servers state a length of this or more for a live stream."""


class WebSource(FeedSource):
    reconnects = True

    def __init__(self, url: str, decode: DecodeChunks, stopped: Event, *, reopen: bool) -> None:
        self._url, self._decode, self._stopped, self._reopen = url, decode, stopped, reopen
        self._next_number: int | None = None
        self._socket: socket.socket | None = None

    def connect(self) -> Iterator[Samples]:
        url = self._url
        for _ in range(_MAX_LINKS):
            with (
                self._open(hls.Resource(url)) as response,
                socket.socket(fileno=os.dup(response.fileno())) as self._socket,
            ):
                length, chunks = response.length, _chunks(response)
                opening = b""
                while len(opening) < 16 and (chunk := next(chunks, b"")):
                    opening += chunk
                if not opening:
                    raise ConnectionError("the server sent nothing")
                if not hls.is_playlist(opening):
                    yield from self._stream(chain([opening], chunks), length)
                    return
                playlist = _read_playlist(chain([opening], chunks), response.url)
            if playlist.link is None:
                yield from self._segmented(playlist, url)
                return
            url = playlist.link
        raise InputError(f"the playlist leads through more than {_MAX_LINKS} others")

    def interrupt(self) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _stream(self, chunks: Iterator[bytes], length: int | None) -> Iterator[Samples]:
        is_endless = length is None or length >= _ENDLESS_BYTES
        if not self.resends:  # A live mount may send a file, such as a notice, while its source is away.
            self.is_live = self.resends = is_endless

        heard = monotonic()

        def until_closed() -> Iterator[bytes]:
            for chunk in chunks:
                if monotonic() - heard > _MAX_SOUNDLESS_SECONDS:
                    raise TimeoutError("the server sends no sound that can be decoded")
                yield chunk
            if self.is_live:
                raise ConnectionError("the server closed the connection")

        for block in self._decode(until_closed()):
            yield block
            heard = monotonic()

    def _segmented(self, playlist: hls.Playlist, url: str) -> Iterator[Samples]:
        """A new decoder starts wherever the encoding may change."""
        self.interval = playlist.target_seconds
        if self._next_number is None:
            self.is_live = not playlist.has_ended
        discontinuities = 0

        def encoding(segment: hls.Segment) -> tuple[int, hls.Resource | None]:
            nonlocal discontinuities
            discontinuities += segment.is_discontinuous
            return discontinuities, segment.header

        for (_, header), segments in groupby(self._segments(playlist, url), encoding):
            resources = chain([header] if header else [], (segment.resource for segment in segments))
            yield from self._decode(map(self._fetch, resources))

    def _segments(self, playlist: hls.Playlist, url: str) -> Iterator[hls.Segment]:
        """Yield each segment once. After an outage, this goes on with those that are still listed."""
        ages = accumulate(segment.seconds for segment in reversed(playlist.segments))
        recent = sum(age <= _MAX_BACKLOG_SECONDS or not self.is_live for age in ages)
        number = playlist.end_number - recent
        if self._next_number is not None and number < self._next_number <= playlist.end_number:
            number = self._next_number
        grew = monotonic()
        while True:
            self._next_number = number
            if number < playlist.first_number:
                raise ConnectionError("segments left the playlist before they could be fetched")
            for segment in playlist.segments[number - playlist.first_number :]:
                yield segment
                self._next_number = number = number + 1
                grew = monotonic()
            if playlist.has_ended and self.is_live and self._reopen:
                raise ConnectionError("the playlist has ended")
            if playlist.has_ended or self._stopped.wait(self.interval / 2):
                return
            if monotonic() - grew > _TIMEOUT_SECONDS + 2 * self.interval:
                raise TimeoutError("the playlist has stopped growing")
            with self._open(hls.Resource(url)) as response:
                playlist = _read_playlist(_chunks(response), response.url)

    def _fetch(self, resource: hls.Resource) -> bytes:
        """A segment is taken whole or not at all, so that fetching it again repeats no sound."""
        with self._open(resource) as response:
            data, part = _whole(_chunks(response)), resource.byte_range
        return (
            data[part.start : part.stop] if part and response.status != HTTPStatus.PARTIAL_CONTENT else data
        )

    def _open(self, resource: hls.Resource) -> HTTPResponse:
        url = quote(without_password(resource.url), safe="%/:?#[]@!$&'()*+,;=", errors="surrogateescape")
        if not url.lower().startswith(("http://", "https://")):
            raise InputError(f"{url} is not opened, since a feed's addresses must begin with http or https")
        headers = {"User-Agent": "seqindex"}
        if part := resource.byte_range:
            headers["Range"] = f"bytes={part.start}-{part.stop - 1}"
        try:
            response: HTTPResponse = _opener(self._url).open(
                request.Request(url, headers=headers), timeout=_TIMEOUT_SECONDS
            )
        except HTTPError as error:
            error.close()
            raise ConnectionError(f"the server answered {error.code} {error.reason}") from None
        except URLError as error:
            raise (error.reason if isinstance(error.reason, OSError) else OSError(error.reason)) from None
        except ValueError as error:
            raise InputError(f"the address is not valid: {error}") from None
        except HTTPException as error:
            raise ConnectionError(f"the answer is not HTTP: {error!r:.80}") from None
        return response


def _chunks(response: HTTPResponse) -> Iterator[bytes]:
    try:
        yield from iter(lambda: response.read1(CHUNK_BYTES), b"")
    except HTTPException:
        raise ConnectionError("the server closed the connection") from None
    if response.length:
        raise ConnectionError("the server closed the connection")


def _whole(chunks: Iterator[bytes]) -> bytes:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > _MAX_BYTES:
            raise InputError(f"a playlist or a segment is past the limit of {_MAX_BYTES:,} bytes")
    return bytes(data)


def _read_playlist(chunks: Iterator[bytes], url: str) -> hls.Playlist:
    return hls.parse(_whole(chunks).decode("utf-8-sig", "replace"), url)


def _opener(feed_url: str) -> request.OpenerDirector:
    """Return an opener that knows only HTTP. A password in the feed's address goes only to its own server."""
    feed, passwords = urlsplit(feed_url), request.HTTPPasswordMgrWithDefaultRealm()
    if feed.username:
        server = without_password(f"{feed.scheme}://{feed.netloc}/")
        passwords.add_password(None, server, unquote(feed.username), unquote(feed.password or ""))
    opener = request.OpenerDirector()
    for handler in (
        request.ProxyHandler(),
        request.HTTPHandler(),
        request.HTTPSHandler(context=_tls()),
        request.HTTPBasicAuthHandler(passwords),
        request.HTTPRedirectHandler(),
        request.HTTPErrorProcessor(),
        request.HTTPDefaultErrorHandler(),
        request.UnknownHandler(),
    ):
        opener.add_handler(handler)
    return opener


@cache
def _tls() -> ssl.SSLContext:
    """Loading the certificates for each request would take longer than matching its sound."""
    return ssl.create_default_context()
