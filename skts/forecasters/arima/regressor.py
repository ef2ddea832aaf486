"""ARIMA of a given order."""

import numpy as np

from skts.base.adjustment import Parts
from skts.base.parts import in_turn, usual_values, with_seasons
from skts.distributions import Distribution, Gathered
from skts.forecasters.arima.estimate import estimate
from skts.forecasters.arima.inference import BaseARIMA
from skts.forecasters.arima.model import Model
from skts.forecasters.arima.order import Order, OrderLike, TrendLike, read_order
from skts.forecasters.arima.panel import Fit, fit_each
from skts.forecasters.arima.regression import Regression
from skts.hints import Freq
from skts.history import Data, Segment
from skts.history.states import boxed, each_series
from skts.validation import check_length


class ARIMARegressor(BaseARIMA):
    """AR, MA, ARMA, ARIMA and seasonal ARIMA, by exact maximum likelihood.

    The model is a regression on a trend and on the covariates in ``X``, with ARIMA errors. The
    likelihood is that of the differenced series, and skips missing values exactly. The parameters
    mean what they do in :class:`statsmodels.tsa.arima.model.ARIMA`. On a series that is short for
    its number of coefficients, intervals also allow for their error.

    Parameters
    ----------
    order : tuple, default=(1, 1, 1)
        ``(p, d, q)``: the numbers of AR lags, differences and MA lags. ``p`` and ``q`` may be
        lists of lags.
    seasonal_order : tuple, default=(0, 0, 0, 0)
        ``(P, D, Q, s)``: the same for a season of ``s`` steps.
    trend : {"n", "c", "t", "ct"} or list, optional
        None, a constant, a slope, or both, in the series before differencing: with one
        difference, a drift is ``"t"``. A list of 0 and 1 marks the powers of time. The default is
        a constant if nothing is differenced, and otherwise none.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    params_, standard_errors_ : Series
        The coefficients by name, and their standard errors. A covariate that adds nothing to the
        earlier ones, or that differencing removes, has a coefficient of 0 and no standard error.
    sigma2_ : float
        The variance of the shocks.
    loglikelihood_, aic_, aicc_, bic_ : float
        They compare models with the same differences only.
    residuals_ : Series
        The one-step errors, those of updates included.

    See Also
    --------
    AutoARIMARegressor : Chooses the order.

    Examples
    --------
    >>> from skts import ARIMARegressor
    >>> from skts.datasets import load_co2
    >>> y = load_co2()
    >>> model = ARIMARegressor((0, 1, 1), (0, 1, 1, 12)).fit(y.index, y)
    >>> model.params_.round(2).to_dict()
    {'ma.L1': -0.35, 'ma.S.L12': -0.85}
    >>> model.forecast(3).round(1).tolist()
    [372.0, 372.8, 373.7]
    """

    _fits_panels = True

    def __init__(
        self,
        order: OrderLike = (1, 1, 1),
        seasonal_order: OrderLike = (0, 0, 0, 0),
        trend: TrendLike = None,
        *,
        freq: Freq = None,
    ) -> None:
        self.order = order
        self.seasonal_order = seasonal_order
        self.trend = trend
        self.freq = freq

    def _fit(self, data: Data) -> np.ndarray:
        order = read_order(self.order, self.seasonal_order, self.trend)
        self._models, states = zip(*fit_each(data, order, self._fit_alone))
        self._keep(self._models[0], data)
        return boxed(states)

    def _fit_alone(self, data: Segment, order: Order) -> Fit:
        design, n_observed = order.design(data), data.n_observed
        regression = Regression(data.y, design, order)
        # Redundant regressors need no rows. But on too few rows any look redundant, so count all.
        saturated = len(regression.kept) >= regression.n_observed
        least = order.least_length(len(design) if saturated else len(regression.kept))
        check_length(self, n_observed, least, "a smaller order or fewer covariates")
        return Model.at(estimate(regression, order), regression, order)

    def _advance(self, state: np.ndarray | None, data: Data) -> np.ndarray:
        each = each_series(state, data, data.bounds[:-1])
        return boxed([self._models[number].run(own, part).state for number, own, part, _ in each])

    def _forecast(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        each = each_series(state, data, origins)
        return np.concatenate([self._models[i].forecast(*own, horizon) for i, *own in each])

    def _parts(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Parts:
        # A batch that 0.2.0 stored kept only its first series, whose usual values serve the rest.
        usual = np.resize(usual_values(self._training), (len(self._models), data.X.shape[1]))

        def split(data: Data, origins: np.ndarray, horizon: int) -> Parts:
            each = each_series(state, data, origins)
            return in_turn([self._models[i].parts(*own, horizon, usual[i]) for i, *own in each])

        return with_seasons(split, self._models[0].order.seasons, data, origins, horizon)

    def _distribution(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        each = each_series(state, data, origins)
        return Gathered.in_turn([self._models[i].distribution(*own, horizon) for i, *own in each])
