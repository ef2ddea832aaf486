"""The loss of each row, the targets that it is taken on, and the errors that a fit reports."""

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from skts.neural.network import Network
from skts.neural.rows import TrainingRows
from skts.neural.scaling import MAX_SCALED_TARGET
from skts.neural.settings import PERCENTAGE_LOSSES, SCALED_LOSSES, UpdateRule, identifier


def row_losses(
    rule: UpdateRule, outputs: Tensor, target: Tensor, offset: Tensor, gain: Tensor, weight: Tensor
) -> Tensor:
    """The weighted loss of each row, where ``offset + gain * output`` estimates ``target``.

    To the loss of the point predictions is added twice the mean pinball loss of the quantiles.
    """
    predictions = offset + gain * outputs[..., 0]
    loss = keras.losses.get(identifier(rule.loss))
    # A loss object's own call would average over the batch, padding and unknown targets included.
    losses = getattr(loss, "call", loss)(*(tf.reshape(v, [-1, 1]) for v in (target, predictions)))
    if losses.shape.num_elements() != target.shape.num_elements():
        raise ValueError("loss must return a value for each row: average over axis=-1 only.")
    losses = tf.reshape(losses, target.shape)
    if rule.quantiles:
        errors = ((target - offset) / gain)[..., None] - outputs[..., 1:]
        levels = tf.constant(rule.quantiles)
        losses += 2 * tf.reduce_mean(tf.maximum(levels * errors, (levels - 1) * errors), axis=2)
    return tf.reduce_mean(weight * losses, axis=1)


class ScaledRows:
    """Rows of data in the forms that training needs."""

    def __init__(self, network: Network, rows: TrainingRows) -> None:
        self.y, self._rule, self._known = rows.y, network.rule, rows.weight > 0
        table, self._linear, self._unit = network.scaling.apply(rows.X)
        with np.errstate(over="ignore", invalid="ignore"):
            linear, unit = self._linear, self._unit
            residuals = np.where(self._known, (rows.y - linear) / unit, 0)
            if network.scaling.window:
                residuals = residuals.clip(-MAX_SCALED_TARGET, MAX_SCALED_TARGET)
            # A percentage loss allows scaling, but no shift. Others may need y in its own units.
            if network.rule.loss_name in SCALED_LOSSES:
                parts = residuals, np.zeros_like(unit), np.ones_like(unit)
            elif network.rule.loss_name in PERCENTAGE_LOSSES:
                parts = linear / unit + residuals, linear / unit, np.ones_like(unit)
            else:
                parts = linear + unit * residuals, linear, unit
            weight = rows.weight / (self._known.mean() or 1)
            packed = np.hstack([table, *parts, weight, np.ones((len(rows), 1))], dtype=np.float32)
        self.packed = np.vstack([packed, packed[-1]])
        """The rows as ``Trainer`` takes them, and a last row that pads short batches."""
        self.packed[-1, -1] = 0
        self.table = self.packed[:-1, : table.shape[1]]
        self._targets = np.hsplit(self.packed[:-1, table.shape[1] : -1], 4)

    def initial_outputs(self, levels: tuple[float, ...]) -> np.ndarray:
        """The output biases to start from: 0 for the prediction, then the residuals' quantiles."""
        target, offset, gain, weight = (part.T for part in self._targets)
        found = [
            np.quantile(residuals[known], levels)
            for residuals, known in zip((target - offset) / gain, weight > 0)
        ]
        return np.pad(found, [(0, 0), (1, 0)])

    def losses(self, outputs: np.ndarray) -> np.ndarray:
        """The loss of each row."""
        return row_losses(self._rule, *map(tf.constant, [outputs, *self._targets])).numpy()

    def logs(self, outputs: np.ndarray, losses: np.ndarray) -> dict[str, float]:
        """The mean loss, and the errors in the units of ``y``. MAPE skips zeros of ``y``."""
        with np.errstate(all="ignore"):
            errors = np.abs(self._linear + self._unit * outputs - self.y)[self._known]
            y = self.y[self._known]
            shares = errors[y != 0] / np.abs(y[y != 0])
            size = errors.max(initial=0) or 1.0
            rmse = size * np.sqrt(np.square(errors / size).sum() / errors.size)
            logs = {
                "loss": losses.mean(dtype=np.float64),
                "mse": rmse**2,
                "rmse": rmse,
                "mape": 100 * shares.sum() / shares.size,
            }
        return {name: float(value) for name, value in logs.items()}
