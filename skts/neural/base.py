"""The scikit-learn side of the networks: parameters, input checks and fitted attributes."""

import math
import os
from collections.abc import Sequence
from functools import cache, cached_property
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from skts.estimator import Estimator
from skts.neural.columns import Columns
from skts.neural.network import Network
from skts.neural.planning import plan
from skts.neural.rows import Rows, time_order
from skts.storage import to_stored_form
from skts.validation import all_or_nothing, check_int

if TYPE_CHECKING:
    from skts.neural.backend.wrapper import KerasObjects

_X_CHECKS = {"dtype": np.float64, "allow_nd": True}


def _is_stateful(model: "RecurrentRegressor") -> bool:
    return model.stateful


def _has_quantiles(model: "RecurrentRegressor") -> bool:
    return model.quantiles is not None


class RecurrentRegressor(MultiOutputMixin, RegressorMixin, Estimator):
    """A recurrent network on a lag table. A subclass names the Keras layer in ``_cell``."""

    _cell: str
    predicts_all_steps = True
    """Tells ``PipelineForecaster`` that one fit takes every step's targets and covariates."""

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
        scaling: str = "auto",
        lags_per_step: int | None = None,
        quantiles: Sequence[float] | None = None,
        optimizer: str = "adam",
        learning_rate: float = 0.003,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        loss: str = "mae",
        epochs: int | None = None,
        batch_size: int | None = None,
        max_samples: int | None = 100_000,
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
        self.scaling = scaling
        self.lags_per_step = lags_per_step
        self.quantiles = quantiles
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.clipnorm = clipnorm
        self.clipvalue = clipvalue
        self.loss = loss
        self.epochs = epochs
        self.batch_size = batch_size
        self.max_samples = max_samples
        self.shuffle = shuffle
        self.early_stopping = early_stopping
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.callbacks = callbacks
        self.log_dir = log_dir
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the network from new weights. If that fails, an earlier fit is kept.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns) or (n_rows, n_steps, n_channels)
            The lag table. Its rows are taken to be in time order, unless its index holds times.
        y : array of shape (n_rows,) or (n_rows, n_outputs)
            The targets. Those that are NaN are left out of the loss.
        sample_weight : array of shape (n_rows,) or of the shape of ``y``, optional
            The weight of each row, or of each target.

        Returns
        -------
        self
        """
        with all_or_nothing(self):
            verbose = self._check_reporting()
            order = time_order(X)
            checks = (
                _X_CHECKS,
                {"ensure_2d": False, "ensure_all_finite": "allow-nan", "dtype": float},
            )
            X, y = validate_data(self, X, y, validate_separately=checks)
            if X.ndim > 3 or not X.size:
                raise ValueError(
                    f"X must be a table, or samples by steps by channels; got shape {X.shape}."
                )
            rows = Rows.of(X.reshape(len(X), -1), y, sample_weight)[order]
            if hasattr(self, "feature_names_in_"):
                columns = Columns.of_names(self.feature_names_in_, rows.y.shape[1])
            else:
                columns = Columns.of_array(*X.shape[1:])
            untrained, training, validation = plan(self, rows, columns, X.shape[1:])
            self._keras = _backend().train(
                untrained, training, validation, self.callbacks, self.log_dir, verbose
            )
            self._network: Network = self._keras.regressor.model_.network
            self._is_flat = y.ndim == 1
            self.history_ = dict(self.model_.history.history)
            self.__dict__.pop("state_", None)
            if size := self._network.architecture.state_size:
                self.state_ = self._predict_in_sequence(rows.X, np.zeros(size))[1][-1].copy()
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
        return self._predict(X)[..., 0]

    @available_if(_has_quantiles)
    def predict_quantiles(self, X: Any) -> np.ndarray:
        """Predict the quantiles of each row, at the levels in ``quantiles_``. They never cross.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            The lag table.

        Returns
        -------
        ndarray of shape (n_rows, n_levels) or (n_rows, n_outputs, n_levels)
        """
        if not len(self.quantiles_):
            raise ValueError("This network was fitted without quantiles. Fit it again.")
        return np.sort(self._predict(X)[..., 1:])

    @available_if(_is_stateful)
    def advance_state(self, X: Any, state: np.ndarray | None = None) -> np.ndarray:
        """Run a stateful network over consecutive rows, leaving it as it is.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            The rows, of which there may be none.
        state : ndarray of shape (state_size,), optional
            The state before the first row. None is the initial state, all zeros.

        Returns
        -------
        ndarray of shape (n_rows + 1, state_size)
            The state before each row, and after the last.
        """
        table = self._read(X, min_rows=0)
        size = self._network.architecture.state_size
        state = np.zeros(size) if state is None else _check_states("state", state, (size,))
        return np.vstack([state, self._predict_in_sequence(table, state)[1]])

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
        states = _check_states("states", states, shape)
        predictions, states = _backend().predict(self._network, table, states)
        return self._shaped_like_y(predictions)[..., 0], states

    @property
    def quantiles_(self) -> np.ndarray:
        """The levels of ``predict_quantiles``, in ascending order."""
        check_is_fitted(self)
        return np.array(self._network.rule.quantiles)

    @property
    def scaling_(self) -> str:
        """The scaling that was used: ``"window"`` or ``"standard"``."""
        check_is_fitted(self)
        return "window" if self._network.scaling.window else "standard"

    @property
    def linear_only_(self) -> bool:
        """Whether the network was left out, because it did not improve on the linear path."""
        check_is_fitted(self)
        architecture = self._network.architecture
        return not self._network.weights[architecture.head][: architecture.weight_sizes[-2]].any()

    @property
    def regressor_(self) -> Any:
        """The scikeras ``KerasRegressor`` that holds the network."""
        check_is_fitted(self)
        return self._keras.regressor

    @property
    def model_(self) -> Any:
        """The network as a stock Keras model, from the columns of ``X`` to the units of ``y``."""
        return self.regressor_.model_.stock

    @property
    def callbacks_(self) -> list[Any]:
        """The copies of ``callbacks`` that ran. They are not pickled."""
        check_is_fitted(self)
        return self._keras.callbacks

    def __getstate__(self) -> dict[str, Any]:
        return to_stored_form(
            {name: value for name, value in vars(self).items() if name != "_keras"}
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_network")

    @cached_property
    def _keras(self) -> "KerasObjects":
        """The Keras objects of the fit. After unpickling, they are built from the weights."""
        return _backend().restore(self._network)

    def _check_reporting(self) -> bool:
        """Check ``log_dir`` and ``verbose``, and say whether to show progress."""
        if not isinstance(self.log_dir, str | os.PathLike | None) or self.log_dir == "":
            raise ValueError(f"log_dir must be the path of a folder, got {self.log_dir!r}.")
        if isinstance(self.verbose, bool | np.bool_):
            return bool(self.verbose)
        return check_int("verbose", self.verbose, least=0) > 0

    def _predict(self, X: Any) -> np.ndarray:
        """For each row and output, the point prediction and then the quantiles."""
        table = self._read(X)
        network = self._network
        if not network.architecture.stateful:
            return self._shaped_like_y(
                _backend().predict(network, table, np.empty((len(table), 0)))[0]
            )
        order = time_order(X)
        predictions = np.empty((len(table), *network.architecture.output_shape))
        predictions[order] = self._predict_in_sequence(table[order], self.state_)[0]
        return self._shaped_like_y(predictions)

    def _predict_in_sequence(
        self, table: np.ndarray, state: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The predictions of consecutive rows that follow ``state``, and the state after each."""
        return _backend().predict(self._network, table, state[None], chained=True)

    def _read(self, X: Any, min_rows: int = 1) -> np.ndarray:
        """``X`` as a checked array.

        A recursive forecast comes here at every step, and scikit-learn's check of a frame takes
        longer than the network. So a finite float frame with the fitted columns skips it.
        """
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and names is not None and X.columns.tolist() == list(names):
            table = X.to_numpy()
            if table.dtype == np.float64 and len(table) and np.isfinite(table).all():
                return table
        table = validate_data(self, X, reset=False, ensure_min_samples=min_rows, **_X_CHECKS)
        shape = self._network.sample_shape
        if table.ndim > 3 or math.prod(table.shape[1:]) != math.prod(shape):
            raise ValueError(
                f"Each sample of X has shape {table.shape[1:]}, but the network was fitted to "
                f"samples of shape {shape}."
            )
        return table.reshape(len(table), math.prod(shape))

    def _shaped_like_y(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[:, 0] if self._is_flat else predictions


@cache
def _backend() -> ModuleType:
    """Import the code that needs TensorFlow, or say what to install."""
    try:
        for name in ("tensorflow", "keras", "scikeras"):
            import_module(name)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"The networks need TensorFlow, Keras and scikeras, and {error.name} is missing. "
            'In a clone of skts, run: pip install ".[keras]"'
        ) from error
    if (chosen := import_module("keras").backend.backend()) != "tensorflow":
        raise ImportError(
            f"The networks run on TensorFlow, but Keras is set to {chosen}. "
            "Set KERAS_BACKEND=tensorflow before Python starts."
        )
    return import_module("skts.neural.backend")


def _check_states(name: str, states: Any, shape: tuple[int, ...]) -> np.ndarray:
    states = np.asarray(states, dtype=np.float64)
    if states.shape != shape or not (np.abs(states) <= np.finfo(np.float32).max).all():
        raise ValueError(
            f"{name} must be finite and have shape {shape}, got shape {states.shape}. "
            "Take it from state_, advance_state or predict_with_state."
        )
    return states
