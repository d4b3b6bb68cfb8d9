"""The options of a plugin, given as values or as text and checked against their annotations."""

import math
import re
from contextlib import suppress
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from seqindex.errors import UsageError

_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", NoneType: "none"}
_SPELLED = {"true": True, "yes": True, "false": False, "no": False, "none": None}


def split_options(text: str) -> tuple[str, dict[str, str]]:
    """Split `NAME[:KEY=VALUE,...]`. Only a comma before another `KEY=` ends a value."""
    name, _, rest = text.partition(":")
    options: dict[str, str] = {}
    for pair in re.split(r",\s*(?=\w+=)", rest) if rest else []:
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise UsageError(f"an option of {name} is {pair!r}; expected KEY=VALUE")
        if key in options:
            raise UsageError(f"an option of {name} sets {key!r} more than once; expected one value")
        options[key] = value
    return name, options


def read_option(label: str, hint: Any, value: Any) -> Any:
    """Return `value` as the type that `hint` names. The plugin checks options of other types itself."""
    kinds = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    if not all(kind in _WORDS or get_origin(kind) is Literal for kind in kinds):
        return value
    for reading in _readings(value):
        for kind in kinds:
            if _fits(kind, reading):
                return kind(reading) if kind in (int, float) else reading
    expected = " or ".join(_WORDS.get(kind) or ", ".join(map(str, get_args(kind))) for kind in kinds)
    raise UsageError(f"{label} is {value!r}; expected {expected}")


def _readings(value: Any) -> list[Any]:
    """Return what `value` may stand for, the most specific first."""
    if not isinstance(value, str):
        return [value]
    if value.lower() in _SPELLED:
        return [_SPELLED[value.lower()], value]
    for number in (int, float):
        with suppress(ValueError):
            return [number(value), value]
    return [value]


def _fits(kind: Any, value: Any) -> bool:
    if get_origin(kind) is Literal:
        return any(type(value) is type(choice) and value == choice for choice in get_args(kind))
    if kind in (int, float):
        number = Integral if kind is int else Real
        return isinstance(value, number) and not isinstance(value, bool) and not math.isnan(value)
    return isinstance(value, kind)
