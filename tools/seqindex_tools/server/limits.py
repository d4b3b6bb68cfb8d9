"""What the server takes on at most, and how it says no."""

from dataclasses import dataclass
from http import HTTPStatus

from seqindex import InputError, SeqindexError, UsageError

SOUND_SECONDS = 600
PAGE_SOURCES = 10_000
UPLOADS_IN_MEMORY = 5
"""The uploads that are waiting or being searched may take this many times `upload_bytes` in all."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """`seconds` applies separately to the upload, to the wait for a worker, and to the search."""

    workers: int
    queue: int = 256
    streams: int = 8
    upload_bytes: int = 200_000_000
    seconds: float = 60


class Refusal(SeqindexError):
    """An error that chooses its own HTTP status."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message

    def __str__(self) -> str:
        return self.message


def status_of(error: Exception) -> HTTPStatus:
    """Return the status for one of our errors. Those not named here are faults of the index."""
    if isinstance(error, Refusal):
        return error.status
    if isinstance(error, UsageError):
        return HTTPStatus.BAD_REQUEST
    return (
        HTTPStatus.UNPROCESSABLE_ENTITY if isinstance(error, InputError) else HTTPStatus.SERVICE_UNAVAILABLE
    )
