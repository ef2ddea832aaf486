"""The loop over epochs: batches, validation, early stopping and the logs."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import keras
import numpy as np
from tqdm.auto import tqdm

from skts.neural.backend import compiled
from skts.neural.backend.callbacks import Audience
from skts.neural.network import Network
from skts.neural.settings import LOG_LOSSES, PERCENTAGE_LOSSES
from skts.validation import check_cells

_RUNAWAY = 1e4
"""An output this many times the spread of its target is divergence, even while it is finite."""


class Rows:
    """Rows of data in the forms that training needs."""

    def __init__(self, network: Network, X: np.ndarray, y: np.ndarray) -> None:
        self.y, self.spread = y, network.scaling.spread
        self.table, self.linear = network.scaling.split(X)
        with np.errstate(over="ignore", invalid="ignore"):
            # A logarithm needs y as it is, and a percentage needs its zero left in place.
            if network.rule.loss in LOG_LOSSES:
                parts = y, self.linear, self.spread * np.ones_like(y)
            elif network.rule.loss in PERCENTAGE_LOSSES:
                parts = y / self.spread, self.linear / self.spread, np.ones_like(y)
            else:
                parts = (y - self.linear) / self.spread, np.zeros_like(y), np.ones_like(y)
            self.target, self.offset, self.gain = parts
            packed = np.hstack([self.table, *parts, np.ones((len(y), 1))], dtype=np.float32)
        self.packed = np.vstack([packed, packed[-1]])
        """The rows for ``Trainer``, and one more to pad with."""
        self.packed[-1, -1] = 0

    def logs(self, outputs: np.ndarray, losses: np.ndarray) -> dict[str, float]:
        """The mean loss, and the errors in the units of ``y``. MAPE skips zeros of ``y``."""
        with np.errstate(all="ignore"):
            errors = np.abs(self.linear + self.spread * outputs - self.y)
            shares = errors[self.y != 0] / np.abs(self.y[self.y != 0])
            size = errors.max() or 1.0
            rmse = size * np.sqrt(np.square(errors / size).mean())
            logs = {
                "loss": losses.mean(dtype=np.float64),
                "mse": rmse**2,
                "rmse": rmse,
                "mape": 100 * shares.sum() / shares.size,
            }
        return {name: float(value) for name, value in logs.items()}


class Training:
    """One fit of a network, whose Keras variables are touched only when someone looks."""

    def __init__(self, network: Network, audience: Audience, rows: Rows, batch_size: int) -> None:
        architecture = network.architecture
        self.network, self.audience, self.rows = network, audience, rows
        # A batch larger than the data is mostly padding; powers of two keep the shapes few.
        self.batch_size = min(batch_size, max(32, 1 << (len(rows.y) - 1).bit_length()))
        self.n_batches = -(-len(rows.y) // self.batch_size)
        width = len(architecture.steps[0]) + 16 * sum(architecture.units)
        check_cells("One batch of this size", self.batch_size * len(architecture.steps) * width)
        self.trainer = compiled.trainer(architecture, network.rule, self.batch_size)
        self.values = audience.read()
        self.states = np.zeros((self.batch_size, architecture.state_size), np.float32)
        self.rng = np.random.default_rng([network.schedule.seed, 1])
        self.dropout_seed = int(self.rng.integers(2**31 - 1))

    def run(self, validation: Rows | None, epochs: int, shuffle: bool, verbose: bool) -> None:
        """Train, and leave the weights in the network and in its Keras model."""
        self._tell("on_train_begin")
        logs: dict[str, float] = {}
        try:
            with tqdm(total=epochs, unit="epoch") if verbose else nullcontext() as bar:
                for logs in self._epochs(validation, epochs, shuffle):
                    if bar is not None:
                        losses = {name: logs[name] for name in logs if name.endswith("loss")}
                        bar.set_postfix(losses, refresh=False)
                        bar.update()
        finally:
            self._tell("on_train_end", logs)
        self.audience.write(self.values)
        self.network.weights = self._weights()

    def _epochs(self, validation: Rows | None, epochs: int, shuffle: bool) -> Iterator[dict]:
        """Yield each epoch's logs, and then go back to the epoch that is to be kept."""
        patience = self.network.schedule.patience
        least, kept_epoch, kept_values, kept_size = np.inf, 0, self.values, 0.0
        for epoch in range(epochs):
            self._tell("on_epoch_begin", epoch)
            outputs, losses = self._train_epoch(shuffle)
            logs = self.rows.logs(outputs, losses)
            if not np.isfinite(logs["loss"]):
                raise _divergence(epoch)
            if validation is not None:
                logs |= self._validate(validation)
            loss = logs.get("val_loss", logs["loss"])
            self._tell("on_epoch_end", epoch, logs)
            self.audience.history.on_epoch_end(epoch, logs)
            yield logs
            if patience is None or loss < least or epoch == 0:
                least, kept_epoch, kept_values = np.fmin(loss, np.inf), epoch, self.values
                kept_size = np.abs(outputs).max()
            if self.audience.model.stop_training or epoch - kept_epoch == patience:
                break
        self.values = kept_values
        self._check_outcome(kept_epoch, kept_size)

    def _check_outcome(self, epoch: int, largest_output: float) -> None:
        # An epoch's outputs come from before each step, so they cannot vouch for the last one.
        last = self._predict(self.rows.table[-self.batch_size :], np.zeros_like(self.states[0]))
        if not np.abs(last).max(initial=largest_output) < _RUNAWAY:
            raise _divergence(epoch)

    def _train_epoch(self, shuffle: bool) -> tuple[np.ndarray, np.ndarray]:
        """Pass over the rows once. Returns each row's output and loss as it was trained on."""
        n_rows, batches = len(self.rows.y), self._batches(shuffle)
        outputs = np.zeros((n_rows + 1, self.rows.y.shape[1]), np.float32)
        losses = np.full(n_rows + 1, np.nan, np.float32)
        # A stretch starts where the one before it ended an epoch ago; the first starts at zero.
        self.states = np.vstack([np.zeros_like(self.states[:1]), self.states[:-1]])
        watched = self.audience.watches_batches
        stride = 1 if watched else self.trainer.max_batches
        total = 0.0
        for start in range(0, len(batches), stride):
            chosen = batches[start : start + stride]
            if watched:
                self._tell("on_train_batch_begin", start)
            self.values, outputs[chosen], losses[chosen], self.states = self.trainer(
                self.values, self.rows.packed[chosen], self.states, self.dropout_seed
            )
            if watched:
                total += float(losses[chosen[chosen < n_rows]].mean())
                self._tell("on_train_batch_end", start, {"loss": total / (start + 1)})
                if self.audience.model.stop_training:
                    unseen = np.setdiff1d(batches[start + 1 :], [n_rows])
                    losses[unseen] = total / (start + 1)
                    break
        return outputs[:-1], losses[:-1]

    def _batches(self, shuffle: bool) -> np.ndarray:
        """The row numbers of each batch, padded with the number of rows.

        For a stateful network, each place in the batch follows its own stretch of the series.
        """
        n_rows = len(self.rows.y)
        order = np.minimum(np.arange(self.n_batches * self.batch_size), n_rows)
        if self.network.architecture.stateful:
            return order.reshape(self.batch_size, -1).T
        if shuffle:
            self.rng.shuffle(order[:n_rows])
        return order.reshape(-1, self.batch_size)

    def _validate(self, rows: Rows) -> dict[str, float]:
        self._tell("on_test_begin")
        outputs = self._predict(rows.table, self.states[(len(self.rows.y) - 1) // self.n_batches])
        with np.errstate(over="ignore", invalid="ignore"):
            predictions = rows.offset + rows.gain * outputs
        losses = keras.losses.get(self.network.rule.loss)(rows.target, predictions).numpy()
        logs = rows.logs(outputs, losses)
        self._tell("on_test_end", logs)
        return {f"val_{name}": value for name, value in logs.items()}

    def _predict(self, table: np.ndarray, state: np.ndarray) -> np.ndarray:
        architecture = self.network.architecture
        predictor = compiled.predictor(architecture, architecture.stateful)
        states = np.broadcast_to(state, (len(table), len(state)))
        return predictor(self._weights(), table, states)[0]

    def _weights(self) -> np.ndarray:
        return self.values[: sum(self.network.architecture.weight_sizes)].astype(np.float32)

    def _tell(self, event: str, *arguments: Any) -> None:
        self.values = self.audience.tell(event, self.values, *arguments)


def _divergence(epoch: int) -> ValueError:
    return ValueError(
        f"Training diverged in epoch {epoch + 1}. Lower learning_rate, set clipnorm=1.0, or use "
        "activation='tanh'."
    )
