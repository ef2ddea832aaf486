"""The scikit-learn side of the networks: parameters, input checks and state."""

import os
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from skts.neural.network import Network, backend
from skts.neural.settings import Architecture, Schedule, UpdateRule, check_share
from skts.neural.table import Scaling, sequence_columns, time_order
from skts.validation import all_or_nothing, check_int

_VALIDATION_FRACTION = 0.1


def _is_stateful(model: "RecurrentRegressor") -> bool:
    return model.stateful


class RecurrentRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A recurrent network on a lag table. A subclass names the Keras layer in ``_cell``."""

    _cell: str

    def __init__(
        self,
        units: int | tuple[int, ...] = 32,
        *,
        bidirectional: bool = False,
        stateful: bool = False,
        activation: str = "tanh",
        kernel_initializer: str = "glorot_uniform",
        bias_initializer: str = "zeros",
        dropout: float = 0.0,
        linear_path: bool = True,
        optimizer: str = "adam",
        learning_rate: float = 0.003,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        loss: str = "mse",
        epochs: int = 100,
        batch_size: int = 32,
        shuffle: bool = True,
        early_stopping: bool = True,
        patience: int = 20,
        validation_fraction: float | None = None,
        callbacks: list[Any] | None = None,
        log_dir: str | os.PathLike | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.units = units
        self.bidirectional = bidirectional
        self.stateful = stateful
        self.activation = activation
        self.kernel_initializer = kernel_initializer
        self.bias_initializer = bias_initializer
        self.dropout = dropout
        self.linear_path = linear_path
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.clipnorm = clipnorm
        self.clipvalue = clipvalue
        self.loss = loss
        self.epochs = epochs
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.early_stopping = early_stopping
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.callbacks = callbacks
        self.log_dir = log_dir
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Train the network from new weights.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            The lag table. Its rows are taken to be in time order, unless its index holds times.
        y : array of shape (n_rows,) or (n_rows, n_outputs)
            The targets.

        Returns
        -------
        self
        """
        # A fit that fails must not leave the old network beside the new column names.
        with all_or_nothing(self):
            rule, schedule = UpdateRule.of(self), Schedule.of(self)
            verbose = self._check_reporting()
            order = time_order(X)
            X, y = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
            y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
            self._is_flat = y.ndim == 1
            X, y = (
                np.ascontiguousarray(X[order]),
                np.ascontiguousarray(y[order].reshape(len(y), -1)),
            )
            steps = sequence_columns(getattr(self, "feature_names_in_", None), X.shape[1])
            architecture = Architecture.of(self, steps, X.shape[1], y.shape[1])

            cut = len(X) - self._n_validation_rows(len(X))
            training, validation = (X[:cut], y[:cut]), (X[cut:], y[cut:]) if cut < len(X) else None
            scaling = Scaling.fit(*training, schedule.linear_path)
        # Once training starts, the old network is gone, so that a divergence cannot pass unseen.
        for name in ("_network", "history_", "state_"):
            self.__dict__.pop(name, None)
        network = Network(architecture, rule, schedule, scaling)
        network.regressor = backend().train(
            network, training, validation, self.callbacks, self.log_dir, verbose
        )
        if architecture.stateful:
            self.state_ = network.follow(X, np.zeros(architecture.state_size))[1][-1].copy()
        self.history_ = dict(network.regressor.model_.stock.history.history)
        self._network = network
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row. A stateful network reads them as following its training rows.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            The lag table.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
        """
        table = self._read(X)
        if not self._network.architecture.stateful:
            return self._shaped(self._network.predict(table, np.empty((len(table), 0)))[0])
        order = time_order(X)
        predictions = np.empty((len(table), self._network.architecture.n_outputs))
        predictions[order] = self._network.follow(table[order], self.state_)[0]
        return self._shaped(predictions)

    @available_if(_is_stateful)
    def advance_state(self, X: Any, state: np.ndarray | None = None) -> np.ndarray:
        """Run a stateful network over consecutive rows, leaving it as it is.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            The rows, of which there may be none.
        state : ndarray of shape (state_size,), optional
            The state before the first row. None is the zero state that opens a series.

        Returns
        -------
        ndarray of shape (n_rows + 1, state_size)
            The state before each row, and after the last.
        """
        table = self._read(X, least_rows=0)
        size = self._network.architecture.state_size
        state = np.zeros(size) if state is None else _check_states("state", state, (size,))
        return np.vstack([state, self._network.follow(table, state)[1]])

    @available_if(_is_stateful)
    def predict_with_state(self, X: Any, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Predict independent rows, each from its own state, leaving the network as it is.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            The rows.
        states : ndarray of shape (n_rows, state_size)
            The state before each.

        Returns
        -------
        predictions : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        next_states : ndarray of shape (n_rows, state_size)
        """
        table = self._read(X)
        shape = len(table), self._network.architecture.state_size
        predictions, states = self._network.predict(table, _check_states("states", states, shape))
        return self._shaped(predictions), states

    @property
    def regressor_(self) -> Any:
        """The scikeras ``KerasRegressor`` that holds the network."""
        check_is_fitted(self)
        return self._network.regressor

    @property
    def model_(self) -> Any:
        """The network as a stock Keras model, from the columns of ``X`` to the units of ``y``."""
        return self.regressor_.model_.stock

    @property
    def callbacks_(self) -> list[Any]:
        """The copies of ``callbacks`` that ran. They are not pickled."""
        return self.regressor_.callbacks[: len(self.callbacks or ())]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_network")

    def _check_reporting(self) -> bool:
        """Check ``log_dir`` and ``verbose``, and say whether to show progress."""
        if not isinstance(self.log_dir, str | os.PathLike | None) or self.log_dir == "":
            raise ValueError(f"log_dir must be the path of a folder, got {self.log_dir!r}.")
        if isinstance(self.verbose, bool | np.bool_):
            return bool(self.verbose)
        return check_int("verbose", self.verbose, least=0) > 0

    def _n_validation_rows(self, n_rows: int) -> int:
        if self.validation_fraction is None:
            return round(_VALIDATION_FRACTION * n_rows) if self.early_stopping else 0
        fraction = check_share("validation_fraction", self.validation_fraction)
        return min(max(round(fraction * n_rows), int(fraction > 0)), n_rows - 1)

    def _read(self, X: Any, least_rows: int = 1) -> np.ndarray:
        """``X`` as a checked array.

        A recursive forecast comes here at every step, and scikit-learn's check of a frame takes
        longer than the network. So a frame that is plainly right skips it.
        """
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and names is not None and X.columns.tolist() == list(names):
            table = X.to_numpy()
            if table.dtype == np.float64 and len(table) and np.isfinite(table).all():
                return table
        return validate_data(self, X, reset=False, dtype=np.float64, ensure_min_samples=least_rows)

    def _shaped(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[:, 0] if self._is_flat else predictions


def _check_states(name: str, states: Any, shape: tuple[int, ...]) -> np.ndarray:
    states = np.asarray(states, dtype=np.float64)
    if states.shape != shape or not (np.abs(states) <= np.finfo(np.float32).max).all():
        raise ValueError(
            f"{name} must be finite and have shape {shape}, got shape {states.shape}. "
            "Take it from state_, advance_state or predict_with_state."
        )
    return states
