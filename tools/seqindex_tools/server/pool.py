"""The server's side of its worker processes.

Searches run in processes because only a process can be stopped at a time limit, and because a decoder that
crashes on an upload then takes nothing else with it.
"""

from __future__ import annotations

import asyncio
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, TypeAlias

from seqindex import SeqindexError
from seqindex_tools.server import worker
from seqindex_tools.server.limits import Refusal

if TYPE_CHECKING:
    from seqindex import Searchable

Opener: TypeAlias = "Callable[[], Searchable]"
Job: TypeAlias = "Callable[[Searchable], object]"

# Each worker has one core, so the threads of BLAS and OpenMP would only compete with the other workers.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


@asynccontextmanager
async def time_limit(seconds: float | None, status: HTTPStatus, what: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise Refusal(status, f"{what} took longer than the limit of {seconds:g} s (--timeout)") from None


class Worker:
    """A worker process. Its borrower keeps `busy` true for as long as a job is running in it."""

    def __init__(
        self, process: subprocess.Popen[bytes], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._process, self._reader, self._writer = process, reader, writer
        self.busy = False

    @classmethod
    async def start(cls, opener: Opener) -> Worker:
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {worker.__name__} import main; main()"],
                stdin=theirs.fileno(),
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the server.
            )
        ours.sendall(b"".join(worker.framed(opener)))
        return cls(process, *await asyncio.open_unix_connection(sock=ours))

    @property
    def is_alive(self) -> bool:
        return not self._writer.is_closing() and not self._reader.at_eof()

    async def send(self, message: object) -> None:
        """Send a job or a chunk of its feed. If the process has ended, `receive` reports it."""
        if self.is_alive:
            self._writer.writelines(worker.framed(message))
            with suppress(ConnectionError):
                await self._writer.drain()

    async def receive(self) -> Any:
        """Return the next answer, which may be an error."""
        try:
            [length] = worker.LENGTH.unpack(await self._reader.readexactly(worker.LENGTH.size))
            return pickle.loads(await self._reader.readexactly(length))
        except (asyncio.IncompleteReadError, ConnectionError):
            message = "the worker for this request ended unexpectedly; the server's log may say why"
            raise Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, message) from None

    async def run(self, job: Job, seconds: float | None = None) -> Any:
        self.busy = True
        async with time_limit(seconds, HTTPStatus.SERVICE_UNAVAILABLE, "the search"):
            await self.send(job)
            answer = await self.receive()
        self.busy = False
        if isinstance(answer, SeqindexError):
            try:
                raise answer
            finally:
                del answer  # Otherwise the error and this frame keep each other, and the upload, alive.
        return answer

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._writer.transport.abort()


class Pool:
    """Up to `size` workers, which start when they are first needed and are then used again."""

    def __init__(self, opener: Opener, size: int, seconds: float) -> None:
        self._opener, self._size, self.seconds = opener, size, seconds
        self._slots = asyncio.Semaphore(size)
        self._idle: list[Worker] = []

    @property
    def is_full(self) -> bool:
        return self._slots.locked()

    @asynccontextmanager
    async def worker(self) -> AsyncIterator[Worker]:
        """Lend a worker, in order of arrival. One that comes back in the middle of a job is killed."""
        async with time_limit(self.seconds, HTTPStatus.SERVICE_UNAVAILABLE, "the wait for a worker"):
            await self._slots.acquire()
        try:
            while self._idle and not self._idle[-1].is_alive:
                self._idle.pop().kill()
            lent = self._idle.pop() if self._idle else await Worker.start(self._opener)
            try:
                yield lent
            finally:
                if lent.busy:
                    lent.kill()
                else:
                    self._idle.append(lent)
        finally:
            self._slots.release()

    async def run(self, job: Job) -> Any:
        async with self.worker() as lent:
            return await lent.run(job, self.seconds)

    async def start(self, job: Job) -> None:
        """Start every worker and run `job` on each. There is no time limit, since kernels may be compiled."""
        self._idle = [await Worker.start(self._opener) for _ in range(self._size)]
        first, *others = self._idle
        await first.run(job)  # The others find the kernels that this one has compiled.
        await asyncio.gather(*(each.run(job) for each in others))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().kill()
