"""Build networks from stock Keras parts, without drawing on any global random stream."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import keras
import numpy as np
from keras import KerasTensor

from skts.neural.scaling import Scaling
from skts.neural.settings import Architecture, Schedule, UpdateRule, identifier

Found = TypeVar("Found")


class Layers:
    """The trainable layers of a network, which map a scaled table to a scaled target."""

    def __init__(self, architecture: Architecture, schedule: Schedule) -> None:
        self.architecture, self._schedule = architecture, schedule
        self._rng = np.random.default_rng(schedule.seed)
        _look_up("activation", architecture.activation, _try_activation)
        self.recurrent = [self._recurrent_layer(depth) for depth in range(len(architecture.units))]
        # With zero output weights, the untrained network predicts what its linear path does.
        self.head = self._head(
            "zeros" if schedule.linear_path else self._initializer("kernel_initializer")
        )

    def _connect(self, table: KerasTensor) -> tuple[list[KerasTensor], list[KerasTensor]]:
        """Apply the layers to a symbolic table. Returns the extra inputs and all the outputs."""
        architecture = self.architecture
        padded = keras.ops.pad(table, [[0, 0], [0, 1]])
        sequence = keras.ops.take(padded, architecture.padded_steps, axis=1)
        inputs, before = [], []
        after: list[KerasTensor] = []
        if architecture.stateful:
            inputs = [keras.Input((architecture.state_size,), dtype="float32", name="state")]
            sizes = architecture.state_sizes
            ends = np.cumsum(sizes).tolist()
            before = [inputs[0][:, end - size : end] for size, end in zip(sizes, ends)]
        for depth, layer in enumerate(self.recurrent):
            initial = before[len(after) : len(after) + len(before) // len(self.recurrent)]
            sequence, *states = layer(sequence, initial_state=initial or None)
            after += states
            # The cells' own dropout masks whole channels, and often there is only one.
            if rate := architecture.dropout:
                options = {"seed": self._seed(), "dtype": "float32", "name": f"dropout_{depth}"}
                sequence = keras.layers.Dropout(rate, **options)(sequence)
        if architecture.step_covariates:
            summary = keras.layers.RepeatVector(architecture.n_outputs, dtype="float32")(sequence)
            covariates = keras.ops.take(
                table, [list(step) for step in architecture.step_covariates], axis=1
            )
            hidden = self._hidden_layer()(keras.ops.concatenate([summary, covariates], axis=2))
            sequence = keras.ops.concatenate([summary, hidden], axis=2)
        outputs = [self.head(sequence)]
        if architecture.stateful:
            outputs.append(keras.ops.concatenate(after, axis=1))
        return inputs, outputs

    def with_scaling(
        self, scaling: Scaling, sample_shape: tuple[int, ...]
    ) -> tuple[list[KerasTensor], list[KerasTensor]]:
        """The inputs and outputs of the whole network, from ``X`` to the units of ``y``.

        The outputs are the predictions, the quantiles if there are any, and the state if kept.
        """
        architecture, ops = self.architecture, keras.ops
        X = keras.Input(sample_shape, dtype="float64", name="X")
        features = keras.layers.Flatten(dtype="float64", name="flatten")(X)
        if scaling.window:
            features, level, spread, change = scaling.window.measure(features, ops)
        standardise = _rescaling("standardise", 1 / scaling.scale, -scaling.center / scaling.scale)
        table = standardise(features)
        inputs, (output, *state) = self._connect(ops.cast(table, "float32"))
        output = keras.layers.Reshape(architecture.output_shape, dtype="float64")(output)
        output = _rescaling("to_units", scaling.gain[:, None], np.zeros(()))(output)
        linear = ops.zeros_like(output[:, :, 0])
        if scaling.coef.any():
            path = keras.layers.Dense(
                architecture.n_outputs,
                use_bias=False,
                kernel_initializer="zeros",
                trainable=False,
                dtype="float64",
                name="linear_path",
            )
            linear = path(table)
            path.set_weights([scaling.coef])
        linear = _rescaling("intercept", np.ones(()), scaling.intercept)(linear)
        if scaling.window:
            linear, output = level + spread * linear, ops.expand_dims(change, 2) * output
        output = ops.expand_dims(linear, 2) + output
        quantiles = [ops.sort(output[:, :, 1:])] if architecture.n_quantiles else []
        return [X, *inputs], [output[:, :, 0], *quantiles, *state]

    def _head(self, initializer: str | keras.Initializer) -> keras.Layer:
        shape = self.architecture.output_shape
        options = {"kernel_initializer": initializer, "dtype": "float32", "name": "head"}
        if self.architecture.step_covariates:
            return keras.layers.EinsumDense("rsu,suv->rsv", shape, bias_axes="sv", **options)
        return keras.layers.Dense(math.prod(shape), **options)

    def _hidden_layer(self) -> keras.Layer:
        """The layer in which each step's covariates meet the output of the recurrent layers."""
        return keras.layers.EinsumDense(
            "rsu,uh->rsh",
            (self.architecture.n_outputs, self.architecture.units[-1]),
            activation="relu",
            bias_axes="sh",
            kernel_initializer=self._initializer("kernel_initializer"),
            dtype="float32",
            name="covariates",
        )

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

    def _initializer(self, parameter: str) -> keras.Initializer:
        def checked(name: str) -> keras.Initializer:
            initializer = _seeded_initializer(name, self._seed())
            if parameter == "bias_initializer":
                initializer((1,))  # Some can only fill a matrix.
            return initializer

        return _look_up(parameter, getattr(self._schedule, parameter), checked)


def make_optimizer(
    weights: list[keras.Variable], rule: UpdateRule, learning_rate: float
) -> keras.Optimizer:
    """A new optimizer for ``weights`` that follows ``rule``."""
    given = _look_up("optimizer", identifier(rule.optimizer), keras.optimizers.get)
    config = given.get_config()
    config["clipnorm"] = rule.clipnorm or config["clipnorm"]
    config["clipvalue"] = rule.clipvalue or config["clipvalue"]
    if isinstance(given.learning_rate, keras.Variable):  # Otherwise it follows a schedule.
        config["learning_rate"] = learning_rate
    optimizer = given.from_config(config)
    optimizer.build(weights)
    return optimizer


def _try_activation(name: str) -> None:
    if keras.activations.get(name)(keras.ops.zeros((1, 2))).shape != (1, 2):
        raise ValueError("A cell's activation must keep the width of its input.")


def _seeded_initializer(name: str, seed: int) -> keras.Initializer:
    with suppress(TypeError):  # Constant initializers take no seed.
        return keras.initializers.get({"class_name": name, "config": {"seed": seed}})
    return keras.initializers.get(name)


def _rescaling(name: str, scale: np.ndarray, offset: np.ndarray) -> keras.Layer:
    return keras.layers.Rescaling(scale.tolist(), offset.tolist(), dtype="float64", name=name)


def _look_up(parameter: str, name: object, get: Callable[..., Found]) -> Found:
    try:
        return get(name)
    except (TypeError, ValueError) as error:
        module = f"keras.{parameter.split('_')[-1]}s"
        raise ValueError(
            f"{parameter}={name!r} cannot be used. Pick another from {module}."
        ) from error
