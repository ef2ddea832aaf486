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
    """The trained weights, end to end. Before training there are none."""
    sample_shape: tuple[int, ...]
    """The shape of one row of ``X``."""
