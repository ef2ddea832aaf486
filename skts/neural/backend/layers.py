"""Build networks from stock Keras parts, without drawing on any global random stream."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import keras
import numpy as np

from skts.neural.settings import Architecture, Schedule, UpdateRule
from skts.neural.table import Scaling


class Layers:
    """The trainable layers of a network, which map a scaled table to a scaled target."""

    def __init__(self, architecture: Architecture, schedule: Schedule) -> None:
        self.architecture, self._schedule = architecture, schedule
        self._rng = np.random.default_rng(schedule.seed)
        _look_up("activation", architecture.activation, _try_activation)
        depths = range(len(architecture.units))
        self.recurrent = [self._recurrent_layer(depth) for depth in depths]
        # A network that starts silent can only add to its linear path what it has learnt.
        silent = schedule.linear_path
        self.head = keras.layers.Dense(
            architecture.n_outputs,
            kernel_initializer="zeros" if silent else self._initializer("kernel_initializer"),
            dtype="float32",
            name="head",
        )
        # The cells' own dropout masks whole channels, and often there is only one.
        self.dropouts = [
            keras.layers.Dropout(
                architecture.dropout, seed=self._seed(), dtype="float32", name=f"dropout_{depth}"
            )
            for depth in depths
            if architecture.dropout
        ]

    def _connect(self, table: Any) -> tuple[list[Any], list[Any]]:
        """Apply the layers to a symbolic table. Returns the extra inputs and all the outputs."""
        architecture = self.architecture
        padded = keras.ops.pad(table, [[0, 0], [0, 1]])
        signal = keras.ops.take(padded, [list(step) for step in architecture.steps], axis=1)
        inputs, before = [], []
        after: list[Any] = []
        if architecture.stateful:
            inputs = [keras.Input((architecture.state_size,), dtype="float32", name="state")]
            sizes = architecture.state_sizes
            ends = np.cumsum(sizes).tolist()
            before = [inputs[0][:, end - size : end] for size, end in zip(sizes, ends)]
        for depth, layer in enumerate(self.recurrent):
            initial = before[len(after) : len(after) + len(before) // len(self.recurrent)]
            signal, *states = layer(signal, initial_state=initial or None)
            after += states
            if self.dropouts:
                signal = self.dropouts[depth](signal)
        outputs = [self.head(signal)]
        if architecture.stateful:
            outputs.append(keras.ops.concatenate(after, axis=1))
        return inputs, outputs

    def with_scaling(self, scaling: Scaling) -> tuple[list[Any], list[Any]]:
        """The inputs and outputs of the whole network, from ``X`` to the units of ``y``."""
        X = keras.Input((self.architecture.n_columns,), dtype="float64", name="X")
        standardise = _rescaling("standardise", 1 / scaling.scale, -scaling.center / scaling.scale)
        table = standardise(X)
        inputs, (output, *state) = self._connect(keras.ops.cast(table, "float32"))
        output = _rescaling("to_units", scaling.spread, scaling.intercept)(output)
        if scaling.coef.any():
            linear = keras.layers.Dense(
                self.architecture.n_outputs,
                use_bias=False,
                kernel_initializer="zeros",
                trainable=False,
                dtype="float64",
                name="linear_path",
            )
            output = keras.layers.Add(dtype="float64", name="y")([output, linear(table)])
            linear.set_weights([scaling.coef])
        return [X, *inputs], [output, *state]

    def _recurrent_layer(self, depth: int) -> keras.Layer:
        architecture = self.architecture
        name = f"{architecture.cell.lower()}_{depth}"

        def direction(backwards: bool) -> keras.Layer:
            return getattr(keras.layers, architecture.cell)(
                architecture.units[depth],
                activation=architecture.activation,
                kernel_initializer=self._initializer("kernel_initializer"),
                recurrent_initializer=_seeded_initializer("orthogonal", self._seed()),
                bias_initializer=self._initializer("bias_initializer"),
                return_sequences=depth < len(architecture.units) - 1,
                return_state=True,
                go_backwards=backwards,
                seed=self._seed(),
                dtype="float32",
                name=f"backward_{name}" if backwards else name,
            )

        if not architecture.bidirectional:
            return direction(False)
        return keras.layers.Bidirectional(
            direction(False), backward_layer=direction(True), dtype="float32", name=name
        )

    def _seed(self) -> int:
        return int(self._rng.integers(1, 2**31 - 1))

    def _initializer(self, parameter: str) -> Any:
        def checked(name: str) -> Any:
            initializer = _seeded_initializer(name, self._seed())
            if parameter == "bias_initializer":
                initializer((1,))  # Some can only fill a matrix.
            return initializer

        return _look_up(parameter, getattr(self._schedule, parameter), checked)


def make_optimizer(weights: list[Any], rule: UpdateRule, learning_rate: float) -> keras.Optimizer:
    """A new optimizer for ``weights`` that follows ``rule``."""
    kind = type(_look_up("optimizer", rule.optimizer, keras.optimizers.get))
    optimizer = kind(learning_rate=learning_rate, clipnorm=rule.clipnorm, clipvalue=rule.clipvalue)
    optimizer.build(weights)
    return optimizer


def _try_activation(name: str) -> None:
    if keras.activations.get(name)(keras.ops.zeros((1, 2))).shape != (1, 2):
        raise ValueError("A cell's activation must keep the width of its input.")


def _seeded_initializer(name: str, seed: int) -> Any:
    with suppress(TypeError):  # Constant initializers take no seed.
        return keras.initializers.get({"class_name": name, "config": {"seed": seed}})
    return keras.initializers.get(name)


def _rescaling(name: str, scale: np.ndarray, offset: np.ndarray) -> keras.Layer:
    return keras.layers.Rescaling(scale.tolist(), offset.tolist(), dtype="float64", name=name)


def _look_up(parameter: str, name: str, get: Callable[[str], Any]) -> Any:
    try:
        return get(name)
    except (TypeError, ValueError) as error:
        module = f"keras.{parameter.split('_')[-1]}s"
        raise ValueError(
            f"{parameter}={name!r} cannot be used. Pick another from {module}."
        ) from error
