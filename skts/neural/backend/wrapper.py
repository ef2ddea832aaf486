"""``train``, ``restore`` and ``predict``, and the scikeras regressor that holds a network."""

import copy
import os
from collections.abc import Callable, Sequence
from functools import partial

import keras
import numpy as np
from keras.callbacks import Callback
from scikeras.wrappers import KerasRegressor

from skts.neural.backend.callbacks import Callbacks, RunLogger
from skts.neural.backend.compiled import predict, unpack
from skts.neural.backend.layers import Layers, make_optimizer
from skts.neural.backend.losses import ScaledRows
from skts.neural.backend.training import Training
from skts.neural.network import Network
from skts.neural.rows import TrainingRows
from skts.neural.settings import identifier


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
        callbacks: list[Callback],
        sample_weight: np.ndarray | None = None,
        rows: TrainingRows | None = None,
        validation: TrainingRows | None = None,
        fit_callbacks: Sequence[Callback] = (),
        **unused: object,
    ) -> keras.callbacks.History:
        """Train as ``keras.Model.fit`` does.

        scikeras refuses missing targets, so ``rows`` may stand in for ``x`` and ``y``. It would
        also keep ``callbacks``, which do not pickle once used; it does not keep ``fit_callbacks``.
        """
        rows = rows or TrainingRows.of(x, y, sample_weight)
        params = {"epochs": epochs, "steps": -(-len(rows) // batch_size), "verbose": verbose}
        hooks = Callbacks(self.stock, [*callbacks, *fit_callbacks], **params)
        training = Training(self.network, hooks, ScaledRows(self.network, rows), batch_size)
        held_out = ScaledRows(self.network, validation) if validation else None
        self.network = training.run(held_out, epochs, shuffle, bool(verbose))
        return hooks.history

    def predict(self, x: np.ndarray, **unused: object) -> np.ndarray:
        """Predict each row from the zero state."""
        return predict(self.network, x.reshape(len(x), -1))[0][..., 0]

    def __reduce__(self) -> tuple[Callable, tuple[Network]]:
        return _build, (self.network,)


def train(
    network: Network,
    training: TrainingRows,
    validation: TrainingRows,
    callbacks: Sequence[Callback] | None,
    log_dir: str | os.PathLike | None,
    verbose: bool,
) -> tuple[KerasRegressor, list[Callback]]:
    """A regressor whose ``model_.network`` is trained, and the copies of ``callbacks`` that ran."""
    callbacks = [] if callbacks is None else callbacks
    if not isinstance(callbacks, list | tuple) or not all(
        isinstance(callback, Callback) for callback in callbacks
    ):
        raise ValueError(f"callbacks must be a list of Keras callbacks, got {callbacks!r}.")
    # A used callback keeps its model, open files and its best score, which would break
    # pickling and affect the next fit. So each fit runs copies.
    copies = [copy.copy(callback) for callback in callbacks]
    loggers = [] if log_dir is None else [RunLogger(log_dir, network.architecture)]
    regressor = _regressor(network).fit(
        *_placeholder(network),
        rows=training,
        validation=validation,
        fit_callbacks=copies + loggers,
        verbose=int(verbose),
    )
    return regressor, copies


def restore(network: Network) -> KerasRegressor:
    """A regressor that holds the weights of ``network``, with a fresh optimizer."""
    return _regressor(network).initialize(*_placeholder(network))


def _regressor(network: Network) -> KerasRegressor:
    # It gets no random_state, with which it would reseed the global generators.
    return KerasRegressor(
        partial(_build, network),
        epochs=network.schedule.epochs,
        batch_size=network.schedule.batch_size,
        shuffle=network.schedule.shuffle,
        verbose=0,
    )


def _placeholder(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """A row from which scikeras learns the shapes of the data."""
    return np.zeros((1, *network.sample_shape)), np.zeros((1, network.architecture.n_outputs))


def _build(network: Network) -> CompiledModel:
    layers = Layers(network.architecture, network.schedule)
    inputs, outputs = layers.with_scaling(network.scaling, network.sample_shape)
    stock = keras.Model(_one_or_all(inputs), _one_or_all(outputs), name="network")
    weights, loss = stock.trainable_variables, keras.losses.get(identifier(network.rule.loss))
    if len(network.weights):
        unpack(network.weights, weights)
    optimizer = make_optimizer(weights, network.rule, network.schedule.learning_rate)
    # Every layer names its dtype, so a global mixed precision policy needs no loss scaling.
    stock.compile(optimizer, [loss] + [None] * (len(outputs) - 1), auto_scale_loss=False)
    model = CompiledModel(network, stock)
    model.compile(optimizer, loss, auto_scale_loss=False)
    return model


def _one_or_all(tensors: list[keras.KerasTensor]) -> keras.KerasTensor | list[keras.KerasTensor]:
    return tensors[0] if len(tensors) == 1 else tensors
