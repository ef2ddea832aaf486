"""Let Keras callbacks watch and steer a fit that runs outside Keras."""

import os
import tempfile
import time

import keras
import numpy as np
import tensorflow as tf
from keras.callbacks import Callback

from skts.neural.backend import compiled
from skts.neural.settings import Architecture

_BATCH_EVENTS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")
_ERRORS = ("mse", "rmse", "mape")


class Callbacks:
    """The callbacks of one fit, and the Keras model that they see."""

    def __init__(self, model: keras.Model, callbacks: list[Callback], **params: int) -> None:
        self.model = model
        self.variables = [*model.trainable_variables, *model.optimizer.variables]
        self.history = model.history = keras.callbacks.History()
        self.history.set_model(model)
        self.history.on_train_begin()
        self.watches_batches = any(
            getattr(getattr(callback, event), "__func__", None) is not getattr(Callback, event)
            for callback in callbacks
            for event in _BATCH_EVENTS
        )
        self._callbacks = callbacks
        model.stop_training = False
        for callback in callbacks:
            callback.set_model(model)
            callback.set_params(params)
            # Keras infers "min" or "max" only for the metrics that its own fit computes.
            name = str(getattr(callback, "monitor", "")).removeprefix("val_")
            if name in _ERRORS and getattr(callback, "mode", None) == "auto":
                callback.mode = "min"

    def call(
        self, event: str, values: np.ndarray, *arguments: int | dict[str, float]
    ) -> np.ndarray:
        """Put ``values`` in the model, run the callbacks, and return the values after them."""
        if not self._callbacks:
            return values
        compiled.unpack(values, self.variables)
        for callback in self._callbacks:
            getattr(callback, event)(*arguments)
        return self.read()

    def read(self) -> np.ndarray:
        """The values of the model's variables, packed."""
        return np.concatenate([v.numpy().ravel() for v in self.variables], dtype=np.float64)


class RunLogger(keras.callbacks.TensorBoard):
    """TensorBoard logs for each epoch, in a new folder of ``log_dir``."""

    # Nothing is logged for a batch, so training need not pause after each.
    on_train_batch_begin = Callback.on_train_batch_begin
    on_train_batch_end = Callback.on_train_batch_end

    def __init__(self, log_dir: str | os.PathLike, architecture: Architecture) -> None:
        os.makedirs(log_dir, exist_ok=True)
        units = "-".join(map(str, architecture.units[:8]))
        prefix = f"{time.strftime('%Y%m%d-%H%M%S')}-{architecture.cell}-{units}-"
        super().__init__(tempfile.mkdtemp(prefix=prefix, dir=log_dir), histogram_freq=1)
        self._architecture = architecture

    def on_train_begin(self, logs: dict[str, float] | None = None) -> None:
        """Write the graph of operations, which Keras leaves out."""
        predictor = compiled.predictor(self._architecture, self._architecture.stateful)
        folder = os.path.join(self.log_dir, "train")
        writer = tf.summary.create_file_writer(folder)
        with writer.as_default():
            tf.summary.graph(predictor.function.graph)
        writer.close()
        super().on_train_begin(logs)
