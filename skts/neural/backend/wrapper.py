"""The scikeras regressor, and the Keras model that leads it to the compiled code."""

import copy
from functools import partial
from typing import Any

import keras
import numpy as np
from scikeras.wrappers import KerasRegressor

from skts.neural.backend.callbacks import Audience, RunLogger
from skts.neural.backend.compiled import unpack
from skts.neural.backend.layers import Layers, make_optimizer
from skts.neural.backend.training import Rows, Training
from skts.neural.network import Network


class CompiledModel(keras.Model):
    """A model whose ``fit`` and ``predict`` reuse compiled code, where Keras would trace anew.

    ``stock`` is an ordinary model on the same layers, which loads without skts.
    """

    def __init__(self, network: Network, stock: keras.Model) -> None:
        super().__init__(stock.inputs, stock.outputs[0], name="compiled")
        self.network, self.stock = network, stock

    def fit(
        self,
        x: np.ndarray,
        y: np.ndarray,
        *,
        batch_size: int,
        epochs: int,
        shuffle: bool,
        verbose: int,
        callbacks: list[Any],
        validation_data: Any = None,
        **unused: Any,
    ) -> keras.callbacks.History:
        """Train as ``keras.Model.fit`` does."""
        steps = -(-len(x) // batch_size)
        audience = Audience(self.stock, callbacks, epochs=epochs, steps=steps, verbose=verbose)
        validation = Rows(self.network, *validation_data) if validation_data else None
        training = Training(self.network, audience, Rows(self.network, x, y), batch_size)
        training.run(validation, epochs, shuffle, bool(verbose))
        return audience.history

    def predict(self, x: np.ndarray, **unused: Any) -> np.ndarray:
        """Predict each row from the zero state."""
        return self.network.predict(x, np.zeros((len(x), self.network.architecture.state_size)))[0]


def train(
    network: Network,
    training: tuple[np.ndarray, np.ndarray],
    validation: tuple[np.ndarray, np.ndarray] | None,
    callbacks: Any,
    log_dir: Any,
    verbose: bool,
) -> KerasRegressor:
    """Train ``network`` in place, and return the regressor that did it."""
    callbacks = [] if callbacks is None else callbacks
    if not isinstance(callbacks, list | tuple) or not all(
        isinstance(callback, keras.callbacks.Callback) for callback in callbacks
    ):
        raise ValueError(f"callbacks must be a list of Keras callbacks, got {callbacks!r}.")
    # A used callback keeps its model, open files and its best score, which would break
    # pickling and steer the next fit.
    copies = [copy.copy(callback) for callback in callbacks]
    logger = [] if log_dir is None else [RunLogger(log_dir, network.architecture)]
    regressor = _regressor(network, callbacks=copies + logger, verbose=int(verbose))
    with np.errstate(invalid="ignore"):  # scikeras casts y to integers, to see if it holds classes.
        return regressor.fit(*training, validation_data=validation)


def restore(network: Network) -> KerasRegressor:
    """A regressor that holds the weights of ``network``, with a fresh optimizer."""
    architecture = network.architecture
    X, y = np.zeros((1, architecture.n_columns)), np.zeros((1, architecture.n_outputs))
    regressor = _regressor(network, callbacks=[], verbose=0).initialize(X, y)
    unpack(network.weights, regressor.model_.trainable_variables)
    return regressor


def _regressor(network: Network, **options: Any) -> KerasRegressor:
    # It gets no random_state, with which it would reseed the global generators.
    return KerasRegressor(
        partial(_build, network),
        epochs=network.schedule.epochs,
        batch_size=network.schedule.batch_size,
        shuffle=network.schedule.shuffle,
        **options,
    )


def _build(network: Network) -> CompiledModel:
    layers = Layers(network.architecture, network.schedule)
    inputs, outputs = layers.with_scaling(network.scaling)
    loss = network.rule.loss
    if network.architecture.stateful:
        stock, losses = keras.Model(inputs, outputs, name="network"), [loss, None]
    else:
        stock, losses = keras.Model(inputs[0], outputs[0], name="network"), [loss]
    optimizer = make_optimizer(
        stock.trainable_variables, network.rule, network.schedule.learning_rate
    )
    stock.compile(optimizer, losses)
    model = CompiledModel(network, stock)
    model.compile(optimizer, loss)
    return model
