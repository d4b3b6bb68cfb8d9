"""The small trained models that ship inside the package."""

from functools import cache
from importlib import resources

import numpy as np
from numpy.typing import DTypeLike

from seqindex.base.types import Floats, Model
from seqindex.base.validation import NPY_LOCK


@cache
def shipped_model(package: str, file_name: str, dtype: DTypeLike | None = None) -> Model:
    """Load the arrays of an .npz file once, as `dtype` if that is given."""
    with (resources.files(package) / file_name).open("rb") as file, NPY_LOCK:
        return {name: np.asarray(array, dtype) for name, array in np.load(file).items()}


def network_logits(model: Model, features: Floats) -> Floats:
    """Apply a binary classifier that has one hidden layer beside a linear term, to one row or to several."""
    hidden = np.tanh(features @ model["hidden"] + model["hidden_bias"])
    logits: Floats = hidden @ model["output"] + features @ model["linear"] + model["bias"]
    return logits
