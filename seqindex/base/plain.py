"""Values in the types that JSON has."""

import math
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from datetime import datetime
from numbers import Integral, Real
from typing import Any


def plain(value: object, *, rounded: bool = True) -> Any:
    """Return `value` as None, text, booleans, finite numbers, lists and dicts.

    Floats are rounded to 15 digits, so that a time of 0.1 + 0.2 reads 0.3. Whatever lies under a `metadata`
    key belongs to the user, and keeps every digit.
    """
    if value is None or isinstance(value, str | bool):
        return value
    if hasattr(value, "tolist"):
        return plain(value.tolist(), rounded=rounded)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        number = float(f"{float(value):.15g}") if rounded else float(value)
        return number if math.isfinite(number) else None
    if is_dataclass(value) and not isinstance(value, type):
        return plain(asdict(value), rounded=rounded)
    if isinstance(value, Mapping):
        return {str(key): plain(item, rounded=rounded and key != "metadata") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, rounded=rounded) for item in value]
    return value.isoformat(timespec="milliseconds") if isinstance(value, datetime) else str(value)
