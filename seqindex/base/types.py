"""Names for the kinds of array that pass between modules."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Samples: TypeAlias = NDArray[np.float32]
"""Mono audio at `SAMPLE_RATE`, with full scale at 1."""

Frames: TypeAlias = NDArray[np.floating[Any]]
"""A sequence, shaped `(frames, dims)`."""

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]

Model: TypeAlias = Mapping[str, NDArray[Any]]
"""Anything fitted or trained, as named numeric arrays: storing one never needs pickle."""

SAMPLE_RATE = 16_000
