"""Feature sets by name, from the entry-point group `seqindex.features`.

An index records the name of an entry point and never that of a module, so it can only select installed code.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

from seqindex.base.options import split_options
from seqindex.base.plugins import PluginInfo, Registry, installed, option_defaults
from seqindex.base.types import Model
from seqindex.errors import StoreError, UsageError
from seqindex.features.base import Features
from seqindex.features.extracted import ExtractedFeatures, record_of
from seqindex.features.extractor import Extractor

FeaturesLike: TypeAlias = str | Extractor
"""A `features=` argument is `NAME[:KEY=VALUE,...]` or an instance."""

_FEATURES = Registry("seqindex.features", "feature set", (Extractor, Features))


def extractor(name: str, /, **options: Any) -> Extractor:
    """Return the installed extractor `name`, with options that may be text."""
    if not issubclass(_FEATURES.load(bare := split_options(name)[0]), Extractor):
        raise UsageError(f"the {bare!r} features have no extractor and no options: give their name alone")
    chosen: Extractor = _FEATURES.build(name, options)
    return chosen


def feature_sets() -> list[PluginInfo]:
    """List every installed feature set by name, broken ones included."""
    return _FEATURES.describe()


def new_features(choice: FeaturesLike) -> Features:
    """Return the features that a new index gets."""
    if isinstance(choice, Extractor):
        return _features_of(choice)
    if not isinstance(choice, str):
        raise UsageError(f"features is {choice!r:.60}; expected a name or an instance of an Extractor")
    if ":" in choice:
        return _features_of(extractor(choice))
    return load_features(choice, shipped_weights(choice))


def shipped_weights(name: str) -> Model:
    """Return the weights that a new index copies, and then keeps whatever later releases ship."""
    kind = _FEATURES.load(name)
    return kind.shipped_weights() if issubclass(kind, Features) else {}


def load_features(name: str, weights: Model, record: Mapping[str, Any] | None = None) -> Features:
    """Return the features that a header describes. With the `record` of an extractor, nothing is imported."""
    if record is not None:
        return ExtractedFeatures(name, record, _installed_extractor)
    if name not in installed(_FEATURES.group):
        raise StoreError(f"the index has {name!r} features, which this release lacks: upgrade seqindex")
    if issubclass(kind := _FEATURES.load(name), Extractor):
        return _features_of(extractor(name))
    features: Features = kind(weights) if weights else kind()
    return features


def require_features(features: Features, choice: FeaturesLike, path: str) -> None:
    """Raise unless `choice` stands for the features of the index at `path`, which then uses that instance.

    A bare name accepts whatever options the index has.
    """
    if choice == features.name:
        return
    if isinstance(choice, str) and ":" not in choice:
        wanted = repr(choice)
    else:
        other = new_features(choice)
        if isinstance(features, ExtractedFeatures) and _are_alike(features, other):
            assert isinstance(other, ExtractedFeatures)
            features.supplied = other.extractor
            return
        wanted = other.label + (" with other settings" if other.label == features.label else "")
    raise UsageError(f"{path} has {features.label} features, not {wanted}: use another folder for those")


def _features_of(instance: Extractor) -> ExtractedFeatures:
    record, name = record_of(instance), instance.name
    point = installed(_FEATURES.group).get(name)
    if point and _FEATURES.load(name) is not type(instance):
        raise UsageError(f"the name {name!r} belongs to {point.value}: rename {type(instance).__name__}")
    package = point.dist.name if point and point.dist else None
    return ExtractedFeatures(name, {**record, "package": package}, lambda _: instance)


def _are_alike(features: ExtractedFeatures, other: Features) -> bool:
    return (
        isinstance(other, ExtractedFeatures)
        and features.name == other.name
        and {**features.record, "package": None} == {**other.record, "package": None}
    )


def _installed_extractor(features: ExtractedFeatures) -> Extractor:
    name, package = features.name, features.record["package"]
    if name not in installed(_FEATURES.group):
        advice = f"install the package {package!r}" if package else "pass its instance to `open` as features="
        raise UsageError(f"the index has {features.label} features, which are not installed: {advice}")
    kind = _FEATURES.load(name)
    if kind.version == features.version and features.options.keys() <= option_defaults(kind).keys():
        found = _features_of(extractor(name, **features.options))
        if _are_alike(features, found):
            return found.extractor
    raise UsageError(
        f"the index has version {features.version} of the {name!r} features, and the installed extractor "
        f"(version {kind.version}) makes other frames: install the release that built it, or build it again"
    )
