"""The time of each row of a table."""

import zlib
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from seqindex.base.types import Floats

TICKS_PER_UNIT = 1e9
_GAP_STEPS = 3
_USUAL_SHARE = 0.9
"""A step is a gap if it is over `_GAP_STEPS` times this quantile of the steps, so a weekend is not one."""


class RowTimes(NamedTuple):
    """Times are seconds from `origin`, which is ISO 8601. Without one they are a column's own numbers."""

    origin: str | None
    step: float
    """The median time from one row to the next."""
    duration: float
    gaps: Sequence[int]
    """The rows that follow a gap."""
    deltas: bytes
    """Each row's ticks less those of the row before, as float64, compressed with zlib."""

    @classmethod
    def of(cls, ticks: Floats, origin: datetime | None) -> "RowTimes":
        """`ticks` are rising whole numbers, so that even steps are equal and compress to almost nothing."""
        deltas = np.diff(ticks, prepend=0.0)
        steps = deltas[1:] if len(ticks) > 1 else np.array([TICKS_PER_UNIT])
        median, usual = np.quantile(steps, [0.5, _USUAL_SHARE], method="lower").tolist()
        return cls(
            origin.isoformat() if origin else None,
            median / TICKS_PER_UNIT,
            float(ticks[-1] - ticks[0] + median) / TICKS_PER_UNIT,
            (np.flatnonzero(steps > _GAP_STEPS * usual) + 1).tolist(),
            zlib.compress(deltas.astype("<f8").tobytes()),
        )

    @property
    def times(self) -> Floats:
        return _decoded(self.deltas)

    def date(self, seconds: float) -> datetime | None:
        return datetime.fromisoformat(self.origin) + timedelta(seconds=seconds) if self.origin else None


@lru_cache(maxsize=16)
def _decoded(deltas: bytes) -> Floats:
    return np.asarray(np.frombuffer(zlib.decompress(deltas), "<f8").cumsum() / TICKS_PER_UNIT)
