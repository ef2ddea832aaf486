"""A network as plain data."""

from dataclasses import dataclass

import numpy as np

from skts.neural.scaling import Scaling
from skts.neural.settings import Architecture, Schedule, UpdateRule


@dataclass(frozen=True)
class Network:
    """All that is needed to predict, or to build the Keras model again."""

    architecture: Architecture
    rule: UpdateRule
    schedule: Schedule
    scaling: Scaling
    weights: np.ndarray
    """All the trained weights as one flat vector, which is empty before training."""
    sample_shape: tuple[int, ...]
    """The shape of one row of ``X``."""
