"""A fitted regression with ARIMA errors, and its forecasts."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from skts.distributions import Normal
from skts.distributions.uncertainty import aicc_penalty, freedom, regression_inflation, with_doubt
from skts.forecasters.arima.kalman import State, shock_response
from skts.forecasters.arima.order import Order
from skts.forecasters.arima.process import Pass, filter_series
from skts.forecasters.arima.regression import Regression, in_units
from skts.forecasters.arima.solution import Solution, solve
from skts.history import Segment

_FEW = 20
"""Up to this many values for each parameter, intervals allow for all the error of the estimates.
From twice as many, where it hardly matters, they are the textbook ones, and equal statsmodels'."""


def penalty(criterion: str, n_parameters: int, n_observed: int) -> float:
    """What an information criterion adds to minus twice the log-likelihood."""
    if criterion == "aicc":
        return aicc_penalty(n_parameters, n_observed) if n_observed > n_parameters + 1 else math.inf
    return n_parameters * (2 if criterion == "aic" else math.log(n_observed))


@dataclass(slots=True)
class Model:
    """``y = slopes @ design + z``, where z is an ARIMA process."""

    order: Order
    slopes: np.ndarray
    """The coefficients of the trend terms and the covariates."""
    kept: list[int]
    """Which of them were estimated. The rest added nothing, and are 0."""
    coefficients: np.ndarray
    """The ARMA coefficients."""
    arma: np.ndarray
    """The AR and MA polynomials and the state's covariances, from ``describe``."""
    sigma: float
    loglikelihood: float
    n_observed: int
    deviation: float = 0.0
    """The standard deviation of z: the spread given to a phase that was never observed."""
    counts_estimates: float = 0.0
    """The share, from 0 to 1, of the error of the estimates that intervals allow for."""

    @classmethod
    def at(cls, point: np.ndarray, regression: Regression, order: Order) -> tuple[Self, State]:
        """The model with these free parameters, and its state after the data."""
        solution = solve(point, regression, order)
        return cls.of(solution, order, regression.kept, regression.n_observed, regression.scale)

    @classmethod
    def of(
        cls, solution: Solution, order: Order, kept: list[int], n_observed: int, scale: float
    ) -> tuple[Self, State]:
        """The same from a solution, and the attributes of its ``Regression``."""
        coefficients, arma, slopes, sigma, deviation, _, loss, state = solution
        doubt = min(max(2 - n_observed / (_FEW * (len(kept) + len(coefficients) + 1)), 0.0), 1.0)
        fit = sigma, in_units(loss, n_observed, scale), n_observed, deviation, doubt
        return cls(order, slopes, kept, coefficients, arma, *fit), State._make(state)

    def criterion(self, name: str) -> float:
        """AIC, AICc or BIC. The variance counts as a parameter."""
        n_parameters = len(self.kept) + len(self.coefficients) + 1
        return penalty(name, n_parameters, self.n_observed) - 2 * self.loglikelihood

    def run(self, state: State | None, data: Segment) -> Pass:
        """Filter the data."""
        errors = data.y - self._regression(data)
        return filter_series(self.arma, self.order.difference, state, errors[None])

    def forecast(
        self, state: State | None, data: Segment, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        """The mean of each step from each origin."""
        return self._look_ahead(state, data, origins, horizon, False).forecasts

    def parts(
        self,
        state: State | None,
        data: Segment,
        origins: np.ndarray,
        horizon: int,
        usual: np.ndarray,
    ) -> dict[Hashable, np.ndarray]:
        """What each covariate adds, against its ``usual`` value. The rest is the level."""
        X = data.X[origins[:, None] + np.arange(horizon)]
        effects = np.moveaxis((X - usual) * self.slopes[len(self.order.powers) :], 2, 0)
        level = self.forecast(state, data, origins, horizon) - effects.sum(axis=0)
        parts = dict(zip(data.layout.names, effects))
        return {"level": level + parts.pop("level", 0)} | parts

    def distribution(
        self, state: State | None, data: Segment, origins: np.ndarray, horizon: int
    ) -> Normal:
        """The forecast distribution, widened for the uncertainty of the state and the estimates."""
        ahead = self._look_ahead(state, data, origins, horizon, True)
        mean, variances, process = ahead.forecasts, ahead.variances, ahead.state.process
        psi, degrees = shock_response(process, horizon), math.inf
        if share := self.counts_estimates:
            n, n_trend = self.n_observed, sum(row < len(self.order.powers) for row in self.kept)
            n_estimated = len(self.kept) + len(self.coefficients)
            inflation = regression_inflation(n, n_estimated, n_estimated - n_trend)
            variances += share * (inflation * with_doubt(variances, psi, n, n_trend) - variances)
            degrees = freedom(n, n_estimated) / share
        std = self.sigma * np.sqrt(variances)

        def simulate(rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
            from scipy.signal import lfilter

            errors = lfilter(process[1], process[0], shocks) / np.sqrt(np.cumsum(psi**2))
            return mean[rows, None] + std[rows, None] * errors

        return Normal(mean, std, simulate, degrees)

    def _regression(self, data: Segment) -> np.ndarray:
        total = np.zeros(len(data))
        if self.kept:
            # Term by term, so that a step's rounding does not depend on the rows around it.
            for slope, row in zip(self.slopes, self.order.design(data)):
                total += slope * row
        return total

    def _look_ahead(
        self, state: State | None, data: Segment, origins: np.ndarray, horizon: int, spread: bool
    ) -> Pass:
        regression, difference = self._regression(data), self.order.difference
        errors = (data.y - regression)[None]
        unknown = max(self.deviation / self.sigma, 1.0) ** 2 if spread else None
        ahead = filter_series(self.arma, difference, state, errors, origins, horizon, unknown)
        if self.kept:
            ahead.forecasts[:] += regression[origins[:, None] + np.arange(horizon)]
        return ahead
