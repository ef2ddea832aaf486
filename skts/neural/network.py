"""A network as plain data, and the one door to the code that needs TensorFlow."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from typing import Any

import numpy as np

from skts.neural.settings import Architecture, Schedule, UpdateRule
from skts.neural.table import Scaling


@cache
def backend() -> Any:
    """Import ``skts.neural.backend``, or say what to install."""
    try:
        for name in ("tensorflow", "keras", "scikeras"):
            import_module(name)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"The networks need TensorFlow, Keras and scikeras, and {error.name} is missing. "
            'In a clone of skts, run: pip install ".[keras]"'
        ) from error
    if (chosen := import_module("keras").backend.backend()) != "tensorflow":
        raise ImportError(
            f"The networks run on TensorFlow, but Keras is set to {chosen}. "
            "Set KERAS_BACKEND=tensorflow before Python starts."
        )
    return import_module("skts.neural.backend")


@dataclass(eq=False)
class Network:
    """All that is needed to predict, or to build the Keras model again."""

    architecture: Architecture
    rule: UpdateRule
    schedule: Schedule
    scaling: Scaling
    weights: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    """The trained weights, end to end."""

    @cached_property
    def regressor(self) -> Any:
        """The scikeras regressor that trained the network, or its like after unpickling."""
        return backend().restore(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "regressor"}

    def predict(self, X: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prediction for each row from its own state, and the state after it."""
        return self._run(X, states, chained=False)

    def follow(self, X: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for consecutive rows, given the state before the first."""
        return self._run(X, state[None], chained=True)

    def _run(
        self, X: np.ndarray, states: np.ndarray, chained: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        table, linear = self.scaling.split(X)
        predictor = backend().predictor(self.architecture, chained)
        outputs, states = predictor(self.weights, table, states)
        with np.errstate(over="ignore", invalid="ignore"):
            predictions = linear + self.scaling.spread * outputs
        if not np.isfinite(predictions).all():
            row = np.isfinite(predictions).all(axis=1).argmin()
            raise ValueError(
                f"The network's prediction for row {row} is not finite: its input or state is "
                "far outside the training range. Use activation='tanh', or a shorter horizon."
            )
        return predictions, states.astype(np.float64)
