"""Admits requests up to the limits, reads their uploads, and hands them to the workers."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cached_property, partial
from http import HTTPStatus
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from seqindex_tools.server.batching import Batcher
from seqindex_tools.server.jobs import Upload
from seqindex_tools.server.limits import UPLOADS_IN_MEMORY, Limits, Refusal
from seqindex_tools.server.pool import Opener, Pool, time_limit

_JSON = "application/json"


class Service:
    """The state of a running server. Streams have their own workers, so that they never hold up a search."""

    def __init__(self, opener: Opener, limits: Limits) -> None:
        self.limits = limits
        self.searches = Pool(opener, limits.workers, limits.seconds)
        self.streams = Pool(opener, limits.streams, limits.seconds)
        self._batcher = Batcher(self.searches)
        self._requests = self._upload_bytes = 0

    @cached_property
    def stopping(self) -> asyncio.Future[None]:
        """This is done once the server has been told to stop."""
        return asyncio.get_running_loop().create_future()

    def close(self) -> None:
        self.searches.close()
        self.streams.close()

    async def answer(self, job: Callable[..., bytes], media_type: str = _JSON, /, **options: Any) -> Response:
        """Answer with what `job(index, **options)` returns."""
        with self._admitted():
            return Response(await self.searches.run(partial(job, **options)), media_type=media_type)

    async def answer_upload(
        self, job: Callable[..., bytes], request: Request, /, name: str, **options: Any
    ) -> Response:
        """Answer with what `job(index, upload, **options)` returns."""
        async with self._received(request, name) as upload:
            body = await self.searches.run(partial(job, upload=upload, **options))
        return Response(body, media_type=_JSON)

    async def answer_find(self, request: Request, /, name: str, **options: Any) -> Response:
        async with self._received(request, name) as upload:
            share = self._requests // self.limits.workers
            return Response(await self._batcher.find(upload, share, **options), media_type=_JSON)

    @asynccontextmanager
    async def _received(self, request: Request, name: str) -> AsyncIterator[Upload]:
        """Read an upload, which counts against the limits until the caller is done with it."""
        self._check_size(int(request.headers.get("content-length", 0)))
        body, size = io.BytesIO(), 0
        with self._admitted():
            try:
                async with time_limit(self.limits.seconds, HTTPStatus.REQUEST_TIMEOUT, "the upload"):
                    async for chunk in request.stream():
                        size += body.write(chunk)
                        self._upload_bytes += len(chunk)
                        self._check_size(size)
                yield Upload(name, request.headers.get("content-type", ""), body.getvalue())
            finally:
                self._upload_bytes -= size

    @contextmanager
    def _admitted(self) -> Iterator[None]:
        if self._requests >= self.limits.workers + self.limits.queue:
            message = f"the queue is at its limit of {self.limits.queue:,} requests (--queue): try again"
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, message)
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1

    def _check_size(self, size: int) -> None:
        limit = self.limits.upload_bytes
        if size > limit:
            message = f"the upload is past the limit of {limit / 1e6:g} MB (--max-upload)"
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        if self._upload_bytes > UPLOADS_IN_MEMORY * limit:
            message = (
                f"waiting uploads are at their limit of {UPLOADS_IN_MEMORY * limit / 1e6:g} MB: try again"
            )
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, message)
