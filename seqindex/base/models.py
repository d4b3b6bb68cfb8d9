"""The small trained models that ship inside the package."""

from functools import cache
from importlib import resources

import numpy as np

from seqindex.base.types import Floats, Model
from seqindex.base.validation import NPY_LOCK


@cache
def shipped_model(package: str, file_name: str) -> Model:
    with (resources.files(package) / file_name).open("rb") as file, NPY_LOCK:
        return dict(np.load(file))


def network_logits(model: Model, features: Floats) -> Floats:
    """Apply a binary classifier that has one hidden layer beside a linear term, to one row or to several."""
    hidden = np.tanh(features @ model["hidden"] + model["hidden_bias"])
    logits: Floats = hidden @ model["output"] + features @ model["linear"] + model["bias"]
    return logits
