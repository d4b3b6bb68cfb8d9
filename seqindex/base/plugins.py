"""Plugins by name. Each comes from an entry point, and is imported only when it is chosen."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, get_type_hints

from seqindex.base.options import read_option, split_options
from seqindex.errors import UsageError


@dataclass(frozen=True)
class PluginInfo:
    """An installed reranker or feature set."""

    name: str
    summary: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Each option with its default, or `...` where it has none."""
    error: str | None = None
    """Why the plugin cannot be loaded, if it cannot."""


@cache
def installed(group: str) -> Mapping[str, EntryPoint]:
    return {point.name: point for point in sorted(entry_points(group=group), key=lambda point: point.name)}


@dataclass(frozen=True)
class Registry:
    """The plugins of one entry-point group. Each is a class whose keyword parameters are its options."""

    group: str
    noun: str
    """What errors call one of them."""
    bases: tuple[type, ...]

    def load(self, name: str) -> Any:
        """Import the class that is installed under `name`."""
        known = installed(self.group)
        if name not in known:
            raise UsageError(f"there is no {self.noun} {name!r}; the installed ones are: {', '.join(known)}")
        try:
            kind = known[name].load()
        except Exception as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            raise UsageError(
                f"{self.noun} {name!r} failed to load ({cause}); reinstall its package"
            ) from error
        if not (isinstance(kind, type) and issubclass(kind, self.bases)) or inspect.isabstract(kind):
            raise UsageError(
                f"{self.noun} {name!r} is {known[name].value}; "
                f"expected a subclass of {self.bases[0].__name__} that defines its abstract methods"
            )
        return kind

    def build(self, text: str, options: Mapping[str, Any]) -> Any:
        """Make the plugin `NAME[:KEY=VALUE,...]`, with further options that may be text too."""
        name, typed = split_options(text)
        kind, options = self.load(name), {**typed, **options}
        known = option_defaults(kind)
        for option in options:
            if option not in known:
                raise UsageError(
                    f"{name} has no option {option!r}; its options are: {', '.join(known) or 'none'}"
                )
        for option, default in known.items():
            if default is ... and option not in options:
                raise UsageError(f"{name} needs the option {option!r}, which has no default")
        hints = get_type_hints(kind) if options else {}
        return kind(**{key: read_option(f"{name}'s {key}", hints[key], options[key]) for key in options})

    def describe(self) -> list[PluginInfo]:
        """List every installed plugin by name, broken ones included."""
        return [self._describe(name) for name in installed(self.group)]

    def _describe(self, name: str) -> PluginInfo:
        try:
            kind = self.load(name)
        except UsageError as error:
            return PluginInfo(name, error=str(error))
        return PluginInfo(name, (kind.__doc__ or "").strip().partition("\n")[0], dict(option_defaults(kind)))


@cache
def option_defaults(kind: type) -> Mapping[str, Any]:
    """Return each option's default, or `...` where there is none."""
    parameters = inspect.signature(kind).parameters.values()
    options = [each for each in parameters if each.kind != each.POSITIONAL_ONLY]
    return {option.name: ... if option.default is option.empty else option.default for option in options}
