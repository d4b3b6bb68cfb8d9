"""What the operations on a whole index tell their caller."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, TypeAlias

from seqindex.base.plain import plain
from seqindex.errors import InputError


@dataclass(frozen=True)
class Source:
    """One recording or array in an index."""

    id: int
    name: str
    """A file's absolute path, or the name that the caller gave."""
    frames: int
    rate: float | None
    """Frames a second. None for an array that was given no rate."""
    duration: float
    """Seconds, or frames where there is no rate."""
    metadata: Mapping[str, Any] = field(hash=False)
    time: datetime | None = field(default=None, kw_only=True, repr=False)
    """When the recording began, if it was added with a clock."""
    track: int | None = field(default=None, kw_only=True, repr=False)
    """The sound track of the file, if one was chosen."""

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `list --json` prints. As in a match, the name is under `source`."""
        others = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "name"}
        return dict(plain({"source": self.name} | others))


@dataclass(frozen=True)
class Progress:
    """`done` of `total` files (chunks, for `fit`), the source being worked on, and the audio analysed."""

    done: int
    total: int
    name: str
    seconds: float = 0.0


OnProgress: TypeAlias = Callable[[Progress], object]


@dataclass(frozen=True)
class Failure:
    name: str
    message: str
    """One line, which holds the name and the cause."""


@dataclass(frozen=True, kw_only=True)
class AddReport:
    """What became of each source, by name."""

    added: tuple[str, ...] = ()
    unchanged: tuple[str, ...] = ()
    """These have the same content as before. New metadata is still taken."""
    extended: tuple[str, ...] = ()
    replaced: tuple[str, ...] = ()
    moved: tuple[str, ...] = ()
    """These are listed under their new names."""
    upgraded: tuple[str, ...] = ()
    """`upgrade` gave these their spectral peaks."""
    too_short: tuple[str, ...] = ()
    """These were stored, and `similar` can return them, but `find` cannot."""
    too_steady: tuple[str, ...] = ()
    """These are only silence or a steady hum, so `find` cannot return them either."""
    incomplete: tuple[Failure, ...] = ()
    """These were stored with silence in place of parts that could not be read."""
    warnings: tuple[Failure, ...] = ()
    """These are cut off, or have other sound tracks."""
    failed: tuple[Failure, ...] = ()
    seconds: float = 0.0
    """How much audio was analysed."""


class AddError(InputError):
    """Some sources could not be added. The others were, and `report` tells which."""

    def __init__(self, report: AddReport) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        first, *others = self.report.failed
        return first.message + (f" (and {len(others)} more failed)" if others else "")


def raise_if_failed(report: AddReport) -> AddReport:
    if report.failed:
        raise AddError(report)
    return report


@dataclass(frozen=True, kw_only=True)
class CheckReport:
    sources: int = 0
    """How many sources were verified."""
    damaged: tuple[Failure, ...] = ()
    """Sources to remove, or to add again with `replace`."""
    problems: tuple[str, ...] = ()
    """Damage that belongs to no one source."""
    rebuilt: tuple[str, ...] = ()
    """Derived data that was missing or damaged, and is now whole."""

    @property
    def ok(self) -> bool:
        return not self.damaged and not self.problems


@dataclass(frozen=True, kw_only=True)
class Info:
    path: str
    format: int
    features: str
    weights: str
    """The digest of the index's own copy of the trained weights."""
    sources: int
    hours: float
    """This counts only the sources that have a rate."""
    frames: int
    bytes: int
    """This is the size of all the files in the folder."""
    settings: Mapping[str, Any]
