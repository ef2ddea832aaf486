"""The loop over epochs: batches, validation, early stopping and the logs."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from tqdm.auto import tqdm

from skts.neural.backend import compiled
from skts.neural.backend.callbacks import Callbacks
from skts.neural.backend.losses import ScaledRows
from skts.neural.network import Network
from skts.validation import check_cells

_WIDENINGS = (1.0, 1.1, 1.2, 1.35, 1.5, 1.75, 2.0)
"""Quantiles learnt on the training rows are too narrow. Validation picks one of these factors."""
_WARM_UP = 0.05
"""The share of training over which the rate rises, so that early stopping has mild fits to keep."""
_DIVERGED = 1e4
"""An output this many times the spread of its target is divergence, even while it is finite."""


class Training:
    """One fit of a network.

    ``values`` holds the weights and the optimizer's variables, packed. For speed, they are copied
    into the Keras model only when a callback runs, and at the end.
    """

    def __init__(
        self, network: Network, callbacks: Callbacks, rows: ScaledRows, batch_size: int
    ) -> None:
        architecture = network.architecture
        self.network, self.callbacks, self.rows = network, callbacks, rows
        # A batch larger than the data is mostly padding; powers of two keep the shapes few.
        self.batch_size = min(batch_size, max(32, 1 << (len(rows.y) - 1).bit_length()))
        self.n_batches = -(-len(rows.y) // self.batch_size)
        width = len(architecture.steps[0]) + 16 * sum(architecture.units)
        check_cells("One batch of this size", self.batch_size * len(architecture.steps) * width)
        classes: tuple = type(callbacks.model.loss[0]), type(callbacks.model.optimizer)
        self.trainer = compiled.trainer(architecture, network.rule, self.batch_size, *classes)
        if levels := network.rule.quantiles:
            bias = callbacks.model.get_layer("head").bias
            bias.assign(rows.initial_outputs(levels).reshape(bias.shape))
        self.values = callbacks.read()
        self.states = np.zeros((self.batch_size, architecture.state_size), np.float32)
        self.rng = np.random.default_rng([network.schedule.seed, 1])
        self.dropout_seed = int(self.rng.integers(2**31 - 1))

    def run(
        self, validation: ScaledRows | None, epochs: int, shuffle: bool, verbose: bool
    ) -> Network:
        """Return the trained network, and leave its weights in the Keras model too."""
        self._call("on_train_begin", {})
        logs: dict[str, float] = {}
        with tqdm(total=epochs, unit="epoch") if verbose else nullcontext() as bar:
            for logs in self._epochs(validation, epochs, shuffle):
                if bar is not None:
                    losses = {name: logs[name] for name in logs if name.endswith("loss")}
                    bar.set_postfix(losses, refresh=False)
                    bar.update()
        self._call("on_train_end", logs)
        if validation and self.network.rule.quantiles:
            widened = map(self._widened, _WIDENINGS)
            self.values = min(widened, key=lambda v: self._evaluate(validation, v)["loss"])
        compiled.unpack(self.values, self.callbacks.variables)
        return replace(self.network, weights=self._weights(self.values))

    def _epochs(self, validation: ScaledRows | None, epochs: int, shuffle: bool) -> Iterator[dict]:
        """Yield each epoch's logs, and then restore the values of the best epoch."""
        schedule = self.network.schedule
        first = getattr(self.callbacks.model, "_initial_epoch", 0) or 0  # From BackupAndRestore.
        best_loss, best_epoch, best_values, largest_output = np.inf, first, self.values, 0.0
        for epoch in range(first, epochs):
            self._call("on_epoch_begin", epoch, {})
            progress = (epoch + (np.arange(self.n_batches) + 0.5) / self.n_batches) / epochs
            shares = np.minimum(progress / _WARM_UP, 1 - progress)
            outputs, losses = self._train_epoch(shuffle, np.where(schedule.decay, shares, 1))
            logs = self.rows.logs(outputs, losses)
            if not np.isfinite(logs["loss"]):
                raise _divergence(epoch)
            if validation is not None:
                self._call("on_test_begin", {})
                self._call("on_test_end", found := self._evaluate(validation, self.values))
                logs |= {f"val_{name}": value for name, value in found.items()}
            loss = logs.get("val_loss", logs["loss"])
            self._call("on_epoch_end", epoch, logs)
            self.callbacks.history.on_epoch_end(epoch, logs)
            yield logs
            if schedule.patience is None or loss < best_loss or epoch == first:
                best_loss, best_epoch, best_values = np.fmin(loss, np.inf), epoch, self.values
                largest_output = np.abs(outputs).max()
            if self.callbacks.model.stop_training or epoch - best_epoch == schedule.patience:
                break
        self.values = best_values
        self._check_divergence(best_epoch, largest_output)

    def _widened(self, factor: float) -> np.ndarray:
        """The values with which each quantile lies this many times as far from the prediction."""
        values, architecture = self.values.copy(), self.network.architecture
        sizes = architecture.weight_sizes  # The output layer's kernel and bias are the last two.
        head = values[sum(sizes[:-2]) : sum(sizes)].reshape(-1, architecture.output_shape[1])
        head[:, 1:] += (factor - 1) * (head[:, 1:] - head[:, :1])
        return values

    def _check_divergence(self, epoch: int, largest_output: float) -> None:
        # An epoch's outputs are computed before each gradient step, so they miss the last step.
        table = self.rows.table[-self.batch_size :]
        last = self._predict(self.values, table, np.zeros_like(self.states[0]))
        if not np.abs(last).max(initial=largest_output) < _DIVERGED:
            raise _divergence(epoch)

    def _train_epoch(self, shuffle: bool, rate_shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pass over the rows once. Returns each row's output and loss as it was trained on.

        ``rate_shares`` holds the share of the learning rate that each batch is to use.
        """
        n_rows, batches = len(self.rows.y), self._batches(shuffle)
        outputs = np.zeros((n_rows + 1, self.rows.y.shape[1]), np.float32)
        losses = np.full(n_rows + 1, np.nan, np.float32)
        # Each place in a batch follows one stretch of the series. It starts from the state in which
        # the stretch before it ended in the last epoch, and the first stretch starts from zeros.
        self.states = np.vstack([np.zeros_like(self.states[:1]), self.states[:-1]])
        watched = self.callbacks.watches_batches
        stride = 1 if watched else self.trainer.max_batches
        total = 0.0
        for start in range(0, len(batches), stride):
            chosen = batches[start : start + stride]
            if watched:
                self._call("on_train_batch_begin", start, {})
            self.values, outputs[chosen], losses[chosen], self.states = self.trainer(
                self.values,
                self.rows.packed[chosen],
                rate_shares[start : start + stride],
                self.states,
                self.dropout_seed,
            )
            if watched:
                total += float(losses[chosen[chosen < n_rows]].mean())
                self._call("on_train_batch_end", start, {"loss": total / (start + 1)})
                if self.callbacks.model.stop_training:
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

    def _evaluate(self, rows: ScaledRows, values: np.ndarray) -> dict[str, float]:
        """The logs of rows that follow the training rows."""
        state = self.states[(len(self.rows.y) - 1) // self.n_batches]
        outputs = self._predict(values, rows.table, state)
        return rows.logs(outputs[..., 0], rows.losses(outputs))

    def _predict(self, values: np.ndarray, table: np.ndarray, state: np.ndarray) -> np.ndarray:
        architecture = self.network.architecture
        predictor = compiled.predictor(architecture, architecture.stateful)
        states = np.broadcast_to(state, (len(table), len(state)))
        return predictor(self._weights(values), table, states)[0]

    def _weights(self, values: np.ndarray) -> np.ndarray:
        return values[: sum(self.network.architecture.weight_sizes)].astype(np.float32)

    def _call(self, event: str, *arguments: int | dict[str, float]) -> None:
        self.values = self.callbacks.call(event, self.values, *arguments)


def _divergence(epoch: int) -> ValueError:
    return ValueError(
        f"Training diverged in epoch {epoch + 1}. Lower learning_rate, set clipnorm=1.0, or use "
        "activation='tanh'."
    )
