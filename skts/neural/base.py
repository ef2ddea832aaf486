"""The scikit-learn side of the networks: parameters, input checks and fitted attributes."""

import math
import os
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from skts.estimator import Estimator
from skts.neural.network import Network, plan
from skts.neural.rows import TrainingRows, time_order
from skts.neural.settings import RandomState
from skts.storage.form import to_stored_form
from skts.validation import all_or_nothing, check_int

if TYPE_CHECKING:
    import keras
    from scikeras.wrappers import KerasRegressor

_X_CHECKS = {"dtype": np.float64, "allow_nd": True}
_CHECKS = _X_CHECKS, {"dtype": np.float64, "ensure_2d": False, "ensure_all_finite": "allow-nan"}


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
        optimizer: "str | keras.Optimizer" = "adam",
        learning_rate: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        loss: "str | keras.Loss | Callable" = "mae",
        epochs: int | None = None,
        batch_size: int | None = None,
        max_samples: int | None = 100_000,
        shuffle: bool = True,
        early_stopping: bool = True,
        patience: int = 20,
        validation_fraction: float | None = None,
        callbacks: "list[keras.callbacks.Callback] | None" = None,
        log_dir: str | os.PathLike | None = None,
        random_state: RandomState = None,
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

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Train the network from new weights. If that fails, an earlier fit is kept.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns) or (n_rows, n_steps, n_channels)
            The lag table. Its rows are taken to be in time order, unless its index holds times.
        y : array of shape (n_rows,) or (n_rows, n_outputs)
            The targets. Those that are NaN are left out of the loss.
        sample_weight : array of shape (n_rows,) or of the shape of ``y``, optional
            The weight of each row, or of each target.
        X_val, y_val, sample_weight_val : optional
            The same for the validation rows, which then replace ``validation_fraction``. A stock
            ``Pipeline`` makes their table with metadata routing and ``transform_input=["X_val"]``.

        Returns
        -------
        self
        """
        with all_or_nothing(self):
            if not isinstance(self.log_dir, str | os.PathLike | None) or self.log_dir == "":
                raise ValueError(f"log_dir must be the path of a folder, got {self.log_dir!r}.")
            if not isinstance(self.verbose, bool | np.bool_):
                check_int("verbose", self.verbose, least=0)
            order = time_order(X, self.stateful)
            table, targets = validate_data(self, X, y, validate_separately=_CHECKS)
            if table.ndim > 3 or not table.size:
                raise ValueError(
                    f"X must be a table, or samples by steps by channels, not {table.shape}."
                )
            rows = TrainingRows.of(table, targets, sample_weight)[order]
            validation = None
            if not (X_val is y_val is sample_weight_val is None):
                validation = self._read_validation(X_val, y_val, sample_weight_val, rows)
            planned = plan(self, rows, validation, table.shape[1:])
            self._keras, self._callbacks = _backend().train(
                *planned, self.callbacks, self.log_dir, bool(self.verbose)
            )
            self._network: Network = self._keras.model_.network
            self._is_flat = targets.ndim == 1
            self.history_ = dict(self.model_.history.history)
            self.__dict__.pop("state_", None)
            if size := self._network.architecture.state_size:
                self.state_ = (
                    _backend().predict(self._network, rows.X, np.zeros(size))[1][-1].copy()
                )
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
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

    @available_if(lambda self: self.quantiles is not None)
    def predict_quantiles(self, X: ArrayLike) -> np.ndarray:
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

    @available_if(lambda self: self.stateful)
    def advance_state(self, X: ArrayLike, state: np.ndarray | None = None) -> np.ndarray:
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
        return np.vstack([state, _backend().predict(self._network, table, state)[1]])

    @available_if(lambda self: self.stateful)
    def predict_with_state(self, X: ArrayLike, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
        """Whether the output layer is all zeros, as in some networks that 0.2.0 saved."""
        check_is_fitted(self)
        sizes = self._network.architecture.weight_sizes
        return not self._network.weights[sum(sizes[:-2]) : -sizes[-1]].any()

    @property
    def regressor_(self) -> "KerasRegressor":
        """The scikeras ``KerasRegressor`` that holds the network."""
        check_is_fitted(self)
        return self._keras

    @property
    def model_(self) -> "keras.Model":
        """The network as a stock Keras model, from the columns of ``X`` to the units of ``y``."""
        return self.regressor_.model_.stock

    @property
    def callbacks_(self) -> "list[keras.callbacks.Callback]":
        """The copies of ``callbacks`` that ran. They are not pickled."""
        check_is_fitted(self)
        return getattr(self, "_callbacks", [])

    def __getstate__(self) -> dict[str, object]:
        live = "_keras", "_callbacks"
        return to_stored_form({name: item for name, item in vars(self).items() if name not in live})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_network")

    @cached_property
    def _keras(self) -> "KerasRegressor":
        """The regressor of the fit. After unpickling, it is built from the weights."""
        return _backend().restore(self._network)

    def _read_validation(
        self,
        X: ArrayLike | None,
        y: ArrayLike | None,
        weight: ArrayLike | None,
        training: TrainingRows,
    ) -> TrainingRows:
        try:
            if X is None or y is None:
                raise ValueError("Give both.")
            table, targets = validate_data(self, X, y, reset=False, validate_separately=_CHECKS)
            rows = TrainingRows.of(table, targets, weight)
            if rows.X.shape[1] != training.X.shape[1] or rows.y.shape[1] != training.y.shape[1]:
                raise ValueError(f"Their shapes are {table.shape} and {targets.shape}.")
        except ValueError as error:
            raise ValueError(
                "X_val and y_val must be rows like the X and y that the network gets. For a "
                "Pipeline to make the lags of X_val, give it transform_input=['X_val'], which "
                f"needs metadata routing, or wrap it in PipelineForecaster. {error}"
            ) from error
        return rows[time_order(X, self.stateful)]

    def _predict(self, X: ArrayLike) -> np.ndarray:
        """For each row and output, the point prediction and then the quantiles."""
        table, network = self._read(X), self._network
        if not network.architecture.stateful:
            return self._shaped_like_y(_backend().predict(network, table)[0])
        order = time_order(X, stateful=True)
        predictions = np.empty((len(table), *network.architecture.output_shape))
        predictions[order] = _backend().predict(network, table[order], self.state_)[0]
        return self._shaped_like_y(predictions)

    def _read(self, X: ArrayLike, min_rows: int = 1) -> np.ndarray:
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
    return import_module("skts.neural.backend.wrapper")


def _check_states(name: str, states: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    states = np.asarray(states, dtype=np.float64)
    if states.shape != shape or not (np.abs(states) <= np.finfo(np.float32).max).all():
        raise ValueError(
            f"{name} must be finite and have shape {shape}, got shape {states.shape}. "
            "Take it from state_, advance_state or predict_with_state."
        )
    return states
