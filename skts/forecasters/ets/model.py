"""One fitted model of exponential smoothing, and its forecasts from given states."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skts.distributions import Normal
from skts.forecasters.arima.model import penalty
from skts.forecasters.ets.recursion import Rates, horizon_error, run, variances, walk
from skts.forecasters.uncertainty import freedom, least_persistence

_LETTERS = {None: "N", "add": "A", "mul": "M", "damped": "Ad", "theta": "theta"}


class Form(NamedTuple):
    """Everything about a model but its numbers."""

    error: str
    trend: str | None
    """Also ``"theta"``: a fixed slope, with a fixed season."""
    seasonal: str | None
    theta: float | None = None
    """None estimates it."""

    @property
    def name(self) -> str:
        """The usual name, such as ``ETS(M,Ad,M)``."""
        return f"ETS({','.join(_LETTERS[part] for part in self[:3])})"

    @property
    def needs_positive(self) -> bool:
        """Whether any part is multiplicative."""
        return "mul" in (self.error, self.seasonal)

    def least_length(self, period: int) -> int:
        """The observations that leave something over after the initial state."""
        plain = {None: 1, "theta": 1, "add": 4, "damped": 5}[self.trend]
        return max(plain, 2 * period, period + 3) if self.seasonal else plain


@dataclass(slots=True)
class Model:
    """States, and sigma if the error is additive, count in units of ``scale``."""

    form: Form
    rates: Rates
    initial: np.ndarray
    scale: float
    sigma: float
    """NaN if there was only one observation."""
    loglikelihood: float
    n_parameters: float
    n_observed: int
    counts_estimates: bool = False
    """Whether intervals allow for the error of the estimates."""

    @property
    def aicc(self) -> float:
        """The criterion. It stays finite on the shortest series, so that an exact fit counts."""
        n = max(self.n_observed, self.n_parameters + 2)
        return penalty("aicc", self.n_parameters, n) - 2 * self.loglikelihood  # type: ignore[arg-type]

    @property
    def is_plausible(self) -> bool:
        """False for relative errors that are huge, as tokens make them, or barely measured."""
        return self.form.error == "add" or (self.sigma < 0.75 and self.n_observed >= 8)

    def states(
        self, state: np.ndarray, y: np.ndarray, origins: np.ndarray, reach: int
    ) -> np.ndarray:
        """The state at each origin, with the seasons of ``reach`` steps at most."""
        scaled, reach = y[: origins[-1]] / self.scale, min(reach, len(state) - 2)
        # Copies, since a read-only or strided array would make numba compile again.
        return run(np.array(state), scaled, *self._recursion[:2], np.array(origins, np.intp), reach)

    def horizon_error(self, y: np.ndarray, horizon: int) -> float:
        """The total error of forecasts of ``horizon`` steps along the scaled training series."""
        return horizon_error(self.initial.copy(), y, *self._recursion[:2], horizon)

    def forecast(self, states: np.ndarray, horizon: int) -> np.ndarray:
        """The path with no errors, from each state."""
        return self.scale * walk(states, *self._recursion, np.zeros((1, horizon)))[:, 0]

    def distribution(self, states: np.ndarray, horizon: int) -> Normal:
        """What may follow each state."""
        mean, sigma = self.forecast(states, horizon), self._known_sigma
        (rates, slope_variance), kinds = self._doubts, self._recursion[1:]
        ratios = variances(states, rates, *kinds, slope_variance, horizon)
        degrees = math.inf
        if self.counts_estimates:
            ratios *= 1 + 1 / self.n_observed
            degrees = freedom(self.n_observed, self.n_parameters - 1)

        def simulate(rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
            """Paths of the recursion, which takes the estimates as known, stretched to fit."""
            moving = *rates[:3], self.rates[3]
            paths = walk(states[rows], moving, *kinds, np.multiply(sigma, shocks, order="C"))
            own = variances(states[rows], moving, *kinds, 0.0, horizon)
            stretch = np.sqrt(ratios[rows] / np.where(own > 0, own, 1))[:, None]
            return mean[rows, None] + stretch * (self.scale * paths - mean[rows, None])

        return Normal(mean, self.scale * sigma * np.sqrt(ratios), simulate, degrees)

    @property
    def _recursion(self) -> tuple[Rates, bool, bool]:
        return self.rates, self.form.seasonal == "mul", self.form.error == "mul"

    @property
    def _doubts(self) -> tuple[Rates, float]:
        """The least rates that the data cannot rule out, and the variance of the slope.

        A slope is as uncertain as a random walk's drift. That doubt fades over twice the series'
        length, beyond which nobody would continue the slope.
        """
        (alpha, beta, gamma, phi), n, trend = self.rates, self.n_observed, self.form.trend
        if not self.counts_estimates:
            return self.rates, alpha**2 / n * (trend == "theta")
        alpha = max(alpha, least_persistence(n))
        beta = max(beta, alpha / n) if trend else 0.0
        return (alpha, beta, gamma, min(phi, 1 - 0.5 / n)), alpha**2 / n * bool(trend)

    @property
    def _known_sigma(self) -> float:
        if math.isnan(self.sigma):
            raise ValueError("An interval needs at least 2 observations. Fit a longer series.")
        return self.sigma
