"""The answer to `POST /monitor`, which is written while the request is still being read."""

import asyncio
from functools import partial
from http import HTTPStatus
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from seqindex import SeqindexError, UsageError
from seqindex_tools.output.rows import json_line
from seqindex_tools.server import jobs
from seqindex_tools.server.limits import Refusal
from seqindex_tools.server.pool import Worker, time_limit
from seqindex_tools.server.service import Service

_GRACE_SECONDS = 3
"""A live feed waits this long for its status, so that one which is not audio gets an error and not a 200."""


class AiringStream(Response):
    """A line of JSON for each airing. An error that comes after the status has been sent is the last line."""

    media_type = "application/x-ndjson"

    def __init__(self, service: Service, options: dict[str, Any], status_code: int = 200) -> None:
        self._service, self._options, self._seconds = service, options, service.limits.seconds
        self.status_code, self.background = status_code, None
        self.init_headers()
        self._cut_short: Refusal | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, limits = Headers(scope=scope), self._service.limits
        if headers.get("content-type", "").lower().startswith("multipart/"):
            raise UsageError("the body is a form; expected the bytes of the stream itself")
        if self._service.streams.is_full:
            message = f"the server is at its limit of {limits.streams} streams (--streams): try again"
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, message)
        length = headers.get("content-length")
        is_file = length is not None and int(length) <= limits.upload_bytes
        async with self._service.streams.worker() as worker:
            worker.busy = True
            await worker.send(partial(jobs.monitor, is_file=is_file, **self._options))
            feeding = asyncio.create_task(self._feed(receive, worker, is_file))
            try:
                await self._relay(worker, send, is_file)
            finally:
                feeding.cancel()

    async def _feed(self, receive: Receive, worker: Worker, is_file: bool) -> None:
        """Pass the body on until it ends or is cut short, and stop the worker if the client goes away."""
        message: Message = {"type": "http.request", "more_body": True}
        try:
            while message.get("more_body"):
                message = await self._next_message(receive, is_file)
                if chunk := message.get("body"):
                    await worker.send(chunk)
        except Refusal as refusal:
            self._cut_short = refusal
        await worker.send(b"")
        while message["type"] != "http.disconnect":
            message = await receive()
        worker.kill()

    async def _next_message(self, receive: Receive, is_file: bool) -> Message:
        """Wait for more of the body. When the server stops, a file may finish, but a feed never would."""
        arrival, stopping = asyncio.ensure_future(receive()), self._service.stopping
        try:
            async with time_limit(self._seconds, HTTPStatus.REQUEST_TIMEOUT, "a pause in the stream"):
                if not is_file:
                    either: list[asyncio.Future[Any]] = [arrival, stopping]
                    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                    if stopping.done():
                        raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the server is stopping")
                return await arrival
        finally:
            arrival.cancel()

    async def _relay(self, worker: Worker, send: Send, is_file: bool) -> None:
        async def next_line() -> bytes | SeqindexError | None:
            try:
                line: bytes | SeqindexError | None = await worker.receive()
            except Refusal as crash:
                return crash
            if isinstance(line, bytes):
                return line
            # After an error in a live feed, a thread may still be reading it.
            worker.busy = line is not None and not is_file
            return self._cut_short or line

        first = asyncio.create_task(next_line())
        await asyncio.wait([first], timeout=None if is_file else _GRACE_SECONDS)
        if first.done() and isinstance(error := first.result(), SeqindexError):
            raise error
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        line = await first
        while isinstance(line, bytes):
            try:
                async with asyncio.timeout(self._seconds):
                    await send({"type": "http.response.body", "body": line, "more_body": True})
            except TimeoutError:  # The client has stopped reading, so it cannot be told.
                return
            line = await next_line()
        last = "" if line is None else json_line({"detail": str(line)}) + "\n"
        await send({"type": "http.response.body", "body": last.encode()})
