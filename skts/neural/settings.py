"""A network's parameters, checked and put in three groups.

The first two, ``Architecture`` and ``UpdateRule``, are the keys of the cache of compiled code.
"""

import inspect
import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from skts.neural.columns import ColumnRoles, Indices
from skts.validation import (
    check_cells,
    check_choice,
    check_flag,
    check_int,
    check_ints,
    check_quantiles,
)

RandomState = int | np.random.RandomState | np.random.Generator | None

PERCENTAGE_LOSSES = ("mape", "mean_absolute_percentage_error")
_ROBUST_LOSSES = ("mae", "mean_absolute_error", "huber", "log_cosh")
SCALED_LOSSES = ("mse", "mean_squared_error", *_ROBUST_LOSSES)
_LOSSES = (*SCALED_LOSSES, *PERCENTAGE_LOSSES, "msle", "mean_squared_logarithmic_error")
_LEARNING_RATE = 0.003
_N_GATES = {"LSTM": 4, "GRU": 3, "SimpleRNN": 1}
_MAX_LAYERS = 100
_MAX_TIME_STEPS = 12
_MAX_EPOCHS = 100
_ROWS_TO_TRAIN_ON = 2_000_000
"""If ``epochs`` is None, the most rows that training sees, summed over its epochs."""
_MANY_ROWS = 4096
"""Above this many rows, the default batch is larger."""


@dataclass(frozen=True)
class Architecture:
    """What a network computes. Networks with equal architectures share compiled code."""

    cell: str
    units: tuple[int, ...]
    bidirectional: bool
    stateful: bool
    activation: str
    dropout: float
    steps: Indices
    """The columns of the table that each time step reads."""
    n_columns: int
    n_outputs: int
    n_quantiles: int = 0
    step_covariates: Indices = ()
    """For each output, the columns of its own covariates, which bypass the recurrent layers."""

    @classmethod
    def of(cls, model: BaseEstimator, columns: ColumnRoles, n_columns: int, n_outputs: int) -> Self:
        """Read and check the parameters of ``model``."""
        units = tuple(check_ints("units", model.units))
        check_int("The number of layers in units", len(units), most=_MAX_LAYERS)
        lags_per_step = 1 + max(len(columns.lags) - 1, 0) // _MAX_TIME_STEPS
        if model.lags_per_step is not None:
            lags_per_step = check_int("lags_per_step", model.lags_per_step)
        elif not model.linear_path:
            lags_per_step = 1
        architecture = cls(
            model._cell,
            units,
            check_flag("bidirectional", model.bidirectional),
            check_flag("stateful", model.stateful),
            _check_name("activation", model.activation),
            check_share("dropout", model.dropout),
            columns.steps(lags_per_step),
            n_columns,
            n_outputs,
            0 if model.quantiles is None else len(check_quantiles(model.quantiles)),
            columns.step_covariates,
        )
        # Training holds four numbers for each weight: itself, its gradient and Adam's two moments.
        check_cells("Training a network with these units", 4 * sum(architecture.weight_sizes))
        return architecture

    @property
    def padded_steps(self) -> list[list[int]]:
        """``steps``, for a table with a last column of zeros that stands for an absent lag."""
        return (np.array(self.steps) % (self.n_columns + 1)).tolist()

    @property
    def weight_shapes(self) -> list[tuple[int, ...]]:
        """The shapes of the trainable weights, in Keras's order."""
        directions, n_inputs = 1 + self.bidirectional, len(self.steps[0])
        shapes: list[tuple[int, ...]] = []
        for size in self.units:
            width = size * _N_GATES[self.cell]
            bias = (2, width) if self.cell == "GRU" else (width,)
            shapes += [(n_inputs, width), (size, width), bias] * directions
            n_inputs = size * directions
        n_outputs, n_values = self.output_shape
        if not self.step_covariates:
            return [*shapes, (n_inputs, n_outputs * n_values), (n_outputs * n_values,)]
        hidden = self.units[-1]
        shapes += [(n_inputs + len(self.step_covariates[0]), hidden), (n_outputs, hidden)]
        return [*shapes, (n_outputs, n_inputs + hidden, n_values), (n_outputs, n_values)]

    @property
    def output_shape(self) -> tuple[int, int]:
        """For each output there is a point prediction, and then its quantiles."""
        return self.n_outputs, 1 + self.n_quantiles

    @property
    def weight_sizes(self) -> list[int]:
        """How many numbers each weight holds."""
        return [math.prod(shape) for shape in self.weight_shapes]

    @property
    def states_per_cell(self) -> int:
        """The number of vectors that a cell carries from one time step to the next."""
        return 2 if self.cell == "LSTM" else 1

    @property
    def state_sizes(self) -> list[int]:
        """The length of each such vector, by layer and then by direction."""
        per_layer = self.states_per_cell * (1 + self.bidirectional)
        return [size for size in self.units for _ in range(per_layer)]

    @property
    def state_size(self) -> int:
        """The length of the state that passes from row to row."""
        return sum(self.state_sizes) if self.stateful else 0


@dataclass(frozen=True)
class UpdateRule:
    """How one batch changes the weights. Each rule is compiled once for an architecture."""

    optimizer: str
    """A Keras name, or the configuration of an object as JSON. So is a loss, unless a function."""
    loss: str | Callable
    clipnorm: float | None
    clipvalue: float | None
    quantiles: tuple[float, ...] = ()

    @classmethod
    def of(cls, model: BaseEstimator) -> Self:
        """Read and check the parameters of ``model``."""
        loss, optimizer = model.loss, model.optimizer
        if hasattr(loss, "get_config"):
            loss = json.dumps(_describe("loss", loss))
        elif isinstance(loss, type) or not callable(loss):
            check_choice("loss", loss, _LOSSES)
        if not isinstance(optimizer, str):
            described = _describe("optimizer", optimizer)
            config = described["config"]
            if config.get("use_ema", True):
                raise ValueError("optimizer cannot have use_ema=True, or wrap another optimizer.")
            # A constant rate belongs to the Schedule, so that another rate needs no compiling.
            if model.learning_rate is not None or isinstance(config["learning_rate"], Real):
                del config["learning_rate"]
            optimizer = json.dumps(described)
        if model.clipnorm is not None and model.clipvalue is not None:
            raise ValueError("Set clipnorm or clipvalue, not both.")
        levels = [] if model.quantiles is None else check_quantiles(model.quantiles).tolist()
        return cls(
            optimizer,
            loss,
            None if model.clipnorm is None else _check_positive("clipnorm", model.clipnorm),
            None if model.clipvalue is None else _check_positive("clipvalue", model.clipvalue),
            tuple(sorted(levels)),
        )

    @property
    def loss_name(self) -> str:
        """The Keras name of the loss, also for an object of a class of Keras's own."""
        found = identifier(self.loss)
        if isinstance(found, dict) and found["module"] == "keras.losses":
            return re.sub(r"\B([A-Z])", r"_\1", found["class_name"]).lower()
        return found if isinstance(found, str) else ""

    @property
    def is_robust(self) -> bool:
        """Whether the loss grows no faster than the error."""
        return self.loss_name in _ROBUST_LOSSES + PERCENTAGE_LOSSES


@dataclass(frozen=True)
class Schedule:
    """How one fit is initialised and how long it trains. Only the batch size affects compiling."""

    kernel_initializer: str
    bias_initializer: str
    linear_path: bool
    learning_rate: float
    epochs: int
    batch_size: int
    shuffle: bool
    patience: int | None
    seed: int
    decay: bool = False
    """Whether the learning rate warms up, and then falls to zero over the epochs."""

    @classmethod
    def of(cls, model: BaseEstimator, n_rows: int) -> Self:
        """Read and check the parameters of ``model``, for training on ``n_rows``."""
        patience = check_int("patience", model.patience)
        epochs = min(-(-_ROWS_TO_TRAIN_ON // n_rows), _MAX_EPOCHS)
        batch_size = 128 if n_rows > _MANY_ROWS else 32
        if model.learning_rate is None:
            rate = float(getattr(model.optimizer, "learning_rate", _LEARNING_RATE))
        else:
            rate = _check_positive("learning_rate", model.learning_rate)
        return cls(
            _check_name("kernel_initializer", model.kernel_initializer),
            _check_name("bias_initializer", model.bias_initializer),
            check_flag("linear_path", model.linear_path),
            rate,
            check_int("epochs", epochs if model.epochs is None else model.epochs),
            check_int("batch_size", batch_size if model.batch_size is None else model.batch_size),
            check_flag("shuffle", model.shuffle),
            patience if check_flag("early_stopping", model.early_stopping) else None,
            _draw_seed(model.random_state),
            decay=model.epochs is None,
        )


def identifier(setting: str | Callable) -> str | dict | Callable:
    """The loss or optimizer of an ``UpdateRule``, in a form that Keras's ``get`` takes."""
    return json.loads(setting) if isinstance(setting, str) and setting[:1] == "{" else setting


def _describe(name: str, value: object) -> dict:
    """The configuration from which Keras builds a copy of a loss or an optimizer."""
    import keras

    if not isinstance(value, getattr(keras, name.title())):
        raise ValueError(f"{name} must be a Keras name or a Keras {name} object, got {value!r}.")
    described = keras.saving.serialize_keras_object(value)
    settings = inspect.getfullargspec(type(value).__init__).args[1:]
    lost = set(settings) - {"dtype", *described["config"]}
    known = keras.saving.get_registered_object(described["registered_name"])
    if lost or not (known or type(value).__module__.startswith("keras.")):
        raise ValueError(
            f"Keras cannot copy this {name}. Decorate its class with @keras.saving."
            f"register_keras_serializable(), and return {settings} from its get_config. "
            "If the class is Keras' own, upgrade Keras."
        )
    described["config"].pop("name", None)  # Keras numbers them, and each would be compiled anew.
    return described


def check_share(name: str, value: object) -> float:
    """Return ``value`` as a float, or raise unless it is at least 0 and below 1."""
    if not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise ValueError(f"{name} must be at least 0 and below 1, such as 0.1; got {value!r}.")
    return float(value)


def _check_positive(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number, got {value!r}.")
    return float(value)


def _check_name(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{name} must be a Keras name, given as a string; got {value!r}.")
    return str(value)


def _draw_seed(random_state: RandomState) -> int:
    """A seed for one fit. None takes fresh entropy, so that NumPy's global stream stays put."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31 - 1))
    return check_int("random_state", random_state, 0, 2**32 - 1)
