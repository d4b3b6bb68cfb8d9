"""The sets of features that an index can be created with, each imported only when it is chosen."""

from importlib import import_module, resources

import numpy as np

from seqindex.base.types import Model
from seqindex.errors import UsageError
from seqindex.features.base import Features

FEATURES = ("default", "tavenard", "helen", "raw")


def shipped_weights(name: str) -> Model:
    """The trained weights that a new index copies, and then keeps using whatever later releases ship."""
    if name not in FEATURES:
        raise UsageError(f"unknown features {name!r}: choose from {', '.join(FEATURES)}")
    if name != "default":
        return {}
    with (resources.files(__package__) / "default" / "weights.npz").open("rb") as file:
        return dict(np.load(file))


def load_features(name: str, weights: Model) -> Features:
    kind = getattr(import_module(f"seqindex.features.{name}"), f"{name.title()}Features")
    features: Features = kind(weights) if weights else kind()
    return features
