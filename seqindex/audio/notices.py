"""What a user should be told about a file that was decoded all the same."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from seqindex.base.text import clock

_MAX_SPANS = 10


class Notice(NamedTuple):
    message: str
    is_loss: bool = False
    """Whether a part of the file could not be read."""


OnNotice: TypeAlias = Callable[[Notice], object]


def log_notice(notice: Notice) -> None:
    """Log a loss as an error, which makes a command exit with 1, and anything else as a warning."""
    logging.getLogger(__name__).log(logging.ERROR if notice.is_loss else logging.WARNING, notice.message)


def ignore_notice(notice: Notice) -> None:
    """Say nothing, for a file that has been decoded before."""


def loss_notice(spans: Sequence[tuple[float, float]]) -> Notice:
    listed = ", ".join(f"{clock(start)} to {clock(end)}" for start, end in spans[:_MAX_SPANS])
    others = f", nor in {len(spans) - _MAX_SPANS:,} later spans" if len(spans) > _MAX_SPANS else ""
    return Notice(f"no sound could be read from {listed}{others}", is_loss=True)


def cut_off_notice(end: float, stated_end: float) -> Notice:
    return Notice(f"is cut off at {clock(end)}, where its header promises {clock(stated_end)}", is_loss=True)


def tracks_notice(languages: Sequence[str | None], used: int) -> Notice:
    tracks = ", ".join(f"{number} {language or ''}".strip() for number, language in enumerate(languages, 1))
    return Notice(f"has several sound tracks ({tracks}), and {used} is used; choose with --track (track=)")
