"""What a statistician asks of a fitted model, computed when asked for."""

from typing import Any

import numpy as np
import pandas as pd

from skts.base import BaseForecaster
from skts.forecasters.arima.model import Model
from skts.forecasters.arima.polynomials import RANK, describe
from skts.forecasters.arima.process import filter_series
from skts.history import Data, Segment

_STEP = 1e-7


class BaseARIMA(BaseForecaster):
    """The fitted attributes that the ARIMA estimators share."""

    _uses_covariates = _splits_covariates = _needs_spare_rows = True
    _model: Model
    _training: Data

    def _keep(self, model: Model, data: Data) -> None:
        """Make ``model``, fitted to ``data``, the one that the attributes describe."""
        self._model, self._training, self._n_warmup = model, data, max(model.order.n_lost, 1)
        self.sigma2_, self.loglikelihood_ = model.sigma * model.sigma, model.loglikelihood
        self.aic_, self.aicc_, self.bic_ = map(model.criterion, ("aic", "aicc", "bic"))

    def _modelled(self) -> Segment:
        """All the data so far, on the scale of the model."""
        return self._fitted_record().data().segment(0)

    def _by_name(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, self._model.order.names(self._training.layout.names))

    @property
    def params_(self) -> pd.Series:
        """The coefficients of the trend, the covariates and the ARMA terms, by name."""
        self._fitted_record()
        return self._by_name(np.append(self._model.slopes, self._model.coefficients))

    @property
    def standard_errors_(self) -> pd.Series:
        """The standard errors of ``params_``, from the data that ``fit`` saw."""
        self._fitted_record()
        return self._by_name(_standard_errors(self._model, self._training.segment(0)))

    @property
    def residuals_(self) -> pd.Series:
        """The one-step errors; NaN where a value is missing or used up by differencing."""
        data = self._modelled()
        run = self._model.run(None, data)
        errors = np.where(run.precisions != 0, run.errors[0], np.nan)
        index = self._record.history.clock.grid.span(data.start, data.start + len(data))
        return pd.Series(errors, index, name=data.layout.target)

    def to_statsmodels(self) -> Any:
        """Give the same model as a statsmodels result, for its summary and diagnostics.

        It holds the fitted coefficients and all the data so far, updates included. Covariates that
        added nothing to the fit are left out. With differences, its likelihood and criteria differ
        from these by a constant, since statsmodels also counts the values before the data.

        Returns
        -------
        statsmodels.tsa.arima.model.ARIMAResults

        Examples
        --------
        >>> from skts import ARIMARegressor
        >>> from skts.datasets import load_sunspots
        >>> model = ARIMARegressor(order=(2, 0, 0)).fit(None, load_sunspots())
        >>> print(round(model.to_statsmodels().aic, 1), round(model.aic_, 1))
        2622.6 2622.6
        """
        from statsmodels.tsa.arima.model import ARIMA

        data, model = self._modelled(), self._model
        # statsmodels counts a trend's time from its first row, and forecasts from its last.
        data = _padded(
            data, 0 if any(model.order.powers) else data.start, self._record.history.clock.end
        )
        index = self._record.history.clock.grid.span(data.start, data.start + len(data))
        if getattr(index, "freq", None) is None:  # statsmodels can continue no other index.
            index = pd.RangeIndex(len(data))
        n_trend = len(model.order.powers)
        powers = tuple(model.order.powers[row] for row in model.kept if row < n_trend)
        used = [row - n_trend for row in model.kept if row >= n_trend]
        X = pd.DataFrame(data.X[:, used], index, self.params_.index[n_trend:][used])
        peer = ARIMA(
            pd.Series(data.y, index, name=str(data.layout.target or "y")),
            X if used else None,
            **model.order._replace(powers=powers).arguments(),
            validate_specification=False,
        )
        peer.use_exact_diffuse, peer.loglikelihood_burn = True, 0
        peer.initialize_default()
        params = [*model.slopes[model.kept], *model.coefficients, self.sigma2_]
        return peer.smooth(params, cov_type="oim")


def _padded(data: Segment, start: int, stop: int) -> Segment:
    """The data with missing values added, to reach from step ``start`` to ``stop``."""
    extra = data.start - start, stop - data.start - len(data)
    y, X = np.pad(data.y, extra, constant_values=np.nan), np.pad(data.X, [extra, (0, 0)], "edge")
    return Segment(y, X, start, data.layout)


def _standard_errors(model: Model, data: Segment) -> np.ndarray:
    """From the information matrix of Harvey (1989), which is statsmodels' ``cov_type="oim"``.

    With one-step errors v of variance F, it is the sum over the steps of
    ``dv dv' / F + dlog(F) dlog(F)' / 2``.
    """
    order, design = model.order, model.order.design(data)
    columns = np.vstack([design[model.kept], (data.y - model.slopes @ design) / model.sigma])
    sizes = np.abs(columns[:-1]).max(axis=1)
    columns[:-1] /= sizes[:, None]
    run = filter_series(model.arma, order.difference, None, columns)
    counts = run.precisions != 0
    n_slopes, n_terms = len(model.kept), order.n_terms
    d_errors, d_logs = np.zeros((2, n_slopes + n_terms + 1, counts.sum()))
    d_errors[:n_slopes], d_logs[-1] = -run.errors[:-1, counts], 1.0
    terms = order.terms.copy()
    terms[:, RANK] = -1
    for row, step in enumerate(np.eye(n_terms), n_slopes):
        for size in _STEP, -_STEP:  # The first may leave the stationary region.
            arma = describe(model.coefficients + size * step, terms)[1]
            if np.isfinite(arma).all():
                break
        moved = filter_series(arma, order.difference, None, columns[-1:])
        d_errors[row] = (moved.errors[0] - run.errors[-1])[counts] / size
        d_logs[row] = (run.precisions[counts] / moved.precisions[counts] - 1) / size
    d_errors *= np.sqrt(run.precisions[counts])
    spread = _inverse_root_diagonal(d_errors @ d_errors.T + d_logs @ d_logs.T / 2)
    result = np.full(len(design) + n_terms, np.nan)
    result[model.kept] = spread[:n_slopes] / sizes * model.sigma
    result[len(design) :] = spread[n_slopes:-1]
    return result


def _inverse_root_diagonal(information: np.ndarray) -> np.ndarray:
    """The root of the inverse's diagonal; huge for parameters that the data cannot tell apart."""
    if not np.isfinite(information).all():
        return np.full(len(information), np.nan)
    norms = np.sqrt(np.maximum(information.diagonal(), 1e-100))
    values, vectors = np.linalg.eigh(information / norms / norms[:, None])
    return np.sqrt(vectors**2 @ (1 / np.maximum(values, 1e-16))) / norms
