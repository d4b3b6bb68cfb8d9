"""Packages that only some users install."""

from importlib import import_module
from types import ModuleType

from seqindex.errors import UsageError


def import_extra(module: str, *, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"this needs {error.name}; install it with: pip install 'seqindex[{extra}]'"
        ) from error
