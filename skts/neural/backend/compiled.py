"""Training and prediction as XLA functions, compiled once for each architecture.

XLA compiles again for every new shape. So rows go in blocks of a fixed size with a count of how
many are real, and weights and the learning rate are arguments.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from skts.neural.backend.layers import Layers, make_optimizer
from skts.neural.settings import Architecture, UpdateRule

_TRAINING_BLOCK = 2048
_PREDICTION_BLOCK = 256
_PREDICTION_BATCH = 8
"""Always the same, so that a row's rounding does not depend on how many rows come with it."""


class Predictor:
    """Runs a network on rows that each have a state or, if ``chained``, pass one along."""

    def __init__(self, architecture: Architecture, chained: bool) -> None:
        self._architecture, self._chained = architecture, chained
        self._model = Layers(architecture).bare_model()
        self._batch = 1 if chained else _PREDICTION_BATCH
        self._shapes = [tuple(variable.shape) for variable in self._model.trainable_variables]
        self._sizes = [int(np.prod(shape)) for shape in self._shapes]
        self._width = architecture.n_columns + architecture.state_size
        self.function = _compile(
            self._run_block,
            tf.TensorSpec([sum(self._sizes)]),
            tf.TensorSpec([_PREDICTION_BLOCK // self._batch, self._batch, self._width]),
            tf.TensorSpec([], tf.int32),
        )

    def __call__(
        self, weights: np.ndarray, table: np.ndarray, states: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The outputs, and the state after each row."""
        n_columns, n_outputs = self._architecture.n_columns, self._architecture.n_outputs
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
        return results[:, :n_outputs], results[:, n_outputs:]

    def _run_block(self, packed: Any, block: Any, count: Any) -> Any:
        n_columns = self._architecture.n_columns
        weights = map(tf.reshape, tf.split(packed, self._sizes), self._shapes)
        mapping = list(zip(self._model.trainable_variables, weights))

        def step(batch: Any, carried: Any) -> tuple[Any, Any]:
            state = carried if self._chained else batch[:, n_columns:]
            with keras.StatelessScope(mapping):
                output, state = _apply(self._model, batch[:, :n_columns], state, training=False)
            return tf.concat([output, state], axis=1), state

        return _repeat(step, block, count, block[0, :, n_columns:])[0]


class Trainer:
    """Takes gradient steps for any network of one architecture.

    The caller owns the *values*: those of ``variables(model, optimizer)``. They are copied into a
    template for the length of a call, so fits may interleave.
    """

    def __init__(self, architecture: Architecture, rule: UpdateRule, batch_size: int) -> None:
        self._architecture, self._loss = architecture, keras.losses.get(rule.loss)
        self._model = Layers(architecture).bare_model()
        self._optimizer = make_optimizer(self._model, rule, 1.0)
        self._variables = variables(self._model, self._optimizer)
        self._lock = threading.Lock()
        self.max_batches = max(_TRAINING_BLOCK // batch_size, 1)
        self._fields = [architecture.n_columns, *[architecture.n_outputs] * 3, 1]
        self._shape = (self.max_batches, batch_size, sum(self._fields))
        self._function = _compile(
            self._run_block,
            [tf.TensorSpec(variable.shape, variable.dtype) for variable in self._variables],
            tf.TensorSpec(self._shape),
            tf.TensorSpec([], tf.int32),
            tf.TensorSpec([batch_size, architecture.state_size]),
        )

    def __call__(
        self, values: list[Any], batches: np.ndarray, states: np.ndarray
    ) -> tuple[list[Any], np.ndarray, np.ndarray, np.ndarray]:
        """Train on up to ``max_batches``. Returns the values, outputs, losses and states.

        A row holds its table, the target, the offset and gain that take the output to the
        target's units, and 1 if it is real or 0 if it is padding.
        """
        block = np.zeros(self._shape, np.float32)
        block[: len(batches)] = batches
        arguments = tf.constant(block), tf.constant(len(batches)), tf.constant(states)
        with self._lock:
            values, found, after = self._function(values, *arguments)
        results = found.numpy()[: len(batches)]
        return values, results[..., :-1], results[..., -1], after.numpy()

    def _run_block(self, values: list[Any], block: Any, count: Any, states: Any) -> Any:
        for variable, value in zip(self._variables, values):
            variable.assign(value)
        results, states = _repeat(self._step, block, count, states)
        return [tf.identity(variable.value) for variable in self._variables], results, states

    def _step(self, batch: Any, before: Any) -> tuple[Any, Any]:
        table, target, offset, gain, real = tf.split(batch, self._fields, axis=1)
        with tf.GradientTape() as tape:
            output, after = _apply(self._model, table, before, training=True)
            losses = self._loss(target, offset + gain * output)[:, None]
            loss = tf.reduce_sum(losses * real) / tf.reduce_sum(real)
        weights = self._model.trainable_variables
        self._optimizer.apply(tape.gradient(loss, weights), weights)
        return tf.concat([output, losses], axis=1), tf.where(real > 0, after, before)


# Never evicted: TensorFlow would not give the memory back, only compile again.
predictor = cache(Predictor)
trainer = cache(Trainer)


def variables(model: keras.Model, optimizer: keras.Optimizer) -> list[keras.Variable]:
    """All that training changes: the weights first, then the optimizer and dropout's seeds."""
    dropouts = [layer for layer in model.layers if isinstance(layer, keras.layers.Dropout)]
    seeds = [variable for layer in dropouts for variable in layer.variables]
    return [*model.trainable_variables, *optimizer.variables, *seeds]


def _apply(model: keras.Model, table: Any, state: Any, training: bool) -> tuple[Any, Any]:
    """The output and the next state, which is empty for a stateless network."""
    if state.shape[1]:
        return model([table, state], training=training)
    return tf.nest.flatten(model([table], training=training))[0], state


def _repeat(step: Callable[..., Any], block: Any, count: Any, carried: Any) -> tuple[Any, Any]:
    """Stack the results of ``step`` on the first ``count`` batches, carrying a state along."""

    def body(index: Any, results: Any, carried: Any) -> tuple[Any, Any, Any]:
        result, carried = step(block[index], carried)
        return index + 1, results.write(index, result), carried

    start = tf.constant(0), tf.TensorArray(tf.float32, size=block.shape[0]), carried
    _, results, carried = tf.while_loop(lambda index, *_: index < count, body, start)
    return results.stack(), carried


def _compile(function: Callable[..., Any], *signature: Any) -> Any:
    compiled = tf.function(function, jit_compile=True, autograph=False)
    return compiled.get_concrete_function(*signature)
