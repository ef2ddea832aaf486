"""Training and prediction as XLA functions, compiled once for each architecture.

XLA compiles again for every new shape. So rows go in blocks of a fixed size with a count of how
many are real, and weights and the learning rate are arguments.
"""

import math
import threading
from collections.abc import Callable
from functools import cache

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from skts.neural.backend.layers import make_optimizer
from skts.neural.backend.losses import row_losses
from skts.neural.backend.recurrence import forward, loop
from skts.neural.network import Network
from skts.neural.settings import Architecture, UpdateRule

_TRAINING_BLOCK = 2048
_PREDICTION_BLOCK = 256
_PREDICTION_BATCH = 8
"""Always the same, so that a row's rounding does not depend on how many rows come with it."""


class Predictor:
    """Runs a network. Each row has its own state or, if ``chained``, that of the row before."""

    def __init__(self, architecture: Architecture, chained: bool) -> None:
        self._architecture, self._chained = architecture, chained
        self._batch = 1 if chained else _PREDICTION_BATCH
        self._width = architecture.n_columns + architecture.state_size
        self.function = _compile(
            self._run_block,
            tf.TensorSpec([sum(architecture.weight_sizes)]),
            tf.TensorSpec([_PREDICTION_BLOCK // self._batch, self._batch, self._width]),
            tf.TensorSpec([], tf.int32),
        )

    def __call__(
        self, weights: np.ndarray, table: np.ndarray, states: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The outputs, and the state after each row."""
        n_columns, output_shape = self._architecture.n_columns, self._architecture.output_shape
        n_outputs = math.prod(output_shape)
        results = np.empty((len(table), n_outputs + states.shape[1]), np.float32)
        packed = tf.constant(weights)
        for start in range(0, len(table), _PREDICTION_BLOCK):
            rows = slice(start, start + _PREDICTION_BLOCK)
            n_rows = len(table[rows])
            block = np.zeros((_PREDICTION_BLOCK, self._width), np.float32)
            block[:n_rows, :n_columns] = table[rows]
            if self._chained:
                block[0, n_columns:] = results[start - 1, n_outputs:] if start else states[0]
            else:
                block[:n_rows, n_columns:] = states[rows]
            batches = tf.constant(block.reshape(-1, self._batch, self._width))
            found = self.function(packed, batches, tf.constant(-(-n_rows // self._batch)))
            results[rows] = found.numpy().reshape(_PREDICTION_BLOCK, -1)[:n_rows]
        return results[:, :n_outputs].reshape(-1, *output_shape), results[:, n_outputs:]

    def _run_block(self, packed: Tensor, block: Tensor, count: Tensor) -> Tensor:
        architecture = self._architecture
        parts = tf.split(packed, architecture.weight_sizes)
        weights = list(map(tf.reshape, parts, architecture.weight_shapes))
        tables, states = tf.split(block, [architecture.n_columns, architecture.state_size], axis=2)

        def step(index: Tensor, carried: Tensor) -> tuple[list[Tensor], Tensor]:
            state = carried if self._chained else states[index]
            output, state = forward(architecture, weights, tables[index], state)
            return [tf.concat([output, state], axis=1)], state

        return loop(step, count, block.shape[0], states[0], 1)[0][0]


class Trainer:
    """Takes gradient steps for any network of one architecture.

    The caller owns the *values*: the weights and then the optimizer's variables, packed. They
    are copied into the trainer's own variables during a call, so fits may interleave.
    """

    def __init__(
        self, architecture: Architecture, rule: UpdateRule, batch_size: int, *classes: type
    ) -> None:
        """``classes`` only key the cache: a notebook may redefine a loss under the same name."""
        self._architecture, self._rule = architecture, rule
        zeros = map(np.zeros, architecture.weight_shapes)
        self._weights = [keras.Variable(values, dtype="float32") for values in zeros]
        self._optimizer = make_optimizer(self._weights, rule, 1.0)
        self._variables = [*self._weights, *self._optimizer.variables]
        self._lock = threading.Lock()
        self.max_batches = max(_TRAINING_BLOCK // batch_size, 1)
        self._fields = [architecture.n_columns, *[architecture.n_outputs] * 4, 1]
        self._shape = (self.max_batches, batch_size, sum(self._fields))
        self._function = _compile(
            self._run_block,
            tf.TensorSpec(pack(self._variables).shape, tf.float64),
            tf.TensorSpec(self._shape),
            tf.TensorSpec([self.max_batches]),
            tf.TensorSpec([2], tf.int32),
            tf.TensorSpec([batch_size, architecture.state_size]),
        )

    def __call__(
        self,
        values: np.ndarray,
        batches: np.ndarray,
        rate_shares: np.ndarray,
        states: np.ndarray,
        seed: int,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Train on up to ``max_batches``. Returns the values, outputs, losses and states.

        A row of a batch holds its features, then the target, offset, gain and weight that
        ``row_losses`` takes, then 1 if it is real or 0 if it is padding. ``rate_shares`` scales
        the learning rate of each batch. The outputs are those of the point predictions.
        """
        block = np.zeros(self._shape, np.float32)
        block[: len(batches)] = batches
        shares = np.resize(rate_shares.astype(np.float32), self.max_batches)
        counters = np.array([len(batches), seed], np.int32)
        arguments = [tf.constant(array) for array in (values, block, shares, counters, states)]
        with self._lock:
            values, results, states = (result.numpy() for result in self._function(*arguments))
        return values, results[: len(batches), :, :-1], results[: len(batches), :, -1], states

    def _run_block(
        self, values: Tensor, block: Tensor, rate_shares: Tensor, counters: Tensor, states: Tensor
    ) -> tuple[Tensor, ...]:
        count, seed = tf.unstack(counters)
        unpack(values, self._variables)
        # The rate is a variable, unless the optimizer has a schedule of its own.
        rate = self._optimizer.learning_rate
        first = tf.identity(rate)
        set_rate = rate.assign if isinstance(rate, keras.Variable) else tf.identity

        def step(index: Tensor, states: Tensor) -> tuple[list[Tensor], Tensor]:
            set_rate(first * rate_shares[index])
            return self._step(block[index], states, seed)

        (results,), states = loop(step, count, block.shape[0], states, 1)
        set_rate(first)
        return pack(self._variables), results, states

    def _step(self, batch: Tensor, before: Tensor, seed: Tensor) -> tuple[list[Tensor], Tensor]:
        table, *targets, real = tf.split(batch, self._fields, axis=1)
        key = tf.stack([seed, tf.cast(self._optimizer.iterations, tf.int32)])
        weights = [tf.identity(weight.value) for weight in self._weights]
        with tf.GradientTape() as tape:
            tape.watch(weights)
            output, after = forward(self._architecture, weights, table, before, key)
            output = tf.reshape(output, [-1, *self._architecture.output_shape])
            losses = row_losses(self._rule, output, *targets)[:, None]
            loss = tf.reduce_sum(losses * real) / tf.reduce_sum(real)
        self._optimizer.apply(tape.gradient(loss, weights), self._weights)
        return [tf.concat([output[..., 0], losses], axis=1)], tf.where(real > 0, after, before)


# These caches have no limit, since TensorFlow does not free the memory of a compiled function.
predictor = cache(Predictor)
trainer = cache(Trainer)


def predict(
    network: Network, X: np.ndarray, states: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's predictions and quantiles in the units of ``y``, and the state after it.

    ``states`` has a row for each of ``X``, or is the one state before consecutive rows.
    """
    if states is None:
        states = np.zeros((len(X), network.architecture.state_size))
    chained, states = states.ndim == 1, np.atleast_2d(states)
    table, linear, unit = network.scaling.apply(X)
    outputs, states = predictor(network.architecture, chained)(network.weights, table, states)
    with np.errstate(over="ignore", invalid="ignore"):
        predictions = linear[..., None] + unit[..., None] * outputs
    if not np.isfinite(predictions).all():
        row = np.isfinite(predictions).all(axis=(1, 2)).argmin()
        raise ValueError(
            f"The network's prediction for row {row} is not finite: its input or state is "
            "far outside the training range. Use activation='tanh', or a shorter horizon."
        )
    return predictions, states.astype(np.float64)


def pack(variables: list[keras.Variable]) -> Tensor:
    """The values of ``variables`` as one flat vector, since each argument of a call costs time."""
    flat = [tf.reshape(variable.value, [-1]) for variable in variables]
    return tf.concat([tf.cast(values, tf.float64) for values in flat], axis=0)


def unpack(values: Tensor, variables: list[keras.Variable]) -> None:
    """Assign what ``pack`` gave."""
    parts = tf.split(values, [math.prod(variable.shape) for variable in variables])
    for variable, part in zip(variables, parts):
        variable.value.assign(tf.cast(tf.reshape(part, variable.shape), variable.dtype))


def _compile(
    function: Callable, *signature: tf.TensorSpec
) -> tf.types.experimental.ConcreteFunction:
    compiled = tf.function(function, jit_compile=True, autograph=False)
    return compiled.get_concrete_function(*signature)
