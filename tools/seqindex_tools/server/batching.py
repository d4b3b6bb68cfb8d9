"""Finds that are waiting for a worker anyway go to it together, since `find_many` costs less a query."""

import asyncio
from functools import partial
from typing import Any

from seqindex import SeqindexError
from seqindex_tools.server import jobs
from seqindex_tools.server.pool import Pool

_MAX_UPLOADS = 16
_MAX_UPLOAD_BYTES = 2_000_000


class Batcher:
    """A batch takes requests with equal options until it is full or its worker is free."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._open: dict[str, tuple[list[jobs.Upload], asyncio.Task[list[bytes] | None]]] = {}

    async def find(self, upload: jobs.Upload, share: int, /, **options: Any) -> bytes:
        """Return the body of the answer. Searches that may be slow go alone, so as to hold up no others.

        `share` is the number of requests for each worker. A larger batch would leave other workers idle.
        """
        if len(upload.body) <= _MAX_UPLOAD_BYTES and not options["reranker"] and not options["exact"]:
            if (key := repr(options)) not in self._open:
                uploads: list[jobs.Upload] = []
                self._open[key] = uploads, asyncio.create_task(self._search(key, uploads, options))
            uploads, search = self._open[key]
            position = len(uploads)
            uploads.append(upload)
            if len(uploads) >= min(share, _MAX_UPLOADS):
                self._close(key, uploads)
            if answers := await search:
                return answers[position]
        [answer] = await self._pool.run(partial(jobs.find, uploads=[upload], **options))
        return bytes(answer)

    async def _search(
        self, key: str, uploads: list[jobs.Upload], options: dict[str, Any]
    ) -> list[bytes] | None:
        """Return None if a batch of several fails. Each then goes alone, and only the culprit fails."""
        try:
            async with self._pool.worker() as worker:
                self._close(key, uploads)
                try:
                    return list(
                        await worker.run(partial(jobs.find, uploads=uploads, **options), self._pool.seconds)
                    )
                except SeqindexError:
                    if len(uploads) == 1:
                        raise
                    return None
        finally:
            self._close(key, uploads)

    def _close(self, key: str, uploads: list[jobs.Upload]) -> None:
        if key in self._open and self._open[key][0] is uploads:
            del self._open[key]
